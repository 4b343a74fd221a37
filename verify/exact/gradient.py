"""A gradient against its log density."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core import Array, Batch, Defect, Finding, Result, figures
from verify.core.arguments import require_function
from verify.exact.calculus import jacobian, roughness
from verify.exact.precision import DOUBLE
from verify.exact.space import CONSTANTS, MARGIN, WEAKEST_PASS, Space, at_both_neighbours, begin
from verify.exact.verdicts import MOST_BARS, Obstacle, defect, documented_exactly

_POINTS, _TAILS = 128, 32  # among the draws, and at each of two depths beyond them
_WEAK = 0.95
"""A gradient that is this share of the derivative, or less, is not merely rounded."""
_MORE_NEIGHBOURS, _FAR_NEIGHBOUR = 4, 0.05  # how many, and their share of the way to another draw


@documented_exactly
def gradient(grad: Callable[[Batch], Any], target: object, *, seed: int | None = None) -> Result:
    """Check a gradient against numerical derivatives of the target's log density.

    grad: `grad(x)` on a batch, laid out as `x`.

    >>> from scipy import stats
    >>> from verify import exact
    >>> exact.gradient(lambda x: -x / 4, stats.norm(scale=2), seed=0).passed
    True
    """
    __tracebackhide__ = True
    require_function("grad", grad, "x")
    check, space = begin("gradient", "verify.invariance on the kernel that uses it", grad, target, seed)
    return check.conclude(lambda: _decide(grad, space))


def _decide(grad: Callable[[Batch], Any], space: Space) -> Finding:
    """What agreement with numerical derivatives rules out. Raises `Defect`, or `Obstacle` if there are none."""
    if space.repeats.any():
        raise Obstacle(f"{space.names[space.repeats.argmax()]} is not continuous, so it has no derivative")

    def claim(points: Array) -> Array:
        batch = space.batch(points)
        return space.read(grad(batch), batch, "grad")

    typical = space.spread_out()[:_POINTS]
    points = space.with_neighbours(
        np.vstack([typical, space.tails(_TAILS), space.tails(_TAILS, space.underflow)])
    )
    claimed, measured, relative, excess = _compare(claim, space, points)
    # In float32 the differences are so wide that one kink can spoil a point and its neighbour, so try more.
    for _ in range(_MORE_NEIGHBOURS * (space.rounding > DOUBLE)):
        if len(rows := np.flatnonzero(excess.max(axis=1) > 1)):
            again = _compare(claim, space, space.with_neighbours(points[rows], _FAR_NEIGHBOUR))[-1]
            excess[rows] = np.minimum(excess[rows], again)
    if excess.max() > 1:
        row = int(excess.max(axis=1).argmax())
        raise _failure(space, points[row], claimed[row], measured[row], excess, row)
    resolution = np.median(relative[: len(typical)], axis=0).max()
    if not resolution < WEAKEST_PASS:
        raise Obstacle("the log density is too rough, or too often infinite, to differentiate")
    return Finding(
        f"the gradient matches the log density at {len(points):,} points.",
        rules_out=f"Rules out a relative error above {resolution:.1g} in any coordinate at a typical point, "
        "but not a fault confined to other points.",
    )


def _compare(
    claim: Callable[[Array], Array], space: Space, points: Array
) -> tuple[Array, Array, Array, Array]:
    """At points and their neighbours: both gradients, the relative tolerance, and the smaller multiple of it."""
    claimed = claim(points)
    measured, error = _measure(space, points)
    error += roughness(claim, points, space.scale)
    size = abs(measured) + 1 / space.scale
    # Far out a guard against underflow can explain any difference, except a gradient that has stopped growing.
    guard = np.where(_is_clipped(claimed, measured), 0, space.guard(space.log_density(points))[:, None])
    relative = CONSTANTS + guard + MARGIN * space.rounding * space.inflation + space.inversion_error
    tolerance = MARGIN * error + relative * size
    for signs in (1, (-1) ** np.arange(space.dimension)):
        displaced = claim(points + signs * space.displacement(points))
        tolerance += np.nan_to_num(abs(displaced - claimed), posinf=0)
    misses = np.nan_to_num(abs(claimed - measured), nan=np.inf)
    excess = np.nan_to_num(np.where(np.isfinite(measured), misses / tolerance, 0), nan=0, posinf=np.inf)
    excess[~np.isfinite(claimed) & np.isfinite(measured)] = np.inf
    excess[guard > 1 / MARGIN] = 0
    return claimed, measured, np.nan_to_num(tolerance / size, nan=np.inf), at_both_neighbours(excess)


def _is_clipped(claimed: Array, measured: Array) -> Array:
    """Whether each entry, or the length of its row, is far too small and is the same at the point's neighbour."""

    def test(claimed: Array, measured: Array) -> Array:
        is_weak = (abs(claimed) > 0) & (abs(claimed) < _WEAK * abs(measured))
        return is_weak & np.isclose(claimed, np.roll(claimed, len(claimed) // 2, 0), MARGIN * CONSTANTS, 0)

    lengths = (np.linalg.norm(slopes, axis=1, keepdims=True) for slopes in (claimed, measured))
    return test(claimed, measured) | test(*lengths)


def _measure(space: Space, points: Array) -> tuple[Array, Array]:
    log_densities = space.log_density(points)
    noise = space.rounding * (1 + abs(log_densities) + abs(points / space.scale).sum(axis=1))
    noise += space.roughness(points)
    slopes, errors = jacobian(space.log_density, points, np.diag(space.scale), 1 / 8, noise, levels=14)
    return slopes / space.scale, errors / space.scale


def _failure(space: Space, point: Array, claimed: Array, measured: Array, excess: Array, row: int) -> Defect:
    shown = np.argsort(-excess[row], kind="stable")[:MOST_BARS]
    worst = shown[0]
    return defect(
        "the gradient does not match the log density.",
        f"At {space.describe(point)} the derivative in {space.names[worst]} is {measured[worst]:.10g}, "
        f"and grad gives {claimed[worst]:.10g}.",
        f"They differ at {np.count_nonzero(excess.max(axis=1) > 1)} of {len(excess)} points, "
        f"in {np.count_nonzero(excess.max(axis=0) > 1)} of {space.dimension} coordinates.",
        hint="Often caused by: a sign, a missing factor or chain rule, or a term left out of one of the two.",
        figure=figures.bars(
            [space.names[index] for index in shown],
            {"grad": claimed[shown], "derivative of the log density": measured[shown]},
            x_label="coordinate",
            y_label="slope",
        ),
    )
