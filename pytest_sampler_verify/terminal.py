"""The terminal behind pytest's capture, on which the progress bar is drawn."""

import os
from collections.abc import Callable
from contextvars import ContextVar

descriptor: ContextVar[int] = ContextVar("terminal", default=2)


def hold(add_cleanup: Callable[[Callable[[], None]], None]) -> None:
    """Keep what is now standard error until the run ends, though pytest will capture it."""
    duplicate = os.dup(2)
    token = descriptor.set(duplicate)
    add_cleanup(lambda: os.close(duplicate))
    add_cleanup(lambda: descriptor.reset(token))
