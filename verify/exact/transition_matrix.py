"""The exact transition matrix of a step on a finite set of states."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from verify.core import Array, name_of
from verify.core.docstrings import documented
from verify.core.kernels import Step
from verify.exact.precision import Precision
from verify.exact.scripting.branches import ESCAPED
from verify.exact.scripting.finite_kernel import FiniteKernel, list_states, one_chain
from verify.exact.verdicts import ExactCheck, Obstacle


@documented()
def transition_matrix(step: Step, states: Iterable[Any]) -> Array:
    """The matrix of a step, found by running it through every random branch.

    Entry `[i, j]` is the probability of going from `states[i]` to `states[j]`.
    If it cannot be found, this raises `Undecided`.

    step: `step(rng, state)` returns the next state of one chain.
    states: Every state, at most 4,096: numbers, strings, tuples, arrays, dicts or dataclasses.

    >>> from verify import exact
    >>> exact.transition_matrix(lambda rng, state: max(state, rng.integers(2)), [0, 1]).tolist()
    [[0.5, 0.5], [0.0, 1.0]]
    """
    __tracebackhide__ = True
    listed = list_states(states)
    check = ExactCheck("transition_matrix", "verify.invariance", name_of(step))
    kernel = FiniteKernel(one_chain(step), len(listed), check, Precision())
    kernel.enumerator.probes = 0  # no number of them would make the matrix exact
    try:
        with np.errstate(all="ignore"):
            matrix = kernel.matrix(listed, range(len(listed)))
        if kernel.enumerator.escaped:
            raise Obstacle(f"{ESCAPED}. verify.exact.finite_chain can still check the levels that it visits")
        return matrix
    except Obstacle as obstacle:
        raise check.undecided(obstacle) from None
