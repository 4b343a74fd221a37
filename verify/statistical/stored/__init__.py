"""Stored and rounded draws, reduced to the experiments that `distribution` runs on a sampler."""
