"""Every class of `torch.distributions`."""

from typing import Any

import torch
from torch import distributions

from verify.suite.audit.libraries import calls as c
from verify.suite.audit.libraries.calls import calls
from verify.suite.audit.libraries.library import PROOF_DRAWS, DistributionDefect, Library

_NORMALS = calls("Normal", loc=c.VECTOR, scale=c.vectors(c.POSITIVE))
_TEMPERATURE = c.above(0.2)

# What arg_constraints does not say.
_GIVEN: dict[str, dict[str, Any]] = {
    "GeneralizedPareto": {"concentration": c.PROBABILITY.map(lambda p: round(p - 0.5, 2))},
    "Independent": {"base_distribution": _NORMALS, "reinterpreted_batch_ndims": 1},
    "LKJCholesky": {"dim": c.SIZE},
    "LogisticNormal": {"loc": c.VECTOR, "scale": c.vectors(c.PROBABILITY)},
    "MixtureSameFamily": {
        "mixture_distribution": calls("Categorical", probs=c.SHARES),
        "component_distribution": _NORMALS,
    },
    "Multinomial": {"total_count": c.COUNT},
    "RelaxedBernoulli": {"temperature": _TEMPERATURE},
    "RelaxedOneHotCategorical": {"temperature": _TEMPERATURE},
    "TransformedDistribution": {
        "base_distribution": calls("Gamma", concentration=c.POSITIVE, rate=c.POSITIVE),
        "transforms": calls("AffineTransform", loc=c.REAL, scale=c.LOW),
    },
    "Uniform": {"low": c.LOW, "high": c.HIGH},
    "Wishart": {"df": c.FREEDOM, "covariance_matrix": c.COVARIANCE},
}


def _mean_square(law: Any) -> float:
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return float(law.sample((PROOF_DRAWS,))[:, 2, 0].square().mean())


_DEFECTS = [
    DistributionDefect(
        "torch.LKJCholesky",
        lambda call: call["dim"] > 2,
        {"dim": 3, "concentration": 1.0},
        "the variance of the correlation of the first and last variables",
        _mean_square,
        exact=1 / 4,
        error=0.006,
        cause="the first shape of the onion method's beta law grows by 1 a row, and not by 1/2",
    )
]

LIBRARY = Library(
    "torch",
    [
        name
        for name in sorted(set(distributions.__all__) - {"Distribution", "ExponentialFamily"})
        if isinstance(family := getattr(distributions, name), type)
        and issubclass(family, distributions.Distribution)
    ],
    {},
    lambda name: c.from_constraints(getattr(distributions, name), **_GIVEN.get(name, {})),
    vars(distributions).__getitem__,
    torch.tensor,
    examples=5,
    defects=_DEFECTS,
)
