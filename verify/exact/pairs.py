"""Comparing the flux each way between two points."""

import math
from dataclasses import dataclass, replace

import numpy as np

from verify.core.states import Array
from verify.exact import atlas, charts, flux
from verify.exact.branches import Leaf
from verify.exact.charts import Chart
from verify.exact.continuous import Unresolved
from verify.exact.flux import Flux
from verify.exact.precision import SINGLE
from verify.exact.verdicts import Obstacle

_ROUNDINGS = 8
_NEIGHBOURS, _JITTER, _CLEARANCE = 8, 1e-3, 16
_NEWTON_STARTS = 3
_SHRINKS = 10
"""Enough quarterings to bring the jitter below 1e-9."""
COARSEST = 0.05
"""A pair whose rounding error is larger than this says nothing."""
NOT_ONE_TO_ONE = (
    "the flux along the routes found is unequal, but the proposal is not known to be one-to-one, "
    "so several noises may lead to one point, as they do in HMC or at a reflecting boundary"
)


class Unconfirmed(Unresolved):
    """A pair looked unbalanced, and a closer look could not tell."""


@dataclass(frozen=True)
class Pair:
    x: Array
    y: Array
    there: Flux
    back: Flux
    """Each times the target's density at its start."""
    slight: float
    """A gap that one float32 constant in the density, such as a scale or a location, could cause."""
    is_affine: bool = True

    @property
    def log_ratio(self) -> float:
        return self.there.value - self.back.value

    @property
    def gap(self) -> float:
        """The signed part of the log ratio that rounding does not explain."""
        return max(self.there.low - self.back.high, 0) - max(self.back.low - self.there.high, 0)

    @property
    def tolerance(self) -> float:
        return (self.there.high - self.there.low + self.back.high - self.back.low) / 2

    def widened(self, error: float) -> "Pair":
        there = self.there._replace(low=self.there.low - error, high=self.there.high + error)
        return replace(self, there=there)


def compare(chart: Chart, leaves: list[Leaf]) -> Pair:
    """The pair at the centre of a chart. If it has a gap, the imbalance is real."""
    step, x = chart.step, chart.x
    there = flux.through(chart, chart.z, chart.y, leaves)
    atlas.require_own_noise(chart, there.acceptance)
    y = step.space.rounded(chart.y[None])[0]
    if np.array_equal(x, y):
        raise Unresolved
    found = _ways_back(chart, y, there)
    pair, back = min(found, key=lambda way: abs(way[0].gap), default=(None, None))
    if pair and not pair.gap:
        return pair
    if step.space.is_flat:
        raise Obstacle(
            "the flux is unequal, but the target lies on a surface, where its density is ambiguous"
        )
    try:
        settled = _sum_all_routes(chart, y, back) if chart.is_affine else None
        if not settled and pair and back:
            settled = _settle_by_monotony(pair, chart, back)
    except Unresolved:
        raise Unconfirmed from None
    if not settled:
        raise Obstacle(NOT_ONE_TO_ONE if back else "the way back from a point that it moves to was not found")
    return settled


def _settle_by_monotony(pair: Pair, chart: Chart, back: Chart) -> Pair | None:
    """The pair, if rounding explains its gap or one monotone route is all there is each way."""
    z = back.solve(chart.x)
    if z is None:
        return None
    back = charts.fit(chart.step, back.x, back.noise.at(back.keys, z), back.route) or back
    is_one_to_one = all(atlas.is_monotone(one) and atlas.has_one_route(one) for one in (chart, back))
    if not is_one_to_one and abs(pair.gap) > COARSEST:
        return None
    pair = _without_rounding(replace(pair, is_affine=False), chart, [chart], [back])
    return pair if is_one_to_one or not pair.gap else None


def _ways_back(chart: Chart, y: Array, there: Flux) -> list[tuple[Pair, Chart]]:
    """Returns along the same route, up to the first that balances."""
    found: list[tuple[Pair, Chart]] = []
    for noise in atlas.starts(chart):
        back = charts.fit(chart.step, y, noise, chart.route)
        if back is None or len(back.keys) != len(chart.keys):
            continue
        found.append((_pair(chart, y, there, flux.towards(back, chart.x)), back))
        if not found[-1][0].gap or len(found) == _NEWTON_STARTS:
            break
    return found


