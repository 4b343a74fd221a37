"""Batches of states as users hold them: an array or a list of objects, or a dict of those, with one row per chain."""

import array as array_module
import copy as copy_module
import enum
import math
import numbers
import reprlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verify.core.arguments import show
from verify.core.errors import UsageError

Array: TypeAlias = NDArray[Any]
Batch: TypeAlias = Any
"""An array `(n, ...)`, a list of `n` objects, a dict of batches, or a `Summarised` one."""

MAX_DIMENSION = 10_000
_CONTAINERS = (list, tuple, deque)
_PLAIN = {np.ndarray, float, int, str, np.float64, np.int64}
_FLAT = (range, array_module.array, memoryview, bytearray, str, bytes, dict)
"""numpy reads these whole, or gives a dtype that is refused."""


class Objects(list[Any]):
    """A batch that stays a list, even if all the states that it happens to hold are numbers."""


def as_array(value: object, source: str) -> Array:
    """Real numbers from an array, a list, a pandas object or a CPU tensor."""
    if hasattr(value, "detach"):  # torch does not convert a tensor that tracks gradients
        value = value.detach()
    if type(value) is not np.ndarray:
        _require_plain_numbers([value], source)
    try:
        array = np.asarray(value)
    except (TypeError, RuntimeError) as error:
        raise UsageError(f"numpy cannot read what {source} returned: {error}") from None
    except ValueError:
        raise UsageError(
            f"{source} returned a {type(value).__name__} whose parts differ in shape. "
            "Return one array, or a dict of arrays."
        ) from None
    if array.dtype == object and all(isinstance(item, numbers.Real | np.bool_) for item in array.flat):
        array = array.astype(float)  # as from a data frame of floats and booleans
    if array.dtype.kind not in "biuf":
        held = show(value) if array.ndim == 0 else f"an array of dtype {array.dtype}"
        remedy = (
            "Stack the real and imaginary parts." if array.dtype.kind == "c" else "Return a numeric array."
        )
        raise UsageError(f"{source} returned {held}, not real numbers. {remedy}")
    return array


def _require_plain_numbers(values: list[Any], source: str) -> None:
    """Refuse what numpy would read with a part left out: a mask, or all of an object but its items."""
    kinds = set(map(type, values))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds) and any(map(np.ma.is_masked, values)):
        raise UsageError(
            f"{source} returned a masked array with masked values. Return a plain array with a value "
            "in every place, by drawing the masked ones again or with .filled(...)."
        )
    for kind in kinds.difference(_CONTAINERS):
        is_array = hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")
        has_items = hasattr(kind, "__len__") and hasattr(kind, "__getitem__")
        if has_items and not (is_array or issubclass(kind, (*_CONTAINERS, *_FLAT))):
            raise UsageError(
                f"{source} returned {kind.__name__} objects, which are not arrays of numbers. "
                "Return the numbers that describe each one, such as a graph's adjacency matrix."
            )
    if any(issubclass(kind, _CONTAINERS) for kind in kinds):
        _require_plain_numbers(
            [item for each in values if isinstance(each, _CONTAINERS) for item in each], source
        )


def as_batch(value: object, rows: int, source: str, form: Any = None) -> Batch:
    """A private copy of what `source` returned when asked for `rows` states: numbers, or objects if `form` has any."""
    if _is_objects(form):
        return _as_objects(value, rows, source, form)
    if isinstance(value := _by_key(value, source), Mapping):
        if not value:
            raise UsageError(f"{source} returned an empty dict. Return at least one array, with {rows} rows.")
        return {
            key: as_batch(part, rows, f"{source} at key {key!r}", form and form.get(key))
            for key, part in value.items()
        }
    array = as_array(value, source)
    if array.shape[:1] != (rows,) or array.size == 0:
        raise UsageError(
            f"{source} returned shape {array.shape} when asked for {rows} rows. "
            f"Return one row for each: shape ({rows},) or ({rows}, d)."
        )
    if array.size > rows * MAX_DIMENSION:
        raise UsageError(
            f"{source} returned {array.size // rows:,} numbers a row, above the limit of {MAX_DIMENSION:,}. "
            "Check the same code in a lower dimension."
        )
    return np.array(array, order="C")


