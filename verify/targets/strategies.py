"""Hypothesis strategies for targets. Each shrinks to a low dimension and round parameters."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from hypothesis import strategies as st

from verify.core import UsageError, show
from verify.core.arguments import require_count
from verify.targets.conjugate import BernoulliModel, GaussianModel, Model, PoissonModel
from verify.targets.constrained import Beta, Dirichlet, Gamma, LogNormal, TruncatedGaussian
from verify.targets.discrete import Categorical
from verify.targets.docstrings import documented_strategy
from verify.targets.family import MAX_DIMENSION, Family, float_name
from verify.targets.location_scale import Gaussian, Laplace, Located, Logistic, StudentT
from verify.targets.non_log_concave import Banana, Funnel, Mixture
from verify.targets.parameters import Range, range_ends, round_magnitudes, round_reals, whole_range_ends

T = TypeVar("T")
F = TypeVar("F", bound=Family)
L = TypeVar("L", bound=Located)
Of: TypeAlias = st.SearchStrategy[T]

LOCATION = (-3, 3)
CORRELATION = (-0.8, 0.8)
_DISTINCT_COORDINATES = 3  # enough to tell coordinates apart, and short to print
FEW = (1, 5)
WHOLE_SHAPES = st.sampled_from([1.0, 2.0, 3.0, 5.0])  # with others, float32 rounds onto an edge too often


def dimensions(given: Range, least: int = 1) -> Of[int]:
    """The part of a range that a family with a `least` dimension can fill."""
    low, high = whole_range_ends("dimension", given, 1, MAX_DIMENSION)
    require_count("dimension", high, least, MAX_DIMENSION)
    return st.sampled_from(range(max(low, least), high + 1))


def per_coordinate(values: Of[float], dimension: int) -> Of[tuple[float, ...]]:
    return st.lists(values, min_size=1, max_size=min(dimension, _DISTINCT_COORDINATES)).map(tuple)


def fields(**strategies: Of[Any]) -> Of[dict[str, Any]]:
    # fixed_dictionaries would spend choices on shuffling the keys.
    return st.builds(dict, **strategies)


_NO_FIELDS = fields()


def independent(
    kind: type[F], dimension: Range, dtype: Any, shared: Of[dict[str, Any]] = _NO_FIELDS, **values: Of[float]
) -> Of[F]:
    """Targets with the `shared` fields, whose coordinates each take their own `values`."""
    sizes, dtype = dimensions(dimension, kind.least_dimension), float_name(dtype)

    @st.composite
    def targets(draw: st.DrawFn) -> F:
        d = draw(sizes)
        varied = {name: draw(per_coordinate(strategy, d)) for name, strategy in values.items()}
        return kind(dimension=d, dtype=dtype, **varied, **draw(shared))

    return targets()


def located(
    kind: type[L],
    dimension: Range,
    dtype: Any,
    shape: Of[dict[str, Any]] = _NO_FIELDS,
    *,
    location: Range = LOCATION,
    scale: Range | None = None,
    correlation: Range = CORRELATION,
) -> Of[L]:
    sizes, dtype = dimensions(dimension, kind.least_dimension), float_name(dtype)
    locations, correlations = (
        round_reals("location", location),
        round_reals("correlation", correlation, size=1),
    )
    scales = st.sampled_from([1.0, 1.5, 2.0]) if scale is None else round_magnitudes("scale", scale)
    # Rounding must stay far below the narrowest width, or it shows as a fault of the kernel.
    reach = 1e-4 / np.finfo(dtype).eps.item()
    strongest = 0.999 if dtype == "float32" else 1

    @st.composite
    def targets(draw: st.DrawFn) -> L:
        d = draw(sizes)
        rho = float(np.clip(draw(correlations), -strongest, strongest)) if d > 1 else 0.0
        narrowest = math.sqrt((1 - abs(rho)) / (1 + abs(rho) * (d > 2)))
        widths = np.array(draw(per_coordinate(scales, d)))
        if scale is None:
            widths *= math.ceil(1.8 / narrowest) / 2
        farthest = 10.0 ** math.floor(math.log10(reach * narrowest * widths.min()))
        centre = np.clip(draw(per_coordinate(locations, d)), -farthest, farthest)
        return kind(
            dimension=d,
            dtype=dtype,
            location=tuple(centre),
            scale=tuple(widths),
            correlation=rho,
            **draw(shape),
        )

    return targets()


@documented_strategy("(1, 10), scale=(0.01, 100)")
def gaussians(
    dimension: Range = FEW,
    *,
    location: Range = LOCATION,
    scale: Range | None = None,
    correlation: Range = CORRELATION,
    dtype: Any = "float64",
) -> Of[Gaussian]:
    """Gaussians. By default their narrowest direction has a standard deviation near 1."""
    return located(Gaussian, dimension, dtype, location=location, scale=scale, correlation=correlation)


@documented_strategy("1")
def log_concave(dimension: Range = FEW, *, dtype: Any = "float64") -> Of[Located]:
    """Gaussian, skewed logistic and Laplace laws on R^d."""
    laplaces = located(Laplace, dimension, dtype)
    return gaussians(dimension, dtype=dtype) | _logistics(dimension, dtype) | laplaces


@documented_strategy("separation=3", separation="The distance between neighbouring modes, before scaling.")
def mixtures(dimension: Range = FEW, *, separation: Range = (2, 5), dtype: Any = "float64") -> Of[Mixture]:
    """Two to four Gaussians of unlike weight and width, `separation` apart."""
    component = st.tuples(st.sampled_from([1.0, 1.5, 2.0]), st.sampled_from([1.0, 2.0, 5.0]))

    def arrange(gap: float, components: list[tuple[float, float]]) -> dict[str, Any]:
        widths, weights = zip(*components, strict=True)
        centres = gap * (np.arange(len(components)) - (len(components) - 1) / 2)
        return {"centres": centres.round(12), "widths": widths, "weights": weights}

    shape = st.builds(
        arrange, round_magnitudes("separation", separation, 4), st.lists(component, min_size=2, max_size=4)
    )
    return located(Mixture, dimension, dtype, shape)


@documented_strategy("(1, 10)")
def smooth(dimension: Range = FEW, *, dtype: Any = "float64") -> Of[Located]:
    """Targets with a gradient on all of R^d that grows at most linearly. They suit step sizes near 1."""
    options: list[Of[Located]] = [
        gaussians(dimension, dtype=dtype),
        _logistics(dimension, dtype),
        heavy_tails(dimension, df=(3, 10), dtype=dtype),
        mixtures(dimension, dtype=dtype),
    ]
    if range_ends("dimension", dimension)[1] >= Banana.least_dimension:
        gentle = fields(bend=round_reals("bend", (0.3, 0.8)), straightening=st.just(1))
        options.append(located(Banana, dimension, dtype, gentle))
    return st.one_of(options)


@documented_strategy("bend=(1, 2)")
def bananas(dimension: Range = (2, 5), *, bend: Range = (0.5, 2), dtype: Any = "float64") -> Of[Banana]:
    """Curved ridges, on which trajectories diverge."""
    return located(Banana, dimension, dtype, fields(bend=round_magnitudes("bend", bend)))


@documented_strategy("spread=3")
def funnels(dimension: Range = (2, 5), *, spread: Range = (1, 3), dtype: Any = "float64") -> Of[Funnel]:
    """Neal's funnels, unshifted and unsheared so that floats can resolve their necks."""
    shape = fields(spread=round_magnitudes("spread", spread))
    return located(Funnel, dimension, dtype, shape, location=0, correlation=0)


