"""Faults of a direct sampler that show only in a whole call, for every kind of law."""
