"""A generator that notes what a sampler takes from it, and changes none of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core.seeds import global_states
from verify.core.states import Array

_MOST_PER_ROW = 256
_CALLS_THAT_SHOW_GLOBALS = 4
"""Another thread, such as Dask's, draws from a global generator now and then. A sampler does in every call."""
_TIES_ROWS_TOGETHER = ("bytes", "permutation", "permuted", "shuffle", "spawn")


class NotingGenerator(np.random.Generator):
    """Serves one or more calls of a sampler, each of `rows` rows."""

    def __init__(self, bit_generator: np.random.BitGenerator, rows: int = 1) -> None:
        super().__init__(bit_generator)
        self._rows, self._room = rows, rows * _MOST_PER_ROW
        self._calls: list[list[Array]] = [[]]
        self._drew_for_each_row = self._drew_otherwise = False

    def _next_call(self) -> None:
        self._calls.append([])
        self._room = self._rows * _MOST_PER_ROW

    @property
    def may_share(self) -> bool:
        """False only if all the randomness that is known of came as arrays with a part for each row."""
        return self._drew_otherwise or not self._drew_for_each_row

    @property
    def bit_generator(self) -> np.random.BitGenerator:
        self._drew_otherwise = True
        return super().bit_generator

    def choice(self, a: Any, size: Any = None, replace: bool = True, *more: Any, **keywords: Any) -> Any:
        self._drew_otherwise |= not replace
        return self._note(super().choice(a, size, replace, *more, **keywords))

    def standard_normal(self, *arguments: Any, **keywords: Any) -> Any:
        drawn = self._note(super().standard_normal(*arguments, **keywords))
        if self._has_room_for(drawn):
            self._calls[-1].append(np.array(drawn, dtype=float))
        return drawn

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        drawn = self._note(super().normal(loc, scale, size))
        if self._has_room_for(drawn):
            with np.errstate(all="ignore"):
                self._calls[-1].append((drawn - np.asarray(loc)) / np.asarray(scale, dtype=float))
        return drawn

    def _note(self, drawn: Any) -> Any:
        if isinstance(drawn, np.ndarray) and drawn.size % self._rows == 0:
            self._drew_for_each_row = True
        else:
            self._drew_otherwise = True
        return drawn

    def _has_room_for(self, drawn: Any) -> bool:
        self._room -= getattr(drawn, "size", 1)
        return self._room >= 0

    def noise(self) -> Array | None:
        """The normal draws that seem to belong to each row, `(draws, rows)`. A wrong guess costs only power."""
        calls = [self._by_row(noted) for noted in self._calls]
        width = min(call.shape[1] for call in calls)
        if not width:
            return None
        noise = np.concatenate([call[:, :width] for call in calls]).T.copy()
        # A scale of 0, or one that rounding swallows, hides the draw. One that moved nothing stands in.
        hidden = ~np.isfinite(noise) | (noise == 0)
        noise[hidden] = super().standard_normal(np.count_nonzero(hidden))
        return noise.clip(-8, 8, out=noise)

    def _by_row(self, noted: list[Array]) -> Array:
        rows = self._rows
        if columns := [
            array.reshape(rows, -1) for array in noted if array.shape[:1] == (rows,) and array.size
        ]:
            return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)
        # A loop over rows makes the same calls for each.
        flat = np.concatenate(noted, axis=None) if noted and len(noted) % rows == 0 else np.empty(0)
        return flat.reshape(rows, -1) if len(flat) and len(flat) % rows == 0 else np.empty((rows, 0))


def in_calls(
    call: Callable[[NotingGenerator, slice], Any], rng: np.random.Generator, rows: int, size: int
) -> tuple[list[Any], NotingGenerator]:
    """What `call` gives for each run of `size` rows, and the generator that noted them all."""
    __tracebackhide__ = True
    noting, made = NotingGenerator(rng.bit_generator, size), []
    uses_globals = True
    for first in range(0, rows, size):
        if first:
            noting._next_call()
        before = global_states() if uses_globals else None
        made.append(call(noting, slice(first, first + size)))
        uses_globals = uses_globals and global_states() != before
    for _ in range(len(made), _CALLS_THAT_SHOW_GLOBALS):
        if uses_globals and not noting.may_share:
            before = global_states()
            call(NotingGenerator(np.random.PCG64(0), size), slice(0, size))
            uses_globals = global_states() != before
    noting._drew_otherwise |= uses_globals
    return made, noting


def _noting(name: str) -> Callable[..., Any]:
    draw, ties_rows_together = getattr(np.random.Generator, name), name in _TIES_ROWS_TOGETHER

    def method(self: NotingGenerator, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        self._drew_otherwise |= ties_rows_together
        return self._note(draw(self, *arguments, **keywords))

    return method


for _name in dir(np.random.Generator):
    if not _name.startswith("_") and _name not in vars(NotingGenerator):
        setattr(NotingGenerator, _name, _noting(_name))
