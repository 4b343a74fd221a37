"""A progress bar for long checks. It is drawn only on a terminal, and leaves nothing behind."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.25
_CELLS = 20
# Draws on the line below the cursor and goes back, since pytest is in the middle of its own line.
_BELOW = "\x1bD\x1bM\x1b7\x1bD\r{}\x1b[K\x1b8"

Status = Callable[[], tuple[int, int, str]]
"""Gives the work done, the work planned and their unit."""

_terminal: ContextVar[int | None] = ContextVar("terminal", default=None)


@contextmanager
def past_capture() -> Iterator[None]:
    """Keep drawing on what is now standard error, though pytest will capture it."""
    descriptor = os.dup(2)
    token = _terminal.set(descriptor)
    try:
        yield
    finally:
        _terminal.reset(token)
        os.close(descriptor)


@contextmanager
def shown(label: str, status: Status) -> Iterator[None]:
    """Show `status` while the block runs, once it has taken `DELAY_SECONDS`."""
    __tracebackhide__ = True
    terminal = _terminal.get() or 2
    if not os.isatty(terminal) or os.environ.get("TERM") == "dumb":
        yield
        return
    # A thread, because one call of a slow sampler can take minutes.
    finished = threading.Event()
    thread = threading.Thread(target=_draw, args=(terminal, label, status, finished), daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _draw(terminal: int, label: str, status: Status, finished: threading.Event) -> None:
    started = time.monotonic()
    if finished.wait(DELAY_SECONDS):
        return
    with suppress(OSError):  # the terminal was closed
        while not finished.is_set():
            text = _line(label, *status(), time.monotonic() - started)
            width = os.get_terminal_size(terminal).columns or 80
            os.write(terminal, _BELOW.format(text[: width - 1]).encode())
            finished.wait(_REFRESH_SECONDS)
        os.write(terminal, _BELOW.format("").encode())


def _line(label: str, done: int, planned: int, unit: str, seconds: float) -> str:
    bar = "#" * min(_CELLS, _CELLS * done // max(planned, 1))
    count = f"{done:,}/{planned:,} {unit}" if done <= planned else f"{done:,} {unit}, looking closer"
    return f"{label} [{bar:-<{_CELLS}}] {count}, {seconds:.0f} s"
