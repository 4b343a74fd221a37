"""A target as flat float64 vectors, with what its draws show about scale and rounding."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from verify import scope, states
from verify.arguments import name_of
from verify.errors import UsageError
from verify.exact.verdicts import Inquiry
from verify.states import Array, Batch
from verify.targets.laws import as_target

POOL = 512
MAX_DIMENSION = 300
DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
MARGIN = 16
"""A difference counts once it is this many times the estimate of its error."""
CONSTANTS = SINGLE
"""Two formulas for one thing may differ by this much, if a constant in one of them is float32."""


def rounding_of(batch: Batch) -> float:
    """Exact checks compute in doubles, so nothing is finer than those."""
    return max(DOUBLE, states.precision(batch))


class Space:
    def __init__(self, law: object, rng: np.random.Generator) -> None:
        self.target, self.rng = as_target(law), rng
        if self.target.log_density is None:
            raise UsageError(
                f"the target {self.target!r} has no log density, which an exact check needs. Pass "
                "verify.Target(sample, log_density), or use a statistical check such as verify.detailed_balance."
            )
        self._log_density = self.target.log_density
        self.draws = states.as_batch(self.target.sample(rng, POOL), POOL, "the target's sample")
        self.dimension = states.dimension(self.draws)
        if self.dimension > MAX_DIMENSION:
            raise UsageError(
                f"the target has {self.dimension:,} coordinates, above the limit of {MAX_DIMENSION} for exact "
                "checks. Check the same code in a lower dimension."
            )
        self.rounding = rounding_of(self.draws)
        self.names = states.coordinate_names(self.draws)
        points = self.flatten(self.draws)
        heights = self.log_density(points)
        # A draw can round onto the edge of the support.
        usable = np.isfinite(points).all(axis=1) & np.isfinite(heights)
        if usable.sum() < POOL // 2:
            raise UsageError(
                f"the target's log density is {heights[~usable][0]} at its own draw "
                f"{self.describe(points[~usable][0])}. Check the target with verify.self_consistency."
            )
        self.points, self.heights = points[usable], heights[usable]
        low, high = np.quantile(self.points, [0.16, 0.84], axis=0)
        self.scale: Array = np.where(high > low, (high - low) / 2, 1.0)
        # Float32 arithmetic can hide behind float64 arrays.
        if np.ptp(self.heights) and (np.float32(self.heights) == self.heights).all() and not self.is_discrete:
            self.rounding = max(self.rounding, SINGLE)

    def require_dimension(self, dimension: int, name: str, other: str) -> None:
        if self.dimension != dimension:
            raise UsageError(
                f"{name} {self.target!r} has {self.dimension} coordinates and {other} has {dimension}. "
                "Pass laws of the same dimension."
            )

    @staticmethod
    def flatten(batch: Batch) -> Array:
        """Shape `(n, d)`."""
        if isinstance(batch, np.ndarray):
            return batch.reshape(len(batch), -1).astype(float)
        return states.coordinates(batch).T

    def batch(self, points: Array) -> Batch:
        """Points `(n, d)` in the layout and the types of the target's draws."""
        used = 0

        def part(like: Array) -> Array:
            nonlocal used
            start, used = used, used + math.prod(like.shape[1:])
            return points[:, start:used].reshape(len(points), *like.shape[1:]).astype(like.dtype)

        return states.map_arrays(part, self.draws)

    def rounded(self, points: Array) -> Array:
        """Points as the user's code will see them."""
        return self.flatten(self.batch(points))

    def log_density(self, points: Array) -> Array:
        return self.evaluate(self._log_density, points, "log_density")

    def evaluate(self, function: Callable[[Batch], Any], points: Array, source: str) -> Array:
        """One number for each point."""
        with np.errstate(all="ignore"):
            values = states.as_array(function(self.batch(points)), source)
        if values.size != len(points):
            raise UsageError(
                f"{source} returned shape {values.shape} for {len(points)} rows. Return one number for each row."
            )
        self.rounding = max(self.rounding, rounding_of(values))
        return values.astype(float).ravel()

    def describe(self, point: Array) -> str:
        return states.describe(states.take(self.batch(point[None]), 0))

    def spread_out(self) -> Array:
        """The points in an order that alternates between typical draws and the most extreme ones."""
        ranks = self.points.argsort(axis=0)
        ends = np.concatenate([[self.heights.argmin()], *np.stack([ranks[0], ranks[-1]], axis=1)])
        rare = np.concatenate([ends, self.heights.argsort()])[: len(ranks) // 2]
        order = np.stack([np.arange(len(rare)), rare], axis=1).ravel()
        return self.points[list(dict.fromkeys(order.tolist()))]

    def twins(self, count: int) -> Array:
        """Points, followed by a close neighbour of each."""
        points = self.spread_out()[:count]
        return self.rounded(np.vstack([points, points + 1e-3 * (np.roll(points, 1, axis=0) - points)]))

    @cached_property
    def whole(self) -> Array:
        """Whether each coordinate is an integer, and not merely too large for its floats to have fractions."""
        is_small = np.median(abs(self.points), axis=0) * rounding_of(self.draws) < 0.01
        return (self.points == np.round(self.points)).all(axis=0) & is_small

    @cached_property
    def repeats(self) -> Array:
        """Whether each coordinate takes some value with positive probability."""
        counts = [np.unique(column, return_counts=True)[1].max() for column in self.points.T]
        by_rounding = 8 * POOL * rounding_of(self.draws) * np.median(abs(self.points), axis=0) / self.scale
        return (np.array(counts) > 3 + by_rounding) | self.whole

    @cached_property
    def is_discrete(self) -> bool:
        few = [len(np.unique(column)) <= POOL // 4 for column in self.points.T]
        return bool((self.whole | (few & self.repeats)).all())

    @property
    def is_flat(self) -> bool:
        """Whether the draws meet a linear constraint, as on a simplex."""
        return self._conditions[0] > 1e13

    @property
    def inflation(self) -> float:
        """How much narrower a conditional can be than its marginal."""
        return 1.0 if self.is_flat else math.sqrt(self._conditions[0])

    @property
    def inversion_error(self) -> float:
        """How far two correct quadratic forms can differ, if each inverted the covariance for itself.

        Cholesky and LU lose the condition number of the correlations. An eigendecomposition, as in scipy's
        laws, loses that of the covariance. Other code seldom does one, so it gets a smaller allowance.
        """
        most = 1e9 if hasattr(self.target, "law") and self.dimension > 1 else 2e7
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


def begin(check: str, instead: str, subject: object, law: object, seed: int | None) -> tuple[Inquiry, Space]:
    """The start of a check that draws its points from a law."""
    inquiry = Inquiry(check, instead, name_of(subject), seed=scope.choose_seed(seed))
    space = Space(law, np.random.default_rng(inquiry.seed))
    inquiry.target = repr(space.target)
    return inquiry, space
