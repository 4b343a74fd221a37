"""The density of a kernel's moves from one point to another, with bounds that allow for rounding.

Along one route it is p(z) P / V: the density of the noise z that proposes the point, the probability of the
choices that lead there, and the volume by which the map from noise to points stretches.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from verify.core.states import Array
from verify.exact import charts
from verify.exact.branches import Leaf
from verify.exact.charts import Chart
from verify.exact.continuous import Unresolved, end_of, stays
from verify.exact.derivatives import differentiate
from verify.exact.verdicts import Obstacle

_ROUNDINGS = 8


class Flux(NamedTuple):
    """Logarithms."""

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


def towards(chart: Chart, y: Array) -> Flux:
    """The flux to `y` through an affine chart, or through the root that Newton's method finds in another."""
    z = chart.solve(y)
    if z is None:
        return NONE
    noise = chart.noise.at(chart.keys, z)
    if not chart.is_affine:
        centred = charts.fit(chart.step, chart.x, noise, chart.route)
        if centred is None or centred.keys != chart.keys:
            return NONE
        chart = centred
    is_possible = np.isfinite(chart.log_densities(z)).all()
    return through(chart, z, y, chart.step.tree(chart.x, noise) if is_possible else [])


def arriving(chart: Chart, z: Array, y: Array, leaves: list[Leaf]) -> list[Leaf]:
    slack = 32 * chart.slack(z, y)
    return [
        leaf
        for leaf in leaves
        if not stays(leaf.tape, chart.x)
        and all(key in leaf.tape.shifts for key in chart.keys)
        and np.array_equal(end_of(leaf.tape)[~chart.moved], chart.x[~chart.moved])
        and (abs(chart.linked(end_of(leaf.tape)) - chart.linked(y)) <= slack).all()
    ]


def through(chart: Chart, z: Array, y: Array, leaves: list[Leaf]) -> Flux:
    """The flux to `y`, which the noise `z` proposes. `leaves` is the tree at that noise."""
    leaves = arriving(chart, z, y, leaves)
    tape = leaves[0].tape if leaves else None
    terms = chart.log_densities(z, tape)
    doubt = abs(chart.inverse) @ chart.slack(chart.z, y)
    nearby = np.array([chart.log_densities(z + sign * doubt, tape) for sign in (-1, 1)])
    if np.isneginf(np.maximum(terms, nearby.max(axis=0))).any():
        return NONE
    rounding = _ROUNDINGS * chart.step.rounding
    log_volume, error = _log_volume(chart, z, y)
    error += abs(nearby - terms).max(axis=0).sum() + rounding * (abs(terms).sum() + abs(log_volume))
    if not np.isfinite(error):
        raise Unresolved
    acceptance = math.fsum(leaf.probability for leaf in leaves)
    # A chance such as 1 - p is only known to one rounding, however small it is.
    chances = np.log([acceptance, max(acceptance - rounding, 0), acceptance + rounding])
    value, low, high = (terms.sum() - log_volume + chances + [0, -error, error]).tolist()
    return Flux(value, low, high, acceptance)


def proposed(chart: Chart, z: Array, y: Array) -> float:
    """The log density of the proposal `y`, which the noise `z` makes, in the units of a flux."""
    return float(chart.log_densities(z).sum()) - _log_volume(chart, z, y)[0]


def _log_volume(chart: Chart, z: Array, y: Array) -> tuple[float, float]:
    """The stretch of (x, z) -> (x, y) in units of the target's scale, and its error.

    Pairs (x, y) form a surface, and detailed balance compares densities on it. If the noise spans the
    coordinates that move, the stretch is the determinant for those, times a constant for the others.
    """
    scale, moved = chart.step.space.scale, chart.moved
    to_scaled = (1 / (chart.slopes(y) * scale))[:, None]
    jacobian, jacobian_error = chart.jacobian * to_scaled, chart.jacobian_error * abs(to_scaled)
    if len(chart.keys) == np.count_nonzero(moved):
        log_volume = np.linalg.slogdet(jacobian[moved])[1] + np.count_nonzero(~moved) * math.log(2) / 2
        return float(log_volume), float((abs(chart.inverse.T) * chart.jacobian_error).sum())
    drift, drift_error = _drift(chart, z, y)
    top = np.eye(len(y), len(y) + len(z))
    stretch = np.vstack([top, np.hstack([drift, jacobian])])
    errors = np.vstack([0 * top, np.hstack([drift_error, jacobian_error])])
    q, r = np.linalg.qr(stretch)
    return float(np.log(abs(r.diagonal())).sum()), float((abs(np.linalg.solve(r, q.T).T) * errors).sum())


def _drift(chart: Chart, z: Array, y: Array) -> tuple[Array, Array]:
    """The derivative of the proposal in the state, in units of the target's scale, and its error."""
    step, noise, scale = chart.step, chart.noise.at(chart.keys, z), chart.step.space.scale
    if step.space.is_flat:
        raise Obstacle("the target lies on a surface, and the move is not along its coordinates")

    def end(x: Array) -> Array:
        tape = step.propose(x, noise, chart.route) if np.isfinite(step.space.log_density(x[None])) else None
        return end_of(tape) / scale if tape else np.nan * y

    def along(axis: Array) -> tuple[Array, Array]:
        rounding = chart.error / abs(chart.slopes(y)) / scale + step.rounding * abs(chart.x / scale).max()
        return differentiate(lambda offset: end(chart.x + offset * axis), 1 / 32, rounding, 12)

    drift, error = np.transpose([along(axis) for axis in np.diag(scale)], (1, 2, 0))
    if not np.isfinite(drift).all():
        raise Unresolved
    return drift, error
