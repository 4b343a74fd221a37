"""Points that a kernel enters and never leaves. There is no move back to compare, so pairs do not show them.

Under detailed balance, the chance m of leaving y is the integral of p(x) T(x, y) / p(y) over x. Weights w that
estimate it by importance sampling have a mean of m at most, so each exceeds t with probability m / t at most,
and k random noises all stay at y with probability (1 - m)^k at most. Whatever m is, j of n weights exceed t
and all k stay with probability below C(n, j) (j / (e k t))^j.
"""

import contextlib
import itertools
import math

import numpy as np
from scipy import special

from verify.core.finding import Finding
from verify.core.states import Array
from verify.exact import charts, findings, flux
from verify.exact.charts import Chart
from verify.exact.continuous import Noise, Scripted, Unresolved, end_of, stays
from verify.exact.verdicts import Obstacle

_SPREADS = (1.0, 1e-6, 0.03, 1.0, 0.3, 2.0, 1.0, 1.0)
_MOST_POINTS, _MOST_ROUTES, _HALVINGS = 3, 16, 12
_WEIGHTS, _TRIES = 64, 2_000
_NEGLIGIBLE = 1e-6
_IMPOSSIBLE = 1e-30
"""A bound on the chance that a correct kernel fails at one point, so small that it costs a run nothing."""


def search(suspects: list[Array], routes: list[Chart]) -> Finding | None:
    """Look for a trap near points that may never move. Raises `Obstacle` at one that cannot be proved."""
    step, doubted = routes[0].step, None
    for point in itertools.islice((x for x in suspects if _seems_stuck(step, x)), _MOST_POINTS):
        for chart in routes[:_MOST_ROUTES]:
            y = _edge(step, chart.x, point)
            weights = np.array([_weight(chart, y) for _ in range(_WEIGHTS)])
            if weights.mean() < _NEGLIGIBLE or not all(_stays(step, y, 1.0) for _ in range(_TRIES)):
                continue
            if _has_known_density(chart) and _log_chance(weights) < math.log(_IMPOSSIBLE):
                return findings.trap(y, float(weights.mean()), _TRIES, step.space)
            doubted = y
    if doubted is not None:
        raise Obstacle(f"the kernel moves to {step.space.describe(doubted)}, and was never seen to leave it")
    return None


def _stays(step: Scripted, x: Array, spread: float) -> bool:
    """Whether one random noise stays put on every branch, however unlikely."""
    with contextlib.suppress(Unresolved):
        return all(stays(leaf.tape, x) for leaf in step.tree(x, Noise.random(step.rng, spread, math.inf)))
    return False


def _is_inside(step: Scripted, x: Array) -> bool:
    return bool(np.isfinite(x).all() and np.isfinite(step.space.log_density(x[None])[0]))


def _seems_stuck(step: Scripted, x: Array) -> bool:
    return _is_inside(step, x) and all(_stays(step, x, spread) for spread in _SPREADS)


def _edge(step: Scripted, free: Array, stuck: Array) -> Array:
    """A stuck point beside ones that move, where the most flows in."""
    for _ in range(_HALVINGS):
        middle = step.space.rounded((free + stuck)[None] / 2)[0]
        free, stuck = (free, middle) if _seems_stuck(step, middle) else (middle, stuck)
    return stuck


def _weight(chart: Chart, y: Array) -> float:
    """p(x) T(x, y) / p(y) over the density of x, which lies one of the chart's random moves before `y`."""
    step, space = chart.step, chart.step.space
    tape = step.propose(chart.x, Noise.random(step.rng, limit=math.inf), chart.route)
    if tape is None or tape.shifts.keys() != chart.tape.shifts.keys():
        return 0.0
    x = space.rounded((y + (chart.x - end_of(tape)))[None])[0]
    if not _is_inside(step, x) or (chart.is_affine and not chart.explains(tape)):
        return 0.0
    with contextlib.suppress(Unresolved):
        inward = charts.fit(step, x, chart.noise, chart.route)
        if inward and inward.keys == chart.keys and np.array_equal(inward.moved, chart.moved):
            start, end = space.log_density(np.stack([x, y]))
            drawn = flux.proposed(chart, chart.values_in(tape), end_of(tape))
            return float(np.nan_to_num(np.exp(start - end + flux.towards(inward, y).low - drawn)))
    return 0.0


def _has_known_density(chart: Chart) -> bool:
    is_square = len(chart.tape.shifts) == len(chart.keys) == np.count_nonzero(chart.moved)
    return chart.is_affine and is_square and not chart.step.space.is_flat


def _log_chance(weights: Array) -> float:
    """The log of the bound at the best j, times n for that choice."""
    thresholds = np.minimum(np.sort(weights)[::-1], 1)
    counts = np.arange(1, _WEIGHTS + 1)
    bounds = np.log(special.comb(_WEIGHTS, counts)) + counts * np.log(counts / (math.e * _TRIES * thresholds))
    return float(bounds.min()) + math.log(_WEIGHTS)
