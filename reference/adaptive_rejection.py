"""Adaptive rejection sampling: PRML section 11.1.3, exercises 11.8 and 11.9."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from reference._common import Array, Function
from reference.envelope import Envelope
from reference.rejection import accepts, collect

_NEW_KNOTS = 16  # from one batch
_TOLERABLE_REJECTIONS = 0.02


class AdaptiveRejection:
    """Draws from a log-concave density on `support`, and adds knots where its last batch was rejected.

    `log_density` and its `derivative` map `(n,)` to `(n,)`. Where the support is unbounded, a knot
    must lie on that side of the mode. A density that is seen not to be log-concave is a ValueError.
    """

    def __init__(
        self,
        log_density: Function,
        derivative: Function,
        knots: ArrayLike,
        support: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        self.log_density, self.derivative = log_density, derivative
        self.low, self.high = support
        points = np.unique(np.asarray(knots, dtype=float))
        if not (len(points) and self.low <= points[0] <= points[-1] <= self.high and self.low < self.high):
            raise ValueError(f"knots={knots!r} must be one or more points inside support={support}.")
        self._set_knots(points)
        self._rejected: tuple[Array, Array] | None = None

    def sample(self, rng: Generator, n: int) -> Array:
        def attempt(size: int) -> Array:
            if self._rejected:
                self._refine(*self._rejected)
            z, log_envelope = self.envelope.sample(rng, size)
            heights = self.log_density(z)
            try:
                accepted = accepts(rng, z, heights, log_envelope)
            except ValueError as error:
                raise ValueError(
                    f"the density is not log-concave, or its derivative is wrong: {error}"
                ) from None
            is_loose = size - np.count_nonzero(accepted) > _TOLERABLE_REJECTIONS * size
            self._rejected = (z[~accepted], heights[~accepted]) if is_loose else None
            return z[accepted]

        return collect(n, attempt)

    def _refine(self, rejected: Array, heights: Array) -> None:
        # A log-concave density that has fallen to zero stays there, so the support ends sooner.
        empty = rejected[heights == -np.inf]
        self.low = empty[empty < self.knots[0]].max(initial=self.low)
        self.high = empty[empty > self.knots[-1]].min(initial=self.high)
        knots = np.union1d(self.knots, rejected[heights > -np.inf][:_NEW_KNOTS])
        if ((empty > knots[0]) & (empty < knots[-1])).any():
            raise ValueError(
                f"the density is not log-concave: it has a gap between {knots[0]} and {knots[-1]}."
            )
        self._set_knots(knots)

    def _set_knots(self, knots: Array) -> None:
        heights, slopes = self.log_density(knots), self.derivative(knots)
        if not (np.isfinite(heights).all() and np.isfinite(slopes).all()):
            raise ValueError(f"the log density and its derivative must be finite at the knots {knots}.")
        self.envelope = Envelope(knots, heights, slopes, self.low, self.high)
        self.knots = knots


def sample(
    rng: Generator,
    n: int,
    log_density: Function,
    derivative: Function,
    knots: ArrayLike,
    support: tuple[float, float] = (-np.inf, np.inf),
) -> Array:
    """`n` draws, starting from a fresh envelope."""
    return AdaptiveRejection(log_density, derivative, knots, support).sample(rng, n)
