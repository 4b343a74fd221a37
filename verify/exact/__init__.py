"""Checks that find an error of one part in a million, by scripting the generator or by calculus."""

from verify.exact.balance import detailed_balance
from verify.exact.chains import finite_chain
from verify.exact.conditionals import conditional
from verify.exact.distributions import distribution
from verify.exact.envelopes import envelope
from verify.exact.finite import transition_matrix
from verify.exact.gradients import gradient
from verify.exact.integrators import integrator
from verify.exact.transforms import transform

__all__ = [
    "conditional",
    "detailed_balance",
    "distribution",
    "envelope",
    "finite_chain",
    "gradient",
    "integrator",
    "transform",
    "transition_matrix",
]
