"""Reads what a target draws, in the form that its first draws show, and adds the features to compare."""

import enum
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, name_of, show, states
from verify.core.arguments import require_function
from verify.core.kernels import Rows
from verify.core.states import Summarised
from verify.statistical.summaries.defaults import DefaultFeatures, buckets

Features = Callable[[Any], Any] | None
_PILOT_ROWS = 512  # enough to show lengths that vary, and common states


class StateReader:
    """Numeric arrays pass through unless there are `features`. Any other batch becomes `Summarised`.

    With `is_lenient`, objects that have no default features get a constant: that suits data, which are not judged.
    """

    def __init__(self, features: Features = None, name: str = "x", *, is_lenient: bool = False) -> None:
        if features is not None:
            require_function("features", features, name)
        self.features, self._name, self._is_lenient = features, name, is_lenient
        self.defaults: DefaultFeatures | None = None
        self._is_fitted = False
        self._forms: Any = None
        self._example: Any = None

    def read(self, draw: Callable[[int], Any], rows: int, source: str) -> Batch:
        """`draw(rows)`, as the user's functions are to get it. The first call may draw a pilot."""
        drawn = draw(rows)
        if not self._is_fitted:
            self._fit(draw(_PILOT_ROWS) if _has_lists(drawn) else drawn, source)
        return states.as_batch(drawn, rows, source, self._forms)

    def _fit(self, pilot: Any, source: str) -> None:
        self._forms, self._is_fitted = states.map_arrays(_form, pilot), True
        if states.has_objects(self._forms) and self.features is None:
            each = states.each(states.as_batch(pilot, _PILOT_ROWS, source, self._forms))
            try:
                may_be_number = not isinstance(pilot, states.Objects)
                self.defaults, self._example = (
                    DefaultFeatures(each, self._name, may_be_number=may_be_number),
                    each[0],
                )
            except UsageError:
                if not self._is_lenient:
                    raise
                self.features = lambda state: 0

    @np.errstate(all="ignore")
    def summarised(self, batch: Batch, source: str) -> Batch:
        if self.features is not None:
            return Summarised(batch, self._own_features(self.features, batch))
        if self.defaults is None:
            return batch
        each = states.each(batch)
        hashes = [[0] for _ in each]
        try:
            values = self.defaults(each, hashes)
        except (AttributeError, LookupError, TypeError, ValueError, UsageError) as error:
            raise UsageError(
                f"{source} returned a state that is not of the kind of {states.describe(self._example)}: {error!r}. "
                "Return states of one kind, or pass features=."
            ) from None
        is_hashed = any(place.is_hashed for place in self.defaults.places())
        return Summarised(batch, values, buckets(hashes) if is_hashed else None)

    def notes(self) -> tuple[str, ...]:
        """What a pass must say of the default features."""
        places = self.defaults.places() if self.defaults else []
        names = [each.name for each in places if each.is_ragged and not (each.is_hashed or each.has_order)]
        return (f"The order within {' and '.join(names)} was not compared: features= can do that.",) * bool(
            names
        )

    def _own_features(self, features: Callable[[Any], Any], batch: Batch) -> dict[str, Array]:
        found = [features(state) for state in states.each(states.copy(batch))]
        values = states.as_batch(found, len(found), "features")
        example = self._example = states.take(values, 0) if self._example is None else self._example
        if states.map_arrays(np.shape, states.take(values, 0)) != states.map_arrays(np.shape, example):
            raise UsageError(
                f"features gave {show(found[0])} for one state and {states.describe(example)} for another. "
                "Give every state the same keys and shapes."
            )
        if not isinstance(values, Mapping):
            return {f"{name_of(features) or 'features'}({self._name})": values}
        return {path: array for key in example for path, array in states.arrays(values[key], str(key))}


def _has_lists(drawn: Any) -> bool:
    return any(isinstance(part, list | tuple) or _form(part) is not None for _, part in states.arrays(drawn))


def _form(drawn: Any) -> Any:
    """An empty batch of objects in the container that the user chose, or None for numbers."""
    if isinstance(drawn, np.ndarray):
        is_numeric = drawn.dtype.kind not in "OUST" or all(map(_is_number, drawn.flat))
        return None if is_numeric else np.empty(0, dtype=object)
    if not isinstance(drawn, list | tuple):
        return None
    if isinstance(drawn, states.Objects):
        return []
    shapes = [_shape(state, is_kept_whole=isinstance(drawn, Rows)) for state in drawn]
    return None if all(shape is not None and shape == shapes[0] for shape in shapes) else []


def _is_number(item: Any) -> bool:
    is_too_long = isinstance(item, int) and item.bit_length() > 63
    return isinstance(item, numbers.Number | np.bool_) and not (is_too_long or isinstance(item, enum.Enum))


def _shape(state: Any, *, is_kept_whole: bool) -> Any:
    """None unless a row of an array can stand for it. Code for one tuple or list may not work on an array."""
    if isinstance(state, Mapping):
        shapes = {key: _shape(part, is_kept_whole=True) for key, part in state.items()}
        return shapes if is_kept_whole and shapes and None not in shapes.values() else None
    if isinstance(state, list | tuple):
        is_hashable = isinstance(state, tuple) and not any(isinstance(item, float) for item in state)
        if is_kept_whole or is_hashable or not state or _form(list(state)) is not None:
            return None
    elif not (_is_number(state) or hasattr(state, "__array__")) or isinstance(state, str):
        return None
    return np.shape(state) if not isinstance(state, np.ndarray) or _form(state) is None else None
