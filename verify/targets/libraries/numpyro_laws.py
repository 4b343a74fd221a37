"""NumPyro's distributions."""

import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

import cloudpickle
import jax
import jax.numpy as jnp
import numpy as np
from numpyro.distributions import Distribution

from verify.compat.distribution_names import without_validation
from verify.core import Array, Batch
from verify.targets.libraries import constraints
from verify.targets.libraries.jax_chunks import in_chunks, quick_jit
from verify.targets.libraries.law import LibraryLaw

_ROWS = 1024  # in the one compiled shape: with fewer, the calls cost more than the arithmetic


def is_traced(x: Batch) -> bool:
    """As when a JAX kernel calls a density, and takes its gradient."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x))


class Padded:
    """`function(key, rows)` on a batch of any length, compiled once, in the precision that JAX has now."""

    def __init__(self, function: Callable[[Any, Batch], Any]) -> None:
        self.function, self._compiled, self._x64 = function, quick_jit(function), jax.config.jax_enable_x64

    def __getstate__(self) -> tuple[bytes, bool]:
        return cloudpickle.dumps(self.function), self._x64

    def __setstate__(self, state: tuple[bytes, bool]) -> None:
        with jax.enable_x64(state[1]):  # or a worker would round the parameters
            Padded.__init__(self, pickle.loads(state[0]))

    def _chunk(self, key: Any, rows: Batch) -> Any:
        try:
            return self._compiled(key, rows)
        except (TypeError, IndexError, ValueError):  # it may need its arrays' values; other errors recur
            self._compiled = self.function
            return self.function(key, jax.tree.map(jnp.asarray, rows))

    def __call__(self, batch: Batch, rng: np.random.Generator | None = None) -> Any:
        return in_chunks(self._chunk, rng or np.random.default_rng(0), batch, self._x64, _ROWS)


def _draws(law: Distribution, key: Any, rows: Array) -> Any:
    return law.sample(key, (len(rows),))


def _log_probs(law: Distribution, _: Any, x: Any) -> Any:
    total = law.log_prob(x).reshape(len(x), -1).sum(axis=1)
    return jnp.where(constraints.is_in_support(law, x), total, -jnp.inf)


class NumPyroLaw(LibraryLaw):
    def __init__(self, law: Distribution) -> None:
        law = without_validation(law, Distribution)
        self._sampler, self._scorer = Padded(partial(_draws, law)), Padded(partial(_log_probs, law))
        self._shape, self._support = law.shape(), constraints.support_of(law)
        name, space = constraints.describe(law), constraints.space_of(law)
        super().__init__(name, space, is_discrete=constraints.is_discrete(law))

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        return self._sampler(np.zeros(n), rng)

    def _feasible(self) -> Array:
        zeros = jnp.zeros(self._shape)
        return np.asarray(zeros if self._support is None else self._support.feasible_like(zeros))

    def _log_probs(self, x: Array) -> Array:
        return self._scorer(x)

    def _log_density(self, x: Any) -> Any:
        if is_traced(x):
            return self._scorer.function(None, x.reshape(-1, *self._shape))
        return super()._log_density(x)


adapt = NumPyroLaw
