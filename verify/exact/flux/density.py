"""The density of a kernel's moves from one point to another, with bounds that allow for rounding.

Along one route it is p(z) P / V: the density of the noise z that proposes the point, the probability of the
choices that lead there, and the volume by which the map from noise to points stretches.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verify.core import Array
from verify.exact import calculus
from verify.exact.flux.proposal_maps import ProposalMap
from verify.exact.precision import ROUNDINGS
from verify.exact.scripting.branches import Leaf
from verify.exact.scripting.continuous_kernel import Unresolved, end_of, stays
from verify.exact.verdicts import Obstacle

_SAME_POINT = (
    32  # ends this many rounding errors apart are one point: a route left out would fake an imbalance
)


class Flux(NamedTuple):
    """The log of a flux, and bounds on it."""

    value: float
    low: float
    high: float
    acceptance: float = 0.0
    """The probability of the choices, not its log."""

    def times(self, log_factor: float) -> "Flux":
        return Flux(self.value + log_factor, self.low + log_factor, self.high + log_factor, self.acceptance)


NONE = Flux(-math.inf, -math.inf, -math.inf)


def total(fluxes: Iterable[Flux]) -> Flux:
    parts = np.array([NONE, *fluxes])
    value, low, high = np.logaddexp.reduce(parts[:, :3], axis=0).tolist()
    return Flux(value, low, high, float(parts[:, 3].max()))


def towards(proposal: ProposalMap, y: Array) -> Flux:
    """The flux to `y` through an affine map, or through the root that Newton's method finds in another."""
    z = proposal.solve(y)
    if z is None:
        return NONE
    centred = proposal if proposal.is_affine else proposal.refit(proposal.x, z)
    if centred is None:
        return NONE
    noise = proposal.noise.at(proposal.keys, z)
    return through(centred, z, y, centred.step.tree(centred.x, noise) if centred.is_possible(z) else [])


def arriving(proposal: ProposalMap, z: Array, y: Array, leaves: list[Leaf]) -> list[Leaf]:
    """The leaves that end at `y`."""
    slack = _SAME_POINT * proposal.slack(z, y)
    return [
        leaf
        for leaf in leaves
        if not stays(leaf.tape, proposal.x)
        and proposal.has_draws(leaf.tape)
        and np.array_equal(end_of(leaf.tape)[~proposal.moved], proposal.x[~proposal.moved])
        and (abs(proposal.linked(end_of(leaf.tape)) - proposal.linked(y)) <= slack).all()
    ]


def through(proposal: ProposalMap, z: Array, y: Array, leaves: list[Leaf]) -> Flux:
    """The flux to `y`, which the noise `z` proposes. `leaves` is the tree at that noise."""
    leaves = arriving(proposal, z, y, leaves)
    tape = leaves[0].tape if leaves else None
    terms = proposal.log_densities(z, tape)
    uncertainty = abs(proposal.inverse) @ proposal.slack(proposal.z, y)
    nearby = np.array([proposal.log_densities(z + sign * uncertainty, tape) for sign in (-1, 1)])
    if np.isneginf(np.maximum(terms, nearby.max(axis=0))).any():
        return NONE
    rounding = ROUNDINGS * proposal.step.rounding
    log_volume, error = _log_volume(proposal, z, y)
    error += abs(nearby - terms).max(axis=0).sum() + rounding * (abs(terms).sum() + abs(log_volume))
    if not np.isfinite(error):
        raise Unresolved
    acceptance = math.fsum(leaf.probability for leaf in leaves)
    # A chance such as 1 - p is only known to one rounding, however small it is.
    chances = np.log([acceptance, max(acceptance - rounding, 0), acceptance + rounding])
    value, low, high = (terms.sum() - log_volume + chances + [0, -error, error]).tolist()
    return Flux(value, low, high, acceptance)


def proposed(proposal: ProposalMap, z: Array, y: Array) -> float:
    """The log density of the proposal `y`, which the noise `z` makes, in the units of a flux."""
    return float(proposal.log_densities(z).sum()) - _log_volume(proposal, z, y)[0]


def _log_volume(proposal: ProposalMap, z: Array, y: Array) -> tuple[float, float]:
    """The stretch of (x, z) -> (x, y) in units of the target's scale, and its error.

    Pairs (x, y) form a surface, and detailed balance compares densities on it. If the noise spans the
    coordinates that move, the stretch is the determinant for those, times a constant for the others.
    """
    scale, moved = proposal.step.space.scale, proposal.moved
    to_scaled = (1 / (proposal.slopes(y) * scale))[:, None]
    jacobian, jacobian_error = proposal.jacobian * to_scaled, proposal.jacobian_error * abs(to_scaled)
    if len(proposal.keys) == np.count_nonzero(moved):
        log_volume = np.linalg.slogdet(jacobian[moved])[1] + np.count_nonzero(~moved) * math.log(2) / 2
        return float(log_volume), float((abs(proposal.inverse.T) * proposal.jacobian_error).sum())
    drift, drift_error = _drift(proposal, z, y)
    top = np.eye(len(y), len(y) + len(z))
    stretch = np.vstack([top, np.hstack([drift, jacobian])])
    errors = np.vstack([0 * top, np.hstack([drift_error, jacobian_error])])
    q, r = np.linalg.qr(stretch)
    return float(np.log(abs(r.diagonal())).sum()), float((abs(np.linalg.solve(r, q.T).T) * errors).sum())


def _drift(proposal: ProposalMap, z: Array, y: Array) -> tuple[Array, Array]:
    """The derivative of the proposal in the state, in units of the target's scale, and its error."""
    step, noise, scale = proposal.step, proposal.noise.at(proposal.keys, z), proposal.step.space.scale
    if step.space.is_degenerate:
        raise Obstacle("the target lies on a surface, and the move is not along its coordinates")

    def end(x: Array) -> Array:
        tape = step.propose(x, noise, proposal.route) if step.space.contains(x) else None
        return end_of(tape) / scale if tape else np.nan * y

    rounding = (
        proposal.error / abs(proposal.slopes(y)) / scale + step.rounding * abs(proposal.x / scale).max()
    )
    drift, error = calculus.jacobian(end, proposal.x, np.diag(scale), 1 / 32, rounding)
    if not np.isfinite(drift).all():
        raise Unresolved
    return drift, error
