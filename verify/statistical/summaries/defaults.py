"""The features of objects when the user gives none. A pilot of exact draws chooses them."""

import dataclasses
import enum
import numbers
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from verify.core import Array, UsageError, show, states
from verify.statistical.summaries.hashing import SIZE_NAMES, Parts, hashed, is_ordered, words

BUCKETS = 2**18
"""Hashes are counted in so many, which keeps memory flat. Bucket 0 stands for none."""
_MOST_PARTS = 63  # of one state, that are counted
_COMMON = 0.03  # a state or a part with this share may get a feature of its own
_MOST_STATES, _MOST_COMMON_PARTS = 8, 40
_ORDERED = 5.0  # a z-score of first entries against last ones that an exchangeable pilot does not reach
_MOST_COLUMNS = 8  # of a table whose length varies


class DefaultFeatures:
    """Of one place in a state: the whole of it, or an entry of a dict or a tuple.

    Where lengths vary, the order of an array may mean nothing, so it counts only if the pilot shows that it does.
    """

    def __init__(self, pilot: list[Any], name: str, *, may_be_number: bool = True) -> None:
        self.name, first = name, pilot[0]
        self.entries: dict[Any, DefaultFeatures] = {}
        self._shape: tuple[int, ...] | None = None
        shapes = set(map(_numeric_shape, pilot))
        shapes = {None} if () in shapes and not may_be_number else shapes
        self.is_ragged = None not in shapes and len(shapes) > 1
        self.has_order = self.is_ragged and _depends_on_index(pilot)
        if self.is_ragged:
            self._typical = float(np.median(np.concatenate([np.ravel(state) for state in pilot])))
        self.is_hashed = False
        if None not in shapes:
            self._shape = max(shapes, key=lambda shape: (np.prod(shape or 1) > 0, shape))
            self.is_hashed = all(
                type(state) is not np.ndarray and isinstance(state, tuple) for state in pilot
            )
        elif (keys := _keys(first)) and all(_keys(state) == keys for state in pilot):
            self.entries = {
                key: DefaultFeatures(
                    [_entry(state, key) for state in pilot],
                    f"{name}.{key}" if dataclasses.is_dataclass(first) else f"{name}[{key!r}]",
                )
                for key in keys
            }
        elif others := [state for state in pilot if not _has_value(state)]:
            raise UsageError(
                f"{name} is {show(others[0])}, and such {type(others[0]).__name__} objects are not compared by "
                "value. Pass features=, a function of one state that gives the numbers to compare, as in "
                "features=lambda tree: {'depth': tree.depth(), 'leaves': len(tree)}."
            )
        else:
            self.is_hashed = True
        if self.is_hashed:
            self._choose_indicators(pilot)

    def _choose_indicators(self, pilot: list[Any]) -> None:
        wholes: Counter[int] = Counter()
        parts: Counter[int] = Counter()
        phrases: Parts = {}
        measured = []
        for state in pilot:
            own: Parts = {}
            whole, size = hashed(state, own)
            key = hash((3, whole))
            measured.append(size)
            wholes[key] += 1
            parts.update(own.keys())
            phrases |= own | {key: ("{x} is {part}", state)}

        def commonest(counts: Counter[int], most: int) -> list[int]:
            rarer = {key: min(count, len(pilot) - count) for key, count in counts.items()}
            keys = [key for key in rarer if rarer[key] >= _COMMON * len(pilot)]
            # Each place in a sequence gets a feature before any gets a second.
            turns: Counter[str] = Counter()
            order = {}
            for key in sorted(keys, key=lambda key: (-rarer[key], key)):
                order[key] = turns[phrases[key][0]] if phrases[key][0].startswith("item") else 1
                turns[phrases[key][0]] += 2
            return sorted(order, key=order.__getitem__)[:most]

        chosen = commonest(wholes, _MOST_STATES)
        if self._shape is None and len(chosen) < len(wholes):
            chosen += commonest(parts, _MOST_COMMON_PARTS)
        self._indicators = {key: words(phrases[key], self.name) for key in chosen}
        self._orders = set(map(is_ordered, pilot))
        sizes = np.array(measured)
        # A size that is constant is kept if it is a count, since a fault can lose an item.
        kept = np.flatnonzero((np.ptp(sizes, axis=0) > 0) | (np.arange(len(SIZE_NAMES)) <= 1))
        self._sizes = sorted({sizes[:, column].tobytes(): column for column in kept[::-1]}.values())
        # Without it, nothing would show that a kernel moves.
        self._has_hash = (
            not chosen and self._shape is None and len(wholes) > 1 and not np.ptp(sizes, axis=0).any()
        )

    def places(self) -> list["DefaultFeatures"]:
        return [place for entry in self.entries.values() for place in entry.places()] or [self]

    def must_move(self, coordinate: str) -> bool:
        """Whether this is a feature of its numbers that any update of them changes."""
        if self.is_ragged or self.is_hashed:
            return coordinate == f"the mean of {self.name}" and not self.is_hashed
        return coordinate == self.name or coordinate.startswith(f"{self.name}[")

    def __call__(self, batch: list[Any], hashes: list[list[int]]) -> dict[str, Array]:
        """Each state's list of `hashes` gains the whole's in its first entry, and the parts' after it."""
        values: dict[str, Array] = {}
        for key, entry in self.entries.items():
            values |= entry([_entry(state, key) for state in batch], hashes)
        if self._shape is not None:
            values |= self._of_ragged(batch) if self.is_ragged else self._of_fixed(batch, self._shape)
        return values | self._of_hashed(batch, hashes) if self.is_hashed else values

    def _of_fixed(self, batch: list[Any], shape: tuple[int, ...]) -> dict[str, Array]:
        """A shape that is too rare for the pilot to have seen is filled up or cut."""
        arrays = [np.asarray(state) for state in batch]
        fitted = [array if array.shape == shape else np.resize(array, shape) for array in arrays]
        return {self.name: states.as_array(np.array(fitted), self.name)} if fitted[0].size else {}

    def _of_ragged(self, batch: list[Any]) -> dict[str, Array]:
        assert self._shape is not None
        arrays, name = [np.asarray(state, dtype=float) for state in batch], self.name
        values = _of_entries([array.ravel() for array in arrays], name, self._typical)
        for end, index in {"first": 0, "last": -1}.items() if self.has_order else ():
            values[f"the {end} entry of {name}"] = np.array(
                [array.flat[index] if array.size else self._typical for array in arrays]
            )
        for axis in range(len(self._shape)):
            lengths = [(*array.shape, *[0] * len(self._shape))[axis] for array in arrays]
            values[f"{name}.shape[{axis}]" if axis else f"len({name})"] = np.array(lengths)
        if len(self._shape) == 2 and 1 < self._shape[1] <= _MOST_COLUMNS and self._shape[0] != self._shape[1]:
            for column in range(self._shape[1]):
                own = [
                    array[:, column : column + 1].ravel() if array.ndim == 2 else array[:0]
                    for array in arrays
                ]
                values |= _of_entries(own, f"{name}[:, {column}]", self._typical)
        return values

    def _of_hashed(self, batch: list[Any], hashes: list[list[int]]) -> dict[str, Array]:
        sizes, indicators, wholes, place = [], [], [], hashed(self.name, {})[0]
        for state, own in zip(batch, hashes, strict=True):
            if is_ordered(state) not in self._orders:
                raise TypeError(f"{show(state)} is a {type(state).__name__}")
            parts: Parts = {}
            whole, size = hashed(state, parts)
            wholes.append(whole := hash((3, whole)))
            sizes.append(size)
            indicators.append([key == whole or key in parts for key in self._indicators])
            own[0] = hash((own[0], whole))
            own += [hash((place, key)) for key in parts]
        values = dict(zip(self._indicators.values(), np.array(indicators, dtype=bool).T, strict=True))
        if self._has_hash:
            values[f"a hash of {self.name}"] = np.array(wholes) % BUCKETS
        table = np.array(sizes)
        return values | {SIZE_NAMES[column].format(self.name): table[:, column] for column in self._sizes}


