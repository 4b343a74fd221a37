"""The batches of a run: their sizes and seeds depend on nothing but the check's arguments."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

_SMALLEST = 16
_FIRST = 256
_PIECES = 16

Produce: TypeAlias = Callable[[np.random.Generator, int], Any]


class Piece(NamedTuple):
    """One call of the sampler: a batch, or a part of one."""

    rows: int
    end: int
    """How many rows the run has after it."""
    ends_batch: bool


def sizes(done: int, planned: int, limit: int, largest: int) -> Iterator[int]:
    """Rows in each batch after `done`. One batch ends at exactly `planned` rows, and the last at `limit`.

    The first is small, so that misuse and gross faults cost little. After `planned`, each adds an
    eighth, so that a run stops soon after it could.
    """
    while done < limit:
        if done < planned:
            size, goal = max(_FIRST, min(3 * done, planned // 4)), planned
        else:
            size, goal = max(_SMALLEST, done // (8 if done < 3 * planned else 4)), limit
        size = min(size, largest)
        # A remainder too small to be a batch is shared with the one before.
        if 0 < goal - done - size < size // 2:
            size = (goal - done) // 2
        size = min(size, goal - done)
        yield size
        done += size


def pieces(done: int, planned: int, limit: int, largest: int, *, slow: bool) -> Iterator[Piece]:
    """The batches after `done`, which for a slow sampler are cut so that workers can share them."""
    most = min(max(planned // _PIECES, _SMALLEST), _FIRST) if slow else largest
    for size in sizes(done, planned, limit, largest):
        for left in range(math.ceil(size / most), 0, -1):
            rows = size // left
            size, done = size - rows, done + rows
            yield Piece(rows, done, ends_batch=left == 1)


def stream(seed: int, index: int) -> np.random.Generator:
    """The generator of the piece that ends at row `index`. Index 0 is the check's own pilot."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))


def make(produce: Produce, seed: int, piece: Piece) -> Any:
    """The same rows for the same seed, whichever process asks."""
    __tracebackhide__ = True
    return produce(stream(seed, piece.end), piece.rows)
