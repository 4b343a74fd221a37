"""The batches of a run and the calls that they are made of. A seed's run is the same on any workers."""

import math
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

_SMALLEST = 16
_FIRST = 256
_CHEAP = 2048  # below this, a batch's fixed cost outweighs its rows
_PIECES = 16

MODEST_CALL = 67
"""Rows in a call: enough to spread its fixed cost, and a prime, which a state's size is seldom a multiple of."""
_SMALLEST_CALL = 4
# No call is more than these shares of the run, before and after `planned`: the first gives a rare branch
# its turn, and the second is enough to measure how calls differ.
_CALLS_SO_FAR = 64, 24

Produce: TypeAlias = Callable[..., Any]
"""Called as `(rng, rows)`, or as `(rng, rows, call_size)` if the rows are to come from several calls."""


class Piece(NamedTuple):
    """What a worker makes at a time: a batch, or a part of one."""

    rows: int
    end: int
    """How many rows the run has after it."""
    ends_batch: bool
    call_size: int | None = None
    """None stands for one call."""


def _rows_until_next_look(done: int, planned: int, limit: int) -> int:
    """Rows in the batch after `done`. One batch ends at `planned` rows, and the last at `limit`.

    The first is small, so that misuse and gross faults cost little. Just after `planned` each adds an
    eighth, so that a run passes soon after it could. Later ones, which mostly end in a failure, add more.
    """
    if done < planned:
        size, goal = min(max(_FIRST, 3 * done), max(planned // 4, _CHEAP)), planned
    else:
        size, goal = (
            max(_SMALLEST, done // (8 if done < 1.5 * planned else 4 if done < 3 * planned else 3)),
            limit,
        )
    # A remainder too small to be a batch joins the one before.
    return max(goal - done, _SMALLEST) if goal - done - size < size // 2 else size


def call_size(done: int, planned: int, calls: int | None, most: int | None = None) -> int:
    """Rows in each call after `done`. If rows may share a choice, `planned` rows take at least `calls` calls.

    Otherwise calls grow with the run. The first ones differ in size from all later ones, so that a fixed
    number of draws cannot be taken for one draw a row.
    """
    size = min(max(planned // (calls or _PIECES), _SMALLEST_CALL), MODEST_CALL)
    size = min(size, most - 1) if most else size
    return (
        size
        if calls or not done
        else min(max(size + 1, done // _CALLS_SO_FAR[done >= planned]), most or sys.maxsize)
    )


def slow_batch_size(planned: int) -> int:
    """Small enough that workers can share a slow sampler."""
    return min(max(planned // _PIECES, _SMALLEST), _FIRST)


def pieces(
    done: int, planned: int, limit: int, most: int, call_size_after: Callable[[int], int] | None = None
) -> Iterator[Piece]:
    """The batches after `done`, cut into pieces of at most `most` rows or of one call."""
    while done < limit:
        rows = _rows_until_next_look(done, planned, limit)
        size = call_size_after and min(call_size_after(done), max(most, MODEST_CALL + 1))
        unit = size or 1
        units = math.ceil(rows / unit)
        for left in range(math.ceil(units / max(most // unit, 1)), 0, -1):
            taken = units // left
            units, done = units - taken, done + taken * unit
            yield Piece(taken * unit, done, left == 1, size)


def stream(seed: int, index: int) -> np.random.Generator:
    """The generator of the piece that ends at row `index`. Index 0 is the check's own pilot."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))


def make(produce: Produce, seed: int, piece: Piece) -> Any:
    """The same rows for the same seed, whichever process asks."""
    __tracebackhide__ = True
    return produce(stream(seed, piece.end), piece.rows, *([piece.call_size] if piece.call_size else []))