def buckets(hashes: list[list[int]]) -> Array:
    """A row for each state: the bucket of the whole, then those of its parts. It does not go by their order."""
    table = np.zeros((len(hashes), 1 + _MOST_PARTS), dtype=np.int32)
    for row, (whole, *parts) in zip(table, hashes, strict=True):
        own = [1 + key % (BUCKETS - 1) for key in (whole, *sorted(parts)[:_MOST_PARTS])]
        row[: len(own)] = own
    return table


def _of_entries(vectors: list[Array], name: str, typical: float) -> dict[str, Array]:
    """An empty vector counts as one typical entry, so that it stands out only by its length."""
    lengths = np.array(list(map(len, vectors)))
    joined = np.concatenate([np.sort(vector) if len(vector) else [typical] for vector in vectors])
    counts = np.maximum(lengths, 1)
    firsts = np.cumsum(counts) - counts
    least, greatest = joined[firsts], joined[firsts + counts - 1]
    means = np.add.reduceat(joined, firsts) / counts
    return {
        f"the mean of {name}": means,
        f"min({name})": least,
        f"max({name})": greatest,
        f"the range of {name}": greatest - least,
    }


def _depends_on_index(pilot: list[Any]) -> bool:
    """Whether real entries differ in law by their place, as coefficients do. Sorting a set of them does not count."""
    vectors = [
        array
        for array in map(np.asarray, pilot)
        if array.ndim == 1 and len(array) > 1 and array.dtype.kind == "f"
    ]
    if all((np.diff(each) >= 0).all() or (np.diff(each) <= 0).all() for each in vectors):
        return False
    ends = np.array([each[[0, -1]] for each in vectors])
    signs = np.sign(np.diff([ends, abs(ends - np.median(ends))])).sum(axis=1)
    return bool(abs(signs).max() > _ORDERED * np.sqrt(len(ends)))


