"""Any target's log density as a JAX function of one state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from verify.adapters.flat_density import VectorTarget, centres_and_widths
from verify.adapters.reparameterization import Reparameterized
from verify.core import Array, Batch, UsageError, states
from verify.targets.family import Family

_COARSEST = 1e-3  # the gap between floats, as a share of a coordinate's width


def require_resolved(drawn: Batch, law: object, remedy: str = "Call") -> None:
    """Rounding to coarse floats would show as a fault of a correct kernel."""
    dtype = jnp.result_type(float)
    for _, array in states.arrays(drawn):
        centres, widths = centres_and_widths(array)
        coarse = (np.finfo(dtype).eps * abs(centres) > _COARSEST * widths) & (widths > 0)
        if array.dtype.kind == "f" and coarse.any():
            raise UsageError(
                f"{dtype} cannot resolve {law}: a coordinate lies near {centres[coarse][0]:.3g} and is only "
                f"{widths[coarse][0]:.3g} wide. {remedy} jax.config.update('jax_enable_x64', True) first."
            )


def log_density_of(density: VectorTarget) -> Any:
    """A function that is also a pytree. Within a family of generated targets only its leaves differ."""
    require_resolved(density.draws, density.target, "Generate targets with dtype='float32', or call")
    target = density.target
    if isinstance(target, Family):
        return Partial(target.log_density_at, target.parameters)
    original, example = target, density.example
    if isinstance(target, Reparameterized):
        original, example = target.original, states.take(target.restored(density.draws)[0], 0)
    traced = partial(_of_one, original.log_density)
    try:
        jax.eval_shape(traced, example)
    except TypeError:  # it is written with numpy or scipy
        return Partial(partial(_through_numpy, density, density.log_density, density.grad, ()))
    return Partial(traced if original is target else partial(_through_chart, density, traced, example))


def usual_draws(density: VectorTarget) -> int:
    """Compiled steps are cheap, so they get about twice the effort of a numpy kernel."""
    return int(np.clip(300_000 // density.dimension, 20_000, 100_000))


def _of_one(log_density: Any, state: Batch) -> Any:
    return jnp.reshape(log_density(jax.tree.map(lambda array: jnp.asarray(array)[None], state)), ())


def _through_chart(density: Any, log_density: Any, example: Batch, z: Any) -> Any:
    """Only the chart is called back, since a callback that runs JAX can deadlock."""

    def restored(rows: Array) -> Array:
        batch, log_jacobian = density.target.restored(rows)
        return np.column_stack([states.flatten(batch, example), log_jacobian])

    size = len(states.flatten(example, example)) + 1
    both = _through_numpy(density, restored, partial(density.differences, restored), (size,), z)
    state = states.map_arrays(
        lambda x, one: x.astype(jnp.asarray(one).dtype), states.unflatten(both[:-1], example), example
    )
    return log_density(state) + both[-1]


def _through_numpy(
    density: VectorTarget, function: Any, derivative: Any, shape: tuple[int, ...], state: Batch
) -> Any:
    parts = states.arrays(states.map_arrays(lambda _, array: jnp.ravel(array), density.example, state))
    vector = jnp.concatenate([part for _, part in parts], dtype=float)

    def call(function: Callable[..., Any], shape: tuple[int, ...], x: Any) -> Any:
        def on_host(words: Any) -> Any:
            rows = np.asarray(words).view(x.dtype)[..., 0]
            values = function(rows.reshape(-1, density.dimension).astype(float))
            with np.errstate(over="ignore"):
                return values.astype(x.dtype).reshape(*rows.shape[:-1], *shape, 1).view(np.uint8)

        # As bytes, because the thread that calls back may not have float64 enabled.
        result = jax.ShapeDtypeStruct((*shape, x.dtype.itemsize), np.uint8)
        sent = jax.lax.bitcast_convert_type(x, np.uint8)
        return jax.lax.bitcast_convert_type(
            jax.pure_callback(on_host, result, sent, vmap_method="expand_dims"), x.dtype
        )

    value = jax.custom_jvp(lambda x: call(function, shape, x))
    value.defjvps(lambda change, _, x: call(derivative, (*shape, *x.shape), x) @ change)
    return value(vector)
