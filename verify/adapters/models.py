"""What the adapters of Bayesian models share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from verify.core import Batch, UsageError, states
from verify.core.kernels import Kernel

_PRIOR_DRAWS, _PILE = 4096, 3  # so many equal draws at an edge show about one in a thousand rounding onto it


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
        for values in states.coordinates(array) if array.dtype.kind == "f" else ():
            for edge in (values.min(), values.max()):
                if _PILE <= (count := np.sum(values == edge)) < _PRIOR_DRAWS:  # a constant is no pile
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


def needs_many_draws(name: str) -> UsageError:
    return UsageError(
        f"{name} moves an ensemble, but a model gives only one exact draw for each data set. "
        "Check it on a target with verify.invariance."
    )
