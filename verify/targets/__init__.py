"""Laws with exact samplers, and the Hypothesis strategies that generate them."""
