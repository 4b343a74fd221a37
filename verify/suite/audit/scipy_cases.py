"""Every one-dimensional law of scipy.stats that has a sampler of its own, against its own cdf."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy import stats

from verify.compat.scipy_names import shape_domains
from verify.suite.audit.case import DRAWS, Case
from verify.targets.parameters import counts, magnitudes, probabilities, reals

_SMALLEST, _LARGEST = 1e-3, 1e6


def _anywhere(low: float, high: float, is_integer: bool) -> st.SearchStrategy[Any]:
    """Values across the domain that scipy declares for a shape parameter."""
    if is_integer:
        return counts(int(max(low, 0)), int(_LARGEST))
    if np.isfinite(high):
        return probabilities(1e-6).map(lambda share: low + share * (high - low))
    if np.isfinite(low):
        return magnitudes(_SMALLEST, _LARGEST).map(lambda excess: low + excess)
    return reals(_SMALLEST, _LARGEST)


def _urns(most: int) -> st.SearchStrategy[tuple[int, ...]]:
    """Items, marked items and items drawn."""
    shares = probabilities(1 / most)
    return st.builds(
        lambda items, *parts: (items, *(int(p * items) for p in parts)), counts(1, most), shares, shares
    )


def _skewed(size: st.SearchStrategy[float]) -> st.SearchStrategy[tuple[float, ...]]:
    """Pairs (a, b) with |b| < a."""
    return st.builds(lambda a, share: (a, a * (2 * share - 1)), size, probabilities(1e-3, ends=False))


_BIASED_URNS = st.builds(lambda urn, odds: (*urn, odds), _urns(1000), magnitudes(1e-3, 1e3))

# Where parameters depend on each other, or where scipy refuses to draw or takes seconds for one value.
_PARAMETERS: dict[str, st.SearchStrategy[tuple[Any, ...]]] = {
    "betanbinom": st.tuples(counts(1, 10**6), magnitudes(1, _LARGEST), magnitudes(_SMALLEST, 1e3)),
    "dpareto_lognorm": st.tuples(reals(1e-3, 100), *(magnitudes(1e-3, 100),) * 3),
    "erlang": st.tuples(counts(1, 10**6)),
    "genhyperbolic": st.builds(lambda p, ab: (p, *ab), reals(1e-3, 10), _skewed(magnitudes(1e-3, 100))),
    "geninvgauss": st.tuples(reals(1e-3, 10), magnitudes(1e-3, 100)),
    "hypergeom": _urns(10**9 - 1),
    "irwinhall": st.tuples(counts(1, 100)),
    # Below 0.1 the cdf and the pdf both lose the mass next to 0.
    "levy_stable": st.tuples(magnitudes(0.1, 2), reals(_SMALLEST, 1)),
    "nchypergeom_fisher": _BIASED_URNS,
    "nchypergeom_wallenius": _BIASED_URNS,
    "nct": st.tuples(magnitudes(_SMALLEST, _LARGEST), reals(_SMALLEST, 100)),
    "nhypergeom": _urns(1000).map(lambda urn: (urn[0], urn[1], min(urn[2], urn[0] - urn[1]))),
    "norminvgauss": _skewed(magnitudes(_SMALLEST, _LARGEST)),
    "poisson_binom": st.tuples(st.lists(probabilities(), min_size=1, max_size=30)),
    "randint": st.builds(lambda low, size: (int(low), int(low) + size), reals(1, 1e12), counts(1, 2**62)),
    "rice": st.tuples(magnitudes(_SMALLEST, 1e4)),
    "zipf": st.tuples(magnitudes(0.03, 1e3).map(lambda excess: 1 + excess)),
}
_SLOW_DRAWS = {"irwinhall": 20_000, "nhypergeom": 20_000, "poisson_binom": 20_000}


def _case(name: str, family: Any) -> Case:
    # Deferred, so that a law whose domains cannot be read costs only its own case.
    declared = st.deferred(lambda: st.tuples(*(_anywhere(*domain) for domain in shape_domains(family))))
    parameters = _PARAMETERS.get(name, declared)
    return Case(
        f"scipy.{name}",
        lambda rng, n, *shapes: family.rvs(*shapes, size=n, random_state=rng),
        family,
        parameters.filter(lambda shapes: not np.isnan(family.support(*shapes)).any()),
        _SLOW_DRAWS.get(name, DRAWS),
    )


CASES = [
    _case(name, family)
    for name, family in sorted(vars(stats).items())
    if isinstance(family, stats.rv_continuous | stats.rv_discrete)
    and type(family)._rvs is not stats.rv_continuous._rvs
]
