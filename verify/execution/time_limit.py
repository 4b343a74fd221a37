"""Calls with a time limit. They run in another process, the only thing that can be stopped on every platform."""

import faulthandler
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import Any

from verify.execution.processes import PoolSettings, acquire
from verify.execution.serialization import Serialized

# sympy iterates over sets, so its route depends on the hash seed.
_SETTINGS = PoolSettings("time limit", 1, {"PYTHONHASHSEED": "0"})
# Long enough that a parent which is still alive stops the process first.
_GRACE_SECONDS = 5


class ProcessDied(Exception):
    """The argument is its exit status."""


@contextmanager
def time_limit(
    seconds: float, subject: Serialized, set_up: Callable[[], None]
) -> Iterator[Callable[[Callable[[Any], Any]], Any]]:
    """Gives `call`, where `call(f)` is `f(subject)` in the other process.

    It raises `TimeoutError` once the calls together have taken `seconds`. Starting the process does not
    count, nor does `set_up`, which runs there first.
    """
    pool, process = acquire(_SETTINGS), None

    def call(function: Callable[[Any], Any]) -> Any:
        left = max(0, deadline - time.monotonic())
        return pool.executor.submit(_call, function, subject, sys.path, left).result(left)

    try:
        pid = pool.executor.submit(_set_up, set_up).result()
        process = next((child for child in multiprocessing.active_children() if child.pid == pid), None)
        deadline = time.monotonic() + seconds
        yield call
    except BaseException as ending:
        pool.stop()
        if process and isinstance(ending, BrokenExecutor):
            raise ProcessDied(process.exitcode) from None
        raise
    pool.release()


def _set_up(set_up: Callable[[], None]) -> int:
    set_up()
    return os.getpid()


def _call(function: Callable[[Any], Any], subject: Serialized, path: list[str], seconds: float) -> Any:
    sys.path[:] = path
    with open(os.devnull, "w") as nowhere:
        # This watchdog needs no interpreter lock, so it ends even a busy process whose parent was killed.
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=nowhere)
        try:
            return function(subject.load())
        finally:
            faulthandler.cancel_dump_traceback_later()
