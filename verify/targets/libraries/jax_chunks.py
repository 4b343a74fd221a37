"""JAX compiles for each shape, so a batch of any length is cut and padded to one."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from verify.core import Batch, states
from verify.targets.libraries.seeds import global_state_lock, jax_key

quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 1})
"""Optimises less, since compiling takes longer than running."""


def in_chunks(
    compiled: Callable[..., Any], rng: np.random.Generator, batch: Batch, x64: bool, size: int
) -> Any:
    """Call `compiled(key, rows)`, which takes `size` rows, on a batch of any length."""
    with global_state_lock, jax.enable_x64(x64):
        return joined([compiled(*chunk) for chunk in padded_chunks(rng, batch, size)], batch)


def padded_chunks(rng: np.random.Generator, batch: Any, size: int) -> Iterator[tuple[Any, Any]]:
    """Each with its key."""
    count = len(jax.tree.leaves(batch)[0])
    for first in range(0, count, size):
        rows = np.arange(first, first + size).clip(max=count - 1)
        yield jax_key(rng), jax.tree.map(functools.partial(np.take, indices=rows, axis=0), batch)


def joined(chunks: list[Any], like: Batch) -> Any:
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: states.length(like)], *chunks)
