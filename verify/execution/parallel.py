"""Hands pieces to an executor ahead of need, and gives them back in order."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import loky

from verify.execution.batches import Piece, Produce
from verify.execution.serialization import Parcel

_RUNNING_ON_EXECUTOR = 64  # an Executor does not say how many workers it has
_IDLE_SECONDS = 60
_LONG_RUN_SECONDS = 10
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

Sent = deque[tuple[Piece, Future[Any]]]
"""Pieces that were submitted and not yet handed back."""

_idle: dict[object, Any] = {}
"""The last check's executor, under its settings. loky's reusable executor may be running the user's jobs."""
_lock = threading.Lock()


def produced(
    produce: Produce, seed: int, pieces: Iterator[Piece], planned: int, workers: int | Executor
) -> Generator[tuple[Piece, Any], None, None]:
    __tracebackhide__ = True
    make = partial(Parcel(produce).make, seed)
    sent: Sent = deque()
    if isinstance(workers, int):
        # These are never cancelled: each has a process, and loky cannot shut down past a cancelled one.
        with _processes(workers) as executor:
            yield from _in_order(partial(executor.submit, make), workers, sent, pieces, planned)
        return
    try:
        yield from _in_order(partial(workers.submit, make), _RUNNING_ON_EXECUTOR, sent, pieces, planned)
    finally:
        for _, future in sent:
            future.cancel()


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
    """Local processes, kept for the next check. They start afresh, so they need no `__main__` guard."""
    __tracebackhide__ = True
    threads = str(max(1, loky.cpu_count() // count))
    limits = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
    place = (tuple(sys.path), os.getcwd())
    settings = (count, place, *limits.values())
    executor = _take_idle(settings) or loky.ProcessPoolExecutor(
        count, timeout=_IDLE_SECONDS, initializer=_prepare, initargs=place, env=limits
    )
    started, is_kept = time.monotonic(), True
    try:
        yield executor
    except BaseException as ending:
        # A piece that has started cannot be cancelled, and Python would wait for it on the way out.
        is_kept = isinstance(ending, GeneratorExit) and time.monotonic() - started <= _LONG_RUN_SECONDS
        raise
    finally:
        # A check in another thread may have left its own there.
        if not is_kept or _idle.setdefault(settings, executor) is not executor:
            executor.shutdown(kill_workers=True)


def _take_idle(settings: object) -> Any:
    """The executor that has these settings, if it still works. Any other is stopped."""
    with _lock:
        if executor := _idle.pop(settings, None):
            with suppress(BrokenExecutor):
                executor.submit(int)  # raises if a process has died since the last check
                return executor
        stop_idle_processes()
    return None


def stop_idle_processes() -> None:
    while _idle:
        _idle.popitem()[1].shutdown(kill_workers=True)


def _prepare(path: tuple[str, ...], folder: str) -> None:
    """Runs in each new process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    sys.path[:] = path
    os.chdir(folder)