def _pair(chart: Chart, y: Array, there: Flux, back: Flux) -> Pair:
    space, x = chart.step.space, chart.x
    heights = space.log_density(np.stack([x, y]))
    if not np.isfinite(heights).all():
        raise Unresolved
    displacement = ((abs(x) + abs(y)) / space.scale)[chart.moved].sum() * space.inflation
    depth = space.heights.max() - heights.min()
    roundings = _ROUNDINGS * abs(heights).sum() + displacement
    there, back = (one.times(height) for one, height in zip((there, back), heights.tolist(), strict=True))
    slight = SINGLE * float(np.ptp(heights) + (abs(y - x) / space.scale).max() / 4)
    allowed = space.rtol + space.guard(heights).max()
    return Pair(x, y, there, back, 0.0 if space.rtol else slight).widened(
        float(chart.step.rounding * roundings + space.inversion_error * (abs(depth) + 1) + allowed)
    )


def _summed(chart: Chart, y: Array, outward: list[Chart], inward: list[Chart]) -> Pair:
    def total(routes: list[Chart], end: Array) -> Flux:
        # A route with more draws spreads its mass over more dimensions, and puts none on this pair.
        return flux.total(flux.towards(one, end) for one in routes if len(one.keys) == len(chart.keys))

    there = total(outward, chart.y)
    if not math.isfinite(there.low):
        raise Unresolved
    return _pair(chart, y, there, total(inward, chart.x))


def _sum_all_routes(chart: Chart, y: Array, back: Chart | None) -> Pair | None:
    """The pair with the flux of every route, or None if the routes are not all known."""
    step = chart.step
    outward, inward = [chart], [back] if back and back.is_affine else []
    for thorough in (False, True):
        outward = atlas.charts_at(step, chart.x, outward, thorough=thorough)
        inward = atlas.charts_at(step, y, inward, thorough=thorough) if outward else []
        if not inward:
            return None
        pair = _summed(chart, y, outward, inward)
        if not pair.gap:
            return pair
    if len(inward) < len(outward) or not all(map(atlas.is_affine_everywhere, outward + inward)):
        return None
    # Only the routes that join the two points need a second look.
    outward = [one for one in outward if one.solve(chart.y) is not None]
    inward = [one for one in inward if one.solve(chart.x) is not None]
    for one in outward[1:] + inward:
        leaves = step.tree(one.x, one.noise)
        atlas.require_own_noise(one, flux.through(one, one.z, one.y, leaves).acceptance)
    return _without_rounding(pair, chart, outward, inward)


def _without_rounding(pair: Pair, chart: Chart, outward: list[Chart], inward: list[Chart]) -> Pair:
    """The pair, with its gap only if neighbouring pairs have the same.

    A fault changes smoothly from one pair to the next. Rounding, which can be far worse inside the
    user's code than its types suggest, does not.
    """
    neighbours = [pair, *(_neighbour(chart, outward, inward) for _ in range(_NEIGHBOURS))]
    gaps = np.array([one.gap for one in neighbours])
    if (gaps == pair.gap).all() or abs(gaps).min() > _CLEARANCE * np.ptp(gaps):
        return pair
    ratios = np.array([one.log_ratio for one in neighbours])
    if abs(ratios).min() > _CLEARANCE * np.ptp(ratios) and gaps.all():
        return pair
    if not abs(ratios).max() < 4 * np.ptp(ratios):
        raise Unresolved
    return pair.widened(float(abs(ratios).max()))


def _neighbour(chart: Chart, outward: list[Chart], inward: list[Chart]) -> Pair:
    step, space, rng = chart.step, chart.step.space, chart.step.rng
    other = space.points[rng.integers(len(space.points))]
    nudge = _JITTER / space.inflation * rng.random() * np.clip(other - chart.x, -space.scale, space.scale)
    x = space.rounded((chart.x + np.clip(nudge, -_JITTER * abs(chart.x), _JITTER * abs(chart.x)))[None])[0]

    def refit(one: Chart, start: Array) -> Chart:
        change = _JITTER * rng.random(len(one.z)) * one.spans
        # At an end of bounded noise, stay as close to that end.
        for _ in range(_SHRINKS):
            change = np.where(np.isfinite(one.log_densities(one.z - change)), change, change / 4)
        z = one.z + change
        moved = charts.fit(step, start, one.noise.at(one.keys, z), one.route)
        if moved is None or moved.keys != one.keys:
            raise Unresolved
        return moved

    routes = [refit(one, x) for one in outward]
    y = space.rounded(routes[0].y[None])[0]
    return _summed(routes[0], y, routes, [refit(one, y) for one in inward])
