"""The posterior density of a NumPyro model."""

import inspect
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers, infer
from numpyro.distributions import Distribution
from numpyro.infer.util import log_density

from verify.adapters.model_density import START_ATTEMPTS, ModelDensity, Values
from verify.compat.distribution_names import without_validation
from verify.core import Array, UsageError, name_of
from verify.densities.density import Density
from verify.targets.libraries import constraints
from verify.targets.libraries.numpyro_laws import Padded, is_traced
from verify.targets.libraries.seeds import global_state_lock


def adapt(model: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Density:
    try:
        inspect.signature(model, follow_wrapped=False).bind(*args, **kwargs)
    except TypeError as error:
        raise UsageError(
            f"the model {name_of(model)} cannot be called: {error}. "
            "Pass its arguments, observations included: adapters.density(model, x, y=y)."
        ) from None
    bound = partial(model, *args, **kwargs)

    def start(seed: int) -> dict[str, Any]:
        strategy = infer.init_to_uniform if seed else infer.init_to_feasible
        with global_state_lock:
            chosen = handlers.substitute(handlers.seed(bound, seed), substitute_fn=strategy)
            return _latent(handlers.trace(chosen).get_trace())

    def values(sites: dict[str, Any]) -> Values:
        return {name: np.asarray(site["value"]) for name, site in sites.items()}

    first = start(0)
    spaces = {name: constraints.space_of(site["fn"]) for name, site in first.items()}
    starts = map(values, itertools.chain([first], map(start, range(1, START_ATTEMPTS))))
    return NumPyroDensity(bound, values(first), spaces).as_density(name_of(model), starts)


def _latent(trace: dict[str, Any]) -> dict[str, Any]:
    return {
        name: site for name, site in trace.items() if site["type"] == "sample" and not site["is_observed"]
    }


class _Unvalidated(handlers.Messenger):  # type: ignore[misc]
    def process_message(self, site: dict[str, Any]) -> None:
        if site["type"] == "sample" and not site["is_observed"]:
            site["fn"] = without_validation(site["fn"], Distribution)


def _at_state(model: Callable[..., Any], state: Values) -> Any:
    total, trace = log_density(_Unvalidated(model), (), {}, state)
    inside = [constraints.is_in_support(site["fn"], site["value"][None]) for site in _latent(trace).values()]
    return jnp.where(jnp.concatenate(inside).all() & ~jnp.isnan(total), total, -jnp.inf)


def _values(model: Callable[..., Any], _: Any, x: Values) -> Any:
    return jax.vmap(partial(_at_state, model))(x)


def _slopes(model: Callable[..., Any], _: Any, x: Values) -> Any:
    return jax.vmap(jax.grad(partial(_at_state, model)))(x)


class NumPyroDensity(ModelDensity):
    def __init__(self, model: Callable[..., Any], example: Values, spaces: dict[str, Any]) -> None:
        super().__init__(example, spaces)
        self._values, self._slopes = Padded(partial(_values, model)), Padded(partial(_slopes, model))

    def log_density(self, x: Any) -> Any:
        return self._values.function(None, x) if is_traced(x) else super().log_density(x)

    def _log_densities(self, x: Values) -> Array:
        return self._values(x)

    def _gradients(self, x: Values) -> Values:
        slopes = self._slopes(x)
        return {name: slopes[name] for name in x}
