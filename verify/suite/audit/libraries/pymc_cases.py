"""Every class of `pymc.distributions`. It states no constraints, so the arguments are listed."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from hypothesis import strategies as st
from scipy import integrate, stats

from verify.suite.audit.libraries import calls as c
from verify.suite.audit.libraries.calls import COUNT, POSITIVE, PROBABILITY, REAL, ConstructorCall, calls
from verify.suite.audit.libraries.library import DistributionDefect, Library, always, constant_only

_PLACED, _SHAPES = {"mu": REAL, "sigma": POSITIVE}, {"alpha": POSITIVE, "beta": POSITIVE}
_BOUNDS, _TRIALS = {"lower": c.LOW, "upper": c.HIGH}, {"n": COUNT, "p": PROBABILITY}
_OVERDISPERSED, _JOINT = {"mu": POSITIVE, "alpha": POSITIVE}, {"mu": c.VECTOR, "cov": c.COVARIANCE}
_NORMAL, _GAMMA = calls("Normal", **_PLACED), calls("Gamma", **_SHAPES)
_WALK, _JOINT_WALK = (
    {"init_dist": _NORMAL, "steps": 3},
    {"init_dist": calls("MvNormal", **_JOINT), "steps": 2},
)
_CUT = {"eta": REAL, "cutpoints": c.ORDERED}


def reverting(x: Any, rate: Any) -> tuple[Any, float]:
    return -rate * x, 0.7


def lognormal(size: Any) -> Any:
    return pm.math.exp(pm.Normal.dist(0.3, 0.7, size=size))


_ELEMENTWISE: dict[str, dict[str, Any]] = {
    "AsymmetricLaplace": {"kappa": POSITIVE, "mu": REAL, "b": POSITIVE},
    "Bernoulli": {"p": PROBABILITY},
    "BetaBinomial": {**_SHAPES, "n": COUNT},
    "Binomial": _TRIALS,
    "Categorical": {"p": c.SHARES},
    "Cauchy": {"alpha": REAL, "beta": POSITIVE},
    "ChiSquared": {"nu": POSITIVE},
    "DiracDelta": {"c": REAL},
    "Dirichlet": {"a": c.vectors(POSITIVE)},
    "DirichletMultinomial": {"n": COUNT, "a": c.vectors(POSITIVE)},
    "DiscreteUniform": {"lower": COUNT.map(lambda count: -count), "upper": COUNT},
    "DiscreteWeibull": {"q": PROBABILITY, "beta": POSITIVE},
    "ExGaussian": {**_PLACED, "nu": POSITIVE},
    "Exponential": {"lam": POSITIVE},
    "Geometric": {"p": PROBABILITY},
    "Gumbel": {"mu": REAL, "beta": POSITIVE},
    "HalfCauchy": {"beta": POSITIVE},
    "HalfNormal": {"sigma": POSITIVE},
    "HalfStudentT": {"nu": POSITIVE, "sigma": POSITIVE},
    "HurdleGamma": {"psi": PROBABILITY, **_SHAPES},
    "HurdleLogNormal": {"psi": PROBABILITY, **_PLACED},
    "HurdleNegativeBinomial": {"psi": PROBABILITY, **_OVERDISPERSED},
    "HurdlePoisson": {"psi": PROBABILITY, "mu": POSITIVE},
    "HyperGeometric": {"N": COUNT.map(lambda more: 40 + more), "k": COUNT, "n": COUNT},
    "Kumaraswamy": {"a": POSITIVE, "b": POSITIVE},
    "Laplace": {"mu": REAL, "b": POSITIVE},
    "Logistic": {"mu": REAL, "s": POSITIVE},
    "Multinomial": {"n": COUNT, "p": c.SHARES},
    "MvNormal": _JOINT,
    "MvStudentT": {"nu": POSITIVE, "mu": c.VECTOR, "scale": c.COVARIANCE},
    "NegativeBinomial": _OVERDISPERSED,
    "OrderedLogistic": _CUT,
    "OrderedMultinomial": {**_CUT, "n": COUNT},
    "OrderedProbit": {**_CUT, "sigma": POSITIVE},
    "Pareto": {"alpha": POSITIVE, "m": POSITIVE},
    "Poisson": {"mu": POSITIVE},
    "Rice": {"nu": POSITIVE, "sigma": POSITIVE},
    "SkewNormal": {**_PLACED, "alpha": REAL},
    "SkewStudentT": {**_PLACED, "a": POSITIVE, "b": POSITIVE},
    "StudentT": {**_PLACED, "nu": POSITIVE},
    "Triangular": {**_BOUNDS, "c": 0.1},
    "TruncatedNormal": {**_PLACED, **_BOUNDS},
    "Uniform": _BOUNDS,
    "VonMises": {"mu": REAL, "kappa": POSITIVE},
    "Wald": {"mu": POSITIVE, "lam": POSITIVE, "alpha": PROBABILITY},
    "ZeroInflatedBinomial": {"psi": PROBABILITY, **_TRIALS},
    "ZeroInflatedNegativeBinomial": {"psi": PROBABILITY, **_OVERDISPERSED},
    "ZeroInflatedPoisson": {"psi": PROBABILITY, "mu": POSITIVE},
    **dict.fromkeys(["Beta", "Gamma", "InverseGamma", "Weibull"], _SHAPES),
    **dict.fromkeys(["LogNormal", "LogitNormal", "Moyal", "Normal"], _PLACED),
}
_OTHERS: dict[str, dict[str, Any]] = {
    "AR": {"rho": st.tuples(REAL).map(list), "sigma": POSITIVE, **_WALK},
    "CAR": {"mu": c.VECTOR, "W": c.RING, "alpha": PROBABILITY, "tau": POSITIVE},
    "Censored": {"dist": _NORMAL, **_BOUNDS},
    "CustomDist": {"dist": lognormal},
    "EulerMaruyama": {"dt": PROBABILITY, "sde_fn": reverting, "sde_pars": st.tuples(POSITIVE), **_WALK},
    "GARCH11": {
        "omega": POSITIVE,
        "alpha_1": PROBABILITY,
        "beta_1": 0.04,
        "initial_vol": POSITIVE,
        "steps": 3,
    },
    "GaussianRandomWalk": {**_PLACED, **_WALK},
    "Interpolated": {"x_points": c.ORDERED, "pdf_points": c.vectors(POSITIVE)},
    "KroneckerNormal": {
        "mu": c.VECTOR.map(lambda half: 2 * half),
        "covs": st.tuples(c.COVARIANCE, st.just([[1.0, 0.4], [0.4, 2.0]])).map(
            lambda pair: tuple(map(np.array, pair))
        ),
        "sigma": POSITIVE,
    },
    "LKJCholeskyCov": {"eta": POSITIVE, "n": c.SIZE, "sd_dist": _GAMMA, "compute_corr": False},
    "LKJCorr": {"n": c.SIZE, "eta": POSITIVE},
    "MatrixNormal": {"mu": c.MATRIX, "rowcov": c.COVARIANCE, "colchol": c.CHOLESKY},
    "Mixture": {"w": [0.3, 0.7], "comp_dists": st.tuples(_NORMAL, _GAMMA)},
    "MvGaussianRandomWalk": {**_JOINT, **_JOINT_WALK},
    "MvStudentTRandomWalk": {"nu": POSITIVE, "mu": c.VECTOR, "scale": c.COVARIANCE, **_JOINT_WALK},
    "NormalMixture": {"w": c.SHARES, "mu": c.VECTOR, "sigma": c.vectors(POSITIVE)},
    "RandomWalk": {"innovation_dist": _GAMMA, **_WALK},
    "StickBreakingWeights": {"alpha": POSITIVE, "K": c.SIZE},
    "Truncated": {"dist": _GAMMA, "lower": PROBABILITY, "upper": c.above(1)},
    "Wishart": {"nu": COUNT.map(lambda more: 4 + more), "V": c.COVARIANCE},
    "ZeroSumNormal": {"sigma": POSITIVE, "shape": st.tuples(c.SIZE)},
}
_ABSTRACT_OR_ALIAS = {"Continuous", "Discrete", "Distribution", "DensityDist", "Lognormal"}


def _calls(name: str) -> c.Strategy:
    if name in _ELEMENTWISE:
        return c.alone_or_batched(calls(name, **_ELEMENTWISE[name]))
    return calls(name, **_OTHERS[name])


def _total_mass(law: Any, ranges: list[tuple[int, int]]) -> float:
    def point(*free: float) -> Any:  # from PyMC 6, LKJCorr is on Cholesky factors
        return free if law.ndim == 1 else [[1, 0], [free[0], np.sqrt(1 - free[0] ** 2)]]

    value = pt.tensor(shape=(None,) * law.ndim)
    density = pm.compile([value], pt.exp(pm.logp(law, value).sum()))
    return float(integrate.nquad(lambda *x: density(np.array(point(*x))), ranges, opts={"epsabs": 0.01})[0])


_PAIR: dict[str, Any] = {"mu": [0.0, 0.0], "W": [[0.0, 1.0], [1.0, 0.0]], "alpha": 0.5, "tau": 4.0}
_FACTOR: dict[str, Any] = {
    "n": 2,
    "eta": 1.0,
    "sd_dist": ConstructorCall("Gamma", {"alpha": 2.0, "beta": 2.0}),
    "compute_corr": False,
}
_SIGN = "the log of the normalising constant is added, and not subtracted"
_DEFECTS = [
    DistributionDefect(
        "pymc.CAR",
        always,
        _PAIR,
        "the variance",
        lambda law: pm.draw(law, 2000, random_seed=0)[:, 0].var(),
        exact=1 / 3,
        error=0.11,
        cause="the noise is solved against the precision, and not against its Cholesky factor",
    ),
    *(
        DistributionDefect(
            f"pymc.{name}",
            constant_only,
            arguments,
            "the total mass",
            partial(_total_mass, ranges=ranges),
            1,
            0.05,
            cause,
        )
        for name, arguments, ranges, cause in [
            ("CAR", _PAIR, [(-5, 5)] * 2, "the density leaves out a constant factor, as documented"),
            ("LKJCorr", {"n": 2, "eta": 1.0}, [(-1, 1)], _SIGN),
            ("LKJCholeskyCov", _FACTOR, [(0, 8), (-8, 8), (0, 8)], _SIGN),
        ]
    ),
    DistributionDefect(
        "pymc.ExGaussian",
        lambda call: np.min(np.divide(call["nu"], call["sigma"])) < 0.051,
        {"mu": 0.0, "sigma": 10.0, "nu": 0.49},
        "the log density at 20",
        lambda law: pm.logp(law, 20.0).eval(),
        exact=stats.exponnorm(0.049, scale=10).logpdf(20),
        error=0.001,
        cause="below nu = sigma / 20 the density is that of a normal law, without the shift by nu",
    ),
    DistributionDefect(
        "pymc.LKJCholeskyCov",
        lambda call: call["eta"] < 0.6,
        {**_FACTOR, "eta": 0.1},
        "the share of draws that have NaN",
        lambda law: np.isnan(pm.draw(law, 2000, random_seed=0)).any(axis=1).mean(),
        exact=0,
        error=0,
        cause="the sampler multiplies its factor out, and factorises a matrix that has rounded to singular",
    ),
]

LIBRARY = Library(
    "pymc",
    [
        name
        for name in sorted(set(pm.distributions.__all__) - _ABSTRACT_OR_ALIAS)
        if hasattr(getattr(pm.distributions, name), "dist")
    ],
    {
        **dict.fromkeys(["Flat", "HalfFlat", "ICAR"], "it has no sampler"),
        "PolyaGamma": "it needs the package polyagamma",
        "Simulator": "its log density is a random approximation",
    },
    _calls,
    lambda name: getattr(pm.distributions, name).dist,
    np.array,
    examples=2,
    defects=_DEFECTS,
)
