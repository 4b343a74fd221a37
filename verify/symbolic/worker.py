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
from typing import Any, Generic, NamedTuple, TypeVar

import cloudpickle
import sympy as sp

from verify.core.errors import UsageError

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
        self.parent, self.expired = os.getpid(), False
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # sympy iterates over sets, so its route depends on the hash seed.
            env={**os.environ, "PYTHONHASHSEED": "0"},
        )
        self._receive()  # start-up does not count against the limit

    def answers(self, job: bytes, seconds: float) -> Iterator[tuple[str, Any]]:
        timer = threading.Timer(seconds, self._expire)
        timer.start()
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                pickle.dump((job, seconds, sys.path), self.process.stdin)
                self.process.stdin.flush()
                kind = ""
                while kind != "done":
                    kind, value = self._receive()
                    yield kind, value
        finally:
            timer.cancel()
            timer.join()

    def _receive(self) -> tuple[str, Any]:
        return pickle.load(self.process.stdout)

    def _expire(self) -> None:
        self.expired = True
        self.process.kill()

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


class Outcome(NamedTuple, Generic[T]):
    value: T
    """The last value that the job yielded."""
    crash: int | None
    """The process's exit status, if it died before the time limit."""


def latest(job: Callable[[], Iterator[T]], seconds: float, value: T) -> Outcome[T]:
    """Run `job` until it ends or its time is up. `value` stands if it yields nothing by then."""
    __tracebackhide__ = True
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump(job)
    except (pickle.PicklingError, TypeError) as refusal:
        raise UsageError(
            f"the expression cannot be sent to the process that runs proofs: {refusal}. "
            "Build it from sympy's own classes."
        ) from None
    worker, finished, error = _take(), False, None
    try:
        for kind, content in worker.answers(buffer.getvalue(), seconds):
            if kind == "value":
                value = content
            else:
                finished, error = True, content
    finally:
        if finished and not worker.expired:
            _idle.append(worker)
        else:
            worker.stop()
    if error:
        raise error
    return Outcome(value, None if finished or worker.expired else worker.process.returncode)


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
            job, seconds, sys.path[:] = pickle.load(sys.stdin.buffer)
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
