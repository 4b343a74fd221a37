"""A transform of uniforms against its law."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import spatial, special

from verify.core import Array, Defect, Finding, Result, UsageError, figures, states
from verify.core.arguments import require_function
from verify.exact.calculus import log_determinants, newton, roughness
from verify.exact.space import COARSEST, CONSTANTS, MARGIN, Space, at_both_neighbours, begin
from verify.exact.verdicts import Obstacle, defect, documented_exactly
from verify.targets.laws import is_univariate

_GRID, _POINTS = 2_048, 256
_SPREAD, _WIDEST = 1.3, 4.5  # of normal scores: wider than the law, but with room for a difference
_NEIGHBOUR = 1e-3  # the distance in scores to a second point, since a jump can spoil one
_STARTS = 8  # for Newton's method, since the nearest image may lie across a jump
_LEAST_LEVEL = 1e-7  # a smaller probability is lost in the error of the distribution function
_FARTHEST = 6.0
"""The normal score beyond which a uniform near 1 runs short of digits."""
_LAST_SCORE = 7  # a search goes no further, so that no uniform rounds to 1
_CDF_ERROR = 3e-8
"""scipy integrates some densities to 1.5e-8."""
_NOT_ONE_TO_ONE = (
    "the transform is not one-to-one onto the law's support, so several uniforms may lead to one point"
)
_HINT = "Often caused by: a rate for a scale, a missing constant, or the wrong range for an angle."


@documented_exactly
def transform(function: Callable[[Array], Any], law: Any, *, seed: int | None = None) -> Result:
    """Check that `function(u)` follows a law if `u` is uniform on (0, 1).

    function: Takes `u` of shape `(n,)` for a law of one number, and `(n, d)` for a law of `d`.
    law: Scipy.stats law. The law of what it returns.

    >>> from scipy import stats
    >>> from verify import exact
    >>> exact.transform(lambda u: u**0.5, stats.beta(2, 1), seed=0).passed
    True
    """
    __tracebackhide__ = True
    require_function("function", function, "u")
    check, space = begin("transform", "verify.distribution", function, law, seed)
    if not hasattr(space.target, "law"):
        raise UsageError(
            f"the law {law!r} may not be normalised. Pass a scipy.stats law, or use verify.distribution."
        )

    def apply(u: Array) -> Array:
        returned = function(u[:, 0].copy() if is_univariate(law) else u.copy())
        values = states.as_batch_like(returned, u, "function")
        space.precision.report(states.precision(values))
        return values.astype(float)

    def decide() -> Finding:
        __tracebackhide__ = True
        if is_univariate(law) and (finding := _compare_quantiles(apply, law, space)):
            return finding
        if space.repeats.any() or space.is_degenerate:
            raise Obstacle("the transform is not monotone, and the law has no density to compare with")
        return _compare_densities(lambda scores: apply(special.ndtr(scores)) / space.scale, space)

    return check.conclude(decide)


def _compare_quantiles(apply: Callable[[Array], Array], law: Any, space: Space) -> Finding | None:
    """A monotone transform must be the quantile function, forwards or backwards. None if it is not monotone."""
    tail = np.geomspace(_LEAST_LEVEL, 1 / _GRID, 16)
    levels = [(np.arange(_GRID) + space.rng.uniform(0.1, 0.9, _GRID)) / _GRID, tail, 1 - tail]
    if space.is_discrete:
        jumps = law.cdf(np.unique(space.points))
        levels += [side + nudge for side in (jumps, 1 - jumps) for nudge in (-2 * _CDF_ERROR, 2 * _CDF_ERROR)]
    u = np.unique(np.concatenate(levels))
    u = u[(u >= tail[0]) & (u <= 1 - tail[0])]
    y = apply(u[:, None])[:, 0]
    if np.isnan(y).any():
        raise defect("the transform returned NaN.", f"It does so at u = {u[np.isnan(y)][0]:.10g}.")
    if not ((y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all()):
        return None
    expected = u if y[-1] >= y[0] else 1 - u
    if space.whole.all():
        below, above = law.cdf(np.ceil(y) - 1), law.cdf(np.floor(y))
    else:
        slack = MARGIN * space.rounding * (abs(np.nan_to_num(y)) + space.scale) + space.displacement(y)
        below, above = law.cdf(y - slack), law.cdf(y + slack)
    errors = np.maximum(below - expected, 0) - np.maximum(expected - above, 0)
    tolerance = _CDF_ERROR + MARGIN * space.rounding
    worst = int(abs(errors).argmax())
    if not abs(errors[worst]) > tolerance:
        return Finding(
            f"the transform is the quantile function of its law at {len(u):,} points.",
            rules_out=f"Rules out an error above {tolerance:.1g} in the distribution function at these points, "
            f"and above {2 / _GRID:.1g} between them.",
        )
    raise defect(
        "the transform does not follow its law.",
        f"It maps u = {u[worst]:.10g} to {y[worst]:.10g}, so it puts probability {expected[worst]:.10g} "
        f"below that value. The law puts {expected[worst] + errors[worst]:.10g} there.",
        hint=_HINT,
        figure=figures.curves(u[::16], {"error": errors[::16]}, x_label="u", y_label="error in probability"),
    )


def _compare_densities(apply: Callable[[Array], Array], space: Space) -> Finding:
    """Compare the law's density with the one that the Jacobian gives. `apply` takes normal scores.

    Other preimages only add density, so an excess is a fault even if the transform is not one-to-one.
    """
    scores = np.clip(_SPREAD * space.rng.standard_normal((_POINTS, space.dimension)), -_WIDEST, _WIDEST)
    scores = np.vstack([scores, scores + _NEIGHBOUR])
    y = apply(scores)
    if np.isnan(y).any():
        u = special.ndtr(scores[np.isnan(y).any(axis=1)][0])
        raise defect("the transform returned NaN.", f"It does so at u = {states.describe(u)}.")
    noise = roughness(apply, scores) + space.rounding * (1 + abs(y))
    log_volume, uncertainty = log_determinants(apply, scores, noise, levels=10)
    made = -(scores**2 + np.log(2 * np.pi)).sum(axis=1) / 2 - log_volume - np.log(space.scale).sum()
    wanted = space.log_density(y * space.scale)
    uncertainty += np.nan_to_num(abs(space.log_density((y + noise) * space.scale) - wanted), posinf=np.inf)
    displaced = space.log_density(y * space.scale + space.displacement(y * space.scale))
    tolerance = MARGIN * uncertainty + CONSTANTS * (1 + abs(made))
    tolerance += np.nan_to_num(abs(displaced - wanted), posinf=0)
    is_known = (tolerance < COARSEST) & np.isfinite(made)
    excess = np.where(is_known, (made - wanted) / tolerance, 0)
    confirmed = at_both_neighbours(excess)
    if confirmed.max() > 1:
        raise _too_dense(space, scores, y * space.scale, made, wanted, int(confirmed.argmax()))
    if _is_clipped(apply, space):
        raise Obstacle("the transform stops short of the law's tails, as it does when its result is clipped")
    if is_known.mean() < 0.5 or at_both_neighbours(-excess).max() > 1 or not _is_onto(apply, space):
        raise Obstacle(_NOT_ONE_TO_ONE)
    return Finding(
        f"the transform has the density of its law at {is_known.sum():,} points, and reaches {_POINTS} draws from it.",
        rules_out=f"Rules out a relative error above {np.median(tolerance):.1g} in the density at a typical point.",
    )


def _is_clipped(apply: Callable[[Array], Array], space: Space) -> bool:
    """Whether many uniforms lead to the least or the greatest value of a coordinate, and the law goes further."""
    images = np.sort(apply(space.rng.uniform(-_FARTHEST, _FARTHEST, (_GRID, space.dimension))), axis=0)
    tails = space.tails(_POINTS) / space.scale
    is_low, is_high = images[0] == images[3], images[-1] == images[-4]
    return bool((is_low & (tails < images[0]) | is_high & (tails > images[-1])).any())


def _is_onto(apply: Callable[[Array], Array], space: Space) -> bool:
    """Whether Newton's method, from nearby images, finds a preimage for each of the law's draws."""
    goals = space.points[:_POINTS] / space.scale
    starts = _SPREAD * space.rng.standard_normal((_STARTS * _GRID, space.dimension))
    nearest = spatial.KDTree(np.arcsinh(np.nan_to_num(apply(starts)))).query(np.arcsinh(goals), k=_STARTS)[1]
    error, is_reached = space.rounding**0.5 * (1 + abs(goals)), np.zeros(len(goals), bool)

    def clipped(scores: Array) -> Array:
        return apply(np.clip(scores, -_LAST_SCORE, _LAST_SCORE))

    for scores in starts[nearest.T]:
        start = scores, apply(scores), None
        y = newton(clipped, start, goals, error, np.ones(space.dimension), space.rounding, longest=1)[1]
        is_reached |= (abs(y - goals) <= error).all(axis=1)
        if is_reached.all():
            return True
    return False


def _too_dense(space: Space, scores: Array, y: Array, made: Array, wanted: Array, row: int) -> Defect:
    order = wanted.argsort()[::8]
    return defect(
        "the transform does not follow its law.",
        f"It maps u = {states.describe(special.ndtr(scores[row]))} to {space.describe(y[row])}, and puts a "
        f"log density of at least {made[row]:.10g} there. The law has {wanted[row]:.10g}.",
        hint=_HINT,
        figure=figures.curves(
            range(len(order)),
            {"transform": made[order], "law": wanted[order]},
            x_label="points, by the law's density",
            y_label="log density",
        ),
    )
