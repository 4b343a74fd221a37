"""A target's log density and gradient on flat vectors, as the libraries call them."""

import numpy as np

from verify.core import Array, Batch, UsageError, states
from verify.targets.flat import FlatTarget

_DRAWS = 256  # they give only the layout and the scale of a state
_DIFFERENCE = 1e-5  # of a coordinate's width


def centres_and_widths(drawn: Batch) -> tuple[Array, Array]:
    low, centres, high = np.quantile(states.coordinates(drawn), [0.16, 0.5, 0.84], axis=1)
    return centres, (high - low) / 2


class FlatDensity(FlatTarget):
    def __init__(self, law: object) -> None:
        super().__init__(law, np.random.default_rng(0), _DRAWS)
        states.require_exact_draws(self.draws, "the target's sample")
        self._widths = centres_and_widths(self.draws)[1]

    def walkers(self, given: int | None) -> int:
        """By default, enough for either half of an ensemble to span the space with room to spare."""
        return 4 * (self.dimension + 1) if given is None else given

    def require_continuous(self, remedy: str) -> None:
        if any(array.dtype.kind != "f" for _, array in states.arrays(self.draws)):
            raise UsageError(f"{self.target} has integer states, and this kernel moves real ones. {remedy}")

    def log_density(self, rows: Array) -> Array:
        """`(n, d)` to `(n,)`. NaN counts as outside the support, as it does for the checks."""
        values = states.one_for_each_row(self.batch_log_density, "log_density", self.unflatten(rows.copy()))
        return np.fmax(values, -np.inf, dtype=float)

    def grad(self, rows: Array) -> Array:
        """The target's own gradient, or else central differences. A Metropolis test is exact with either."""
        with np.errstate(all="ignore"):
            if self.target.grad is not None:
                return self.flatten(self.target.grad(self.unflatten(rows.copy())))
            sizes = _DIFFERENCE * np.where(self._widths > 0, self._widths, 1)
            nearby = rows[:, None, None] + np.stack([np.diag(sizes), -np.diag(sizes)])
            values = self.log_density(nearby.reshape(-1, self.dimension)).reshape(len(rows), 2, -1)
            return np.nan_to_num((values[:, 0] - values[:, 1]) / (2 * sizes), posinf=0, neginf=0)
