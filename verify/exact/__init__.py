"""Checks that find an error of one part in a million, by scripting the generator or by calculus.

Each check has a file of its name. They build on `flux`, which builds on `scripting`.
"""

from verify.exact.conditional import conditional
from verify.exact.detailed_balance import detailed_balance
from verify.exact.distribution import distribution
from verify.exact.envelope import envelope
from verify.exact.finite_chain import finite_chain
from verify.exact.gradient import gradient
from verify.exact.integrator import integrator
from verify.exact.transform import transform
from verify.exact.transition_matrix import transition_matrix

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
