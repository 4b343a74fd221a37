"""Laws that can be evaluated but not sampled: their flat coordinates, and laws fitted to them that can."""