def as_batch_like(value: object, like: Batch, source: str) -> Batch:
    """A private copy of what `source` returned, which must be laid out as `like`."""
    if _is_objects(like):
        return _as_objects(value, len(like), source, like)
    if isinstance(like, Mapping):
        if not isinstance(value := _by_key(value, source), Mapping) or value.keys() != like.keys():
            found = f"keys {list(value)}" if isinstance(value, Mapping) else f"a {type(value).__name__}"
            raise UsageError(f"{source} returned {found}. Return a dict with the keys {list(like)}.")
        return {key: as_batch_like(value[key], like[key], f"{source} at key {key!r}") for key in like}
    array = as_array(value, source)
    # (n,) and (n, 1) hold the same states.
    if array.shape != like.shape and array.squeeze().shape != like.squeeze().shape:
        raise UsageError(
            f"{source} returned shape {array.shape} where shape {like.shape} was expected. Rows are "
            "independent chains: keep that shape, or wrap a step for one chain in verify.per_chain."
        )
    return np.array(array.reshape(like.shape), order="C")


def _by_key(value: Any, source: str) -> Any:
    """A list of dicts as a dict of lists. Anything else stays."""
    if not (isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value)):
        return value
    if others := [row for row in value if row.keys() != value[0].keys()]:
        raise UsageError(
            f"{source} gave the keys {list(value[0])} and {list(others[0])}. Give the same each time."
        )
    return {key: [row[key] for row in value] for key in value[0]}


def _as_objects(value: Any, count: int, source: str, like: Batch) -> Batch:
    if isinstance(value, Mapping) and all(hasattr(part, "__len__") for part in value.values()):
        value = each(value)
    if not (isinstance(value, list | tuple) or np.ndim(value)) or len(value) != count:
        raise UsageError(
            f"{source} returned {show(value)} when asked for {count} states. Return a list with one for each, "
            "or wrap code for one state in verify.per_draw or verify.per_chain."
        )
    if isinstance(like, list):
        return copy(list(value))
    return copy(value.astype(object) if isinstance(value, np.ndarray) else np.fromiter(value, object))


def _is_objects(batch: Batch) -> bool:
    return isinstance(batch, list) or (isinstance(batch, np.ndarray) and batch.dtype == object)


def has_objects(batch: Batch) -> bool:
    return any(_is_objects(part) for _, part in arrays(batch))


def is_immutable(state: Any) -> bool:
    if isinstance(state, tuple | frozenset):
        return all(map(is_immutable, state))
    return state is None or isinstance(
        state, int | float | str | bytes | enum.Enum | np.generic | numbers.Number
    )


def is_compared_by_value(state: Any) -> bool:
    try:
        return bool(hash(twin := copy_module.deepcopy(state)) == hash(state) and twin == state)
    except TypeError:
        return False


def copy_of_one(state: Any) -> Any:
    """A deep copy, which is much quicker by hand for the usual states."""
    if type(state) is np.ndarray and state.dtype != object:
        return state.copy()
    if type(state) is dict and all(type(part) in _PLAIN for part in state.values()):
        return {key: copy_of_one(part) for key, part in state.items()}
    return state if is_immutable(state) else copy_module.deepcopy(state)


def require_exact_draws(batch: Batch, source: str) -> None:
    """The target is the yardstick, so a fault in it is misuse and not the sampler's failure."""
    for name, array in arrays(batch):
        if not (finite := np.isfinite(array)).all():
            raise UsageError(
                f"{source} returned {array[~finite][0]} in {name}. It must give finite, exact draws."
            )


def map_arrays(function: Callable[..., Any], batch: Batch, *others: Batch) -> Batch:
    """Apply a function to each array of a batch, and to the matching arrays of the others."""
    if _layout(batch) is _DICT:
        return {key: map_arrays(function, batch[key], *(other[key] for other in others)) for key in batch}
    if type(batch) is Summarised:
        return replace(batch, values=map_arrays(function, batch.values, *(other.values for other in others)))
    return function(batch, *others)


