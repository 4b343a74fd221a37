"""The values that a scripted generator hands out in one run of a step, and the record of that run."""

import bisect
import itertools
import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from verify.exact.scripting.laws import HIGHEST, LOWEST, StandardLaw
from verify.exact.scripting.tracing import Trace, TracedFloat
from verify.exact.verdicts import Obstacle

MAX_FORKS = 200
MAX_DRAWS = 5_000

Key: TypeAlias = tuple[int, int]
"""Names a draw across runs: the place in the code that asks for it, and how many came from there before."""
Choices: TypeAlias = Mapping[Key, float]


class Fork(NamedTuple):
    """A draw that selects a branch: one of `count` options, or a uniform level if `count` is 0."""

    key: Key
    count: int  # type: ignore[assignment]
    weights: tuple[float, ...]
    """The probability of each option. Empty if they are equal."""

    def first(self) -> float:
        if not self.count:
            return LOWEST
        return next((option for option, weight in enumerate(self.weights) if weight > 0), 0)

    def at_random(self, rng: np.random.Generator, is_weighted: bool = False) -> float:
        """Any value that has a chance, by default with no regard to the weights, so that rare branches are seen."""
        level = min(max(rng.random(), LOWEST), HIGHEST)
        if not self.weights:
            return int(level * self.count) if self.count else level
        sums = list(itertools.accumulate(weight if is_weighted else weight > 0 for weight in self.weights))
        return bisect.bisect(sums, level * sums[-1])


class NoiseDraw(NamedTuple):
    """A draw that moves the state by a continuous amount."""

    law: StandardLaw
    parameters: tuple[float, ...]
    value: float

    def at_level(self, level: float) -> float:
        return self.law.quantile(level, *self.parameters)

    def log_density(self, value: float) -> float:
        return self.law.log_density(value, *self.parameters)


@dataclass(frozen=True)
class Raised:
    """The outcome of a run that raised an exception."""

    kind: type
    error: Exception = field(compare=False)


@dataclass(slots=True)
class Tape:
    """A fork takes its value from `choices`, or else from `default`. The run fills the fields from `forks` on."""

    choices: Choices
    default: Callable[[Fork], float] = Fork.first
    noise_value: Callable[[Key, StandardLaw, tuple[float, ...]], float | None] | None = None
    """Gives the value of a continuous draw, or None to make it a fork. Without it, all are forks."""
    traced: bool = True
    width: int = 0
    """The number of rows in the batch, if they are all to get the same draws."""

    forks: list[Fork] = field(default_factory=list)
    taken: dict[Key, float] = field(default_factory=dict)
    noise_draws: dict[Key, NoiseDraw] = field(default_factory=dict)
    trace: Trace = field(default_factory=Trace)
    outcome: Any = None
    _counts: dict[int, int] = field(default_factory=dict)
    _caller: FrameType | None = None

    @classmethod
    def random(cls, rng: np.random.Generator, is_weighted: bool = False) -> "Tape":
        """For a run on plain numbers that takes each fork at random."""
        return cls({}, lambda fork: fork.at_random(rng, is_weighted), traced=False)

    def play(self, step: Callable[..., Any], rng: Any, state: Any) -> Any:
        __tracebackhide__ = True
        # A wrapper may play again further in, so that its own frames stay out of the keys.
        rng.tape, self._caller = self, sys._getframe()
        try:
            return step(rng, state)
        finally:
            self._caller = None

    def keys(self, count: int, kind: Hashable) -> list[Key]:
        """Names for the next `count` draws of the call in progress."""
        frame: FrameType | None = sys._getframe(2)
        stack: list[Hashable] = [kind]
        while frame is not None and frame is not self._caller:
            stack.append(frame.f_lineno)
            frame = frame.f_back
        site = hash(tuple(stack))
        before = self._counts.get(site, 0)
        self._counts[site] = before + count
        if before + count > MAX_DRAWS:
            raise Obstacle(f"one step draws more than {MAX_DRAWS:,} numbers, as a loop with no bound does")
        return [(site, index) for index in range(before, before + count)]

    def choose(self, key: Key, count: int, weights: tuple[float, ...] = ()) -> float:
        if len(self.forks) == MAX_FORKS:
            raise Obstacle(
                f"one step makes more than {MAX_FORKS} random choices in a row, "
                "as a loop that branches without bound does"
            )
        fork = Fork(key, count, weights)
        value = self.choices.get(key)
        if value is None or (count and value >= count):
            value = self.default(fork)
        self.forks.append(fork)
        self.taken[key] = value
        return value

    def draw(self, key: Key, law: StandardLaw, parameters: tuple[float, ...]) -> Any:
        value = self.noise_value(key, law, parameters) if self.noise_value else None
        if value is None:
            value = law.quantile(self.choose(key, 0), *parameters)
            return TracedFloat(value, self.trace, key) if self.traced else value
        self.noise_draws[key] = NoiseDraw(law, parameters, value)
        return value

    def options(self) -> tuple[float, ...]:
        """The discrete choices of the run."""
        return tuple(self.taken[fork.key] for fork in self.forks if fork.count)

    def agrees_with(self, other: "Tape") -> bool:
        """Whether two runs took the same branch, as far as can be seen."""
        return (
            self.outcome == other.outcome
            and self.trace.answers == other.trace.answers
            and self.forks == other.forks
        )
