"""The search for a counterexample, in ball arithmetic. It uses none of sympy's simplification."""
