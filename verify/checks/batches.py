"""The batches of a run: their sizes and seeds depend on nothing but the check's arguments."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

_SMALLEST = 16
_FIRST = 256
_CHEAP = 2048  # below this, a batch's fixed cost outweighs its rows
_PIECES = 16

Produce: TypeAlias = Callable[[np.random.Generator, int], Any]


class Piece(NamedTuple):
    """One call of the sampler: a batch, or a part of one."""

    rows: int
    end: int
    """How many rows the run has after it."""
    ends_batch: bool


def sizes(done: int, planned: int, limit: int) -> Iterator[int]:
    """Rows in each batch after `done`. One batch ends at exactly `planned` rows, and the last at `limit`.

    The first is small, so that misuse and gross faults cost little. Just after `planned` each adds an
    eighth, so that a run passes soon after it could. Later ones, which mostly end in a failure, add more.
    """
    while done < limit:
        if done < planned:
            size, goal = min(max(_FIRST, 3 * done), max(planned // 4, _CHEAP)), planned
        else:
            size, goal = (
                max(_SMALLEST, done // (8 if done < 1.5 * planned else 4 if done < 3 * planned else 3)),
                limit,
            )
        # A remainder too small to be a batch joins the one before.
        if goal - done - size < size // 2:
            size = max(goal - done, _SMALLEST)
        yield size
        done += size


def pieces(done: int, planned: int, limit: int, largest: int, *, slow: bool) -> Iterator[Piece]:
    """The batches after `done`, cut to keep memory flat and so that workers can share a slow sampler."""
    most = min(max(planned // _PIECES, _SMALLEST), _FIRST, largest) if slow else largest
    for size in sizes(done, planned, limit):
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
