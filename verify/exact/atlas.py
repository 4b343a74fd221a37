"""Whether every noise that leads from one point to another is known.

Equal flux along one route each way is enough for balance. Unequal flux proves nothing until all routes
have been summed and each is one-to-one: correct HMC reaches one point from many momenta.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from verify.core.states import Array
from verify.exact import charts, flux
from verify.exact.branches import Leaf
from verify.exact.charts import Chart
from verify.exact.continuous import Noise, Scripted, end_of, route_of, stays
from verify.exact.noise import level_of
from verify.exact.tape import Key
from verify.exact.verdicts import Obstacle

_MOST_CHARTS = 128
_SPREADS = (1.0, 1.0, 1e-2, 2.0, 0.3, 1e-6)
_MORE_SPREADS = (1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 0.1)
_AXIS_SCORES = (-8.0, -5.0, -2.5, -0.7, 0.7, 2.5, 5.0, 8.0)
_GRID_SCORES = np.linspace(-7, 7, 58)  # not 0, where a walk stays put
_CLOSE = np.geomspace(1e-3, 0.5, 10)
_IDLE = (
    "a draw that does not move the state still affects where it goes or whether it does, "
    "so several noises lead to one point"
)


def charts_at(step: Scripted, x: Array, known: list[Chart], *, thorough: bool = False) -> list[Chart]:
    """Affine charts that explain every move seen from `x`, or none at all if that cannot be done."""
    found = list(known)
    drawn: set[Key] = set()
    for spread in _MORE_SPREADS if thorough else _SPREADS:
        noise = Noise.random(step.rng, spread, limit=7)
        for leaf in step.tree(x, noise):
            drawn.update(leaf.tape.shifts)
            if stays(leaf.tape, x) or any(chart.explains(leaf.tape) for chart in found):
                continue
            chart = charts.fit(step, x, noise, route_of(leaf))
            if not (chart and chart.is_affine and chart.explains(leaf.tape)) or len(found) == _MOST_CHARTS:
                return []
            found.append(chart)
    # Noise that was drawn and never seen in a move belongs to a route that is still unknown.
    return found if drawn <= {key for chart in found for key in chart.tape.shifts} else []


def is_affine_everywhere(chart: Chart) -> bool:
    """Whether the chart holds far out along each draw, and at random. A reflection or a wrap shows here."""
    rng, count = chart.step.rng, len(chart.keys)
    probes = [_along(chart, axis, score) for axis in range(count) for score in _AXIS_SCORES]
    probes += [_at_scores(chart, spread * rng.standard_normal(count)) for spread in 2 * _MORE_SPREADS]
    return all(tape is None or chart.explains(tape) for tape in map(chart.run, probes))


def is_monotone(chart: Chart) -> bool:
    """Whether each draw moves a coordinate of its own, always in one direction."""
    reach, z = chart.jacobian != 0, chart.z
    if not ((reach.sum(axis=0) == 1).all() and np.array_equal(reach.sum(axis=1), chart.moved)):
        return False
    for axis, coordinate in enumerate(reach.argmax(axis=0)):
        grid = [_along(chart, axis, score)[axis] for score in _GRID_SCORES]
        values = np.unique([*grid, *(z[axis] + np.outer([-1, 1], _CLOSE * chart.spans[axis]).ravel())])
        ends = np.array([chart.end(np.where(np.arange(len(z)) == axis, value, z)) for value in values])
        seen = np.flatnonzero(np.isfinite(ends[:, coordinate]))
        rises = np.diff(ends[seen, coordinate]) * np.sign(chart.jacobian[coordinate, axis])
        others = np.delete(ends[seen], coordinate, axis=1)
        if (
            len(seen) < len(_CLOSE)
            or np.ptp(seen) >= len(seen)
            or (rises < 0).any()
            or np.ptp(others, axis=0).any()
        ):
            return False
    return True


def has_one_route(chart: Chart) -> bool:
    """Whether every move seen from the chart's state is the one that its route makes with that noise."""
    step, x = chart.step, chart.x
    for spread in (*_SPREADS, *_MORE_SPREADS):
        noise = Noise.random(step.rng, spread, limit=7)
        tape = step.propose(x, noise, chart.route)
        for leaf in step.tree(x, noise):
            is_other_move = not stays(leaf.tape, x) and (tape is None or tape.outcome != leaf.tape.outcome)
            if is_other_move or list(leaf.tape.shifts) != chart.keys:
                return False
    return True


def require_own_noise(chart: Chart, acceptance: float) -> None:
    """The route's own draws must settle the move, as they do not in a rejection loop or with several tries."""
    step, has_idle_noise = chart.step, len(chart.tape.shifts) > len(chart.keys)
    signs = step.rng.choice([-1, 1], len(chart.keys))
    for z in (_at_scores(chart, 6 * signs), _at_scores(chart, -6 * signs)):
        tape = chart.run(z)  # raises if the step draws again
        other = chart.run(z, Noise.random(step.rng)) if has_idle_noise else None
        if tape and other and other.outcome != tape.outcome:
            raise Obstacle(_IDLE)
    for _ in range(2 * has_idle_noise):
        leaves = step.tree(chart.x, Noise.random(step.rng, 2.0).at(chart.keys, chart.z))
        if not math.isclose(_chance(chart, leaves), acceptance, rel_tol=1e-12):
            raise Obstacle(_IDLE)


def _chance(chart: Chart, leaves: list[Leaf]) -> float:
    return math.fsum(leaf.probability for leaf in flux.arriving(chart, chart.z, chart.y, leaves))


def may_return(chart: Chart) -> bool:
    """False if the proposals from the chart's end are monotone in the noise, and all fall short of its start."""
    noises = [Noise(defaultdict(partial(level_of, score))) for score in _AXIS_SCORES]
    tapes = [chart.step.propose(chart.y, noise, chart.route) for noise in noises]
    if not all(tapes):
        return True
    offsets = np.array([end_of(tape) - chart.x for tape in tapes if tape])
    is_monotone = np.ptp(np.sign(np.diff(offsets, axis=0)), axis=0) < 2
    return not (is_monotone & (offsets[0] * offsets[-1] > 0)).any()


def starts(chart: Chart) -> Iterator[Noise]:
    """Noises near which the way back may lie: the mirror image of the way there, the same, then others."""
    laws = [chart.tape.shifts[key] for key in chart.keys]
    medians = np.array([law.quantile(0.5, *parameters) for law, parameters, _ in laws])
    for z in (2 * medians - chart.z, chart.z, medians + (medians - chart.z) / 100):
        if np.isfinite(chart.log_densities(z)).all():
            yield chart.noise.at(chart.keys, z)
    for spread in (1.0, 2.0, 1.0, 3.0, 3.0, 1e-6):
        yield chart.noise.at(
            chart.keys, _at_scores(chart, spread * chart.step.rng.standard_normal(len(laws)))
        )


def _at_scores(chart: Chart, scores: Array) -> Array:
    laws = [chart.tape.shifts[key] for key in chart.keys]
    pairs = zip(laws, scores.tolist(), strict=True)
    return np.array([law.quantile(level_of(score), *parameters) for (law, parameters, _), score in pairs])


def _along(chart: Chart, axis: int, score: float) -> Array:
    law, parameters, _ = chart.tape.shifts[chart.keys[axis]]
    z = chart.z.copy()
    z[axis] = law.quantile(level_of(score), *parameters)
    return z
