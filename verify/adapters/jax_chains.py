"""Runs JAX chains side by side, compiling as seldom as it can."""

import functools
import itertools
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from verify.core import Batch, UsageError, scope, states
from verify.targets.libraries.jax_chunks import joined, padded_chunks, quick_jit
from verify.targets.libraries.seeds import global_state_lock

CHUNK = 64
"""Rows in the one compiled shape. It is small because chains in lock step wait for the longest tree."""
_INIT = -1  # the index of the call before the first step
_COMPILED_KEPT = 32  # enough for the families of one `for_all`


class TracedChain(NamedTuple):
    """One chain, while JAX traces it."""

    state: Any
    step: Callable[[Any, Any], Any]
    """`(key, state)` to state."""
    position: Callable[[Any], Batch]


class JaxChains:
    """Runs `begin(key, start, data, **arguments)`, which gives a `TracedChain`, on every row.

    The examples of one `for_all` share compiled code if only floats and arrays of floats differ among their
    arguments. Nothing else does, since the same function may by then read a patched module or global.
    """

    def __init__(self, begin: Callable[..., TracedChain], **arguments: Any) -> None:
        self._begin, self._arguments = begin, arguments
        self._x64 = jax.config.jax_enable_x64  # a worker does not inherit it
        surrounding = scope.current()
        self._sharers = surrounding.seed if surrounding and surrounding.case else uuid.uuid4()

    def __call__(self, rng: np.random.Generator, start: Batch, data: Batch | None) -> Iterator[Batch]:
        leaves, layout = jax.tree.flatten(self._arguments)
        fixed = tuple(None if _is_float(leaf) else _static(leaf) for leaf in leaves)
        # As arrays, since a Python float and a numpy one would each be compiled for.
        floats = [np.asarray(leaf, dtype=float) if _is_float(leaf) else None for leaf in leaves]
        initial, advance = _compile(self._sharers, self._begin, layout, fixed)
        chunks = list(padded_chunks(rng, (start, data), CHUNK))
        with _tracing(self._x64):
            shapes, _ = jax.eval_shape(initial, *chunks[0], floats)
        carried = [[np.zeros(each.shape, each.dtype) for each in shapes]] * len(chunks)
        for index in itertools.count(_INIT):
            with _tracing(self._x64):
                moved = [
                    advance(*chunk, old, floats, index) for chunk, old in zip(chunks, carried, strict=True)
                ]
            carried, position = [state for state, _ in moved], joined([x for _, x in moved], start)
            if index == _INIT:
                states.map_arrays(_require_same_start, start, position)
            yield position


@contextmanager
def _tracing(x64: bool) -> Iterator[None]:
    try:
        with global_state_lock, jax.enable_x64(x64):  # NumPyro's handlers share one stack
            yield
    except jax.errors.ConcretizationTypeError as error:
        raise UsageError(
            "the kernel needs the value of a number that JAX is tracing. If that is one of its settings, "
            "bind it first: functools.partial(kernel, name=value)."
        ) from error


def over_rows(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(key, row, *shared)` for a chunk of rows, each with its own key."""

    def chunk(key: Any, rows: Any, *shared: Any) -> Any:
        return jax.vmap(lambda key, row: function(key, row, *shared))(jax.random.split(key, CHUNK), rows)

    return chunk


@dataclass(frozen=True)
class _StaticArgument:
    """An argument that is compiled in. Only plain values are compared: anything else must be the same object."""

    key: object
    value: Any = field(compare=False)


def _static(leaf: Any) -> _StaticArgument:
    return _StaticArgument((type(leaf), leaf if isinstance(leaf, int | str) else id(leaf)), leaf)


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, float | np.generic | np.ndarray | jax.Array) and np.result_type(leaf).kind == "f"


@functools.lru_cache(_COMPILED_KEPT)
def _compile(
    sharers: object, begin: Callable[..., TracedChain], layout: Any, fixed: tuple[_StaticArgument | None, ...]
) -> tuple[Any, Any]:
    """`advance` both starts and steps chains, so that one compilation serves. `initial` gives their shapes."""

    def chain(key: Any, row: tuple[Batch, Batch | None], floats: list[Any]) -> TracedChain:
        leaves = [each.value if each else number for each, number in zip(fixed, floats, strict=True)]
        return begin(jax.random.split(key)[0], *row, **jax.tree.unflatten(layout, leaves))

    def begun(key: Any, row: Any, floats: list[Any]) -> tuple[list[Any], Batch]:
        state, _, position = chain(key, row, floats)
        return _as_arrays(state), position(state)

    def stepped(key: Any, row: Any, floats: list[Any], index: Any) -> tuple[list[Any], Batch]:
        like, step, position = chain(key, row[0], floats)
        state = step(jax.random.fold_in(jax.random.split(key)[1], index), _as_state(row[1], like))
        return _as_arrays(state), position(state)

    initial = jax.jit(over_rows(begun))

    def advance(key: Any, rows: Any, carried: list[Any], floats: list[Any], index: Any) -> Any:
        move = jax.jit(lambda: over_rows(stepped)(key, (rows, carried), floats, index))
        dtypes = jax.tree.map(lambda each: each.dtype, jax.eval_shape(move))  # a float may start as 0
        start = functools.partial(initial, key, rows, floats)
        return jax.lax.cond(index == _INIT, lambda: jax.tree.map(jnp.astype, start(), dtypes), move)

    return initial, quick_jit(advance)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _as_arrays(state: Any) -> list[Any]:
    """Plain and strongly typed, so that numpy's zeros can stand for them in the first call."""
    leaves = [jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in jax.tree.leaves(state)]
    return [jnp.astype(leaf, jnp.result_type(leaf)) for leaf in leaves]


def _as_state(arrays: list[Any], like: Any) -> Any:
    leaves, layout = jax.tree.flatten(like)
    pairs = zip(arrays, leaves, strict=True)
    return layout.unflatten(
        jax.random.wrap_key_data(new, impl=jax.random.key_impl(old)) if _is_key(old) else new
        for new, old in pairs
    )


def _require_same_start(given: Any, begun: Any) -> None:
    if not np.isclose(begun, given, rtol=1e-2, atol=1e-2 * np.median(abs(given.astype(float))) + 1e-5).all():
        raise UsageError(
            "the kernel's `init` does not start chains where it is told to, so they cannot start on the "
            "target. Write a verify.Kernel whose `init` draws the whole state from its stationary law."
        )
