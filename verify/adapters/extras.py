"""Names the extra that installs a missing library."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. This adapter needs: pip install 'sampler-verify[{extra}]'", name=error.name
        ) from None
