"""Hands pieces to an executor ahead of need, and gives them back in order."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import loky

from verify.execution.batches import Piece, Produce, make
from verify.execution.processes import PoolSettings, acquire, current_place
from verify.execution.serialization import Serialized

_RUNNING_ON_EXECUTOR = 64  # an Executor does not say how many workers it has
_IDLE_SECONDS = 60
_LONG_RUN_SECONDS = 10
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_REFUSAL = (
    "the sampler or its target cannot be sent to workers: {}. "
    "Create that object inside the sampler, or leave out `workers`."
)

Sent = deque[tuple[Piece, Future[Any]]]
"""Pieces that were submitted and not yet handed back."""


def produced(
    produce: Produce, seed: int, pieces: Iterator[Piece], planned: int, workers: int | Executor
) -> Generator[tuple[Piece, Any], None, None]:
    __tracebackhide__ = True
    job = partial(_make, Serialized(produce, _REFUSAL), seed)
    sent: Sent = deque()
    if isinstance(workers, int):
        # These are never cancelled: each has a process, and loky cannot shut down past a cancelled one.
        with _processes(workers) as executor:
            yield from _in_order(partial(executor.submit, job), workers, sent, pieces, planned)
        return
    try:
        yield from _in_order(partial(workers.submit, job), _RUNNING_ON_EXECUTOR, sent, pieces, planned)
    finally:
        for _, future in sent:
            future.cancel()


def _make(produce: Serialized, seed: int, piece: Piece) -> Any:
    return make(produce.load(), seed, piece)


def _in_order(
    submit: Callable[[Piece], Future[Any]],
    most_running: int,
    sent: Sent,
    pieces: Iterator[Piece],
    planned: int,
) -> Generator[tuple[Piece, Any], None, None]:
    __tracebackhide__ = True
    while True:
        running = [future for _, future in sent if not future.done()]
        while len(running) < most_running and len(sent) < 4 * most_running:
            # Most runs end near `planned`, so work far past it would be wasted.
            if sent and sent[-1][0].end >= 1.5 * max(planned, sent[0][0].end):
                break
            if (piece := next(pieces, None)) is None:
                break
            running.append(submit(piece))
            sent.append((piece, running[-1]))
        if not sent:
            return
        if sent[0][1] in running:
            wait(running, return_when=FIRST_COMPLETED)
        else:
            piece, future = sent.popleft()
            yield piece, future.result()


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    __tracebackhide__ = True
    threads = str(max(1, loky.cpu_count() // count))
    limits = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
    pool = acquire(PoolSettings("workers", count, limits, _IDLE_SECONDS, current_place()))
    started, is_kept = time.monotonic(), True
    try:
        yield pool.executor
    except BaseException as ending:
        # A piece that has started cannot be cancelled, and Python would wait for it on the way out.
        is_kept = isinstance(ending, GeneratorExit) and time.monotonic() - started <= _LONG_RUN_SECONDS
        raise
    finally:
        (pool.release if is_kept else pool.stop)()
