"""A generator that records what a sampler takes from it, and changes none of it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from verify.core.seeds import global_states

_CALLS_THAT_SHOW_GLOBALS = 4
"""Another thread, such as Dask's, draws from a global generator now and then. A sampler does in every call."""
_TIES_ROWS_TOGETHER = ("bytes", "permutation", "permuted", "shuffle", "spawn")


class Recipe(NamedTuple):
    """Which draws to record, and how."""

    by_method: Mapping[str, Callable[..., Any]]
    """Each is called with the draws and the method's own arguments. It gives their record, or None."""
    most_per_row: int


NOTHING = Recipe({}, 0)


class RecordingGenerator(np.random.Generator):
    """Serves one or more calls of a sampler, each of `rows` rows. `records` has a list for each call."""

    def __init__(
        self, bit_generator: np.random.BitGenerator, rows: int = 1, recipe: Recipe = NOTHING
    ) -> None:
        super().__init__(bit_generator)
        self.rows, self._recipe = rows, recipe
        self.records: list[list[Any]] = []
        self._drew_for_each_row = self._drew_otherwise = False
        self._next_call()

    def _next_call(self) -> None:
        self.records.append([])
        self._room = self.rows * self._recipe.most_per_row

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
        return _choice(self, a, size, replace, *more, **keywords)


def _recorded(name: str) -> Callable[..., Any]:
    draw, ties_rows_together = getattr(np.random.Generator, name), name in _TIES_ROWS_TOGETHER

    def method(self: RecordingGenerator, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        drawn = draw(self, *arguments, **keywords)
        size = drawn.size if (is_array := isinstance(drawn, np.ndarray)) else 1
        if is_array and size % self.rows == 0 and not ties_rows_together:
            self._drew_for_each_row = True
        else:
            self._drew_otherwise = True
        transform = self._recipe.by_method.get(name)
        if (
            transform
            and size <= self._room
            and (record := transform(drawn, *arguments, **keywords)) is not None
        ):
            self.records[-1].append(record)
            self._room -= size
        return drawn

    return method


_choice = _recorded("choice")
for _name in dir(np.random.Generator):
    if not _name.startswith("_") and _name not in vars(RecordingGenerator):
        setattr(RecordingGenerator, _name, _recorded(_name))


def in_calls(
    call: Callable[[RecordingGenerator, slice], Any],
    rng: np.random.Generator,
    rows: int,
    size: int,
    recipe: Recipe = NOTHING,
) -> tuple[list[Any], RecordingGenerator]:
    """What `call` gives for each run of `size` rows, and the generator that recorded them all."""
    __tracebackhide__ = True
    recording, made = RecordingGenerator(rng.bit_generator, size, recipe), []
    uses_globals = True
    for first in range(0, rows, size):
        if first:
            recording._next_call()
        before = global_states() if uses_globals else None
        made.append(call(recording, slice(first, first + size)))
        uses_globals = uses_globals and global_states() != before
    for _ in range(len(made), _CALLS_THAT_SHOW_GLOBALS):
        if uses_globals and not recording.may_share:
            before = global_states()
            call(RecordingGenerator(np.random.PCG64(0), size), slice(0, size))
            uses_globals = global_states() != before
    recording._drew_otherwise |= uses_globals
    return made, recording
