"""A progress bar for long checks. It is drawn only on a terminal, and leaves nothing behind."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

from pytest_sampler_verify.terminal import descriptor

DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.25
_PLANNED = "{desc} [{bar:20}] {n:,}/{total:,} {unit} [{elapsed}<{remaining}]"
_PROLONGED = "{desc}: {n:,} {unit}, looking closer [{elapsed}]"
# Draws on the line below the cursor and goes back, since pytest is in the middle of its own line.
# tqdm's own `position=` would come back to another column.
_BELOW = "\x1bD\x1bM\x1b7\x1bD\r{}\x1b[K\x1b8"

Status = Callable[[], tuple[int, int, str]]
"""Gives the work done, the work planned and their unit."""


@contextmanager
def shown(label: str, status: Status) -> Iterator[None]:
    """Show `status` while the block runs, once it has taken `DELAY_SECONDS`."""
    __tracebackhide__ = True
    terminal = descriptor.get()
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
            (done, planned, unit), seconds = status(), time.monotonic() - started
            layout = _PLANNED if done <= planned else _PROLONGED
            text = tqdm.format_meter(
                done, planned, seconds, prefix=label, ascii="-#", unit=unit, bar_format=layout
            )
            width = os.get_terminal_size(terminal).columns or 80
            os.write(terminal, _BELOW.format(text[: width - 1]).encode())
            finished.wait(_REFRESH_SECONDS)
        os.write(terminal, _BELOW.format("").encode())
