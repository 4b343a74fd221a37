"""The forms in which a transition kernel can be handed to a check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from verify.core import states
from verify.core.arguments import name_of, require_count, require_function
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


def per_chain(step: Step) -> PerChain:
    """Wrap `step(rng, x)`, or a posterior's `step(rng, theta, data)`, that moves one chain at a time."""
    return PerChain(step)


@dataclass(frozen=True)
class Kernel:
    """A kernel whose state holds more than a position, such as a cached gradient or a momentum.

    `init(rng, x)` builds the state of a batch of chains, `step(rng, state)` moves it, and
    `position(state)` gives the positions back. Checks carry the state over several steps, so
    that a stale cache shows. `init` must draw any auxiliary variable from its stationary law.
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


def ensemble(step: Step | Kernel, *, walkers: int) -> Ensemble:
    """Wrap a step on `(n, walkers, d)`: `n` independent ensembles whose walkers interact.

    A valid move keeps each walker on the target, and the walkers independent of each other.
    """
    return Ensemble(step, require_count("walkers", walkers, 2, 10_000))


AnyKernel: TypeAlias = Step | Kernel | Ensemble
