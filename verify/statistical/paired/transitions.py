"""Runs a kernel, in any of its forms, from exact draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verify.core import Array, Batch, Defect, Finding, UsageError, name_of, states
from verify.core.arguments import require_count, require_function
from verify.core.kernels import AnyKernel, Ensemble, Kernel, PerChain, updates_of, walkers_of
from verify.statistical.nonfinite import example_rows
from verify.statistical.paired.recorded_normals import NORMALS, normals_by_row
from verify.statistical.recording import RecordingGenerator, in_calls
from verify.statistical.summaries.reader import Features, StateReader
from verify.targets.target import Target
from verify.targets.truncated import Truncated

MAX_STEPS = 10**6
_MOST_RATIO = 4  # of weights: a larger one would add more noise than it takes bias away
_UNCOVERED = 0.1  # a ratio of weights at which a move is mostly lost to the check
_TRIAL_ROWS = 64
_FOR_OBJECTS = 4  # their faults often lie in moves at a boundary, which few chains try
_TRACED_STEPS = 2  # of a sweep: a stale value shows from the second
_MANY_VALUES = 12  # so many chains that move to different values do not all do so twice by chance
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
    stages: tuple[Batch, ...] = ()
    """For a sweep, where chains were after each update."""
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
        stages = tuple(map(states.concatenate, zip(*(part.stages for part in parts), strict=False)))
        joined = cls(start, end, data, None, calls, any(part.may_share for part in parts), stages=stages)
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
        features: Features = None,
    ) -> None:
        self.target, self._reversible = target, reversible
        self.reader = StateReader(features, given[0] if given else "x")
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
        self.step, self.updates = step, updates_of(step)
        # The `init` of a user's Kernel sees the whole batch, whatever its step does.
        wraps_per_chain = isinstance(inner, Kernel) and isinstance(step, PerChain)
        self.has_independent_rows = getattr(step, "has_independent_rows", False) and not wraps_per_chain

    @property
    def effort(self) -> int:
        """The factor on the default draws, once the target has been drawn from."""
        is_per_chain = getattr(self.step, "default_draws", None) == PerChain.default_draws
        return _FOR_OBJECTS if is_per_chain and self.reader.defaults else 1

    def _count_steps(self, steps: int) -> None:
        self.cost, self.length = steps, "one step" if steps == 1 else f"{steps:,} steps"
        self.within, self.sides = f" in {self.length}", (f"after {self.length}", "before")

    @np.errstate(all="ignore")
    def exact_draws(self, rng: np.random.Generator, rows: int) -> Batch:
        def draw(count: int) -> Any:
            drawn = self.target.sample(rng, count)
            self._columns = self._columns or _columns(drawn)
            return self.by_name(drawn)

        batch = self.reader.summarised(self.reader.read(draw, rows * self.walkers, self.source), self.source)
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
        own = grouped = states.original(start)
        rows, given = states.length(own) // self.walkers, self._given(data)
        if self.walkers > 1:
            if states.has_objects(own):
                raise UsageError(
                    "the target's states are objects, and an ensemble moves arrays. Pass arrays."
                )
            grouped = states.map_arrays(lambda array: array.reshape(-1, self.walkers, *array.shape[1:]), own)

        def move(recording: RecordingGenerator, part: slice) -> list[Batch]:
            __tracebackhide__ = True
            return self._path(recording, *(states.take(batch, part) for batch in (grouped, *given)))

        paths, recording = in_calls(move, rng, rows, call_size or rows, NORMALS)
        *stages, end = map(states.concatenate, zip(*paths, strict=True))
        if self.walkers > 1:
            *stages, end = (
                states.map_arrays(lambda new, old: new.reshape(old.shape), each, own)
                for each in (*stages, end)
            )
        pairs = Pairs.of(own, end, data, recording)
        if isinstance(self.target, Truncated):
            pairs = self._weighted(rng, pairs, self.target)
        pairs = replace(
            pairs,
            start=pairs.start if start is own else start,
            end=self._summarised(pairs.end),
            stages=tuple(map(self._summarised, stages)),
        )
        return replace(pairs, calls=rows // call_size, may_share=recording.may_share) if call_size else pairs

    def _summarised(self, batch: Batch) -> Batch:
        return self.reader.summarised(batch, self.name or "the sampler")

    def _given(self, data: Batch | None) -> list[Batch]:
        """What the step takes after the state."""
        return [] if data is None else [states.original(data)]

    @np.errstate(all="ignore")
    def _weighted(self, rng: np.random.Generator, pairs: Pairs, target: Truncated) -> Pairs:
        """A reversible kernel whose moves are kept with chance min(1, ratio) is reversible for the starts' law."""
        if found := target.flat.off_space(pairs.end):
            details = example_rows(found[0], pairs.end, pairs.start, f"are not: {found[1]}")
            raise Defect(Finding("the kernel returned a state that is not on its space.", details))
        pairs = replace(pairs, end=target.flat.canonical(pairs.end))
        gains = target.log_weight(pairs.start) - target.log_weight(pairs.end)
        ratios = np.exp(gains := gains.reshape(-1, self.walkers).sum(axis=1))
        is_uncovered = np.repeat((ratios < _UNCOVERED) & np.isfinite(gains), self.walkers)  # not a pole
        pairs = replace(pairs, uncovered=states.take(pairs.end, is_uncovered))
        if not self._reversible:
            return replace(pairs, ratios=np.minimum(ratios, _MOST_RATIO))
        # A state that is wrong on sight has the least weight, so it comes through as it was returned.
        undone = np.repeat(rng.random(len(ratios)) >= ratios, self.walkers)
        return replace(pairs, end=states.where(undone, pairs.start, pairs.end))

    def require_whole_moves(self) -> None:
        """A kernel that writes real numbers into integer states truncates them unseen, so it is tried on floats."""
        start = states.original(self.exact_draws(rng := np.random.default_rng(0), _TRIAL_ROWS))
        if any(x.dtype.kind in "iu" for _, x in states.arrays(start)):
            floats = states.map_arrays(lambda x: x.astype(float) if x.dtype.kind in "iu" else x, start)
            try:
                self._moved(rng, self._summarised(floats), None, None)
            except UsageError:
                raise
            except Exception:  # it needs integers
                return

    def repeated(self, call_size: int) -> Array:
        """The coordinates that two calls move to the same values, from the same starts and different generators."""
        size = min(call_size, _TRIAL_ROWS)
        start, data = self.start(np.random.default_rng(0), _TRIAL_ROWS // size * size)
        first, second = (
            states.coordinates(self._moved(np.random.default_rng(seed), start, data, size).end)
            for seed in (1, 2)
        )
        moved = first != states.coordinates(start)
        if np.array_equal(first, second):
            return moved.sum(axis=1) >= _MANY_VALUES
        counts = [
            len(np.unique(values[rows]))
            for values, rows in zip(first, moved & (first == second), strict=True)
        ]
        both = (moved & (second != states.coordinates(start))).sum(axis=1)
        return (np.array(counts) == both) & (both >= _MANY_VALUES)

    def _path(self, rng: np.random.Generator, start: Batch, *given: Batch) -> list[Batch]:
        """The end, and before it the state after each update of a sweep's first steps."""
        # The kernel gets copies, since it may write to them.
        kernel, state, given = self._kernel, states.copy(start), tuple(map(states.copy, given))
        is_carried, path = isinstance(kernel, Kernel), []

        def position(state: Any) -> Batch:
            if isinstance(kernel, Kernel):
                return states.as_batch_like(self.by_name(kernel.position(state)), start, "position")
            return states.as_batch_like(self.by_name(state), start, "the kernel")

        if isinstance(kernel, Kernel):
            state, given = kernel.init(rng, state, *given), ()
        for count in range(self.steps):
            if self.updates and count < _TRACED_STEPS:
                for state in self.step.stages(rng, state, *given):  # type: ignore[attr-defined]  # noqa: B020
                    try:
                        path.append(position(state))
                    except UsageError:  # only the last update must give the layout back
                        path.append(path[-1] if path else start)
            else:
                state = self.step(rng, state, *given)
            state = state if is_carried else position(state)
        return [*path, position(state) if is_carried else state]


class ShortAndLong(Transitions):
    """Half of the chains take one step and half the usual number, which differs for a `Kernel`.

    Only several steps show a stale cache, but they hide that a fast-mixing kernel is not reversible.
    """

    def __init__(self, kernel: AnyKernel, target: Target, features: Features) -> None:
        super().__init__(kernel, target, steps=None, reversible=True, features=features)
        self._short = Transitions(kernel, target, steps=1, reversible=True)
        self._short.reader = self.reader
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
    narrower = (
        isinstance(start, np.ndarray)
        and start.dtype.kind == end.dtype.kind == "f"
        and end.itemsize < start.itemsize
    )
    return start.astype(end.dtype) if narrower else start
