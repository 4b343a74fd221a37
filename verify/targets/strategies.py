"""Hypothesis strategies for targets. Each shrinks to a low dimension and round parameters.

Every numeric argument is one value or a range `(least, greatest)`.
"""

import math
from typing import Any

import numpy as np
from hypothesis import strategies as st

from verify.targets.builders import CORRELATION, LOCATION, Of, fields, independent, located
from verify.targets.constrained import Beta, Dirichlet, Gamma, LogNormal, TruncatedGaussian
from verify.targets.discrete import Categorical
from verify.targets.family import Family, float_name
from verify.targets.models import BernoulliModel, GaussianModel, Model, PoissonModel
from verify.targets.ranges import Range, counts, dimensions, ends, positives, reals
from verify.targets.real import Gaussian, Laplace, Located, Logistic, StudentT
from verify.targets.shapes import Banana, Funnel, Mixture

FEW = (1, 5)
WHOLE_SHAPES = st.sampled_from([1.0, 2.0, 3.0, 5.0])  # with others, float32 rounds onto an edge too often


def gaussians(
    dimension: Range = FEW,
    *,
    location: Range = LOCATION,
    scale: Range | None = None,
    correlation: Range = CORRELATION,
    dtype: Any = "float64",
) -> Of[Gaussian]:
    """By default, scales are such that the narrowest direction has a standard deviation near 1."""
    return located(Gaussian, dimension, dtype, location=location, scale=scale, correlation=correlation)


def log_concave(dimension: Range = FEW, *, dtype: Any = "float64") -> Of[Located]:
    """Gaussian, skewed logistic and Laplace laws on R^d."""
    return (
        gaussians(dimension, dtype=dtype) | _logistics(dimension, dtype) | located(Laplace, dimension, dtype)
    )


def mixtures(dimension: Range = FEW, *, separation: Range = (2, 5), dtype: Any = "float64") -> Of[Mixture]:
    """Two to four Gaussians of unlike weight and width, `separation` apart."""
    component = st.tuples(st.sampled_from([1.0, 1.5, 2.0]), st.sampled_from([1.0, 2.0, 5.0]))

    def arrange(gap: float, components: list[tuple[float, float]]) -> dict[str, Any]:
        widths, weights = zip(*components, strict=True)
        centres = gap * (np.arange(len(components)) - (len(components) - 1) / 2)
        return {"centres": centres.round(12), "widths": widths, "weights": weights}

    shape = st.builds(
        arrange, positives("separation", separation, 4), st.lists(component, min_size=2, max_size=4)
    )
    return located(Mixture, dimension, dtype, shape)


def smooth(dimension: Range = FEW, *, dtype: Any = "float64") -> Of[Located]:
    """Targets with a gradient on all of R^d that grows at most linearly. They suit step sizes near 1."""
    options: list[Of[Located]] = [
        gaussians(dimension, dtype=dtype),
        _logistics(dimension, dtype),
        heavy_tails(dimension, df=(3, 10), dtype=dtype),
        mixtures(dimension, dtype=dtype),
    ]
    if ends("dimension", dimension)[1] >= Banana.least_dimension:
        options.append(
            located(
                Banana, dimension, dtype, fields(bend=reals("bend", (0.3, 0.8)), straightening=st.just(1))
            )
        )
    return st.one_of(options)


def bananas(dimension: Range = (2, 5), *, bend: Range = (0.5, 2), dtype: Any = "float64") -> Of[Banana]:
    return located(Banana, dimension, dtype, fields(bend=positives("bend", bend)))


def funnels(dimension: Range = (2, 5), *, spread: Range = (1, 3), dtype: Any = "float64") -> Of[Funnel]:
    # A neck that is shifted or sheared is narrower than floats can resolve.
    shape = fields(spread=positives("spread", spread))
    return located(Funnel, dimension, dtype, shape, location=0, correlation=0)


def heavy_tails(dimension: Range = FEW, *, df: Range = (1, 5), dtype: Any = "float64") -> Of[StudentT]:
    return located(StudentT, dimension, dtype, fields(df=positives("df", df, 3)))


