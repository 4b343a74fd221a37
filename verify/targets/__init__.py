"""Laws with exact samplers, and the Hypothesis strategies that generate them."""

from verify.targets import parameters
from verify.targets.conjugate import BernoulliModel, GaussianModel, PoissonModel
from verify.targets.constrained import Beta, Dirichlet, Gamma, LogNormal, TruncatedGaussian
from verify.targets.discrete import Categorical
from verify.targets.family import Family
from verify.targets.location_scale import Gaussian, Laplace, Logistic, StudentT
from verify.targets.non_log_concave import Banana, Funnel, Mixture
from verify.targets.strategies import (
    bananas,
    bounded,
    conjugate_models,
    finite,
    funnels,
    gaussians,
    heavy_tails,
    ill_conditioned,
    log_concave,
    matching,
    mixtures,
    positive,
    separated_modes,
    simplex,
    smooth,
)

__all__ = [
    "Banana",
    "BernoulliModel",
    "Beta",
    "Categorical",
    "Dirichlet",
    "Family",
    "Funnel",
    "Gamma",
    "Gaussian",
    "GaussianModel",
    "Laplace",
    "LogNormal",
    "Logistic",
    "Mixture",
    "PoissonModel",
    "StudentT",
    "TruncatedGaussian",
    "bananas",
    "bounded",
    "conjugate_models",
    "finite",
    "funnels",
    "gaussians",
    "heavy_tails",
    "ill_conditioned",
    "log_concave",
    "matching",
    "mixtures",
    "parameters",
    "positive",
    "separated_modes",
    "simplex",
    "smooth",
]
