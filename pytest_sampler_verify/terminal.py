"""The terminal behind pytest's capture, on which the progress bar is drawn."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

descriptor: ContextVar[int] = ContextVar("terminal", default=2)


@contextmanager
def past_capture() -> Iterator[None]:
    """Keep hold of what is now standard error, though pytest will capture it."""
    duplicate = os.dup(2)
    token = descriptor.set(duplicate)
    try:
        yield
    finally:
        descriptor.reset(token)
        os.close(duplicate)