@documented_strategy("df=(1, 2)")
def heavy_tails(dimension: Range = FEW, *, df: Range = (1, 5), dtype: Any = "float64") -> Of[StudentT]:
    """Multivariate t laws."""
    return located(StudentT, dimension, dtype, fields(df=round_magnitudes("df", df, 3)))


@documented_strategy("2")
def separated_modes(dimension: Range = FEW, *, dtype: Any = "float64") -> Of[Mixture]:
    """Mixtures whose modes a local step does not cross."""
    return mixtures(dimension, separation=(20, 50), dtype=dtype)


@documented_strategy("ratio=100", ratio="Length over width.")
def ill_conditioned(
    dimension: Range = (2, 5), *, ratio: Range | None = None, dtype: Any = "float64"
) -> Of[Gaussian]:
    """Gaussians that are `ratio` times as long as wide, or more. By default 10 to 1,000; to 50 in float32."""
    ratio = (10, 50 if float_name(dtype) == "float32" else 1000) if ratio is None else ratio
    range_ends("ratio", ratio, above=2, below=0.1 / math.sqrt(np.finfo(float_name(dtype)).eps))

    def stretched(dimension: int, ratio: float, tilt: int) -> Gaussian:
        correlation = tilt * (1 - 2 / ratio**2)
        scale = ratio if tilt else (1, ratio)
        return Gaussian(dimension=dimension, dtype=dtype, scale=scale, correlation=correlation)

    return st.builds(
        stretched, dimensions(dimension, 2), round_magnitudes("ratio", ratio), st.sampled_from([0, 1, -1])
    )


@documented_strategy("scale=(0.1, 10)")
def positive(dimension: Range = FEW, *, scale: Range = (0.5, 2), dtype: Any = "float64") -> Of[Family]:
    """Gamma and log-normal laws."""
    scales = round_magnitudes("scale", scale)
    gammas = independent(Gamma, dimension, dtype, shape=round_magnitudes("shape", (0.5, 10), 2), scale=scales)
    widths = round_magnitudes("shape", (0.3, 1))
    return gammas | independent(LogNormal, dimension, dtype, shape=widths, scale=scales)


