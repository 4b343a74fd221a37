"""Every method of `numpy.random.Generator` that draws. A vector is checked through one number made from it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy import stats

from verify.core import Array
from verify.suite.audit.case import Case
from verify.targets.parameters import counts, magnitudes, probabilities, reals

_SHAPE = magnitudes(1e-4, 1e14)
_TWO_SHAPES = (magnitudes(1e-4, 1e9),) * 2
_SCALE = magnitudes(1e-100, 1e100)
_PLACED = (reals(), magnitudes())
_DTYPE = st.sampled_from(["float64", "float32"])
_ITEMS = counts(1, 10**9 // 2 - 1)
_OPEN = probabilities(ends=False)
_CARDS = 7


def _case(
    method: str,
    law: Callable[..., Any],
    *parameters: st.SearchStrategy[Any],
    sample: Callable[..., Any] | None = None,
    **options: st.SearchStrategy[Any],
) -> Case:
    """`options` follow the size in the call, and do not change the law."""
    count = len(parameters)

    def plain(rng: np.random.Generator, n: int, *values: Any) -> Array:
        return getattr(rng, method)(*values[:count], n, *values[count:])

    cases = st.tuples(*parameters, *options.values())
    return Case(f"numpy.{method}", sample or plain, lambda *values: law(*values[:count]), cases)


def _drawn(share: float, *items: int) -> int:
    return int(share * sum(items))


def _order(hands: Array) -> Array:
    """Each permutation's rank among all permutations."""
    inversions = [(hands[:, i + 1 :] < hands[:, [i]]).sum(axis=1) for i in range(_CARDS)]
    return np.ravel_multi_index(inversions, range(_CARDS, 0, -1))


def _shuffled(rng: np.random.Generator, n: int) -> Array:
    """One long shuffle puts each group of cards in an independent order."""
    cards = np.arange(n * _CARDS)
    rng.shuffle(cards)
    return _order(cards.reshape(n, _CARDS))


def _orders() -> Any:
    return stats.randint(0, np.prod(range(1, _CARDS + 1)))


def _contrast(rng: np.random.Generator, n: int, scale: float, overlap: float, method: Any) -> Array:
    covariance = scale**2 * np.array([[1, overlap], [overlap, 1]])
    return rng.multivariate_normal([0, 0], covariance, n, method=method) @ [1, -1]


