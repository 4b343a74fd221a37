"""Symbolic proofs: rewriting, case analysis, inequalities and closed forms. `refute` checks sympy's answers."""