@documented_strategy("low=-1, high=1")
def bounded(
    dimension: Range = FEW, *, low: float = 0.0, high: float = 1.0, dtype: Any = "float64"
) -> Of[Family]:
    """Beta laws and truncated Gaussians, with every coordinate from `low` to `high`. All are log-concave."""
    box = Beta(low=low, high=high)
    fixed = st.just({"low": box.low, "high": box.high})
    betas = independent(Beta, dimension, dtype, fixed, a=WHOLE_SHAPES, b=WHOLE_SHAPES)
    location = round_reals("location", box.bounds)
    scale = round_magnitudes("scale", ((high - low) / 4, high - low))
    return betas | independent(TruncatedGaussian, dimension, dtype, fixed, location=location, scale=scale)


@documented_strategy("3")
def simplex(
    dimension: Range = (2, 5), *, concentration: Range = (1, 10), dtype: Any = "float64"
) -> Of[Dirichlet]:
    """Dirichlet laws."""
    alphas = round_magnitudes("concentration", concentration)
    return independent(Dirichlet, dimension, dtype, concentration=alphas)


@documented_strategy("levels=2", levels="How many values a coordinate takes.")
def finite(dimension: Range = (1, 3), *, levels: Range = (2, 5)) -> Of[Categorical]:
    """Integer states, each coordinate from 0 to `target.levels - 1`, with neighbours that may be coupled."""
    least, most = whole_range_ends("levels", levels, 2, 100)
    weights = st.lists(st.sampled_from([1.0, 2.0, 3.0, 5.0, 10.0]), min_size=least, max_size=most)
    return independent(
        Categorical, dimension, "float64", fields(weights=weights, coupling=round_reals("coupling", (-1, 1)))
    )


@documented_strategy("observations=10")
def conjugate_models(
    dimension: Range = (1, 3), *, observations: Range = FEW, dtype: Any = "float64"
) -> Of[Model]:
    """Models with `prior`, `simulate` and `log_likelihood`. `support` says where theta lies."""
    sizes = st.integers(*whole_range_ends("observations", observations, 1, 10_000))
    sized, near_one = fields(observations=sizes), round_magnitudes("scale", (0.5, 2))
    return st.one_of(
        located(GaussianModel, dimension, dtype, fields(observations=sizes, noise=near_one)),
        independent(PoissonModel, dimension, dtype, sized, shape=WHOLE_SHAPES, scale=near_one),
        independent(BernoulliModel, dimension, dtype, sized, a=WHOLE_SHAPES, b=WHOLE_SHAPES),
    )


def _logistics(dimension: Range, dtype: Any) -> Of[Logistic]:
    return located(Logistic, dimension, dtype, fields(skew=round_magnitudes("skew", (0.5, 3))))


class _Traits(NamedTuple):
    """A strategy, and what is true of all that it gives."""

    strategy: Callable[..., Of[Family]]
    support: str = "real"
    gradient: bool = True
    log_concave: bool = False
    least_dimension: int = 1


def _log_concave_gammas(dimension: Range, dtype: Any) -> Of[Gamma]:
    return independent(Gamma, dimension, dtype, shape=WHOLE_SHAPES, scale=round_magnitudes("scale", (0.5, 2)))


_TRAITS = (
    _Traits(log_concave, log_concave=True),
    _Traits(heavy_tails),
    _Traits(mixtures),
    _Traits(separated_modes),
    _Traits(ill_conditioned, log_concave=True, least_dimension=2),
    _Traits(bananas, least_dimension=2),
    _Traits(funnels, least_dimension=2),
    _Traits(_log_concave_gammas, "positive", log_concave=True),
    _Traits(positive, "positive"),
    _Traits(bounded, "bounded", log_concave=True),
    _Traits(simplex, "simplex", gradient=False, log_concave=True, least_dimension=2),
    _Traits(lambda dimension, dtype: finite(dimension), "finite", gradient=False),
)
_SUPPORTS = list(dict.fromkeys(kind.support for kind in _TRAITS))


@documented_strategy(
    "gradient=True",
    support="'real', 'positive', 'bounded', 'simplex', 'finite' or a list of them.",
    gradient="Whether the target must have `grad`.",
    log_concave="Whether it must be log-concave.",
)
def matching(
    dimension: Range = FEW,
    *,
    support: str | Sequence[str] = "real",
    gradient: bool = False,
    log_concave: bool = False,
    dtype: Any = "float64",
) -> Of[Family]:
    """Every kind of target, the hard ones too, that has what a sampler needs."""
    supports = list(support) if isinstance(support, list | tuple) else [support]
    if not all(name in _SUPPORTS for name in supports):
        raise UsageError(f"support={show(support)} must be one or several of {_SUPPORTS}.")
    _, most = range_ends("dimension", dimension, above=0)
    options = [
        kind.strategy(dimension, dtype=dtype)
        for kind in _TRAITS
        if kind.support in supports
        and kind.least_dimension <= most
        and (kind.gradient or not gradient)
        and (kind.log_concave or not log_concave)
    ]
    if not options:
        raise UsageError(
            f"no target has support={support!r}, gradient={gradient}, log_concave={log_concave} "
            f"and dimension={dimension}. Drop one of these needs."
        )
    return st.one_of(options)
