"""One line to hand a sampler from emcee, BlackJAX, NumPyro or PyMC to a check.

Each library is imported when its adapter is called.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from verify.adapters.models import Fit
from verify.core import UsageError, show
from verify.core.kernels import Ensemble, Kernel
from verify.densities.density import Density
from verify.targets.docstrings import documented, documented_adapter
from verify.targets.libraries import from_library
from verify.targets.libraries.optional_imports import needs
from verify.targets.libraries.seeds import global_seeds, jax_key, random_state, torch_generator
from verify.targets.target import Target

__all__ = [
    "blackjax",
    "density",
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


@documented(
    model="A `pymc.Model`, a NumPyro model, or a distribution of torch, NumPyro or PyMC.",
    args="Passed to a NumPyro model.",
    kwargs="The same. Its observations are among them.",
)
def density(model: Any, /, *args: Any, **kwargs: Any) -> Density:
    """The posterior density of a model at its observed data, as a target for kernels.

    States are dicts by variable name, of the model's own values and not transformed ones. Improper priors,
    potentials, factors and discrete variables are allowed. It has a `grad` if all variables are real and flat.

    >>> import pymc as pm, verify
    >>> with pm.Model() as model:
    ...     y = pm.Normal("y", pm.Flat("mean"), observed=[1.0, 2.0, 2.0, 3.0])
    >>> def gibbs(rng, x):
    ...     return {"mean": rng.normal(2, 0.5, len(x["mean"]))}
    >>> verify.invariance(gibbs, verify.adapters.density(model)).passed
    True
    """
    if _is_numpyro_model(model := from_library(model)):
        from verify.adapters import numpyro_density

        return numpyro_density.adapt(model, args, kwargs)
    if args or kwargs:
        raise UsageError(f"{show(model)} is not a NumPyro model, so it takes no arguments. Leave them out.")
    if _is_pymc_model(model):
        from verify.adapters import pymc_density

        return pymc_density.adapt(model)
    if isinstance(own := model.density if isinstance(model, Target) else model, Density):
        return own
    raise UsageError(
        f"{show(model)} is not a model of PyMC or NumPyro, nor a distribution with a density on a known space. "
        "For a function of your own, use verify.Density(log_density, start=...)."
    )


def _is_pymc_model(model: Any) -> bool:
    # Whoever wrote a model has imported its library.
    return "pymc" in sys.modules and isinstance(model, sys.modules["pymc"].Model)


def _is_numpyro_model(model: Any) -> bool:
    return "numpyro" in sys.modules and callable(model) and "rng" not in inspect.signature(model).parameters


def as_fit(model: Any) -> Fit:
    """What `verify.posterior` was given alone. A bare model gets the kernels that its library would choose."""
    if isinstance(model, Fit):
        return model
    if _is_pymc_model(model):
        from verify.adapters import pymc_steps

        return pymc_steps.fit(model)
    if _is_numpyro_model(model):
        from verify.adapters import numpyro_kernels

        return numpyro_kernels.fit(model)
    raise UsageError(
        f"{show(model)} needs `prior` and `simulate`. Only a PyMC or NumPyro model brings its own, "
        "as it is or through verify.adapters.pymc(step, model) or verify.adapters.numpyro(kernel, model)."
    )
