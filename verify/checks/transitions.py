"""Runs a kernel, in any of its forms, from exact draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from verify import states
from verify.arguments import name_of, require_count, require_function
from verify.checks.noise import NotingGenerator
from verify.kernels import AnyKernel, Ensemble, Kernel
from verify.states import Array, Batch
from verify.targets.target import Target

MAX_STEPS = 10**6
CARRIED_STEPS = 7
"""Enough for a stale cache to show, and prime so that a kernel with a short period does not seem still."""


@dataclass(frozen=True)
class Pairs:
    """Exact draws, and what the sampler gave for each. Walkers of an ensemble take consecutive rows."""

    start: Batch
    end: Batch
    data: Batch | None = None
    noise: Array | None = None
    """The normal draws that the sampler took for each row."""
    shared_choice: bool = False

    @classmethod
    def of(
        cls, start: Batch, end: Batch, data: Batch | None = None, noting: NotingGenerator | None = None
    ) -> "Pairs":
        noted = (noting.noise(), noting.shared_choice) if noting else ()
        return cls(states.map_arrays(_rounded_as, start, end), end, data, *noted)

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        start, end, data = (
            None if column[0] is None else states.map_arrays(lambda *arrays: np.concatenate(arrays), *column)
            for column in zip(*((part.start, part.end, part.data) for part in parts), strict=True)
        )
        return cls(start, end, data, shared_choice=any(part.shared_choice for part in parts))

    def only_rounded(self) -> bool:
        """Whether every end is just its start in single precision, whatever dtype it came back in."""
        with np.errstate(over="ignore"):
            return np.array_equal(
                states.coordinates(self.start).astype(np.float32), states.coordinates(self.end)
            )

    def half(self, which: int) -> "Pairs":
        size = states.length(self.start) // 2
        rows = slice(which * size, (which + 1) * size)
        data = None if self.data is None else states.take(self.data, rows)
        return Pairs(states.take(self.start, rows), states.take(self.end, rows), data)


def isolated(
    produce: Callable[[np.random.Generator, int], Pairs], rng: np.random.Generator, rows: int
) -> Pairs:
    """Each row from a call of its own. A call has two rows, since much code mishandles a batch of one."""
    return Pairs.joined([produce(rng, 2).half(row % 2) for row in range(rows)])


class Transitions:
    """Called as `(rng, n)`, it starts `n` chains on the target and moves each `steps` times."""

    source = "the target's sample"
    start_is_costly = False

    def __init__(
        self, kernel: AnyKernel, target: Target, steps: int | None, given: tuple[str, ...] = ()
    ) -> None:
        self.target = target
        self.walkers = kernel.walkers if isinstance(kernel, Ensemble) else 1
        self._kernel = inner = kernel.step if isinstance(kernel, Ensemble) else kernel
        if isinstance(inner, Kernel):
            require_function("init", inner.init, "rng", *(given or ["x"]))
        else:
            require_function("step" if given else "kernel", inner, "rng", *(given or ["x"]))
        usual = CARRIED_STEPS if isinstance(inner, Kernel) else 1
        self.steps = usual if steps is None else require_count("steps", steps, 1, MAX_STEPS)
        self.cost, self.length = self.steps, "one step" if self.steps == 1 else f"{self.steps:,} steps"
        step = inner.step if isinstance(inner, Kernel) else inner
        self.name = name_of(step)
        self.default_draws: int | None = getattr(step, "default_draws", None)

    def exact_draws(self, rng: np.random.Generator, rows: int) -> Batch:
        rows *= self.walkers
        batch = states.as_batch(self.target.sample(rng, rows), rows, self.source)
        states.require_exact_draws(batch, self.source)
        return batch

    def start(self, rng: np.random.Generator, rows: int) -> tuple[Batch, Batch | None]:
        """Exact draws, with their data if the target is a model."""
        return self.exact_draws(rng, rows), None

    def __call__(self, rng: np.random.Generator, rows: int) -> Pairs:
        start, data = self.start(rng, rows)
        noting = NotingGenerator(rng.bit_generator, rows)
        if self.walkers == 1:
            end = self._move(noting, start, data)
        else:
            grouped = states.map_arrays(
                lambda array: array.reshape(-1, self.walkers, *array.shape[1:]), start
            )
            end = states.map_arrays(
                lambda new, old: new.reshape(old.shape), self._move(noting, grouped, data), start
            )
        return Pairs.of(start, end, data, noting)

    def _move(self, rng: np.random.Generator, start: Batch, data: Batch | None) -> Batch:
        # The kernel gets copies, since it may write to them.
        kernel, position = self._kernel, states.copy(start)
        given = [] if data is None else [states.copy(data)]
        if isinstance(kernel, Kernel):
            state = kernel.init(rng, position, *given)
            for _ in range(self.steps):
                state = kernel.step(rng, state)
            return states.as_batch_like(kernel.position(state), start, "position")
        for _ in range(self.steps):
            position = states.as_batch_like(kernel(rng, position, *given), start, "the kernel")
        return position


class ShortAndLong(Transitions):
    """Half of the chains take one step and half the usual number, which differs for a `Kernel`.

    Only several steps show a stale cache, but they hide that a fast-mixing kernel is not reversible.
    """

    def __init__(self, kernel: AnyKernel, target: Target) -> None:
        super().__init__(kernel, target, steps=None)
        self._short = Transitions(kernel, target, steps=1)
        if self.steps > 1:
            self.cost, self.length = (1 + self.steps) // 2, f"1 or {self.steps} steps"

    def __call__(self, rng: np.random.Generator, rows: int) -> Pairs:
        if self.steps == 1:
            return self._short(rng, rows)
        return Pairs.joined([self._short(rng, rows // 2), super().__call__(rng, rows - rows // 2)])


def _rounded_as(start: Array, end: Array) -> Array:
    """A single-precision kernel starts from the rounded point, so rounding is not counted as a move."""
    narrower = start.dtype.kind == end.dtype.kind == "f" and end.itemsize < start.itemsize
    return start.astype(end.dtype) if narrower else start
