"""An integrator of Hamilton's equations: reversibility, volume and order of accuracy."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from verify.core import Array, Batch, Finding, Result, UsageError, figures, show
from verify.core.arguments import require_between, require_count, require_function
from verify.exact.calculus import log_determinants, roughness
from verify.exact.precision import DOUBLE
from verify.exact.space import COARSEST, CONSTANTS, MARGIN, Space, at_both_neighbours, begin
from verify.exact.verdicts import Obstacle, defect, documented_exactly
from verify.targets.target import Target

_POINTS = 32
_TAILS, _MOMENTA = 12, 8
"""Points beyond the draws, and the momenta tried at each."""
_CLEARANCE = 0.05
"""Closer to a bound than this share of the scale, a singular force hides the order."""
_HALVINGS = 28  # of the step size: enough for an error of first order to sink into rounding
_ORDER_SLACK, _STEADY = (
    0.5,
    0.4,
)  # an observed order may fall this far short, and has settled if it changes less
_SOLVER = 1e-8
"""What an implicit integrator may leave over when it stops iterating."""

Integrate = Callable[[Batch, Batch, float], Any]


@documented_exactly
def integrator(
    integrate: Integrate,
    target: object,
    *,
    step_size: float | None = None,
    order: int = 2,
    momentum: object = None,
    seed: int | None = None,
) -> Result:
    """Check that an integrator of Hamilton's equations is reversible, keeps volume and has its order.

    integrate: `integrate(x, p, step_size)` takes a fixed number of steps on a batch, and returns `(x, p)`.
    step_size: By default, about half the target's narrowest scale.
    order: The order to which it must keep the energy.
    momentum: Target or scipy.stats law, optional. The law of `p`. By default, standard normal.

    >>> from scipy import stats
    >>> from verify import exact
    >>> def leapfrog(x, p, h):
    ...     p = p - h / 2 * x
    ...     return x + h * p, p - h / 2 * (x + h * p)
    >>> exact.integrator(leapfrog, stats.norm(), seed=0).passed
    True
    """
    __tracebackhide__ = True
    require_function("integrate", integrate, "x", "p", "step_size")
    order = require_count("order", order, 1, 12)
    check, space = begin(
        "integrator", "verify.invariance on the kernel that uses it", integrate, target, seed
    )
    if step_size is None:
        step_size = float(space.scale.min() / space.inflation) / 2
    step_size = require_between("step_size", step_size, 0, math.inf, "Pass one that the sampler would use.")
    momenta = _momenta(momentum, space)
    paths = _Trajectories(integrate, space, momenta, space.spread_out()[:_POINTS])

    def decide() -> Finding:
        __tracebackhide__ = True
        miss, stretch = paths.require_reversible(step_size), paths.require_volume(step_size)
        accuracy = paths.require_order(step_size, order)
        # A wrong force in the tails alone keeps reversibility and volume, and shows in the energy there.
        for tail in space.tails(_TAILS):
            if not np.isfinite(
                space.log_density_or_nan(tail + _CLEARANCE * np.outer([-1, 1], space.scale))
            ).all():
                continue
            with suppress(Obstacle):
                _Trajectories(integrate, space, momenta, np.tile(tail, (_MOMENTA, 1))).require_order(
                    step_size, 1
                )
        return Finding(
            f"the integrator is reversible, keeps volume and is accurate to order {order}.",
            (accuracy,),
            rules_out=f"Rules out a miss above {miss:.1g} standard deviations on the way back, and a change of "
            f"volume above {stretch:.1g}, at a typical point with step_size={step_size:.3g}.",
        )

    return check.conclude(decide)


def _momenta(law: object, space: Space) -> Space:
    if law is None:
        law = Target(
            lambda rng, n: rng.standard_normal((n, space.dimension)), lambda p: -(p * p).sum(axis=1) / 2
        )
    momenta = Space(law, space.rng)
    momenta.require_dimension(space.dimension, "the momentum", "the target")
    return momenta


class _Trajectories:
    """The integrator on rows (x, p), in units of their scales."""

    def __init__(self, integrate: Integrate, space: Space, momenta: Space, points: Array) -> None:
        self.integrate, self.space, self.momenta = integrate, space, momenta
        self.scale = np.concatenate([space.scale, momenta.scale])
        positions = space.with_neighbours(points)
        drawn = space.rounded(np.resize(momenta.points[: len(positions) // 2], positions.shape))
        self.starts = np.hstack([positions, drawn]) / self.scale
        self.flip = np.repeat([1, -1], space.dimension)

    def move(self, rows: Array, step_size: float) -> Array:
        given = [self.space.batch(half) for half in np.hsplit(rows * self.scale, 2)]
        returned = self.integrate(given[0], given[1], step_size)
        if not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise UsageError(f"integrate returned {show(returned)}. Return the position and the momentum.")
        return np.hstack([self.space.read(half, given[0], "integrate") for half in returned]) / self.scale

    def noise(self, function: Callable[[Array], Array]) -> Array:
        sizes = 1 + abs(self.starts) + abs(function(self.starts))
        return roughness(function, self.starts) + self.space.rounding * sizes

    def require_reversible(self, step_size: float) -> float:
        def there_and_back(rows: Array) -> Array:
            return self.flip * self.move(self.flip * self.move(rows, step_size), step_size)

        ends = self.move(self.starts, step_size)
        if np.allclose(ends, self.starts, rtol=4 * DOUBLE, atol=0):
            raise defect("the integrator never moves.", hint="Return the new position and momentum.")
        misses = abs(there_and_back(self.starts) - self.starts).max(axis=1)
        rounding = self.noise(there_and_back).max(axis=1) + self.space.rounding * abs(ends).max(axis=1)
        return self._judge(
            misses,
            MARGIN * rounding + _SOLVER,
            "the integrator is not reversible.",
            "a run, a flip of the momentum and a second run miss the start by {:.3g} standard deviations",
            "Often caused by: half steps that are missing or unequal, or a gradient from the old position.",
        )

    def require_volume(self, step_size: float) -> float:
        move = partial(self.move, step_size=step_size)
        log_volume, uncertainty = log_determinants(move, self.starts, self.noise(move), levels=12)
        return self._judge(
            abs(log_volume),
            MARGIN / 4 * uncertainty + _SOLVER,
            "the integrator does not keep volume.",
            "the log of its Jacobian determinant is {:.3g} away from 0",
            "Often caused by: friction, or an update of x or p that depends on that same variable.",
        )

    def _judge(self, errors: Array, tolerances: Array, summary: str, what: str, hint: str) -> float:
        """Raise `Defect` where a point and its neighbour both exceed their tolerance. Returns a typical one."""
        tolerances = np.where(tolerances < COARSEST, tolerances, np.inf)
        excess = at_both_neighbours(np.nan_to_num(errors / tolerances))
        if excess.max() > 1:
            row = int(excess.argmax())
            x, p = map(self.space.describe, np.split(self.starts[row] * self.scale, 2))
            series = {"error": errors[: len(excess)], "rounding": tolerances[: len(excess)]}
            figure = figures.curves(range(len(excess)), series, x_label="starting point", y_label="size")
            raise defect(
                summary, f"From x = {x} and p = {p}, {what.format(errors[row])}.", hint=hint, figure=figure
            )
        if not np.isfinite(typical := float(np.median(tolerances))):
            raise Obstacle(
                "most trajectories overflow or magnify rounding too much. Pass a smaller step_size"
            )
        return typical

    def energies(self, rows: Array) -> Array:
        """Potential and kinetic, `(2, n)`."""
        x, p = np.hsplit(rows * self.scale, 2)
        return -np.array([self.space.log_density(x), self.momenta.log_density(p)])

    def require_order(self, step_size: float, order: int) -> str:
        """Over a fixed number of steps of size h, a method of order k changes the energy by O(h^(k+1))."""
        before = self.energies(self.starts)
        noise = roughness(lambda rows: self.energies(rows).sum(axis=0), self.starts)
        magnitudes = abs(before).sum(axis=0) + abs(self.starts).sum(axis=1)
        noise = np.nanmedian(noise + self.space.rounding * magnitudes)
        positions = np.split(self.starts * self.scale, 2, axis=1)[0]
        displaced = np.median(self.space.displacement(positions) / self.space.scale) * self.space.inflation
        allowed = CONSTANTS + displaced + MARGIN * np.median(self.space.guard(-before[0]))
        sizes, errors = [], []
        for size in step_size / 2.0 ** np.arange(_HALVINGS):
            changes = self.energies(self.move(self.starts, float(size))) - before
            error = np.median(np.nan_to_num(abs(changes.sum(axis=0)), nan=np.inf))
            if error < MARGIN * noise + allowed * np.nanmedian(abs(changes[0])):
                break
            sizes.append(size)
            errors.append(error)
        if len(errors) < 2:
            return "Its error in the energy is lost in rounding at half the step size."
        orders = -np.diff(np.log2(errors)) - 1
        if orders[-2:].max() > order - _ORDER_SLACK:
            return f"Observed order of the error in the energy: {orders[-1]:.1f}."
        if len(orders) < 3 or not abs(orders[-1] - orders[-2]) < _STEADY:
            raise Obstacle("the error in the energy is lost in rounding before its order shows")
        start = self.space.describe(np.split(self.starts[0] * self.scale, 2)[0])
        expected = errors[0] * np.divide(sizes, sizes[0]) ** (order + 1)
        raise defect(
            f"the integrator is not accurate to order {order}.",
            f"From points such as {start}, halving the step size to {sizes[-1]:.3g} divides the error in the energy by "
            f"{errors[-2] / errors[-1]:.3g}, where order {order} divides it by {2 ** (order + 1)}.",
            hint="Often caused by: a wrong gradient, a wrong weight in a step, or a mass that `momentum` lacks.",
            figure=figures.curves(
                np.log10(sizes),
                {"observed": np.log10(errors), f"order {order}": np.log10(expected)},
                x_label="log10 of the step size",
                y_label="log10 of the error in the energy",
            ),
        )