def _numeric_shape(state: Any) -> tuple[int, ...] | None:
    if isinstance(state, enum.Enum):
        return None
    if not isinstance(state, numbers.Real | np.generic | list | tuple) and not hasattr(state, "__array__"):
        return None
    if isinstance(state, tuple) and not all(isinstance(item, numbers.Real | np.bool_) for item in state):
        return None
    try:
        array = np.asarray(state)
    except ValueError:
        return None
    return array.shape if array.dtype.kind in "biuf" else None


def _keys(state: Any) -> Any:
    """Of a record: a dict, a tuple that holds arrays, or a tuple or a hashable dataclass that holds a float."""
    if isinstance(state, Mapping):
        return state.keys()
    entries: dict[Any, Any]
    if dataclasses.is_dataclass(state) and states.is_compared_by_value(state):
        entries = {
            field.name: getattr(state, field.name) for field in dataclasses.fields(state) if field.compare
        }
    elif isinstance(state, tuple):
        entries = dict(enumerate(state))
    else:
        return None
    is_mixed = any(
        isinstance(entry, float) or not states.is_compared_by_value(entry) for entry in entries.values()
    )
    return entries.keys() if is_mixed else None


def _entry(state: Any, key: Any) -> Any:
    return getattr(state, key) if dataclasses.is_dataclass(state) else state[key]


def _has_value(state: Any) -> bool:
    """Whether it is hashable and a copy equals it, or it is a plain container of such things."""
    if isinstance(state, set | dict | list | np.ndarray):
        return all(map(states.is_immutable, state.values() if isinstance(state, dict) else state))
    return states.is_immutable(state) or states.is_compared_by_value(state)