def separated_modes(dimension: Range = FEW, *, dtype: Any = "float64") -> Of[Mixture]:
    """Mixtures whose modes a local step does not cross."""
    return mixtures(dimension, separation=(20, 50), dtype=dtype)


def ill_conditioned(
    dimension: Range = (2, 5), *, ratio: Range | None = None, dtype: Any = "float64"
) -> Of[Gaussian]:
    """Gaussians that are `ratio` times as long as wide, or more. By default 10 to 1,000; to 50 in float32."""
    ratio = (10, 50 if float_name(dtype) == "float32" else 1000) if ratio is None else ratio
    ends("ratio", ratio, above=2, below=0.1 / math.sqrt(np.finfo(float_name(dtype)).eps))

    def stretched(dimension: int, ratio: float, tilt: int) -> Gaussian:
        correlation = tilt * (1 - 2 / ratio**2)
        scale = ratio if tilt else (1, ratio)
        return Gaussian(dimension=dimension, dtype=dtype, scale=scale, correlation=correlation)

    return st.builds(
        stretched, dimensions(dimension, 2), positives("ratio", ratio), st.sampled_from([0, 1, -1])
    )


def positive(dimension: Range = FEW, *, scale: Range = (0.5, 2), dtype: Any = "float64") -> Of[Family]:
    """Gamma and log-normal laws."""
    scales = positives("scale", scale)
    gammas = independent(Gamma, dimension, dtype, shape=positives("shape", (0.5, 10), 2), scale=scales)
    return gammas | independent(LogNormal, dimension, dtype, shape=positives("shape", (0.3, 1)), scale=scales)


def bounded(
    dimension: Range = FEW, *, low: float = 0.0, high: float = 1.0, dtype: Any = "float64"
) -> Of[Family]:
    """Beta laws and truncated Gaussians, with every coordinate from `low` to `high`. All are log-concave."""
    box = Beta(low=low, high=high)
    fixed = st.just({"low": box.low, "high": box.high})
    betas = independent(Beta, dimension, dtype, fixed, a=WHOLE_SHAPES, b=WHOLE_SHAPES)
    location, scale = reals("location", box.bounds), positives("scale", ((high - low) / 4, high - low))
    return betas | independent(TruncatedGaussian, dimension, dtype, fixed, location=location, scale=scale)


def simplex(
    dimension: Range = (2, 5), *, concentration: Range = (1, 10), dtype: Any = "float64"
) -> Of[Dirichlet]:
    return independent(Dirichlet, dimension, dtype, concentration=positives("concentration", concentration))


def finite(dimension: Range = (1, 3), *, levels: Range = (2, 5)) -> Of[Categorical]:
    """Integer states, each coordinate from 0 to `target.levels - 1`, with neighbours that may be coupled."""
    least, most = counts("levels", levels, 2, 100)
    weights = st.lists(st.sampled_from([1.0, 2.0, 3.0, 5.0, 10.0]), min_size=least, max_size=most)
    return independent(
        Categorical, dimension, "float64", fields(weights=weights, coupling=reals("coupling", (-1, 1)))
    )


def conjugate_models(
    dimension: Range = (1, 3), *, observations: Range = FEW, dtype: Any = "float64"
) -> Of[Model]:
    """Models with `prior`, `simulate` and `log_likelihood`. `support` says where theta lies."""
    sizes = st.integers(*counts("observations", observations, 1, 10_000))
    near_one = positives("scale", (0.5, 2))
    return st.one_of(
        located(GaussianModel, dimension, dtype, fields(observations=sizes, noise=near_one)),
        independent(
            PoissonModel, dimension, dtype, fields(observations=sizes), shape=WHOLE_SHAPES, scale=near_one
        ),
        independent(
            BernoulliModel, dimension, dtype, fields(observations=sizes), a=WHOLE_SHAPES, b=WHOLE_SHAPES
        ),
    )


def _logistics(dimension: Range, dtype: Any) -> Of[Logistic]:
    return located(Logistic, dimension, dtype, fields(skew=positives("skew", (0.5, 3))))
