"""NumPyro's MCMC kernels, on a target or on a model's posterior."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import handlers, infer
from numpyro.infer.util import unconstrain_fn

from verify.adapters.flat_density import VectorTarget
from verify.adapters.jax_chains import JaxChains, TracedChain
from verify.adapters.jax_density import log_density_of, require_resolved, usual_draws
from verify.adapters.models import Fit, needs_many_draws, prior_draws
from verify.adapters.numpyro_models import NumPyroSimulator
from verify.adapters.stepping import as_kernel, require_factory
from verify.core import Batch, UsageError, name_of
from verify.core.kernels import Ensemble, Kernel, ensemble

Factory = Callable[..., Any]
_ENSEMBLE_DRAWS = 14_000  # fewer than for single chains, since each moves every walker


def adapt(
    kernel: Factory, target: Any, walkers: int | None, settings: dict[str, Any]
) -> Kernel | Ensemble | Fit:
    require_factory(kernel, "numpyro(NUTS, target, step_size=0.5)")
    # Bound here, since JAX would try to sort a dict whose keys are moves.
    if isinstance(settings.get("moves"), dict):
        kernel = partial(kernel, moves=settings.pop("moves"))
    if inspect.isroutine(target) or isinstance(target, partial | handlers.Messenger):
        return fit(target, kernel, settings)
    density = VectorTarget(target)
    chains = JaxChains(_begin, kernel=kernel, density=log_density_of(density), settings=settings)
    if walkers is None and not kernel(potential_fn=jnp.sum, **settings).is_ensemble_kernel:
        return as_kernel(density.on_states(chains), name_of(kernel), usual_draws(density))
    step = as_kernel(density.on_states(chains), name_of(kernel), _ENSEMBLE_DRAWS)
    return ensemble(step, walkers=density.walkers(walkers))


def fit(model: Factory, kernel: Factory | None = None, settings: dict[str, Any] | None = None) -> Fit:
    simulator = NumPyroSimulator(model)
    require_resolved(prior_draws(simulator.prior), "the model's prior")
    chains = JaxChains(_begin_on_model, simulator=simulator, kernel=kernel, settings=settings or {})
    step = as_kernel(chains, name_of(kernel or infer.NUTS))
    return Fit(step, simulator.prior, simulator.simulate, simulator.log_likelihood)


def _begin(
    key: Any, start: Batch, _: None, kernel: Factory, density: Any, settings: dict[str, Any]
) -> TracedChain:
    with jax.ensure_compile_time_eval():  # ensemble kernels assert on their weights
        sampler = kernel(potential_fn=lambda x: -density(x), **settings)
    if sampler.is_ensemble_kernel:
        key = jax.random.split(key, len(jax.tree.leaves(start)[0]))
    return _chain(sampler, key, start, lambda z: z)


def _chain(sampler: Any, key: Any, start: Batch, read: Callable[[Batch], Batch]) -> TracedChain:
    state = sampler.init(key, 0, start, (), {})
    return TracedChain(
        state,
        lambda _, state: sampler.sample(state, (), {}),  # the state has its own key
        lambda state: read(getattr(state, sampler.sample_field)),
    )


def _begin_on_model(
    key: Any, theta: Batch, data: Batch, simulator: NumPyroSimulator, kernel: Factory | None, settings: Any
) -> TracedChain:
    key, spare = jax.random.split(key)
    model = handlers.substitute(simulator.model, data)
    kernel = kernel or partial(_usual_kernel, spare, simulator.has_discrete)
    if "init_strategy" in inspect.signature(kernel).parameters:  # BarkerMH ignores `init_params`
        settings = {**settings, "init_strategy": infer.init_to_value(values=theta)}
    sampler = kernel(model, **settings)
    if sampler.is_ensemble_kernel:
        raise needs_many_draws(name_of(kernel))
    free = _as_the_kernel_holds(theta, model, kernel(model, **settings), spare)
    # A draw that rounded onto the edge of its support has no unconstrained value, and stays there.
    inside = jnp.array([jnp.isfinite(value).all() for value in free.values()]).all()

    def read(z: Batch) -> Batch:
        values = sampler.postprocess_fn((), {})(z)
        return {name: jnp.where(inside, values[name], theta[name]) for name in theta}

    return _chain(sampler, key, free, read)


def _as_the_kernel_holds(theta: Batch, model: Factory, probe: Any, key: Any) -> Batch:
    """Unconstrained, but for the sites that a kernel passes on as they are, such as those of a Gibbs step."""
    z = getattr(probe.init(key, 0, None, (), {}), probe.sample_field)
    if missing := theta.keys() - z.keys():
        raise UsageError(f"the kernel does not sample {min(missing)!r}. Use one such as DiscreteHMCGibbs.")
    values, free = probe.postprocess_fn((), {})(z), unconstrain_fn(model, (), {}, theta)
    return {name: theta[name] if values[name] is z[name] else free[name] for name in theta}


def _usual_kernel(key: Any, has_discrete: bool, model: Factory) -> Any:
    """Nothing is tuned, so each chain draws a step size: some of them will suit the posterior."""
    step_size = 10 ** jax.random.uniform(key, minval=-2.5, maxval=0)
    nuts = infer.NUTS(model, step_size=step_size, max_tree_depth=5)
    return infer.DiscreteHMCGibbs(nuts) if has_discrete else nuts
