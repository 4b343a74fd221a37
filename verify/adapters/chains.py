"""What every adapter returns: a `Kernel` made of a function that runs whole chains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from verify.core import states
from verify.core.errors import UsageError
from verify.core.kernels import Kernel
from verify.core.states import Batch

Run: TypeAlias = Callable[[np.random.Generator, Batch, Batch | None, int], Batch]
"""Called as `(rng, start, data, steps)`, it gives where each chain ends."""
_PRIOR_DRAWS, _PILE = 4096, 3


class _Order(NamedTuple):
    entropy: Any
    start: Batch
    data: Batch | None
    steps: int


def as_kernel(run: Run, name: str, default_draws: int | None = None) -> Kernel:
    """Steps are only counted, and run when the position is asked for.

    So the library carries its own state from step to step, as it does for its users.
    """

    def init(rng: np.random.Generator, start: Batch, data: Batch | None = None) -> _Order:
        return _Order(rng.integers(2**63, size=2), start, data, 0)

    def step(rng: np.random.Generator, order: _Order) -> _Order:
        return order._replace(steps=order.steps + 1)

    def position(order: _Order) -> Batch:
        return run(np.random.default_rng(order.entropy), order.start, order.data, order.steps)

    step.__name__ = name
    vars(step)["has_independent_rows"] = True
    if default_draws is not None:
        vars(step)["default_draws"] = default_draws
    return Kernel(init, step, position)


@dataclass(frozen=True)
class Fit:
    """A step on a model's posterior, with all else that `verify.posterior` needs."""

    step: Kernel
    prior: Callable[[np.random.Generator, int], Batch]
    simulate: Callable[[np.random.Generator, Batch], Batch]
    log_likelihood: Callable[[Batch, Batch], Any]


def prior_draws(prior: Callable[[np.random.Generator, int], Batch]) -> Batch:
    """Some draws, unless they round onto an edge of the support, where no transformed chain can start."""
    drawn = prior(np.random.default_rng(0), _PRIOR_DRAWS)
    for name, array in drawn.items():
        varied = [
            values for values in states.coordinates(array) if array.dtype.kind == "f" and np.ptp(values)
        ]
        for values in varied:
            for edge in (values.min(), values.max()):
                if (count := np.sum(values == edge)) >= _PILE:
                    raise cannot_simulate(
                        f"the prior of {name!r} is too extreme for {array.dtype}: "
                        f"{count / _PRIOR_DRAWS:.2%} of its draws round to {edge:.3g}"
                    )
    return drawn


def cannot_simulate(reason: str) -> UsageError:
    return UsageError(
        f"exact draws of parameters and data cannot be taken from this model, because {reason}. "
        "Check a version without that, or pass a step with your own `prior` and `simulate`."
    )
