"""One file for each public statistical check."""
