"""Comparing the flux each way between two points."""

import math
from dataclasses import dataclass, replace

import numpy as np

from verify.core import Array
from verify.exact.flux import density, injectivity, proposal_maps
from verify.exact.flux.density import Flux
from verify.exact.flux.proposal_maps import ProposalMap
from verify.exact.precision import ROUNDINGS, SINGLE
from verify.exact.scripting.branches import Leaf
from verify.exact.scripting.continuous_kernel import Unresolved
from verify.exact.space import COARSEST
from verify.exact.verdicts import Obstacle

_NEIGHBOURS, _JITTER = 8, 1e-3  # how many pairs must confirm a gap, and their relative distance from it
_CLEARANCE = 16  # a gap is real if it is this many times its spread among them
_NEWTON_STARTS = 3  # Newton's method may find a root other than the one that balances
_SHRINKS = 10
"""Enough quarterings to bring the jitter below 1e-9."""
NOT_ONE_TO_ONE = (
    "the flux along the routes found is unequal, but the proposal is not known to be one-to-one, "
    "so several noises may lead to one point, as they do in HMC or at a reflecting boundary"
)


class Unconfirmed(Unresolved):
    """A pair looked unbalanced, and a closer look could not tell."""


@dataclass(frozen=True)
class PointPair:
    x: Array
    y: Array
    there: Flux
    back: Flux
    """Each times the target's density at its start."""
    float32_gap: float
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

    def widened(self, error: float) -> "PointPair":
        there = self.there._replace(low=self.there.low - error, high=self.there.high + error)
        return replace(self, there=there)


def compare(proposal: ProposalMap, leaves: list[Leaf]) -> PointPair:
    """The pair at the centre of a proposal map. If it has a gap, the imbalance is real."""
    step, x = proposal.step, proposal.x
    there = density.through(proposal, proposal.z, proposal.y, leaves)
    injectivity.require_own_noise(proposal, there.acceptance)
    y = step.space.rounded(proposal.y)
    if np.array_equal(x, y):
        raise Unresolved
    found = _ways_back(proposal, y, there)
    pair, back = min(found, key=lambda way: abs(way[0].gap), default=(None, None))
    if pair and not pair.gap:
        return pair
    if step.space.is_degenerate:
        raise Obstacle(
            "the flux is unequal, but the target lies on a surface, where its density is ambiguous"
        )
    try:
        settled = _sum_all_routes(proposal, y, back) if proposal.is_affine else None
        if not settled and pair and back:
            settled = _settle_if_monotone(pair, proposal, back)
    except Unresolved:
        raise Unconfirmed from None
    if not settled:
        raise Obstacle(NOT_ONE_TO_ONE if back else "the way back from a point that it moves to was not found")
    return settled


def _settle_if_monotone(pair: PointPair, proposal: ProposalMap, back: ProposalMap) -> PointPair | None:
    """The pair, if rounding explains its gap or one monotone route is all there is each way."""
    z = back.solve(proposal.x)
    if z is None:
        return None
    back = proposal_maps.fit(proposal.step, back.x, back.noise.at(back.keys, z), back.route) or back
    is_one_to_one = all(
        injectivity.is_monotone(one) and injectivity.has_one_route(one) for one in (proposal, back)
    )
    if not is_one_to_one and abs(pair.gap) > COARSEST:
        return None
    pair = _without_rounding(replace(pair, is_affine=False), [proposal], [back])
    return pair if is_one_to_one or not pair.gap else None


def _ways_back(proposal: ProposalMap, y: Array, there: Flux) -> list[tuple[PointPair, ProposalMap]]:
    """Returns along the same route, up to the first that balances."""
    found: list[tuple[PointPair, ProposalMap]] = []
    for noise in injectivity.starts(proposal):
        back = proposal_maps.fit(proposal.step, y, noise, proposal.route)
        if back is None or len(back.keys) != len(proposal.keys):
            continue
        found.append((_pair(proposal, y, there, density.towards(back, proposal.x)), back))
        if not found[-1][0].gap or len(found) == _NEWTON_STARTS:
            break
    return found


