"""The prover: sympy expressions in; proved, refuted or undecided out.

`identity` and `pushforward` state a claim, and `statements` runs it within a time limit. `change_of_variables`
reduces a pushforward to equations, and `equality` decides each by turns of `refute` and `prove`.
"""
