"""Imports of optional libraries, which say how to install one that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(library: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. This adapter needs: pip install {library}", name=error.name
        ) from None
