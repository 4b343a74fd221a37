"""States that are compared by value: a hash of each and of its parts, which is the same in every process."""

import dataclasses
import enum
import math
import numbers
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from verify.core import show

# Floats are hashed on a grid whose lines miss all round numbers, so that rounding next to never moves one across.
_CELLS_IN_UNIT, _OFFSET = 64, 0.382
_SEQUENCES = tuple, list, np.ndarray


class Sizes(NamedTuple):
    length: int = 0
    leaves: int = 1
    depth: int = 0
    total_depth: int = 0
    """Of all leaves: Sackin's index."""
    innermost: int = 0
    """Containers that hold only leaves, such as the cherries of a tree or the blocks of a partition."""
    largest: int = 0
    """The leaves in the largest item."""
    total: float = 0.0
    """Of the leaves that are not whole numbers, such as the lengths of branches."""


SIZE_NAMES = (
    "len({})",
    "the number of innermost items of {}",
    "the depth of {}",
    "the total depth of the innermost items of {}",
    "the number of innermost groups of {}",
    "the size of the largest item of {}",
    "the sum of the real numbers in {}",
)
Parts = dict[int, tuple[str, Any]]
"""By hash: the words for "x has this part", with `{x}` and `{part}` left open, and the part."""
_LEAF = Sizes()


def hashed(state: Any, parts: Parts, *, is_whole: bool = True) -> tuple[int, Sizes]:
    """Equal states have equal hashes, and so have a tuple and a list, or a set and a frozenset. It fills `parts`."""
    if type(state) is int:  # the usual leaf, and the quickest
        return hash((state * _CELLS_IN_UNIT, 0)), _LEAF
    if (items := _items(state, is_whole)) is None:
        is_real = isinstance(state, float | np.floating) and not float(state).is_integer()
        return _hash_of_leaf(state), Sizes(total=float(state)) if is_real else _LEAF
    if not (items := list(items)):
        return 0, Sizes(leaves=0)
    keys, sizes = zip(*[hashed(item, parts, is_whole=False) for item in items], strict=True)
    for key, item in zip(keys, items, strict=True):
        parts[key] = "{x} holds {part}", item
    if is_ordered(state) and is_whole:
        for index, key in enumerate(keys):
            parts[hash((1, index, key))] = f"item {index} of {{x}} is {{part}}", items[index]
            if index:
                parts[hash((2, keys[index - 1], key))] = (
                    "{x} has {part} in a row",
                    items[index - 1 : index + 1],
                )
    _, leaves, depths, totals, innermost, _, reals = zip(*sizes, strict=True)
    count, depth = sum(leaves), 1 + max(depths)
    own = Sizes(
        len(items),
        count,
        depth,
        sum(totals) + count,
        sum(innermost) + (depth == 1),
        max(leaves),
        math.fsum(reals),
    )
    return hash(keys if is_ordered(state) else frozenset(keys)), own


def is_ordered(state: Any) -> bool:
    return not isinstance(state, Set | Mapping)


def words(part: tuple[str, Any], name: str) -> str:
    return "whether " + part[0].format(x=name, part=show(part[1]))


def _items(state: Any, is_whole: bool) -> Iterable[Any] | None:
    """A string is its letters, unless it is only a label in a larger state."""
    if isinstance(state, str | bytes):
        return state if is_whole else None
    if isinstance(state, np.ndarray):
        return state.tolist() if state.ndim else None
    if isinstance(state, (*_SEQUENCES, Set)):
        return state
    if isinstance(state, Mapping):
        return [item for item in state.items() if not (isinstance(state, Counter) and item[1] == 0)]
    if dataclasses.is_dataclass(state):
        return [getattr(state, field.name) for field in dataclasses.fields(state) if field.compare]
    return None


def _hash_of_leaf(leaf: Any) -> int:
    if isinstance(leaf, np.generic | np.ndarray):
        leaf = leaf.item()
    if isinstance(leaf, int):
        return hash((leaf * _CELLS_IN_UNIT, 0))
    if isinstance(leaf, numbers.Real) and abs(float(leaf)) < 2**53:
        return hash((math.floor(float(leaf) * _CELLS_IN_UNIT + _OFFSET), 0))
    # Python salts the hashes of these in each process.
    if leaf is None or isinstance(leaf, str | bytes | enum.Enum) or leaf != leaf:
        return zlib.crc32(repr(leaf).encode())
    return hash(leaf)
