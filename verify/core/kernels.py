"""The forms in which a transition kernel can be handed to a check."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from verify.core import states
from verify.core.arguments import name_of, require_count, require_function, show
from verify.core.docstrings import documented
from verify.core.errors import UsageError
from verify.core.states import Batch

Step: TypeAlias = Callable[..., Any]
_SURELY_NOT_NONE = 64  # rows: None can be a state, but hardly in so many at once


class Rows(list[Any]):
    """What code for one state gave, row by row. Numbers and arrays of one shape, or dicts of them, will be stacked."""


class PerChain:
    """A function of batches, made of a function of one state."""

    default_draws = 5_000
    """A Python loop is slow. Any step or sampler can lower the default by having this attribute."""
    has_independent_rows = True

    def __init__(self, step: Step) -> None:
        self.step = step
        self.__name__ = name_of(step)

    def __call__(self, first: Any, *batches: Batch) -> Batch:
        """A step takes a generator first. A log density or a statistic does not."""
        if not hasattr(first, "standard_normal"):
            return self.by_row(self.step, first, *batches)
        require_function("step", self.step, "rng", "x", *["data"] * (len(batches) - 1))
        return self.stacked(self.by_row(partial(self.step, first), *batches), batches[0])

    @staticmethod
    def by_row(function: Step, *batches: Batch) -> Rows:
        """Each result is copied at once, since the function may write to it again."""
        return Rows(
            states.copy_of_one(function(*row)) for row in zip(*map(states.each, batches), strict=True)
        )

    @staticmethod
    def stacked(ends: list[Any], x: Batch) -> Batch:
        if not states.has_objects(x):
            layout = states.take(x, 0)
            return states.stack([states.as_batch_like(end, layout, "step") for end in ends])
        # A step that changes an object in place need not return it.
        ends = [
            start if end is None and not states.is_immutable(start) else end
            for start, end in zip(states.each(x), ends, strict=True)
        ]
        if len(ends) >= _SURELY_NOT_NONE and all(end is None for end in ends):
            raise UsageError("step returned None. Return the new state.")
        return states.as_batch_like(ends, x, "step")

    def stages(self, rng: np.random.Generator, x: Batch, *given: Batch) -> Iterator[Batch]:
        """Of a sweep. Each chain takes all its updates before the next starts, since they may share a cache."""
        updates = self.step
        assert isinstance(updates, Sweep)
        paths = self.by_row(lambda *row: list(map(states.copy_of_one, updates.stages(rng, *row))), x, *given)
        return (self.stacked(list(ends), x) for ends in zip(*paths, strict=True))


@documented()
def per_chain(step: Step) -> PerChain:
    """Make a kernel of a step that moves one chain at a time. It also lifts a log density, or a model's functions.

    step: `step(rng, x)`, or for a posterior `step(rng, theta, data)`. Or `log_density(x)`, `simulate(rng, theta)`
        or `log_likelihood(theta, data)`.

    >>> import scipy.stats, verify
    >>> verify.invariance(verify.per_chain(lambda rng, x: rng.normal(0.6 * x, 0.8)), scipy.stats.norm()).passed
    True
    """
    return PerChain(step)


class PerDraw:
    default_draws = 20_000
    """A Python loop is slow, though a draw costs less than a step."""

    def __init__(self, draw: Step) -> None:
        require_function("draw", draw, "rng")
        self.draw, self.__name__ = draw, name_of(draw)

    def __call__(self, rng: np.random.Generator, n: int) -> Rows:
        return Rows(states.copy_of_one(self.draw(rng)) for _ in range(n))


@documented()
def per_draw(draw: Step) -> PerDraw:
    """Make a sampler or a prior of a function that gives one draw at a time.

    draw: `draw(rng)` gives one state, which may be any object.

    >>> import verify
    >>> coins = verify.per_draw(lambda rng: "".join(rng.choice(["H", "T"], 2)))
    >>> verify.distribution(coins, verify.Target(lambda rng, n: rng.choice(["HH", "HT", "TH", "TT"], n))).passed
    True
    """
    return PerDraw(draw)


class Sweep:
    def __init__(self, updates: dict[str, Step]) -> None:
        self.updates, self.__name__ = updates, f"sweep({', '.join(updates)})"
        self.has_independent_rows = all(
            getattr(each, "has_independent_rows", False) for each in updates.values()
        )
        if lowered := [each.default_draws for each in updates.values() if hasattr(each, "default_draws")]:
            self.default_draws = min(lowered)

    def stages(self, rng: np.random.Generator, x: Any, *given: Any) -> Iterator[Any]:
        """The state after each update, which the next may overwrite."""
        for name, update in self.updates.items():
            end = update(rng, x, *given)
            if end is None and (isinstance(x, np.ndarray) or states.is_immutable(x)):
                raise UsageError(f"the update {name!r} returned None. Return the whole state.")
            yield (x := x if end is None else end)

    def __call__(self, rng: np.random.Generator, x: Any, *given: Any) -> Any:
        *_, end = self.stages(rng, x, *given)
        return end


@documented()
def sweep(**updates: Step) -> Sweep:
    """Make a kernel that applies updates in order. A failure names the first one after which the law is wrong.

    updates: Each is a step, `update(rng, x)` or for a posterior `update(rng, theta, data)`, that returns the
        whole state.

    >>> import scipy.stats, verify
    >>> kernel = verify.sweep(flip=lambda rng, x: -x, refresh=lambda rng, x: rng.normal(0.6 * x, 0.8))
    >>> verify.invariance(kernel, scipy.stats.norm()).passed
    True
    """
    if not updates or not all(map(callable, updates.values())):
        raise UsageError(
            f"sweep got {show(updates)}. Pass one or more functions by name, as in sweep(labels=f, means=g). "
            "For carried state, pass the sweep as the step of a Kernel."
        )
    return Sweep(updates)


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


def updates_of(step: Step) -> list[str]:
    """The names in a sweep, of batches or of one chain. Any other step has none."""
    inner = step.step if isinstance(step, PerChain) else step
    return list(inner.updates) if isinstance(inner, Sweep) else []


def walkers_of(kernel: AnyKernel) -> int:
    return kernel.walkers if isinstance(kernel, Ensemble) else 1
