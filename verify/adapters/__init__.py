"""One line to hand a sampler from emcee, BlackJAX, NumPyro or PyMC to a check.

Each library is imported when its adapter is called.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from verify.adapters.models import Fit
from verify.adapters.optional_imports import needs
from verify.adapters.seeds import global_seeds, jax_key, random_state, torch_generator
from verify.core import UsageError, show
from verify.core.kernels import Ensemble, Kernel
from verify.targets.docstrings import documented_adapter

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


@documented_adapter("emcee.moves.StretchMove(), target", moves="A move, or a list as emcee takes it.")
def emcee(moves: Any, target: Any, /, *, walkers: int | None = None) -> Ensemble:
    """An ensemble kernel on `target` from emcee's moves."""
    with needs("emcee"):
        from verify.adapters import emcee_moves
    return emcee_moves.adapt(moves, target, walkers)


@documented_adapter("blackjax.mala, target, step_size=0.5", algorithm="Such as `blackjax.nuts`.")
def blackjax(algorithm: Callable[..., Any], target: Any, /, **settings: Any) -> Kernel:
    """A kernel on `target` from `algorithm(logdensity_fn, **settings)`."""
    with needs("blackjax"):
        from verify.adapters import blackjax_kernels
    return blackjax_kernels.adapt(algorithm, target, settings)


@documented_adapter("numpyro.infer.BarkerMH, target", kernel="A class.", target="A law, or a bound model.")
def numpyro(
    kernel: Callable[..., Any], target: Any, /, *, walkers: int | None = None, **settings: Any
) -> Any:
    """A kernel from `kernel(potential_fn=..., **settings)`, without warm-up.

    On a model that takes no arguments it runs `kernel(model, **settings)`, and goes to `verify.posterior` alone.
    """
    with needs("numpyro"):
        from verify.adapters import numpyro_kernels
    return numpyro_kernels.adapt(kernel, target, walkers, settings)


@documented_adapter("pymc.Metropolis, target", step="A step class.", target="A law, or a `pymc.Model`.")
def pymc(step: Callable[..., Any], target: Any, /, *, walkers: int | None = None, **settings: Any) -> Any:
    """A kernel from `step(**settings)`, without tuning. On a model it goes to `verify.posterior` alone."""
    with needs("pymc"):
        from verify.adapters import pymc_steps
    return pymc_steps.adapt(step, target, walkers, settings)


def as_fit(model: Any) -> Fit:
    """What `verify.posterior` was given alone. A bare model gets the kernels that its library would choose."""
    if isinstance(model, Fit):
        return model
    # Whoever wrote a model has imported its library.
    if "pymc" in sys.modules and isinstance(model, sys.modules["pymc"].Model):
        from verify.adapters import pymc_steps

        return pymc_steps.fit(model)
    if "numpyro" in sys.modules and callable(model) and "rng" not in inspect.signature(model).parameters:
        from verify.adapters import numpyro_kernels

        return numpyro_kernels.fit(model)
    raise UsageError(
        f"{show(model)} needs `prior` and `simulate`. Only a PyMC or NumPyro model brings its own, "
        "as it is or through verify.adapters.pymc(step, model) or verify.adapters.numpyro(kernel, model)."
    )
