"""A sampler against a density alone.

A Metropolis step of our own, from each draw, gives a successor. If the draws follow the density then
draw and successor are exchangeable, so the successor can stand in for an exact draw in a paired experiment.
"""
