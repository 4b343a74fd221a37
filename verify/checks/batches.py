"""The batches of a run: their sizes and seeds depend on nothing but the check's arguments."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_SMALLEST = 16
_FIRST = 256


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


def stream(seed: int, index: int) -> np.random.Generator:
    """The generator of the batch that ends at row `index`. Index 0 is the check's own pilot."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index,)))


def produced(
    produce: Callable[[np.random.Generator, int], Any], seed: int, done: int, rows: Iterator[int]
) -> Iterator[tuple[int, Any]]:
    """Each batch after `done` rows, in order, with its size."""
    for size in rows:
        done += size
        yield size, produce(stream(seed, done), size)
