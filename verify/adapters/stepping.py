"""What every adapter returns: a `Kernel` whose state is a library's running chains."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from verify.core import Batch, UsageError, show
from verify.core.kernels import Kernel

Run: TypeAlias = Callable[[np.random.Generator, Batch, Batch | None], Iterator[Batch]]
"""Called as `(rng, start, data)`, it yields where independent chains start, and where each step takes them."""
_Running: TypeAlias = tuple[Iterator[Batch], Batch]


def as_kernel(run: Run, name: str, default_draws: int | None = None) -> Kernel:
    """The library carries its own state from step to step, as for its users. `init` seeds its random state."""

    def init(rng: np.random.Generator, start: Batch, data: Batch | None = None) -> _Running:
        chains = run(np.random.default_rng(rng.integers(2**63, size=2)), start, data)
        return chains, next(chains)

    def step(rng: np.random.Generator, state: _Running) -> _Running:
        return state[0], next(state[0])

    step.__name__ = name
    vars(step)["has_independent_rows"] = True
    if default_draws is not None:
        vars(step)["default_draws"] = default_draws
    return Kernel(init, step, position=lambda state: state[1])


def require_factory(factory: object, example: str) -> None:
    """Refuse a sampler that is already built, since an adapter must give it the target."""
    if not callable(factory):
        raise UsageError(
            f"{show(factory)} is not a class or function that builds a sampler. "
            f"Pass that and its settings apart, as in adapters.{example}."
        )
