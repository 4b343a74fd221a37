"""A Gibbs conditional against the joint density."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from verify.core import Array, Batch, Finding, Result, UsageError, figures, show, states
from verify.core.arguments import require_function
from verify.exact.space import CONSTANTS, MARGIN, TAIL_DEPTH, WEAKEST_PASS, Space, begin
from verify.exact.verdicts import Obstacle, defect, documented_exactly
from verify.targets.laws import as_target
from verify.targets.target import Target

_STATES, _VALUES = 24, 24  # states to condition on, and values at each from either law
_DEPTH = 30
"""Values this far below the highest log density carry no mass, and their densities may underflow."""
_TAILS = 12
"""States beyond the draws."""

Index = int | str | slice | Sequence[int]


@documented_exactly
def conditional(
    law_given: Callable[[Batch], Any], target: object, index: Index, *, seed: int | None = None
) -> Result:
    """Check a Gibbs conditional: its log density and the target's must differ by a constant.

    law_given: `law_given(x)`, for one state, returns the law of `x[index]` given the rest of `x`.
    index: Int, str, slice or list of int. What you would write in `x[index]`.

    >>> from scipy import stats
    >>> from verify import exact
    >>> joint = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])
    >>> exact.conditional(lambda x: stats.norm(0.6 * x[1], 0.8), joint, 0, seed=0).passed
    True
    """
    __tracebackhide__ = True
    require_function("law_given", law_given, "x")
    check, space = begin("conditional", "verify.invariance on the Gibbs update", law_given, target, seed)
    columns = _columns(space, index)

    def decide() -> Finding:
        __tracebackhide__ = True
        points = np.vstack([space.spread_out()[:_STATES], space.tails(_TAILS, TAIL_DEPTH / 2)])
        laws = [as_target(law_given(states.take(space.batch(x[None]), 0))) for x in points]
        tolerances = [_compare(law, space, x, columns) for law, x in zip(laws, points, strict=True)]
        resolution = np.median(tolerances)
        if not resolution < WEAKEST_PASS:
            raise Obstacle("rounding error hides how the two densities compare")
        return Finding(
            f"the conditional is proportional to the joint density at {len(points)} states.",
            rules_out=f"Rules out a relative error above {resolution:.1g} in its density at a typical value, "
            "but not a fault confined to other points.",
        )

    return check.conclude(decide)


def _columns(space: Space, index: Any) -> Array:
    """The places of `x[index]` among the flat coordinates."""
    numbered = states.map_arrays(np.atleast_1d, space.unflatten(np.arange(space.dimension)))
    try:
        columns = np.concatenate([np.ravel(part) for _, part in states.arrays(numbered[index])])
    except (IndexError, KeyError, TypeError):
        columns = np.array([])
    if not 0 < len(columns) == len(set(columns)):
        raise UsageError(
            f"index={show(index)} does not select coordinates of a state such as "
            f"{space.describe(space.points[0])}. Pass what you would write in x[index]."
        )
    return columns


def _compare(law: Target, space: Space, x: Array, columns: Array) -> float:
    """Raise `Defect` unless the two densities are proportional at `x`. Returns a typical tolerance."""
    own = states.as_batch(law.sample(space.rng, _VALUES), _VALUES, "the conditional's sample")
    if law.log_density is None or states.dimension(own) != len(columns):
        raise UsageError(
            f"law_given returned {law!r}. Return a law with a density, of the {len(columns)} coordinates at `index`."
        )
    # Values from other states show mass that the conditional leaves out.
    others = space.resample(_VALUES)[:, columns]
    points = np.tile(x, (2 * _VALUES + 1, 1))
    points[1:, columns] = np.vstack([states.coordinates(own).T, others])
    # So do values far out on each side.
    rays = np.vstack([sign * np.eye(len(x))[columns] for sign in (-1, 1)])
    start = points[1 + space.log_density(points[1 : 1 + _VALUES]).argmax()]
    far = space.descend(np.tile(start, (len(rays), 1)), rays, space.log_density(start[None])[0] - 2 * _DEPTH)
    points = space.rounded(np.vstack([points, far]))
    values = points[:, columns]
    joint = np.nan_to_num(space.log_density(points), nan=-np.inf, neginf=-np.inf, posinf=np.inf)
    claimed = np.ravel(law.log_density(values.reshape(-1, *own.shape[1:]))).astype(float)
    base = int(np.where(np.isfinite(joint + claimed), claimed, -np.inf).argmax())
    sizes = abs(joint) + abs(claimed) + abs(points / space.scale).sum(axis=1) * space.inflation
    guard = space.guard(joint) + space.guard(joint[base])
    if not space.repeats[columns].any():
        # A rounded coefficient of any other coordinate moves the conditional's location.
        moved = points.copy()
        moved[:, columns] += (space.displacement(x) / space.scale).max() * space.scale[columns]
        change = space.log_density(moved) - joint
        guard += np.nan_to_num(abs(change - change[base]), posinf=0)
    joint, claimed = joint - joint[base], claimed - claimed[base]
    noise = space.rounding * (sizes + sizes[base])
    if not space.repeats.any():
        rough = space.roughness(points)
        noise += rough + rough[base]
    tolerance = MARGIN * noise + CONSTANTS * abs(joint) + 4 * space.inversion_error * (1 + abs(joint))
    tolerance = np.nan_to_num(tolerance, nan=1, posinf=1) + np.nan_to_num(guard, posinf=0)
    has_mass = (np.fmax(joint, claimed) > -_DEPTH) & (joint < np.inf) & (claimed < np.inf)
    has_mass |= (claimed == -np.inf) & (joint > -2 * _DEPTH) & (joint < np.inf)  # no rounding loses a support
    excess = np.where(has_mass, abs(joint - claimed) / tolerance, 0)
    excess[0] = np.inf if claimed[0] == -np.inf or np.isnan(claimed[0]) else excess[0]
    if not np.nanmax(excess) > 1:
        return float(np.median(tolerance[has_mass]))
    worst = int(np.nanargmax(excess))
    order = values[:, 0].argsort() if len(columns) == 1 else joint.argsort()
    raise defect(
        "the conditional is not proportional to the joint density.",
        f"At x = {space.describe(x)}, changing x[index] from {states.describe(values[base])} to "
        f"{states.describe(values[worst])} changes the joint log density by {joint[worst]:.10g} "
        f"and the conditional's by {claimed[worst]:.10g}.",
        hint="Often caused by: a variance for a standard deviation, a rate for a scale, a term left out, or a "
        "bound that one of the two lacks.",
        figure=figures.curves(
            values[order, 0] if len(columns) == 1 else range(len(order)),
            {"joint": joint[order], "conditional": claimed[order]},
            x_label=space.names[columns[0]] if len(columns) == 1 else "values, by their joint density",
            y_label="log density, up to a constant",
        ),
    )
