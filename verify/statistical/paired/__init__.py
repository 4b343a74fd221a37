"""Exact draws beside what a sampler makes of them: features of a state, and statistics of a pair."""
