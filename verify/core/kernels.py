"""The forms in which a transition kernel can be handed to a check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from verify.core import states
from verify.core.arguments import name_of, require_count, require_function
from verify.core.docstrings import documented
from verify.core.states import Batch

Step: TypeAlias = Callable[..., Any]


class PerChain:
    """A step on a batch, made of a step on one chain."""

    default_draws = 5_000
    """A Python loop is slow. Any step or sampler can lower the default by having this attribute."""
    has_independent_rows = True

    def __init__(self, step: Step) -> None:
        self.step = step
        self.__name__ = name_of(step)

    def __call__(self, rng: np.random.Generator, x: Batch, *given: Batch) -> Batch:
        require_function("step", self.step, "rng", "x", *["data"] * len(given))
        moved, layout = [], states.take(x, 0)
        for row in range(states.length(x)):
            end = self.step(rng, *(states.take(batch, row) for batch in (x, *given)))
            moved.append(states.as_batch_like(end, layout, "step"))
        return states.stack(moved)


@documented()
def per_chain(step: Step) -> PerChain:
    """Make a kernel of a step that moves one chain at a time.

    step: `step(rng, x)`, or for a posterior `step(rng, theta, data)`.

    >>> import scipy.stats, verify
    >>> verify.invariance(verify.per_chain(lambda rng, x: rng.normal(0.6 * x, 0.8)), scipy.stats.norm()).passed
    True
    """
    return PerChain(step)


@documented()
@dataclass(frozen=True)
class Kernel:
    """A kernel whose state holds more than a position, such as a cached gradient or a momentum.

    Checks carry the state over several steps, so that a stale cache shows.

    init: `init(rng, x)` builds the state of a batch. It must draw any auxiliary variable from its stationary law.
    step: `step(rng, state)` gives the next state.
    position: `position(state)` gives the batch back.

    >>> import scipy.stats, verify
    >>> init = lambda rng, x: (x, rng.standard_normal(x.shape))
    >>> rotate = lambda rng, s: (0.6 * s[0] + 0.8 * s[1], 0.6 * s[1] - 0.8 * s[0])
    >>> verify.invariance(verify.Kernel(init, rotate, lambda s: s[0]), scipy.stats.norm()).passed
    True
    """

    init: Callable[..., Any]
    step: Callable[..., Any]
    position: Callable[[Any], Batch]

    def __post_init__(self) -> None:
        require_function("step", self.step, "rng", "state")
        require_function("position", self.position, "state")


@dataclass(frozen=True)
class Ensemble:
    step: Step | Kernel
    walkers: int


@documented()
def ensemble(step: Step | Kernel, *, walkers: int) -> Ensemble:
    """Make a kernel of a move whose walkers interact.

    A valid move keeps each walker on the target, and the walkers independent of each other.

    step: Function or Kernel. It moves `(n, walkers, d)`: `n` independent ensembles.
    walkers: How many an ensemble has.

    >>> import scipy.stats, verify
    >>> turn = lambda rng, x: [[0.6, 0.8], [-0.8, 0.6]] @ x
    >>> verify.invariance(verify.ensemble(turn, walkers=2), scipy.stats.norm()).passed
    True
    """
    return Ensemble(step, require_count("walkers", walkers, 2, 10_000))


AnyKernel: TypeAlias = Step | Kernel | Ensemble


def walkers_of(kernel: AnyKernel) -> int:
    return kernel.walkers if isinstance(kernel, Ensemble) else 1
