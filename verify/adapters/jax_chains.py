"""Runs JAX chains side by side, compiling as seldom as it can."""

import functools
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from verify.adapters.seeds import jax_key, one_thread
from verify.core import scope, states
from verify.core.errors import UsageError
from verify.core.states import Batch

_CHUNK = 64
"""Rows in the one compiled shape. It is small because chains in lock step wait for the longest tree."""
_COMPILED_KEPT = 32


class Chain(NamedTuple):
    """One chain, while JAX traces it."""

    state: Any
    step: Callable[[Any, Any], Any]
    """`(key, state)` to state."""
    position: Callable[[Any], Batch]


class Chains:
    """Runs `begin(key, start, data, **arguments)`, which gives a `Chain`, on every row.

    The examples of one `for_all` share compiled code if only floats and arrays of floats differ among their
    arguments. Nothing else does, since the same function may by then read a patched module or global.
    """

    def __init__(self, begin: Callable[..., Chain], **arguments: Any) -> None:
        self._begin, self._arguments = begin, arguments
        self._x64 = jax.config.jax_enable_x64  # a worker does not inherit it
        surrounding = scope.current()
        self._sharers = surrounding.seed if surrounding and surrounding.case else uuid.uuid4()

    def __call__(self, rng: np.random.Generator, start: Batch, data: Batch | None, steps: int) -> Batch:
        leaves, layout = jax.tree.flatten(self._arguments)
        fixed = tuple(None if _is_float(leaf) else _Fixed(leaf) for leaf in leaves)
        # As arrays, since a Python float and a numpy one would each be compiled for.
        floats = [np.asarray(leaf, dtype=float) if _is_float(leaf) else None for leaf in leaves]
        compiled = _compile(self._sharers, self._begin, layout, fixed)
        try:
            with jax.enable_x64(self._x64):
                begun, end = in_chunks(compiled, rng, (start, data), floats, steps)
        except jax.errors.ConcretizationTypeError as error:
            raise UsageError(
                "the kernel needs the value of a number that JAX is tracing. If that is one of its settings, "
                "bind it first: functools.partial(kernel, name=value)."
            ) from error
        states.map_arrays(_require_same_start, start, begun)
        return end


def in_chunks(compiled: Callable[..., Any], rng: np.random.Generator, batch: Any, *shared: Any) -> Any:
    """Call a function from `over_rows` on a batch of any length, padded to the one compiled shape."""
    count = len(jax.tree.leaves(batch)[0])
    chunks = []
    for first in range(0, count, _CHUNK):
        rows = np.arange(first, first + _CHUNK).clip(max=count - 1)
        chunk = jax.tree.map(functools.partial(np.take, indices=rows, axis=0), batch)
        with one_thread:  # the first call traces, and NumPyro's handlers share one stack
            chunks.append(compiled(jax_key(rng), chunk, shared))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *chunks)


def over_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function(key, row, *shared)` for a chunk of rows, each with its own key."""

    def chunk(key: Any, rows: Any, shared: tuple[Any, ...]) -> Any:
        return jax.vmap(lambda key, row: function(key, row, *shared))(jax.random.split(key, _CHUNK), rows)

    return jax.jit(chunk, compiler_options={"xla_backend_optimization_level": 1})  # compiling dominates


class _Fixed:
    """An argument that is compiled in. Only plain values are compared: anything else must be the same object."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._key = (type(value), value if isinstance(value, int | str) else id(value))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Fixed) and self._key == other._key


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, float | np.generic | np.ndarray | jax.Array) and np.result_type(leaf).kind == "f"


@functools.lru_cache(_COMPILED_KEPT)
def _compile(
    sharers: object, begin: Callable[..., Chain], layout: Any, fixed: tuple[_Fixed | None, ...]
) -> Callable[..., Any]:
    def run(key: Any, row: tuple[Batch, Batch | None], floats: list[Any], steps: int) -> tuple[Batch, Batch]:
        leaves = [each.value if each else number for each, number in zip(fixed, floats, strict=True)]
        first, later = jax.random.split(key)
        state, step, position = begin(first, *row, **jax.tree.unflatten(layout, leaves))
        end = jax.lax.fori_loop(0, steps, lambda i, state: step(jax.random.fold_in(later, i), state), state)
        return position(state), position(end)

    return over_rows(run)


def _require_same_start(given: Any, begun: Any) -> None:
    if not np.isclose(begun, given, rtol=1e-2, atol=1e-2 * np.median(abs(given.astype(float))) + 1e-5).all():
        raise UsageError(
            "the kernel's `init` does not start chains where it is told to, so they cannot start on the "
            "target. Write a verify.Kernel whose `init` draws the whole state from its stationary law."
        )
