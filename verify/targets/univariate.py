"""One face for scipy's one-dimensional laws, frozen or new in style, continuous or discrete."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtri

from verify.compat.scipy_names import DISCRETE_VARIABLE, RANDOM_VARIABLE, TABLE, is_scipys_own
from verify.core import Array
from verify.core.decimals import Grid
from verify.targets.laws import describe, is_univariate
from verify.targets.table import MOST_OUTCOMES, Table

Function = Callable[[Array], Array]

_CIRCULAR = {"vonmises": -math.pi, "wrapcauchy": 0.0}  # where one turn starts
_SLOW = ("ksone", "kstwo", "levy_stable", "studentized_range")  # up to milliseconds for each value
_FEWEST_LABELS = 512  # a smaller table gets a bin for each value, in any order
_ROUGH = 0.5  # a second difference of log probabilities: near 0 for a smooth pmf, 1.3 for Zipf's law shuffled


@dataclass(frozen=True, kw_only=True)
class Law:
    """A law on the reals, or on the integers that number the values of a discrete law."""

    name: str
    low: float
    high: float
    density: Function
    cdf: Function | None
    """None where scipy would only sum or integrate the density, one point at a time."""
    landmarks: Function
    """Points in the bulk of the law, at the given probabilities if that is cheap. They may be wrong."""
    is_discrete: bool
    is_scipys_own: bool
    loc: float = 0.0
    scale: float = 1.0
    values: Array | None = None
    """The values of a law that is given as a table. Otherwise integer k stands for `loc + k`."""
    is_tabulated: bool = False
    """Whether the cdf and the density are read from one table, so that they cannot disagree."""
    is_circular: bool = False
    is_slow: bool = False
    grid: Grid | None = None
    """The decimals that draws from a continuous law were rounded to."""

    def show(self, point: float, digits: int | None = None) -> str:
        """A point as the user knows it, by default in full."""
        if self.is_discrete:
            point, digits = point + self.loc if self.values is None else self.values[int(point)], None
        return f"{point:.{digits}g}" if digits else repr(float(point)).removesuffix(".0")


def as_law(law: Any) -> Law:
    """Wrap anything for which `laws.is_univariate` holds."""
    if isinstance(law, RANDOM_VARIABLE):
        return _random_variable(law)
    family = getattr(law, "dist", law)
    args, keywords = getattr(law, "args", ()), dict(getattr(law, "kwds", {}))
    placement = dict(zip(("loc", "scale"), args[family.numargs :], strict=False)) | keywords
    loc, scale = placement.get("loc", 0), float(placement.get("scale", 1))
    if isinstance(family, TABLE):
        return tabulated(describe(law), family.xk + loc, family.pk)
    if isinstance(family, stats.rv_discrete):
        keywords.pop("loc", None)
        return replace(_discrete(describe(law), family, args[: family.numargs], keywords), loc=loc)
    return _continuous(law, family, float(loc), scale)


def unordered(law: Any) -> Table | None:
    """A large `rv_discrete` table of integers that are only labels: neighbours have unrelated probabilities."""
    if not (isinstance(family := getattr(law, "dist", law), TABLE) and is_univariate(law)):
        return None
    values, masses = family.xk + (law.support()[0] - family.xk[0]), family.pk
    logs = np.log(masses[masses > 0])
    if not _FEWEST_LABELS < len(logs) <= len(masses) <= MOST_OUTCOMES or (values % 1).any():
        return None
    is_rough = np.median(np.abs(np.diff(logs, 2))) > _ROUGH
    return Table(dict(zip(map(int, values), masses.tolist(), strict=True))) if is_rough else None


def _defines(family: object, method: str) -> bool:
    generic = stats.rv_discrete if isinstance(family, stats.rv_discrete) else stats.rv_continuous
    return getattr(type(family), method) is not getattr(generic, method)


def _continuous(law: Any, family: Any, loc: float, scale: float) -> Law:
    low, high = law.support()
    is_circular = is_scipys_own(family) and family.name in _CIRCULAR
    if is_circular:
        low = loc + scale * _CIRCULAR[family.name]
        high = low + scale * math.tau

    def landmarks(probabilities: Array) -> Array:
        if _defines(family, "_ppf"):
            return law.ppf(probabilities)
        # scipy's generic ppf is a slow search.
        points = _as_if_normal(law.stats(), probabilities) if _defines(family, "_stats") else np.array(np.nan)
        return points if np.isfinite(points).all() else law.ppf([0.25, 0.5, 0.75])

    return Law(
        name=describe(law),
        low=float(low),
        high=float(high),
        density=law.pdf,
        cdf=law.cdf if _defines(family, "_cdf") else None,
        landmarks=landmarks,
        is_discrete=False,
        is_scipys_own=is_scipys_own(family),
        loc=loc,
        scale=scale,
        is_tabulated=type(family) is stats.rv_histogram,
        is_circular=is_circular,
        is_slow=is_scipys_own(family) and family.name in _SLOW,
    )


def _discrete(name: str, family: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Law:
    def bound(method: Callable[..., Array]) -> Function:
        return lambda k: method(k, *args, **keywords)

    def landmarks(probabilities: Array) -> Array:
        # A discrete ppf is a search that need not end.
        if not _defines(family, "_stats"):
            return np.empty(0)
        return _as_if_normal(family.stats(*args, **keywords), probabilities)

    is_hypergeometric = isinstance(family, type(stats.hypergeom))
    low, high = family.support(*args, **keywords)
    return Law(
        name=name,
        low=float(low),
        high=float(high),
        density=bound(_hypergeometric_pmf if is_hypergeometric else family.pmf),
        cdf=bound(family.cdf) if _defines(family, "_cdf") and not is_hypergeometric else None,
        landmarks=landmarks,
        is_discrete=True,
        is_scipys_own=is_scipys_own(family),
    )


def _hypergeometric_pmf(k: Array, M: int, n: int, N: int) -> Array:
    """One binomial given the sum of two. scipy's own pmf takes time in proportion to M."""
    binomial = functools.partial(stats.binom.pmf, p=N / M)
    return binomial(k, n) * binomial(N - k, M - n) / binomial(N, M)


def _as_if_normal(moments: tuple[float, float], probabilities: Array) -> Array:
    mean, variance = moments
    return np.append(mean + np.sqrt(variance) * ndtri(probabilities), mean)


def tabulated(name: str, values: Array, masses: Array) -> Law:
    values, masses = values[masses > 0].astype(float), masses[masses > 0] / masses.sum()
    below = np.cumsum(masses)
    return Law(
        name=name,
        low=0,
        high=len(values) - 1,
        density=lambda k: masses[k.astype(int)],
        cdf=lambda k: below[k.astype(int)],
        landmarks=lambda probabilities: np.searchsorted(below, probabilities),
        is_discrete=True,
        is_scipys_own=False,
        values=values,
        is_tabulated=True,
    )


def _random_variable(law: Any) -> Law:
    is_discrete = isinstance(law, DISCRETE_VARIABLE)
    low, high = law.support()
    return Law(
        name=describe(law),
        low=float(low),
        high=float(high),
        density=law.pmf if is_discrete else law.pdf,
        cdf=law.cdf,
        landmarks=(lambda u: _as_if_normal((law.mean(), law.variance()), u)) if is_discrete else law.icdf,
        is_discrete=is_discrete,
        is_scipys_own=is_scipys_own(law),
        loc=float(getattr(law, "loc", 0)),
        scale=abs(float(getattr(law, "scale", 1))),
    )
