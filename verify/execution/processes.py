"""Local processes, for `workers=` and for time limits, which are kept for the next check.

They start afresh, so they need no `__main__` guard, and they end with their parent.
"""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from multiprocessing.util import Finalize
from typing import Any, NamedTuple

import loky

# At exit, multiprocessing closes queues at priority 10 and then waits for every child. Ours must end first.
_EXIT_PRIORITY = 30


class PoolSettings(NamedTuple):
    purpose: str
    """An idle pool gives way to one with the same purpose and other settings."""
    size: int
    environment: dict[str, str]
    idle_seconds: float | None = None
    place: tuple[list[str], str] | None = None
    """The import path and the working directory, if the pool may serve only these."""


class ProcessPool:
    """An executor of our own, because loky's reusable one may be running the user's jobs."""

    def __init__(self, settings: PoolSettings) -> None:
        self.settings, self.parent = settings, os.getpid()
        self._lifeline = multiprocessing.Pipe(duplex=False)
        self.executor = loky.ProcessPoolExecutor(
            settings.size,
            timeout=settings.idle_seconds,
            initializer=_prepare,
            initargs=(self._lifeline[0], *(settings.place or current_place())),
            env=settings.environment,
        )
        # It runs once, at exit if not before, and never in a fork of this process.
        self.stop = Finalize(self, self.executor.shutdown, (), {"kill_workers": True}, _EXIT_PRIORITY)

    def start(self) -> "ProcessPool":
        """Raises `BrokenExecutor` if a process has died."""
        # A daemon, such as a worker of multiprocessing.Pool, is denied children lest they outlive it.
        this = multiprocessing.current_process()
        is_daemon, this.daemon = this.daemon, False
        try:
            self.executor.submit(int)
        finally:
            this.daemon = is_daemon
        return self

    def release(self) -> None:
        with _lock:
            _idle.append(self)


_idle: list[ProcessPool] = []
_lock = threading.Lock()


def acquire(settings: PoolSettings) -> ProcessPool:
    """An idle pool that has these settings and still works, or a new one. Stop or release it after use."""
    with _lock:
        for pool in [pool for pool in _idle if pool.settings.purpose == settings.purpose]:
            _idle.remove(pool)
            if pool.settings == settings and pool.parent == os.getpid():
                with suppress(BrokenExecutor):
                    return pool.start()
            pool.stop()
        return ProcessPool(settings).start()


def stop_idle_processes() -> None:
    with _lock:
        while _idle:
            _idle.pop().stop()


def current_place() -> tuple[list[str], str]:
    return list(sys.path), os.getcwd()


def _prepare(lifeline: Any, path: list[str], folder: str) -> None:
    """Runs in each new process."""

    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()  # nothing is ever sent, so this lasts until the parent's end closes
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    sys.path[:] = path
    os.chdir(folder)
