"""A rejection envelope against its density."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from verify.core import Array, Batch, Defect, Finding, Result, figures
from verify.core.arguments import require_between
from verify.exact.space import MARGIN, Space, begin
from verify.exact.verdicts import Obstacle, defect, documented_exactly

_DRAWS = 16_384
_CLIMBERS, _TRIES = 16, 32  # local searches, and the steps that each tries in a round
_ROUNDS, _ROUNDS_A_COORDINATE = 60, 20  # random search slows in proportion to the dimension
_RAYS, _STRETCHES = (
    128,
    2.0 ** np.arange(0.5, 24, 0.5),
)  # a light tail may fall short only far beyond the draws
_TOUCHING = 1e-9
"""An envelope whose constant came from an optimiser may fall short by this much."""


@documented_exactly
def envelope(proposal: object, density: object, *, log_bound: float = 0.0, seed: int | None = None) -> Result:
    """Check that p(x) <= k q(x), by searching for the point where p / q is largest.

    proposal: Target or scipy.stats law. The law q.
    density: Target, scipy.stats law or callable. The law p, or `log p(x)` on a batch, with the sampler's constant
        and `-inf` outside its support.
    log_bound: The log of k.

    >>> from scipy import stats
    >>> from verify import exact
    >>> exact.envelope(stats.cauchy(), stats.norm(), log_bound=0.42, seed=0).passed
    True
    """
    __tracebackhide__ = True
    log_bound = require_between(
        "log_bound", log_bound, -math.inf, math.inf, "It is the log of k in p <= k q."
    )
    check, space = begin("envelope", "verify.distribution on the sampler", density, proposal, seed)
    starts = [space.flatten(space.draw(_DRAWS))]
    log_density: Any = density
    if not callable(density) or hasattr(density, "rvs"):
        law = Space(density, space.rng)
        law.require_dimension(space.dimension, "the density", "the proposal")
        log_density = lambda batch: law.log_density(space.flatten(batch))  # noqa: E731
        starts.append(law.points)
        check.subject = repr(law.target)
    check.target, check.subject = check.subject, check.target
    return check.conclude(_ShortfallSearch(space, log_density, log_bound, np.vstack(starts)).decide)


@dataclass
class _ShortfallSearch:
    """Looks for the point where the density most exceeds the envelope."""

    space: Space
    log_density: Callable[[Batch], Any]
    log_bound: float
    starts: Array
    floor: float = -np.inf

    @property
    def rounding(self) -> float:
        return MARGIN * self.space.rounding + self.space.inversion_error

    def log_densities(self, points: Array) -> tuple[Array, Array]:
        density = self.space.evaluate(self.log_density, points, "density")
        return density, self.log_bound + self.space.log_density(points)

    def excess(self, points: Array) -> Array:
        """The log of density over envelope, less its rounding."""
        density, cover = self.log_densities(points)
        cover = np.where(np.isnan(cover), -np.inf, cover)
        sizes = abs(density) + np.nan_to_num(abs(cover), posinf=0)
        excess = density - cover - self.rounding * (1 + sizes)
        return np.where(np.isfinite(density) & (density > self.floor), excess, -np.inf)

    def decide(self) -> Finding:
        space = self.space
        middle = np.median(space.points, axis=0)
        rays = middle + (space.points[:_RAYS] - middle) * _STRETCHES[:, None, None]
        points = self.space.on_lattice(np.vstack([self.starts, *rays]))
        density = self.log_densities(points)[0]
        if not np.isfinite(density).any():
            raise Obstacle("the density is nowhere finite among the points searched")
        # Further down, the log of a density that underflows says nothing.
        depth = space.underflow
        self.floor = min(density[np.isfinite(density)].max(), 0) - depth
        worst, excess = self._climb(points)
        if excess > _TOUCHING:
            raise self._failure(worst, middle)
        return Finding(
            "the envelope covers the density at the worst point found.",
            (f"Density over envelope is at most {np.exp(excess):.9g}, at {space.describe(worst)}.",),
            rules_out=f"Rules out a shortfall above {_TOUCHING + self.rounding:.1g} at the peaks "
            f"reached from {len(points):,} points, down to a density of 1e{-depth / math.log(10):.0f}, but not "
            "a spike between them.",
        )

    def _climb(self, points: Array) -> tuple[Array, float]:
        """Random steps of every size, so that corners, edges and integers need no special care."""
        rng, excess = self.space.rng, self.excess(points)
        # The best of each slice of the line, not the best overall, which would share one peak.
        slices = np.array_split(points[:, 0].argsort(), min(_CLIMBERS, len(points)))
        chosen = [part[excess[part].argmax()] for part in slices]
        points, excess, reach = points[chosen], excess[chosen], np.ones(len(chosen))
        climbers = np.arange(len(points))
        for _ in range(_ROUNDS + _ROUNDS_A_COORDINATE * self.space.dimension):
            sizes = reach[:, None] * 10 ** rng.uniform(-2, 1, (len(points), _TRIES))
            directions = rng.standard_normal((*sizes.shape, self.space.dimension))
            steps = sizes[..., None] * self.space.scale * directions
            tries = self.space.on_lattice((points[:, None] + steps).reshape(-1, self.space.dimension))
            values = self.excess(tries).reshape(sizes.shape)
            best = values.argmax(axis=1)
            gained = values[climbers, best] > excess
            points[gained] = tries.reshape(steps.shape)[climbers, best][gained]
            excess = np.maximum(excess, values[climbers, best])
            reach = np.where(gained, 2 * sizes[climbers, best], reach / 2)
        return points[excess.argmax()], float(excess.max())

    def _failure(self, worst: Array, middle: Array) -> Defect:
        (density,), (cover,) = self.log_densities(worst[None])
        shares = np.linspace(-0.5, 1.5, 81)
        direction = worst - middle if abs((worst - middle) / self.space.scale).max() > 1 else self.space.scale
        line = self.space.on_lattice(worst + (shares[:, None] - 1) * direction)
        return defect(
            "the envelope does not cover the density.",
            f"At {self.space.describe(worst)} the log density is {density:.10g} and the log envelope {cover:.10g}.",
            f"That point needs log_bound={self.log_bound + density - cover:.10g}."
            if np.isfinite(cover)
            else "The proposal never goes there. If the density should not either, return -inf for it.",
            hint="Often caused by: a bound that is too small, or a proposal with lighter tails than the density.",
            figure=figures.curves(
                line[:, 0],
                dict(zip(("density", "envelope"), self.log_densities(line), strict=True)),
                x_label=f"{self.space.names[0]}, on a line through the worst point",
                y_label="log density",
            ),
        )
