"""One line to hand a sampler from emcee, BlackJAX, NumPyro or PyMC to a check.

Each library is imported when its adapter is called.
"""

from collections.abc import Callable
from typing import Any

from verify.adapters.extras import needs
from verify.adapters.seeds import global_seeds, jax_key, random_state, torch_generator
from verify.core.kernels import Ensemble, Kernel

__all__ = [
    "blackjax",
    "emcee",
    "global_seeds",
    "jax_key",
    "numpyro",
    "pymc",
    "random_state",
    "torch_generator",
]


def emcee(moves: Any, target: Any, /, *, walkers: int | None = None) -> Ensemble:
    """A kernel on `target` from a move, or from any list that `EnsembleSampler(moves=)` takes.

    `walkers` defaults to 4 (d + 1) in d dimensions.
    """
    with needs("emcee"):
        from verify.adapters import emcee_moves
    return emcee_moves.adapt(moves, target, walkers)


def blackjax(algorithm: Callable[..., Any], target: Any, /, **settings: Any) -> Kernel:
    """A kernel on `target` from `algorithm(logdensity_fn, **settings)`, such as `blackjax.nuts`."""
    with needs("blackjax"):
        from verify.adapters import blackjax_kernels
    return blackjax_kernels.adapt(algorithm, target, settings)


def numpyro(
    kernel: Callable[..., Any], target: Any, /, *, walkers: int | None = None, **settings: Any
) -> Any:
    """A kernel from a class such as `numpyro.infer.NUTS`, without warm-up.

    If `target` is a law, this runs `kernel(potential_fn=..., **settings)`, and `walkers` is the size of an
    ensemble kernel. If it is a model that takes no arguments, this runs `kernel(model, **settings)`, and
    the result goes to `verify.posterior`, which needs nothing else.
    """
    with needs("numpyro"):
        from verify.adapters import numpyro_kernels
    return numpyro_kernels.adapt(kernel, target, walkers, settings)


def pymc(step: Callable[..., Any], target: Any, /, *, walkers: int | None = None, **settings: Any) -> Any:
    """A kernel from `step(**settings)`, such as `pymc.Slice`, without tuning.

    `target` is a law, and then `walkers` is the size of a population. Or it is a `pymc.Model`, and the
    result goes to `verify.posterior`, which needs nothing else.
    """
    with needs("pymc"):
        from verify.adapters import pymc_steps
    return pymc_steps.adapt(step, target, walkers, settings)
