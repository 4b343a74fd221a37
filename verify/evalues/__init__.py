"""E-values and stopping rules: arrays in, numbers out."""