CASES = [
    _case("beta", stats.beta, *_TWO_SHAPES),
    _case("binomial", stats.binom, counts(0, 2**62), probabilities(1e-15)),
    _case(
        "bytes", lambda: stats.randint(0, 256), sample=lambda rng, n: np.frombuffer(rng.bytes(n), np.uint8)
    ),
    _case("chisquare", stats.chi2, _SHAPE),
    _case(
        "choice",
        lambda p, q: stats.rv_discrete(values=(range(3), [p, (1 - p) * q, (1 - p) * (1 - q)])),
        probabilities(),
        probabilities(),
        sample=lambda rng, n, p, q: rng.choice(3, n, p=[p, (1 - p) * q, (1 - p) * (1 - q)]),
    ),
    _case(
        "dirichlet",
        lambda a, b: stats.beta(a, 2 * b),
        *_TWO_SHAPES,
        sample=lambda rng, n, a, b: rng.dirichlet([b, a, b], n)[:, 1],
    ),
    _case("exponential", lambda scale: stats.expon(0, scale), _SCALE),
    _case("f", stats.f, *_TWO_SHAPES),
    _case("gamma", lambda shape, scale: stats.gamma(shape, 0, scale), _SHAPE, magnitudes()),
    _case("geometric", stats.geom, probabilities(1e-15, ends=False) | magnitudes(1e-20, 1)),
    _case("gumbel", stats.gumbel_r, *_PLACED),
    _case(
        "hypergeometric",
        lambda good, bad, share: stats.hypergeom(good + bad, good, _drawn(share, good, bad)),
        _ITEMS,
        _ITEMS,
        probabilities(1e-8),
        sample=lambda rng, n, good, bad, share: rng.hypergeometric(good, bad, _drawn(share, good, bad), n),
    ),
    _case("integers", lambda high: stats.randint(0, high), counts(1, 2**63 - 1)),
    _case("laplace", stats.laplace, *_PLACED),
    _case("logistic", stats.logistic, *_PLACED),
    _case(
        "lognormal",
        lambda mean, sigma: stats.lognorm(sigma, 0, np.exp(mean)),
        reals(1e-3, 100),
        magnitudes(1e-9, 100),
    ),
    _case("logseries", stats.logser, _OPEN),
    _case(
        "multinomial",
        lambda trials, p: stats.binom(trials, p / 2),
        counts(0, 10**12),
        probabilities(),
        sample=lambda rng, n, trials, p: rng.multinomial(trials, [(1 - p) / 2, p / 2, 0.5], n)[:, 1],
    ),
    _case(
        "multivariate_hypergeometric",
        lambda a, b, share: stats.hypergeom(2 * a + b, b, _drawn(share, a, a, b)),
        counts(1, 3 * 10**8),
        counts(1, 3 * 10**8),
        probabilities(1e-8),
        sample=lambda rng, n, a, b, share: rng.multivariate_hypergeometric(
            [a, b, a], _drawn(share, a, a, b), n
        )[:, 1],
    ),
    _case(
        "multivariate_normal",
        lambda scale, overlap, method: stats.norm(0, scale * np.sqrt(2 * (1 - overlap))),
        magnitudes(),
        probabilities(1e-9, ends=False),
        st.sampled_from(["svd", "eigh", "cholesky"]),
        sample=_contrast,
    ),
    _case("negative_binomial", stats.nbinom, magnitudes(1e-4, 1e8), probabilities(1e-9, ends=False)),
    _case("noncentral_chisquare", stats.ncx2, magnitudes(1e-4, 1e6), magnitudes(1e-9, 1e6)),
    _case("noncentral_f", stats.ncf, *(magnitudes(1e-3, 1e6),) * 2, magnitudes(1e-9, 1e4)),
    _case("normal", stats.norm, *_PLACED),
    _case("pareto", stats.lomax, _SHAPE),
    _case(
        "permutation", _orders, sample=lambda rng, n: _order(rng.permutation(n * _CARDS).reshape(n, _CARDS))
    ),
    _case(
        "permuted",
        _orders,
        sample=lambda rng, n: _order(rng.permuted(np.tile(range(_CARDS), (n, 1)), axis=1)),
    ),
    _case("poisson", stats.poisson, magnitudes(1e-12, 1e18)),
    _case("power", stats.powerlaw, _SHAPE),
    _case("random", stats.uniform, dtype=_DTYPE),
    _case("rayleigh", lambda scale: stats.rayleigh(0, scale), _SCALE),
    _case("shuffle", _orders, sample=_shuffled),
    _case("standard_cauchy", stats.cauchy),
    _case("standard_exponential", stats.expon, dtype=_DTYPE, algorithm=st.sampled_from(["zig", "inv"])),
    _case("standard_gamma", stats.gamma, _SHAPE, dtype=_DTYPE),
    _case("standard_normal", stats.norm, dtype=_DTYPE),
    _case("standard_t", stats.t, _SHAPE),
    _case(
        "triangular",
        lambda left, width, peak: stats.triang(peak, left, width),
        reals(1e-6, 1e6),
        magnitudes(1e-6, 1e12),
        probabilities(),
        sample=lambda rng, n, left, width, peak: rng.triangular(left, left + peak * width, left + width, n),
    ),
    _case(
        "uniform",
        stats.uniform,
        *_PLACED,
        sample=lambda rng, n, low, width: rng.uniform(low, low + width, n),
    ),
    _case("vonmises", lambda mu, kappa: stats.vonmises(kappa, mu), reals(1e-3, 10), magnitudes(1e-12, 1e16)),
    _case("wald", lambda mean, scale: stats.invgauss(mean / scale, 0, scale), *(magnitudes(1e-6, 1e6),) * 2),
    _case("weibull", stats.weibull_min, _SHAPE),
    _case("zipf", stats.zipf, magnitudes(0.03, 1e3).map(lambda excess: 1 + excess)),
]
