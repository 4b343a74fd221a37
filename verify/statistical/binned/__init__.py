"""`distribution` for one-dimensional scipy laws.

The line is cut into bins whose probabilities the law gives to within a stated tolerance. Counts in
bins are multinomial for continuous, discrete and rounded draws alike, so e-values on them are exact.
What bins cannot show has statistics of its own: ties, residues of integers, and dependence.
"""
