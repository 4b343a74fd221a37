"""The prior, the simulator and the likelihood of a NumPyro model."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions, handlers

from verify.adapters.jax_chains import CHUNK, over_rows
from verify.adapters.models import cannot_simulate
from verify.core import Batch, UsageError, name_of
from verify.targets.libraries.jax_chunks import in_chunks, quick_jit


class NumPyroSimulator:
    """The observed values that the model came with give only the shape of the data."""

    def __init__(self, model: Callable[..., Any]) -> None:
        self.model = model
        self._x64 = jax.config.jax_enable_x64
        self._compiled: dict[str, Callable[..., Any]] = {}
        try:
            inspect.signature(model, follow_wrapped=False).bind()
        except TypeError:
            raise UsageError(
                f"the model {name_of(model)}{inspect.signature(model)} needs arguments. "
                "Bind them, observations included: functools.partial(model, x, y=y)."
            ) from None
        try:
            sites = self._sites(jax.random.key(0), {})
        except NotImplementedError:
            raise cannot_simulate("one of its priors is improper or has no sampler") from None
        for site in sites.values():
            _require_generative(site)
        self._observed = [name for name, site in sites.items() if site["is_observed"]]
        self._latent = [name for name in sites if name not in self._observed]
        if not (self._observed and self._latent):
            raise UsageError(
                f"the model {name_of(model)} has no {'latent' if self._observed else 'observed'} site. "
                "Bind observations of the right shape: functools.partial(model, y=y). Their values are not used."
            )
        self.has_discrete = any(sites[name]["fn"].support.is_discrete for name in self._latent)
        self._require_parameters_first()

    def _require_parameters_first(self) -> None:
        key, other = jax.random.split(jax.random.key(0))
        theta = self._prior(key, None)
        beside_other_data = self._sites(key, self._simulate(other, theta))
        for name in self._latent:
            if not np.array_equal(theta[name], beside_other_data[name]["value"], equal_nan=True):
                raise cannot_simulate(f"the prior of {name!r} depends on an observed site")

    def _sites(self, key: Any, given: Batch, model: Any = None) -> dict[str, Any]:
        seeded = handlers.seed(handlers.substitute(model or self.model, given), key)
        return {
            name: site
            for name, site in handlers.trace(seeded).get_trace().items()
            if site["type"] == "sample"
        }

    def _prior(self, key: Any, _: Any) -> Batch:
        sites = self._sites(key, {})
        return {name: sites[name]["value"] for name in self._latent}

    def _simulate(self, key: Any, theta: Batch) -> Batch:
        sites = self._sites(key, theta, _Unobserve(self.model))
        return {name: sites[name]["value"] for name in self._observed}

    def _log_likelihood(self, key: Any, values: Batch) -> Any:
        sites = self._sites(key, values)
        return sum(sites[name]["fn"].log_prob(sites[name]["value"]).sum() for name in self._observed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": {}}

    def _on_rows(self, method: Callable[..., Any], rng: np.random.Generator, batch: Batch) -> Any:
        compiled = self._compiled.setdefault(method.__name__, quick_jit(over_rows(method)))
        return in_chunks(compiled, rng, batch, self._x64, CHUNK)

    def prior(self, rng: np.random.Generator, n: int) -> Batch:
        return self._on_rows(self._prior, rng, np.zeros(n))

    def simulate(self, rng: np.random.Generator, theta: Batch) -> Batch:
        return self._on_rows(self._simulate, rng, theta)

    def log_likelihood(self, theta: Batch, data: Batch) -> Any:
        return self._on_rows(self._log_likelihood, np.random.default_rng(0), {**theta, **data})


class _Unobserve(handlers.Messenger):  # type: ignore[misc]
    """Draws each observed site afresh. Outside a plate, its law may be narrower than its data."""

    def process_message(self, site: dict[str, Any]) -> None:
        if site["type"] == "sample" and site["is_observed"]:
            law, shape = site["fn"], jnp.shape(site["value"])
            rows = jnp.broadcast_shapes(law.batch_shape, shape[: len(shape) - law.event_dim])
            if rows + law.event_shape != shape:
                raise cannot_simulate(
                    f"the data at {site['name']!r} have shape {shape} and their law {law.shape()}"
                )
            site.update(fn=law.expand(rows), value=None, is_observed=False)


def _require_generative(site: dict[str, Any]) -> None:
    name, law = site["name"], site["fn"]
    if isinstance(law, distributions.Unit):
        raise cannot_simulate(f"the factor {name!r} changes its density and not its draws")
    if site["scale"] is not None and np.any(site["scale"] != 1):
        raise cannot_simulate(f"{name!r} is scaled or subsampled")
    if site["is_observed"] and site.get("_control_flow_done"):
        raise cannot_simulate(f"{name!r} is observed inside scan or cond")
    while not site["is_observed"] and law is not None:
        if isinstance(law, distributions.MaskedDistribution):
            raise cannot_simulate(f"the prior of {name!r} is masked")
        law = getattr(law, "base_dist", None)
