"""A generator that notes what a sampler takes from it, and changes none of it."""

from typing import Any

import numpy as np

from verify.states import Array

_MOST_PER_ROW = 256
_SEED = 2**16  # an integer this large seeds another generator, and chooses nothing


class NotingGenerator(np.random.Generator):
    def __init__(self, bit_generator: np.random.BitGenerator, rows: int = 0) -> None:
        super().__init__(bit_generator)
        self._rows, self._room = rows, rows * _MOST_PER_ROW
        self._noted: list[Array] = []
        self._chose_once = self._drew_for_all = False

    @property
    def shared_choice(self) -> bool:
        """Whether vectorised code drew one coordinate, order or step size for all of its rows."""
        return self._chose_once and self._drew_for_all

    def integers(self, *arguments: Any, **keywords: Any) -> Any:
        return self._note_choice(super().integers(*arguments, **keywords))

    def choice(self, *arguments: Any, **keywords: Any) -> Any:
        return self._note_choice(super().choice(*arguments, **keywords))

    def random(self, *arguments: Any, **keywords: Any) -> Any:
        return self._note_choice(super().random(*arguments, **keywords))

    def uniform(self, *arguments: Any, **keywords: Any) -> Any:
        return self._note_choice(super().uniform(*arguments, **keywords))

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """`permutation` comes here too."""
        self._chose_once = True
        super().shuffle(x, axis)

    def _note_choice(self, drawn: Any) -> Any:
        if isinstance(drawn, np.ndarray):
            self._drew_for_all |= drawn.size >= self._rows
        elif not (isinstance(drawn, np.integer) and drawn > _SEED):
            self._chose_once = True
        return drawn

    def standard_normal(self, *arguments: Any, **keywords: Any) -> Any:
        drawn = super().standard_normal(*arguments, **keywords)
        if self._has_room_for(drawn):
            self._noted.append(np.array(drawn, dtype=float))
        return drawn

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        drawn = super().normal(loc, scale, size)
        if self._has_room_for(drawn):
            self._noted.append((drawn - np.asarray(loc)) / (np.asarray(scale, dtype=float) + 1e-300))
        return drawn

    def _has_room_for(self, drawn: Any) -> bool:
        size = getattr(drawn, "size", 1)
        self._room -= size
        self._drew_for_all |= size >= self._rows
        return self._room >= 0

    def noise(self) -> Array | None:
        """The draws that seem to belong to each row, `(draws, rows)`. A wrong guess costs only power."""
        columns = [
            array.reshape(self._rows, -1).T for array in self._noted if array.shape[:1] == (self._rows,)
        ]
        if not columns and self._noted and len(self._noted) % self._rows == 0:
            # A loop over rows made the same calls for each.
            flat = np.concatenate(self._noted, axis=None)
            columns = [flat.reshape(self._rows, -1).T] if len(flat) % self._rows == 0 else []
        return np.nan_to_num(np.concatenate(columns), copy=False).clip(-8, 8) if columns else None
