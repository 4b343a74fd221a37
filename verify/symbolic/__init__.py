"""The prover: sympy expressions in; proved, refuted or undecided out."""
