"""Batches of states as users hold them: an array, or a dict of arrays, with one row per chain."""

import array as array_module
import math
import numbers
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from verify.core.arguments import show
from verify.core.errors import UsageError

Array: TypeAlias = NDArray[Any]
Batch: TypeAlias = Any
"""An array `(n, ...)`, or a dict of batches."""

MAX_DIMENSION = 10_000
_CONTAINERS = (list, tuple, deque)
_FLAT = (range, array_module.array, memoryview, bytearray, str, bytes, dict)
"""numpy reads these whole, or gives a dtype that is refused."""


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


def as_batch(value: object, rows: int, source: str) -> Batch:
    """A private copy of what `source` returned when asked for `rows` states."""
    if isinstance(value, Mapping):
        if not value:
            raise UsageError(f"{source} returned an empty dict. Return at least one array, with {rows} rows.")
        return {key: as_batch(part, rows, f"{source} at key {key!r}") for key, part in value.items()}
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
    if isinstance(like, Mapping):
        if not isinstance(value, Mapping) or value.keys() != like.keys():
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
    return function(batch, *others)


class Layout(Protocol):
    """What the checks need of one kind of batch. All that they compute comes from its features."""

    def copy(self, batch: Batch) -> Batch:
        """One that the user's code may overwrite."""

    def take(self, batch: Batch, index: Any) -> Batch:
        """Some rows, or for an integer one state."""

    def features(self, batch: Batch, name: str) -> Iterator[tuple[str, Array]]:
        """Numeric arrays with a row for each state, each with the expression that gives it."""

    def describe(self, state: Batch) -> str:
        """One state, as the user knows it."""


class _ArrayLayout:
    def copy(self, batch: Array) -> Array:
        return np.array(batch)

    def take(self, batch: Array, index: Any) -> Array:
        return batch[index]

    def features(self, batch: Array, name: str) -> Iterator[tuple[str, Array]]:
        yield name, batch

    def describe(self, state: Array) -> str:
        return " ".join(np.array2string(np.asarray(state), precision=6, threshold=12, separator=", ").split())


class _DictLayout:
    def copy(self, batch: Batch) -> Batch:
        return {key: copy(part) for key, part in batch.items()}

    def take(self, batch: Batch, index: Any) -> Batch:
        return {key: take(part, index) for key, part in batch.items()}

    def features(self, batch: Batch, name: str) -> Iterator[tuple[str, Array]]:
        for key, part in batch.items():
            yield from arrays(part, f"{name}[{key!r}]")

    def describe(self, state: Batch) -> str:
        return "{" + ", ".join(f"{key!r}: {describe(part)}" for key, part in state.items()) + "}"


_ARRAY, _DICT = _ArrayLayout(), _DictLayout()


def _layout(batch: Batch) -> Layout:
    # The first test is much the quicker.
    return _DICT if type(batch) is not np.ndarray and isinstance(batch, Mapping) else _ARRAY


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
    return batches[0] if len(batches) == 1 else map_arrays(lambda *parts: np.concatenate(parts), *batches)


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
