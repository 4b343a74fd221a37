"""Runs a proof in another process, the only kind of computation that can be stopped on every platform.

A process is reused until a proof overruns, and it exits with its parent. It is a plain subprocess and not a
`multiprocessing` one, so it never runs the user's script again and needs no `__main__` guard.
"""

import atexit
import faulthandler
import io
import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import cloudpickle
import sympy as sp

from verify.errors import UsageError

T = TypeVar("T")

_START = "import sys; sys.path[:] = sys.argv[1:]; from verify.symbolic.worker import serve; serve()"
_GRACE_SECONDS = 5


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, sp.core.function.UndefinedFunction):
            return NotImplemented  # sympy registers its own way, which keeps the assumptions
        return super().reducer_override(value)


class _Worker:
    def __init__(self) -> None:
        self.parent = os.getpid()
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # sympy iterates over sets, so its route depends on the hash seed.
            env={**os.environ, "PYTHONHASHSEED": "0"},
        )
        pickle.load(self.process.stdout)  # start-up does not count against the limit

    def answers(self, job: bytes, seconds: float) -> Iterator[tuple[str, Any]]:
        timer = threading.Timer(seconds, self.process.kill)
        timer.start()
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                pickle.dump((job, seconds), self.process.stdin)
                self.process.stdin.flush()
                kind = ""
                while kind != "done":
                    kind, value = pickle.load(self.process.stdout)
                    yield kind, value
        finally:
            timer.cancel()
            timer.join()

    def stop(self) -> None:
        if self.parent == os.getpid():
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
            with suppress(BrokenPipeError):
                self.process.stdin.close()


_idle: list[_Worker] = []
_lock = threading.Lock()


@atexit.register
def stop_idle() -> None:
    with _lock:
        while _idle:
            _idle.pop().stop()


def _take() -> _Worker:
    with _lock:
        while _idle:
            worker = _idle.pop()
            if worker.parent == os.getpid() and worker.process.poll() is None:
                return worker
            worker.stop()
    return _Worker()


def latest(job: Callable[[], Iterator[T]], seconds: float, default: T) -> T:
    """The last value that `job` yields within the time limit."""
    __tracebackhide__ = True
    buffer = io.BytesIO()
    _Pickler(buffer).dump(job)
    worker, finished, error = _take(), False, None
    try:
        for kind, value in worker.answers(buffer.getvalue(), seconds):
            if kind == "value":
                default = value
            else:
                finished, error = True, value
    finally:
        if finished:
            _idle.append(worker)
        else:
            worker.stop()
    if error:
        raise error
    return default


def serve() -> None:
    """The child's loop. It ends when the parent closes the pipe, or dies."""
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    warnings.simplefilter("ignore")
    sys.set_int_max_str_digits(0)

    def reply(kind: str, value: object = None) -> None:
        replies.write(pickle.dumps((kind, value)))
        replies.flush()

    with open(os.devnull, "w") as nowhere, suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        reply("ready")
        while True:
            job, seconds = pickle.load(sys.stdin.buffer)
            # This watchdog needs no interpreter lock, so it ends even a busy child whose parent was killed.
            faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=nowhere)
            sp.core.random.seed(0)
            error = None
            try:
                for value in pickle.loads(job)():
                    reply("value", value)
            except UsageError as misuse:
                error = misuse
            except ImportError as missing:
                error = UsageError(
                    f"the process that runs proofs cannot load a class in your expression: {missing}. "
                    "Define the class inside a function, or in a module that can be imported."
                )
            faulthandler.cancel_dump_traceback_later()
            reply("done", error)
