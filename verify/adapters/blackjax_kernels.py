"""BlackJAX's sampling algorithms."""

import inspect
from collections.abc import Callable
from typing import Any

import blackjax
import jax

from verify.adapters.flat_density import VectorTarget
from verify.adapters.jax_chains import JaxChains, TracedChain
from verify.adapters.jax_density import log_density_of, usual_draws
from verify.adapters.stepping import as_kernel, require_factory
from verify.core import Batch, UsageError, name_of
from verify.core.kernels import Kernel


def adapt(algorithm: Callable[..., Any], target: Any, settings: dict[str, Any]) -> Kernel:
    require_factory(algorithm, "blackjax(blackjax.mala, target, step_size=0.5)")
    density = VectorTarget(target, keeps_whole=True)
    name = next((name for name, value in vars(blackjax).items() if value is algorithm), name_of(algorithm))
    chains = JaxChains(_begin, algorithm=algorithm, density=log_density_of(density), settings=settings)
    return as_kernel(density.on_states(chains), name, usual_draws(density))


def _begin(
    key: Any, start: Batch, data: None, algorithm: Callable[..., Any], density: Any, settings: dict[str, Any]
) -> TracedChain:
    sampler = algorithm(density, **settings)
    key, spare = jax.random.split(key)
    takes_key = len(inspect.signature(sampler.init).parameters) > 1
    state = sampler.init(start, key) if takes_key else sampler.init(start)
    if not hasattr(state, "position"):
        raise UsageError(
            f"the algorithm's state, a {type(state).__name__}, has no `position`. "
            "Write a verify.Kernel that says how to read one from it."
        )
    if settings.keys() >= {"momentum_inverse_scale", "alpha", "step_size"}:
        # ghmc's `init` draws its momentum without the scale. A full refresh in place draws it right.
        refresh = algorithm(density, **settings | {"alpha": 1.0, "step_size": 0.0})
        state, _ = refresh.step(spare, state)
    return TracedChain(state, lambda key, state: sampler.step(key, state)[0], lambda state: state.position)
