"""A minimal version of every sampler in chapter 11 of Bishop's PRML."""
