"""A target as flat float64 vectors, with what its draws show about scale and rounding."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, name_of, seeds, states
from verify.core.precision import fits_single
from verify.exact.calculus import roughness
from verify.exact.precision import DOUBLE, SINGLE, Precision
from verify.exact.verdicts import ExactCheck, own_generator
from verify.targets.flat import FlatTarget

POOL = 512  # draws from the target, which say where to look
MAX_DIMENSION = 300
MARGIN = 16
"""A difference counts once it is this many times the estimate of its error."""
CONSTANTS = SINGLE
"""Two formulas for one thing may differ by this much, if a constant in one of them is float32."""
COARSEST = 0.05
"""A comparison whose relative rounding error is larger than this says nothing."""
WEAKEST_PASS = 0.1  # a pass that allowed a larger relative error would rule out too little
TAIL_DEPTH = 20
"""How far below the lowest draw the log density is followed: to 7 standard deviations in a normal law."""
_GUARD, _LEAST_GUARD = 1e-8, 1e-10
"""What a guard such as `+ 1e-12` may add to a density: as a share of that of the lowest draw, and of any."""
_FARTHEST_CONSTANT = 100
"""In scales. The rounding of a float32 location beyond this would hide real faults."""
_AXES, _STRIDES, _DROP = 8, 20, 0.25
"""Tails are followed along this many axes, in strides that can grow to 1,000 scales, keeping each clear drop."""
_BOX_POOL, _CROWD, _CROWDED = 4_096, 8, 0.07
"""If this many draws lie within this share of the scale from the last, the draws end at a bound, not in a tail."""
_STRIDE, _GROWTH, _RETREAT = (
    0.25,
    1.5,
    0.4,
)  # the first stride in scales, and its factors on success and failure
_ONE_SIGMA = (0.16, 0.84)  # quantiles, since a heavy tail has no standard deviation
_SINGULAR = 1e13  # a condition number of the correlations that only rounding keeps finite
_WORST_SCIPY_CONDITION, _WORST_CONDITION = 1e9, 2e7
"""These cap the allowance for inverting a covariance at 2e-7 and 4e-9, so that an error of 1e-6 still shows."""


def at_both_neighbours(excess: Array) -> Array:
    """The smaller excess of a point and its neighbour. A kink can spoil a derivative at one, but not at both."""
    return np.minimum(*np.split(excess, 2))


class Space(FlatTarget):
    """`points` are the draws, `log_densities` their log densities, and `scale` the spread of each coordinate."""

    def __init__(self, law: object, rng: np.random.Generator, precision: Precision | None = None) -> None:
        super().__init__(law, rng, POOL)
        if self.dimension > MAX_DIMENSION:
            raise UsageError(
                f"the target has {self.dimension:,} coordinates, above the limit of {MAX_DIMENSION} for exact "
                "checks. Check the same code in a lower dimension."
            )
        self.precision = precision or Precision()
        self.precision.report(states.precision(self.draws))
        self.names = states.coordinate_names(self.draws)
        points = self.flatten(self.draws)
        log_densities = self.log_density(points)
        # A draw can round onto the edge of the support.
        usable = np.isfinite(points).all(axis=1) & np.isfinite(log_densities)
        if usable.sum() < POOL // 2:
            raise UsageError(
                f"the target's log density is {log_densities[~usable][0]} at its own draw "
                f"{self.describe(points[~usable][0])}. Check the target with verify.self_consistency."
            )
        self.points, self.log_densities = points[usable], log_densities[usable]
        low, high = np.quantile(self.points, _ONE_SIGMA, axis=0)
        self.scale: Array = np.where(high > low, (high - low) / 2, 1.0)
        # Float32 arithmetic can hide behind float64 arrays.
        if np.ptp(self.log_densities) and fits_single(self.log_densities).all() and not self.is_discrete:
            self.precision.report(SINGLE)

    @property
    def rounding(self) -> float:
        return self.precision.rounding

    def require_dimension(self, dimension: int, name: str, other: str) -> None:
        if self.dimension != dimension:
            raise UsageError(
                f"{name} {self.target!r} has {self.dimension} coordinates and {other} has {dimension}. "
                "Pass laws of the same dimension."
            )

    def batch(self, points: Array) -> Batch:
        """Points in the layout and the types of the target's draws."""
        return states.map_arrays(lambda new, old: new.astype(old.dtype), self.unflatten(points), self.draws)

    def read(self, returned: object, like: Batch, source: str) -> Array:
        """The points in what `source` returned, whose types count towards the precision."""
        batch = states.as_batch_like(returned, like, source)
        self.precision.report(states.precision(batch))
        return self.flatten(batch)

    def rounded(self, points: Array) -> Array:
        """Points as the user's code will see them."""
        return self.flatten(self.batch(points))

    def log_density(self, points: Array) -> Array:
        return self.evaluate(self.batch_log_density, points, "log_density")

    def evaluate(self, function: Callable[[Batch], Any], points: Array, source: str) -> Array:
        """One number for each point."""
        values = states.one_for_each_row(function, source, self.batch(points))
        self.precision.report(states.precision(values))
        return values.astype(float)

    def contains(self, point: Array) -> bool:
        return bool(np.isfinite(point).all() and np.isfinite(self.log_density(point[None])[0]))

    def resample(self, count: int) -> Array:
        return self.points[self.rng.integers(len(self.points), size=count)]

    def describe(self, point: Array) -> str:
        return states.describe(self.batch(point))

    def spread_out(self) -> Array:
        """The points in an order that alternates between typical draws and the most extreme ones."""
        ranks = self.points.argsort(axis=0)
        ends = np.concatenate([[self.log_densities.argmin()], *np.stack([ranks[0], ranks[-1]], axis=1)])
        rare = np.concatenate([ends, self.log_densities.argsort()])[: len(ranks) // 2]
        order = np.stack([np.arange(len(rare)), rare], axis=1).ravel()
        return self.points[list(dict.fromkeys(order.tolist()))]

    def tails(self, count: int, depth: float = TAIL_DEPTH) -> Array:
        """Points beyond all the draws: beside a bound, or down to `depth` below the lowest draw."""
        columns = self.rng.permutation(self.dimension)[:_AXES]
        starts = self.points[np.concatenate([self.points.argmin(0)[columns], self.points.argmax(0)[columns]])]
        axes = np.vstack([sign * np.diag(self.scale)[columns] for sign in (-1, 1)])
        # Bisect for a bound, where the density has one within half a scale of the draws.
        inside, outside = starts, starts + axes / 2
        is_bounded = ~np.isfinite(self.log_density_or_nan(outside))
        for _ in range(_STRIDES // 2 * is_bounded.any()):
            middle = (inside + outside) / 2
            is_inside = np.isfinite(self.log_density_or_nan(middle))[:, None]
            inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
        floor, bounds = self.log_densities.min() - depth, self.on_lattice(inside)
        bounds = bounds[is_bounded & (self.log_density_or_nan(bounds) > floor)]
        if self.dimension > 1:
            axes = np.vstack([axes, starts - np.median(self.points, axis=0)])
            starts = np.vstack([starts, starts])
        far = self.rng.permutation(self.descend(starts, axes, floor))
        return np.vstack([bounds[: count // 2], far])[:count]

    def descend(self, starts: Array, rays: Array, floor: float) -> Array:
        """Points along each ray for as long as the density falls, up to a bound or to the log density `floor`."""
        rays = np.nan_to_num(rays / abs(rays / self.scale).max(axis=1, keepdims=True))
        rays[:, self.repeats & ~self.whole] = 0
        # A cap on a count shows only from the state just past it, so whole numbers are not skipped.
        stride, growth = (max(1 / self.scale.max(), _STRIDE), 1.0) if self.is_discrete else (_STRIDE, _GROWTH)
        strides, reached, last, found = np.full(len(rays), stride), 0, self.log_density(starts), []
        for _ in range(_STRIDES):
            points = self.on_lattice(np.clip(starts + (reached + strides)[:, None] * rays, *self._box))
            log_densities = self.log_density_or_nan(points)
            is_inside = (floor < log_densities) & (log_densities <= last)
            found.append(points[is_inside & (log_densities < last - _DROP)])
            reached, last = reached + is_inside * strides, np.where(is_inside, log_densities, last)
            strides = strides * np.where(is_inside, growth, _RETREAT)
        return np.vstack(found)

    @cached_property
    def _box(self) -> tuple[Array, Array]:
        """The bounds that the draws suggest. A density may omit them, and then says nothing past them."""
        ordered = np.sort(np.vstack([self.points, self.flatten(self.draw(_BOX_POOL))]), axis=0)
        low = np.where(ordered[_CROWD] - ordered[0] < _CROWDED * self.scale, ordered[0], -np.inf)
        high = np.where(ordered[-1] - ordered[-_CROWD] < _CROWDED * self.scale, ordered[-1], np.inf)
        # Neither an index of -1 nor a bit of 2 raises an error.
        low = np.where(self.whole & (ordered[0] >= 0), np.maximum(low, 0), low)
        return low, np.where(self.whole & (abs(ordered).max(axis=0) <= 1), ordered[-1], high)

    def log_density_or_nan(self, points: Array) -> Array:
        """The log density at points that may be outside its domain."""
        try:
            return self.log_density(points)
        except (ArithmeticError, LookupError, ValueError):
            if len(points) <= 1:
                return np.full(1, np.nan)
            return np.concatenate([self.log_density_or_nan(row[None]) for row in points])

    def roughness(self, points: Array) -> Array:
        """The measured rounding error of the log density, or 0 beside a bound."""
        return np.nan_to_num(roughness(self.log_density, points, self.scale), posinf=0)

    def guard(self, log_densities: Array) -> Array:
        """The relative error that a guard against underflow can cause, above all beyond the draws."""
        return _LEAST_GUARD + _GUARD * np.exp(self.log_densities.min() - log_densities)

    def displacement(self, points: Array) -> Array:
        """How far a location in float32, or a guard such as `x + 1e-8`, can move each coordinate."""
        return CONSTANTS * (np.minimum(abs(points), _FARTHEST_CONSTANT * self.scale) + self.scale)

    def on_lattice(self, points: Array) -> Array:
        return self.rounded(np.where(self.whole, np.round(points), points))

    def with_neighbours(self, points: Array, share: float = 1e-3) -> Array:
        """Points, followed by a close neighbour of each."""
        return self.rounded(np.vstack([points, points + share * (self.resample(len(points)) - points)]))

    @property
    def underflow(self) -> float:
        """A depth down to which a density, and not only its log, can be computed."""
        return 600 if self.rounding == DOUBLE else 70  # exp underflows at -708, and at -87 in float32

    @property
    def _draws_rounding(self) -> float:
        return max(DOUBLE, states.precision(self.draws))

    @cached_property
    def whole(self) -> Array:
        """Whether each coordinate is an integer, and not merely too large for its floats to have fractions."""
        is_small = np.median(abs(self.points), axis=0) * self._draws_rounding < 0.01
        return (self.points == np.round(self.points)).all(axis=0) & is_small

    @cached_property
    def repeats(self) -> Array:
        """Whether each coordinate takes some value with positive probability."""
        counts = [np.unique(column, return_counts=True)[1].max() for column in self.points.T]
        by_rounding = 8 * POOL * self._draws_rounding * np.median(abs(self.points), axis=0) / self.scale
        return (np.array(counts) > 3 + by_rounding) | self.whole

    @cached_property
    def is_discrete(self) -> bool:
        few = [len(np.unique(column)) <= POOL // 4 for column in self.points.T]
        return bool((self.whole | (few & self.repeats)).all())

    @property
    def is_degenerate(self) -> bool:
        """Whether the draws meet a linear constraint, as on a simplex."""
        return self._conditions[0] > _SINGULAR

    @property
    def inflation(self) -> float:
        """How much narrower a conditional can be than its marginal."""
        return 1.0 if self.is_degenerate else math.sqrt(self._conditions[0])

    @property
    def inversion_error(self) -> float:
        """How far two correct quadratic forms can differ, if each inverted the covariance for itself.

        Cholesky and LU lose the condition number of the correlations. An eigendecomposition, as in scipy's
        laws, loses that of the covariance. Other code seldom does one, so it gets a smaller allowance.
        """
        most = (
            _WORST_SCIPY_CONDITION if hasattr(self.target, "law") and self.dimension > 1 else _WORST_CONDITION
        )
        return self.rounding * self.inflation**2 + DOUBLE * min(8 * self._conditions[1], most)

    @cached_property
    def _conditions(self) -> tuple[float, float]:
        """The condition numbers of the correlations and of the covariance."""
        centred = (self.points - np.median(self.points, axis=0)) / self.scale
        # Centring on a draw and shortening far ones keeps heavy tails out, and any linear constraint in.
        centred -= centred[np.abs(centred).sum(axis=1).argmin()]
        lengths = np.linalg.norm(centred, axis=1, keepdims=True)
        centred /= np.maximum(lengths, np.median(lengths) or 1)
        return float(np.linalg.cond(centred) ** 2), float(np.linalg.cond(centred * self.scale) ** 2)


def begin(
    name: str,
    instead: str,
    subject: object,
    law: object,
    seed: int | None,
    precision: Precision | None = None,
) -> tuple[ExactCheck, Space]:
    """The start of a check that draws its points from a law."""
    check = ExactCheck(name, instead, name_of(subject), seed=seeds.choose_seed(seed))
    space = Space(law, own_generator(check.seed), precision)
    check.target = repr(space.target)
    return check, space