def _pair(proposal: ProposalMap, y: Array, there: Flux, back: Flux) -> PointPair:
    space, x = proposal.step.space, proposal.x
    log_densities = space.log_density(np.stack([x, y]))
    if not np.isfinite(log_densities).all():
        raise Unresolved
    displacement = ((abs(x) + abs(y)) / space.scale)[proposal.moved].sum() * space.inflation
    depth = space.log_densities.max() - log_densities.min()
    roundings = ROUNDINGS * abs(log_densities).sum() + displacement
    there, back = there.times(float(log_densities[0])), back.times(float(log_densities[1]))
    float32_gap = SINGLE * float(np.ptp(log_densities) + (abs(y - x) / space.scale).max() / 4)
    allowed = (space.precision.rtol or 0.0) + space.guard(log_densities).max()
    return PointPair(x, y, there, back, 0.0 if space.precision.rtol else float32_gap).widened(
        float(proposal.step.rounding * roundings + space.inversion_error * (abs(depth) + 1) + allowed)
    )


def _summed(y: Array, outward: list[ProposalMap], inward: list[ProposalMap]) -> PointPair:
    """The pair at the centre of the first outward map, with the flux along all these routes."""
    proposal, count = outward[0], len(outward[0].keys)

    def total(routes: list[ProposalMap], end: Array) -> Flux:
        # A route with more draws spreads its mass over more dimensions, and puts none on this pair.
        return density.total(density.towards(one, end) for one in routes if len(one.keys) == count)

    there = total(outward, proposal.y)
    if not math.isfinite(there.low):
        raise Unresolved
    return _pair(proposal, y, there, total(inward, proposal.x))


def _sum_all_routes(proposal: ProposalMap, y: Array, back: ProposalMap | None) -> PointPair | None:
    """The pair with the flux of every route, or None if the routes are not all known."""
    step = proposal.step
    outward, inward = [proposal], [back] if back and back.is_affine else []
    for thorough in (False, True):
        outward = injectivity.all_maps_at(step, proposal.x, outward, thorough=thorough)
        inward = injectivity.all_maps_at(step, y, inward, thorough=thorough) if outward else []
        if not inward:
            return None
        pair = _summed(y, outward, inward)
        if not pair.gap:
            return pair
    if len(inward) < len(outward) or not all(map(injectivity.is_affine_everywhere, outward + inward)):
        return None
    # Only the routes that join the two points need a second look.
    outward = [one for one in outward if one.solve(proposal.y) is not None]
    inward = [one for one in inward if one.solve(proposal.x) is not None]
    for one in outward[1:] + inward:
        leaves = step.tree(one.x, one.noise)
        injectivity.require_own_noise(one, density.through(one, one.z, one.y, leaves).acceptance)
    return _without_rounding(pair, outward, inward)


def _without_rounding(pair: PointPair, outward: list[ProposalMap], inward: list[ProposalMap]) -> PointPair:
    """The pair, with its gap only if neighbouring pairs have the same.

    A fault changes smoothly from one pair to the next. Rounding, which can be far worse inside the
    user's code than its types suggest, does not.
    """
    neighbours = [pair, *(_neighbour(outward, inward) for _ in range(_NEIGHBOURS))]
    gaps = np.array([one.gap for one in neighbours])
    if (gaps == pair.gap).all() or abs(gaps).min() > _CLEARANCE * np.ptp(gaps):
        return pair
    ratios = np.array([one.log_ratio for one in neighbours])
    if abs(ratios).min() > _CLEARANCE * np.ptp(ratios) and gaps.all():
        return pair
    if not abs(ratios).max() < 4 * np.ptp(ratios):
        raise Unresolved
    return pair.widened(float(abs(ratios).max()))


def _neighbour(outward: list[ProposalMap], inward: list[ProposalMap]) -> PointPair:
    x, space, rng = outward[0].x, outward[0].step.space, outward[0].step.rng
    towards = np.clip(space.resample(1)[0] - x, -space.scale, space.scale)
    nudge = _JITTER / space.inflation * rng.random() * towards
    x = space.rounded(x + np.clip(nudge, -_JITTER * abs(x), _JITTER * abs(x)))

    def refit(one: ProposalMap, start: Array) -> ProposalMap:
        change = _JITTER * rng.random(len(one.z)) * one.spans
        # At an end of bounded noise, stay as close to that end.
        for _ in range(_SHRINKS):
            change = np.where(np.isfinite(one.log_densities(one.z - change)), change, change / 4)
        if not (moved := one.refit(start, one.z + change)):
            raise Unresolved
        return moved

    routes = [refit(one, x) for one in outward]
    y = space.rounded(routes[0].y)
    return _summed(y, routes, [refit(one, y) for one in inward])