@dataclass(frozen=True)
class Summarised:
    """States beside the numbers that a check compares in their place. The user's functions get the states."""

    original: Batch
    values: dict[str, Array]
    buckets: Array | None = None
    """For hashable states: a row of small hashes for each, of the whole and then of its parts."""


class Layout(Protocol):
    """What the checks need of one kind of batch. All that they compute comes from its features."""

    def copy(self, batch: Batch) -> Batch:
        """One that the user's code may overwrite."""

    def take(self, batch: Batch, index: Any) -> Batch:
        """Some rows, or for an integer one state."""

    def concatenate(self, batches: Sequence[Batch]) -> Batch: ...

    def features(self, batch: Batch, name: str) -> Iterator[tuple[str, Array]]:
        """Numeric arrays with a row for each state, each with the expression that gives it."""

    def describe(self, state: Batch) -> str:
        """One state, as the user knows it."""


class _ArrayLayout:
    def copy(self, batch: Array) -> Array:
        return np.frompyfunc(copy_of_one, 1, 1)(batch) if _is_objects(batch) else np.array(batch)

    def take(self, batch: Array, index: Any) -> Array:
        return batch[index]

    def concatenate(self, batches: Sequence[Array]) -> Array:
        return np.concatenate(batches)

    def features(self, batch: Array, name: str) -> Iterator[tuple[str, Array]]:
        yield name, batch

    def describe(self, state: Any) -> str:
        if not (hasattr(state, "__array__") or isinstance(state, float)):
            return _whole.repr(state)
        return " ".join(np.array2string(np.asarray(state), precision=6, threshold=12, separator=", ").split())


class _ListLayout(_ArrayLayout):
    def copy(self, batch: Batch) -> Batch:
        """One by one, since the same object may stand in several rows."""
        return list(map(copy_of_one, batch))

    def take(self, batch: Batch, index: Any) -> Batch:
        return batch[index] if np.ndim(index) == 0 else [batch[row] for row in np.arange(len(batch))[index]]

    def concatenate(self, batches: Sequence[Batch]) -> Batch:
        return [state for batch in batches for state in batch]


class _SummarisedLayout(_ArrayLayout):
    def copy(self, batch: Batch) -> Batch:
        return copy(batch.original)

    def take(self, batch: Batch, index: Any) -> Batch:
        if isinstance(index, int | np.integer):
            return take(batch.original, index)
        parts: list[Any] = [None if part is None else take(part, index) for part in vars(batch).values()]
        return Summarised(*parts)

    def concatenate(self, batches: Sequence[Batch]) -> Batch:
        fields = zip(*(vars(batch).values() for batch in batches), strict=True)
        parts: list[Any] = [None if field[0] is None else concatenate(field) for field in fields]
        return Summarised(*parts)

    def features(self, batch: Batch, name: str) -> Iterator[tuple[str, Array]]:
        yield from batch.values.items()


class _DictLayout:
    def copy(self, batch: Batch) -> Batch:
        return {key: copy(part) for key, part in batch.items()}

    def take(self, batch: Batch, index: Any) -> Batch:
        return {key: take(part, index) for key, part in batch.items()}

    def concatenate(self, batches: Sequence[Batch]) -> Batch:
        return {key: concatenate([batch[key] for batch in batches]) for key in batches[0]}

    def features(self, batch: Batch, name: str) -> Iterator[tuple[str, Array]]:
        for key, part in batch.items():
            yield from arrays(part, f"{name}[{key!r}]")

    def describe(self, state: Batch) -> str:
        return "{" + ", ".join(f"{key!r}: {describe(part)}" for key, part in state.items()) + "}"


_ARRAY, _LIST, _SUMMARISED, _DICT = _ArrayLayout(), _ListLayout(), _SummarisedLayout(), _DictLayout()
_whole = reprlib.Repr()
_whole.maxlevel = _whole.maxtuple = _whole.maxlist = _whole.maxset = _whole.maxfrozenset = 16
_whole.maxother = _whole.maxstring = 200


