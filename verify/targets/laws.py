"""Laws as users hold them, turned into a `Target`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from verify.compat.scipy_names import (
    DISCRETE_VARIABLE,
    FROZEN,
    MULTIVARIATE,
    MULTIVARIATE_FROZEN,
    RANDOM_VARIABLE,
    TABLE,
    multivariate_name,
)
from verify.core import Array, UsageError, name_of, show
from verify.densities.density import Density
from verify.targets import scipy_multivariate
from verify.targets.libraries import from_library
from verify.targets.table import Table
from verify.targets.target import Target

_UNFROZEN = (stats.rv_continuous, stats.rv_discrete, *MULTIVARIATE)
_TABULATED = (stats.rv_histogram, *TABLE)  # complete without being frozen
_ONE_DIMENSIONAL = (*FROZEN, *RANDOM_VARIABLE, *_TABULATED)
_LONGEST_NAME = 200


def as_target(law: object) -> Target:
    """A `Target` as it is, or a library's distribution with its sampler and log density.

    A scalar law gives batches `(n, 1)`. One with array parameters is a vector of independent coordinates.
    """
    if isinstance(law := from_library(law), Target):
        return law
    if isinstance(law, Mapping):
        return Table(law)
    if isinstance(law, Density):
        raise UsageError(
            f"{law!r} gives no exact draws, and they are needed here. Pass verify.Target(sample, log_density). "
            "A Density serves distribution, invariance, detailed_balance, the exact checks and the adapters."
        )
    if isinstance(law, _ONE_DIMENSIONAL):
        return _Independent(law)
    if isinstance(law, MULTIVARIATE_FROZEN):
        return _Joint(law)
    if isinstance(law, _UNFROZEN) or (isinstance(law, type) and issubclass(law, RANDOM_VARIABLE)):
        name = describe(law)
        raise UsageError(f"the law {name} has no parameters yet. Call it with them, as in {name}(...).")
    if callable(law):
        raise UsageError(
            f"the law is the function {name_of(law) or 'lambda'}. Check the order of the arguments: the "
            "sampler comes first, then its law. If it is a log density, pass verify.Density(log_density), "
            "with start= for a kernel."
        )
    raise UsageError(
        f"{show(law)} is not a law. Pass a scipy.stats distribution such as scipy.stats.gamma(3), "
        "one of torch, NumPyro or PyMC, a dict from outcome to probability, or verify.Target(sample, log_density)."
    )


def is_univariate(law: object) -> bool:
    """Whether this is a scipy.stats law, old or new in style, of a single number."""
    return isinstance(law, _ONE_DIMENSIONAL) and _shape_of(law) == ()


def describe(law: Any) -> str:
    """A law on one line, much as it was typed: `gamma(3.0)`."""
    if isinstance(law, FROZEN):
        text = _call(describe(law.dist), *law.args, **law.kwds)
    elif isinstance(law, MULTIVARIATE_FROZEN):
        text = _call(multivariate_name(law), **scipy_multivariate.parameters(law))
    elif isinstance(law, stats.Mixture):
        text = f"Mixture([{', '.join(map(describe, law.components))}], weights={law.weights.tolist()})"
    elif isinstance(law, RANDOM_VARIABLE):
        text = str(law)
    elif isinstance(law, TABLE):
        text = f"rv_discrete(values=({law.xk.tolist()}, {law.pk.tolist()}))"
    elif isinstance(law, _UNFROZEN):
        given = getattr(law, "name", "Distribution")
        text = type(law).__name__.removesuffix("_gen") if given == "Distribution" else given
    else:
        text = law.__name__ if isinstance(law, type) else repr(law)
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_NAME or isinstance(law, Target) else text[:_LONGEST_NAME] + "...)"


def _call(name: str, /, *values: Any, **keywords: Any) -> str:
    parts = [repr(np.asarray(value).tolist()) for value in values]
    parts += [f"{key}={np.asarray(value).tolist()!r}" for key, value in keywords.items()]
    return f"{name}({', '.join(parts)})"


def _shape_of(law: Any) -> tuple[int, ...]:
    return np.broadcast_shapes(*map(np.shape, law.support()))


def _invalid(law: object, reason: object) -> UsageError:
    return UsageError(
        f"the law {describe(law)} has invalid parameters: {str(reason).rstrip('.')}. "
        "Compare their order and ranges with scipy's documentation."
    )


class _ScipyLaw(Target):
    """Undoes scipy's squeezing, so that one draw and one dimension are shaped like any other."""

    law: Any
    shape: tuple[int, ...]
    _draw: Callable[[np.random.Generator, int], Array]
    _log_densities: Callable[[Array], Array]

    def _sample(self, rng: np.random.Generator, n: int) -> Array:
        return np.reshape(self._draw(rng, n), (n, *self.shape))

    def _log_density(self, x: Array) -> Array:
        x = np.asarray(x, dtype=float)
        has_state_axes = x.shape[-len(self.shape) :] == self.shape
        rows = x.shape[: -len(self.shape)] if has_state_axes else x.shape[:1]
        with np.errstate(all="ignore"):
            return self._log_densities(x.reshape(-1, *self.shape)).reshape(rows)[()]

    def __repr__(self) -> str:
        return describe(self.law)


class _Independent(_ScipyLaw):
    def __init__(self, law: Any) -> None:
        self.law, self.shape = law, _shape_of(law) or (1,)
        if np.isnan(law.support()).any():
            raise _invalid(law, "scipy gives NaN for its support")
        super().__init__(self._sample, self._log_density)

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        if isinstance(self.law, RANDOM_VARIABLE):
            return self.law.sample(n, rng=rng)
        return self.law.rvs(size=(n, *_shape_of(self.law)), random_state=rng)

    def _log_densities(self, x: Array) -> Array:
        discrete = isinstance(getattr(self.law, "dist", self.law), (stats.rv_discrete, *DISCRETE_VARIABLE))
        terms = self.law.logpmf(x) if discrete else self.law.logpdf(x)
        return terms.reshape(len(x), -1).sum(axis=1)


class _Joint(_ScipyLaw):
    def __init__(self, law: Any) -> None:
        self.law, self._draw = law, partial(scipy_multivariate.draw, law)
        self._log_densities = partial(scipy_multivariate.log_densities, law)
        try:
            with np.errstate(all="ignore"):
                probe = self._draw(np.random.default_rng(0), 2)
        except ValueError as error:
            raise _invalid(law, error) from None
        if np.isnan(probe).any():
            raise _invalid(law, "its draws are NaN")
        self.shape = scipy_multivariate.state_shape(law, probe)
        super().__init__(self._sample, self._log_density if scipy_multivariate.has_density(law) else None)
