"""Runs a kernel, in any of its forms, from exact draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verify.core import Array, Batch, Defect, Finding, UsageError, name_of, states
from verify.core.arguments import require_count, require_function
from verify.core.kernels import AnyKernel, Ensemble, Kernel, PerChain, walkers_of
from verify.statistical.nonfinite import example_rows
from verify.statistical.paired.recorded_normals import NORMALS, normals_by_row
from verify.statistical.recording import RecordingGenerator, in_calls
from verify.targets.target import Target
from verify.targets.truncated import Truncated

MAX_STEPS = 10**6
_MOST_RATIO = 4  # of weights: a larger one would add more noise than it takes bias away
_UNCOVERED = 0.1  # a ratio of weights at which a move is mostly lost to the check
_TRIAL_ROWS = 64
CARRIED_STEPS = 7
"""Enough for a stale cache to show, and prime so that a kernel with a short period does not seem still."""


@dataclass(frozen=True)
class Pairs:
    """Exact draws, and what the sampler gave for each. Walkers of an ensemble take consecutive rows."""

    start: Batch
    end: Batch
    data: Batch | None = None
    normals: Array | None = None
    """The normal draws that the sampler took for each row."""
    calls: int | None = None
    """How many calls of one size made the rows, unless they are known to be independent."""
    may_share: bool = False
    between: tuple[Batch, ...] = ()
    """Where chains were after the first of several moves, and before the last."""
    ratios: Array | None = None
    """For weighted starts, the weight of each row's start over that of its end."""
    uncovered: Batch | None = None
    """For weighted starts, the ends that the kernel gave where starts are far too rare."""

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, start: Batch, end: Batch, data: Batch | None = None, recording: RecordingGenerator | None = None
    ) -> "Pairs":
        return cls(
            states.map_arrays(_rounded_as, start, end),
            end,
            data,
            normals_by_row(recording) if recording else None,
        )

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        start, end, data = (
            None if column[0] is None else states.concatenate(column)
            for column in zip(*((part.start, part.end, part.data) for part in parts), strict=True)
        )
        calls = sum(part.calls or 0 for part in parts) or None
        joined = cls(start, end, data, None, calls, any(part.may_share for part in parts))
        if parts[0].uncovered is None:
            return joined
        return replace(joined, uncovered=states.concatenate([part.uncovered for part in parts]))


