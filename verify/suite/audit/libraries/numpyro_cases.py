"""Every class of `numpyro.distributions`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from numpyro import distributions
from scipy import stats

from verify.suite.audit.libraries import calls as c
from verify.suite.audit.libraries.calls import ConstructorCall, calls
from verify.suite.audit.libraries.library import PROOF_DRAWS, DistributionDefect, Library, always

_NORMAL = calls("Normal", loc=c.REAL, scale=c.POSITIVE)
_NORMALS = calls("Normal", loc=c.VECTOR, scale=c.vectors(c.POSITIVE))
_GAMMA = calls("Gamma", concentration=c.POSITIVE, rate=c.POSITIVE)
_POISSON = calls("Poisson", rate=c.POSITIVE)
_BOUNDS = {"low": c.LOW, "high": c.HIGH}
_POSITIVE_BOUNDS = {"low": c.PROBABILITY, "high": c.above(1)}
_LKJ = {"dimension": c.SIZE, "sample_method": st.sampled_from(["onion", "cvine"])}
_TORUS = {
    "phi_loc": c.REAL,
    "psi_loc": c.REAL,
    "phi_concentration": c.POSITIVE,
    "psi_concentration": c.POSITIVE,
}


def reverting(x: Any, time: Any) -> tuple[Any, float]:
    return -x, 0.7


# What arg_constraints does not say. None leaves an argument out.
_GIVEN: dict[str, dict[str, Any]] = {
    "CAR": {"adj_matrix": c.RING},
    "CirculantNormal": {
        "loc": [0.3, -1.0, 0.0, 2.0],
        "covariance_row": None,
        "covariance_rfft": st.lists(c.POSITIVE, min_size=3, max_size=3),
    },
    "Delta": {"v": c.REAL, "log_density": None},
    "DiscreteUniform": {"low": c.COUNT.map(lambda count: -count), "high": c.COUNT},
    "DoublyTruncatedPowerLaw": _POSITIVE_BOUNDS,
    "EulerMaruyama": {"sde_fn": reverting, "init_dist": _NORMAL},
    "ExpandedDistribution": {"base_dist": _GAMMA, "batch_shape": (2,)},
    "FoldedDistribution": {"base_dist": _NORMAL},
    "GaussianCopula": {"marginal_dist": _NORMALS, "correlation_matrix": None},
    "GaussianRandomWalk": {"num_steps": c.SIZE},
    "GaussianStateSpace": {"num_steps": 3, "initial_value": c.VECTOR},
    "HurdleLogits": {"base_dist": st.one_of(_POISSON, _GAMMA)},
    "HurdleProbs": {"base_dist": st.one_of(_POISSON, _GAMMA)},
    "Independent": {"base_dist": _NORMALS, "reinterpreted_batch_ndims": 1},
    "LKJ": _LKJ,
    "LKJCholesky": _LKJ,
    "LeftTruncatedDistribution": {"base_dist": _NORMAL, "low": c.LOW},
    "LeftTruncatedGamma": {"base_dist": _GAMMA, "low": c.PROBABILITY},
    "LogUniform": _POSITIVE_BOUNDS,
    "LowerTruncatedPowerLaw": {"alpha": c.above(1).map(lambda alpha: -alpha)},
    "MaskedDistribution": {"base_dist": _GAMMA, "mask": True},
    "MatrixNormal": {"loc": c.MATRIX},
    "MixtureGeneral": {
        "mixing_distribution": calls("CategoricalProbs", probs=[0.3, 0.7]),
        "component_distributions": st.tuples(_NORMAL, calls("Laplace", loc=c.REAL, scale=c.POSITIVE)),
    },
    "MixtureSameFamily": {
        "mixing_distribution": calls("CategoricalProbs", probs=c.SHARES),
        "component_distribution": _NORMALS,
    },
    "ProjectedNormal": {
        "concentration": st.lists(c.REAL, min_size=2, max_size=3)
    },  # it has no density beyond
    "RightTruncatedDistribution": {"base_dist": _NORMAL, "high": c.HIGH},
    "RightTruncatedGamma": {"base_dist": _GAMMA},
    "SineBivariateVonMises": _TORUS,
    "SineSkewed": {
        "base_dist": calls("SineBivariateVonMises", **_TORUS, correlation=c.REAL),
        "skewness": c.PROBABILITY.map(lambda p: [p / 2, -0.4]),
    },
    "TransformedDistribution": {"base_distribution": _NORMAL, "transforms": calls("SoftplusTransform")},
    "TwoSidedTruncatedDistribution": {"base_dist": _NORMAL, **_BOUNDS},
    "TwoSidedTruncatedGamma": {"base_dist": _GAMMA, **_POSITIVE_BOUNDS},
    "Uniform": _BOUNDS,
    "ZeroInflatedLogits": {"base_dist": _POISSON},
    "ZeroInflatedProbs": {"base_dist": _POISSON},
    "ZeroSumNormal": {"event_shape": st.tuples(c.SIZE)},
    # A censored value is scored by a likelihood, which is not the density of the draws.
    **{
        f"{side}CensoredDistribution": {"base_dist": _NORMAL, "censored": False} for side in ("Left", "Right")
    },
    **{
        f"{inverse}Wishart{factor}": {"concentration": c.FREEDOM}
        for inverse in ("", "Inverse")
        for factor in ("", "Cholesky")
    },
}


def _draws(law: Any) -> Any:
    return np.asarray(law.sample(jax.random.key(0), (PROOF_DRAWS,)))


def _score(call: ConstructorCall, bound: str) -> float:
    return float((call[bound] - call["base_dist"]["loc"]) / call["base_dist"]["scale"])


def _normal(loc: float, scale: float) -> ConstructorCall:
    return ConstructorCall("Normal", {"loc": loc, "scale": scale})


def _repeats(law: Any) -> float:
    return 1 - len(np.unique(_draws(law))) / PROOF_DRAWS


def _has_large_counts(call: ConstructorCall) -> bool:
    """Over 1 draw in 1,000 is beyond about 100,000."""
    return bool(
        stats.beta.cdf(np.divide(call["n"], 1e5), call["concentration0"], call["concentration1"]).max() > 1e-3
    )


_DEFECTS = [
    DistributionDefect(
        "numpyro.BetaNegativeBinomial",
        _has_large_counts,
        {"concentration1": 1.0, "concentration0": 0.3, "n": 5.0},
        "the log probability of 10,000,000",
        lambda law: law.log_prob(10**7),
        exact=stats.betanbinom(5, 0.3, 1).logpmf(10**7),
        error=0.1,
        cause="log gamma functions of large counts are subtracted in float32",
    ),
    *(
        DistributionDefect(
            f"numpyro.{name}",
            lambda call: call["base_dist"].name == "Gamma",
            {"base_dist": ConstructorCall("Gamma", {"concentration": 2.0}), **gate},
            "the probability of 0",
            lambda law: jnp.exp(law.log_prob(0.0)),
            exact=0.95,
            error=1e-4,
            cause="it takes the support of its base, which leaves out the 0 that it draws",
        )
        for name, gate in [("HurdleProbs", {"gate": 0.95}), ("HurdleLogits", {"gate_logits": np.log(19)})]
    ),
    DistributionDefect(
        "numpyro.TruncatedPolyaGamma",
        always,
        {},
        "the mean",
        lambda law: _draws(law).mean(),
        exact=1 / 4,
        error=0.005,
        cause="the sampler keeps 8 terms of an infinite sum",
    ),
    DistributionDefect(
        "numpyro.TwoSidedTruncatedDistribution",
        lambda call: _score(call, "low") > 4,
        {"base_dist": _normal(0.0, 1.0), "low": 5.2, "high": 7.0},
        "the log density at 5.5",
        lambda law: law.log_prob(5.5),
        exact=stats.truncnorm(5.2, 7).logpdf(5.5),
        error=0.01,
        cause="the normalising constant is a difference of two values of the cdf that round to 1",
    ),
    DistributionDefect(
        "numpyro.TwoSidedTruncatedDistribution",
        # There a step of 2^-24 in the cdf is more than the 2^-21 that the check allows to one value.
        lambda call: stats.norm.cdf(_score(call, "high")) - stats.norm.cdf(_score(call, "low")) < 1 / 8,
        {"base_dist": _normal(-3.0, 5.0), "low": 0.0, "high": 0.2},
        "the share of draws that repeat a value",
        _repeats,
        exact=0,
        error=0.03,  # float32 explains 0.004, and 23 random bits 0.012
        cause="the cdf is inverted in float32 on a short range, which leaves a coarse grid",
    ),
    DistributionDefect(
        "numpyro.LeftTruncatedDistribution",
        lambda call: _score(call, "low") > 2,
        {"base_dist": _normal(-3.0, 0.3), "low": 0.0},
        "the share of draws that repeat a value",
        _repeats,
        exact=0,
        error=0.03,
        cause="a draw is reflected about loc in float32, which leaves a coarse grid near 0",
    ),
    DistributionDefect(
        "numpyro.VonMises",
        lambda call: np.max(call["concentration"]) > 5,
        {"loc": 0.0, "concentration": 10.0},
        "the share of draws from 1e-6 to 3e-4 away from the mode",
        lambda law: np.mean((np.digitize(abs(_draws(law)), [1e-6, 3e-4])) == 1),
        exact=2 * (stats.vonmises(10).cdf(3e-4) - stats.vonmises(10).cdf(1e-6)),
        error=6e-4,
        cause="the arc cosine of a float32 near 1 leaves a coarse grid",
    ),
]

LIBRARY = Library(
    "numpyro",
    [
        name
        for name in sorted(set(distributions.__all__) - {"Distribution"})
        if isinstance(family := getattr(distributions, name), type)
        and issubclass(family, distributions.Distribution)
    ],
    {
        "GaussianCopulaBeta": "its sampler needs TensorFlow Probability",
        "ImproperUniform": "it has no sampler",
        "IntervalCensoredDistribution": "it draws numbers and scores intervals",
        "Unit": "it holds a factor, and its draws are empty",
    },
    lambda name: c.from_constraints(getattr(distributions, name), **_GIVEN.get(name, {})),
    (vars(distributions.transforms) | vars(distributions)).__getitem__,
    jnp.asarray,
    examples=2,
    defects=_DEFECTS,
)
