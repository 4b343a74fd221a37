"""Where the sampler runs. Pieces come back in order, so no result depends on it."""

import numbers
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from typing import Any, Protocol, TypeAlias, runtime_checkable

from verify.core import UsageError, show
from verify.core.arguments import require_count
from verify.execution.batches import Piece, Produce, make

MAX_PROCESSES = 1024


@runtime_checkable
class DaskClient(Protocol):
    def get_executor(self, **keywords: Any) -> Executor: ...


Workers: TypeAlias = int | Executor | DaskClient | None


def require_workers(workers: object) -> int | Executor | None:
    """None stands for this process."""
    if workers is None or isinstance(workers, Executor):
        return workers
    if isinstance(workers, numbers.Real):
        count = require_count("workers", workers, 1, MAX_PROCESSES)
        return count if count > 1 else None
    if isinstance(workers, DaskClient):
        return workers.get_executor(pure=False)
    raise UsageError(
        f"workers={show(workers)} cannot run a sampler. "
        "Pass a number of processes, a concurrent.futures.Executor or a dask.distributed.Client."
    )


def produced(
    produce: Produce, seed: int, pieces: Iterator[Piece], planned: int, workers: int | Executor | None
) -> Generator[tuple[Piece, Any], None, None]:
    """Each piece with its rows. Closing this gives up any work that was started ahead."""
    if workers is None:
        return ((piece, make(produce, seed, piece)) for piece in pieces)
    from verify.execution import parallel  # small checks do not pay for its imports

    return parallel.produced(produce, seed, pieces, planned, workers)


def stop_abandoned(workers: int | Executor | None) -> None:
    """After Ctrl-C. Python would wait on the way out for pieces that were started ahead."""
    if isinstance(workers, int):
        from verify.execution.processes import stop_idle_processes

        stop_idle_processes()