class Transitions:
    """Called as `(rng, n, call_size)`, it starts `n` chains on the target and moves each `steps` times."""

    source = "the target's sample"
    start_is_costly = False
    dilution = 1.0
    """How much larger a fault of all `steps` steps is than what the average row shows of it."""

    def __init__(
        self,
        kernel: AnyKernel,
        target: Target,
        steps: int | None,
        given: tuple[str, ...] = (),
        *,
        reversible: bool = False,
    ) -> None:
        self.target, self._reversible = target, reversible
        self._columns: list[object] = []
        self.walkers = walkers_of(kernel)
        self._kernel = inner = kernel.step if isinstance(kernel, Ensemble) else kernel
        if isinstance(inner, Kernel):
            require_function("init", inner.init, "rng", *(given or ["x"]))
        else:
            require_function("step" if given else "kernel", inner, "rng", *(given or ["x"]))
        usual = CARRIED_STEPS if isinstance(inner, Kernel) else 1
        self.steps = usual if steps is None else require_count("steps", steps, 1, MAX_STEPS)
        self._count_steps(self.steps)
        step = inner.step if isinstance(inner, Kernel) else inner
        self.name = name_of(step)
        self.step = step
        # The `init` of a user's Kernel sees the whole batch, whatever its step does.
        wraps_per_chain = isinstance(inner, Kernel) and isinstance(step, PerChain)
        self.has_independent_rows = getattr(step, "has_independent_rows", False) and not wraps_per_chain

    def _count_steps(self, steps: int) -> None:
        self.cost, self.length = steps, "one step" if steps == 1 else f"{steps:,} steps"
        self.within, self.sides = f" in {self.length}", (f"after {self.length}", "before")

    @np.errstate(all="ignore")
    def exact_draws(self, rng: np.random.Generator, rows: int) -> Batch:
        rows *= self.walkers
        drawn = self.target.sample(rng, rows)
        self._columns = self._columns or _columns(drawn)
        batch = states.as_batch(self.by_name(drawn), rows, self.source)
        states.require_exact_draws(batch, self.source)
        return batch

    def by_name(self, returned: Any) -> Any:
        """A data frame with the target's column names, in the target's order. Anything else is read by position."""
        columns = _columns(returned)
        return (
            returned[self._columns]
            if columns != self._columns and set(columns) == set(self._columns)
            else returned
        )

    def start(self, rng: np.random.Generator, rows: int) -> tuple[Batch, Batch | None]:
        """Exact draws, with their data if the target is a model."""
        return self.exact_draws(rng, rows), None

    def __call__(self, rng: np.random.Generator, rows: int, call_size: int | None = None) -> Pairs:
        return self._moved(rng, *self.start(rng, rows), call_size)

    def _moved(
        self, rng: np.random.Generator, start: Batch, data: Batch | None, call_size: int | None
    ) -> Pairs:
        grouped, rows = start, states.length(start) // self.walkers
        if self.walkers > 1:
            grouped = states.map_arrays(
                lambda array: array.reshape(-1, self.walkers, *array.shape[1:]), start
            )

        def move(recording: RecordingGenerator, part: slice) -> Batch:
            __tracebackhide__ = True
            return self._move(
                recording, states.take(grouped, part), None if data is None else states.take(data, part)
            )

        ends, recording = in_calls(move, rng, rows, call_size or rows, NORMALS)
        end = states.map_arrays(lambda new, old: new.reshape(old.shape), states.concatenate(ends), start)
        pairs = Pairs.of(start, end, data, recording)
        if isinstance(self.target, Truncated):
            pairs = self._weighted(rng, pairs, self.target)
        return replace(pairs, calls=rows // call_size, may_share=recording.may_share) if call_size else pairs

    @np.errstate(all="ignore")
    def _weighted(self, rng: np.random.Generator, pairs: Pairs, target: Truncated) -> Pairs:
        """A reversible kernel whose moves are kept with chance min(1, ratio) is reversible for the starts' law."""
        if found := target.flat.off_space(pairs.end):
            details = example_rows(found[0], pairs.end, pairs.start, f"are not: {found[1]}")
            raise Defect(Finding("the kernel returned a state that is not on its space.", details))
        pairs = replace(pairs, end=target.flat.canonical(pairs.end))
        gains = target.log_weight(pairs.start) - target.log_weight(pairs.end)
        ratios = np.exp(gains.reshape(-1, self.walkers).sum(axis=1))
        is_uncovered = np.repeat(ratios < _UNCOVERED, self.walkers)
        pairs = replace(pairs, uncovered=states.take(pairs.end, is_uncovered))
        if not self._reversible:
            return replace(pairs, ratios=np.minimum(ratios, _MOST_RATIO))
        # A state that is wrong on sight has the least weight, so it comes through as it was returned.
        undone = np.repeat(rng.random(len(ratios)) >= ratios, self.walkers)
        return replace(pairs, end=states.where(undone, pairs.start, pairs.end))

    def require_whole_moves(self) -> None:
        """A kernel that writes real numbers into integer states truncates them unseen, so it is tried on floats."""
        start = self.exact_draws(rng := np.random.default_rng(0), _TRIAL_ROWS)
        if any(x.dtype.kind in "iu" for _, x in states.arrays(start)):
            floats = states.map_arrays(lambda x: x.astype(float) if x.dtype.kind in "iu" else x, start)
            try:
                self._moved(rng, floats, None, None)
            except UsageError:
                raise
            except Exception:  # it needs integers
                return

    def _move(self, rng: np.random.Generator, start: Batch, data: Batch | None) -> Batch:
        # The kernel gets copies, since it may write to them.
        kernel, position = self._kernel, states.copy(start)
        given = [] if data is None else [states.copy(data)]
        if isinstance(kernel, Kernel):
            state = kernel.init(rng, position, *given)
            for _ in range(self.steps):
                state = kernel.step(rng, state)
            return states.as_batch_like(self.by_name(kernel.position(state)), start, "position")
        for _ in range(self.steps):
            position = states.as_batch_like(self.by_name(kernel(rng, position, *given)), start, "the kernel")
        return position


class ShortAndLong(Transitions):
    """Half of the chains take one step and half the usual number, which differs for a `Kernel`.

    Only several steps show a stale cache, but they hide that a fast-mixing kernel is not reversible.
    """

    def __init__(self, kernel: AnyKernel, target: Target) -> None:
        super().__init__(kernel, target, steps=None, reversible=True)
        self._short = Transitions(kernel, target, steps=1, reversible=True)
        if self.steps > 1:
            self.cost, self.sides = (1 + self.steps) // 2, (f"after 1 or {self.steps} steps", "before")
            self.dilution = 2 * self.steps / (1 + self.steps)

    def __call__(self, rng: np.random.Generator, rows: int, call_size: int | None = None) -> Pairs:
        if self.steps == 1:
            return self._short(rng, rows, call_size)
        unit = call_size or 1
        short = (rows // unit + int(rng.integers(2))) // 2 * unit
        parts = (self._short, short), (super().__call__, rows - short)
        return Pairs.joined([move(rng, count, call_size) for move, count in parts if count])


def _columns(returned: object) -> list[object]:
    return list(getattr(returned, "columns", ()))


def _rounded_as(start: Array, end: Array) -> Array:
    """A single-precision kernel starts from the rounded point, so rounding is not counted as a move."""
    narrower = start.dtype.kind == end.dtype.kind == "f" and end.itemsize < start.itemsize
    return start.astype(end.dtype) if narrower else start