def _layout(batch: Batch) -> Layout:
    if type(batch) is np.ndarray:  # much the quickest test
        return _ARRAY
    if isinstance(batch, Mapping):
        return _DICT
    return _LIST if isinstance(batch, list) else _SUMMARISED if isinstance(batch, Summarised) else _ARRAY


def original(batch: Batch) -> Batch:
    return batch.original if isinstance(batch, Summarised) else batch


def each(batch: Batch) -> list[Any]:
    return [take(batch, row) for row in range(length(batch))]


def copy(batch: Batch) -> Batch:
    return _layout(batch).copy(batch)


def take(batch: Batch, index: Any) -> Batch:
    return _layout(batch).take(batch, index)


def arrays(batch: Batch, name: str = "x") -> Iterator[tuple[str, Array]]:
    return _layout(batch).features(batch, name)


def describe(state: Batch) -> str:
    return _layout(state).describe(state)


def stack(states: Sequence[Batch]) -> Batch:
    return map_arrays(lambda *parts: np.stack(parts), *states)


def concatenate(batches: Sequence[Batch]) -> Batch:
    return batches[0] if len(batches) == 1 else _layout(batches[0]).concatenate(batches)


def where(rows: Array, chosen: Batch, other: Batch) -> Batch:
    return map_arrays(lambda yes, no: np.where(rows, yes.T, no.T).T, chosen, other)


def length(batch: Batch) -> int:
    return len(next(arrays(batch))[1])


def dimension(batch: Batch) -> int:
    return sum(math.prod(array.shape[1:]) for _, array in arrays(batch))


def precision(batch: Batch) -> float:
    """The relative rounding error of the coarsest floats in a batch, or 0 if it has none."""
    return max(
        (float(np.finfo(array.dtype).eps) for _, array in arrays(batch) if array.dtype.kind == "f"),
        default=0.0,
    )


def coordinates(batch: Batch) -> Array:
    """The batch as float64, shape `(d, n)`: each coordinate is one contiguous row."""
    parts = [array.reshape(len(array), -1).T for _, array in arrays(batch)]
    return np.concatenate(parts, out=np.empty((dimension(batch), length(batch))))


def from_coordinates(values: Array, like: Batch) -> Batch:
    """The inverse of `coordinates`, in the layout and the dtypes of `like`."""
    return map_arrays(lambda new, old: new.astype(old.dtype), unflatten(values.T, take(like, 0)), like)


def flatten(batch: Batch, example: Batch) -> Array:
    """States with any leading axes, each laid out as `example`, as float64 of shape `(..., d)`."""

    def flat(one: Array, many: Array) -> Array:
        return np.reshape(many, (*np.shape(many)[: np.ndim(many) - one.ndim], one.size))

    return np.concatenate(
        [part for _, part in arrays(map_arrays(flat, example, batch))], axis=-1, dtype=float
    )


def unflatten(points: Array, example: Batch) -> Batch:
    """The inverse of `flatten`. It keeps the dtype of `points`, and may share their memory."""
    end = 0

    def part(one: Array) -> Array:
        nonlocal end
        start, end = end, end + one.size
        return points[..., start:end].reshape((*points.shape[:-1], *one.shape))

    return map_arrays(part, example)


def one_for_each_row(function: Callable[..., Any], source: str, batch: Batch, *given: Batch) -> Array:
    """What a log density or its like gives on a batch, which it may overwrite: shape `(n,)`, in its own dtype."""
    rows = length(batch)
    with np.errstate(all="ignore"):
        values = as_array(function(batch, *given), source)
    if values.size != rows:
        raise UsageError(
            f"{source} returned shape {values.shape} for {rows} rows. "
            f"Return one number a row, shape ({rows},): sum over the last axis."
        )
    return values.reshape(rows)


def coordinate_names(batch: Batch, name: str = "x") -> list[str]:
    """A name for each row of `coordinates`."""
    return [
        f"{path}[{', '.join(map(str, index))}]" if index else path
        for path, array in arrays(batch, name)
        for index in np.ndindex(array.shape[1:])
    ]
