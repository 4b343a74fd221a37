"""Any target's density as a function of flat vectors, which is how the libraries see it."""

import math

import numpy as np

from verify.core import states
from verify.core.errors import UsageError
from verify.core.states import Array, Batch
from verify.targets.laws import as_target

_DRAWS = 256
_DIFFERENCE = 1e-5  # of a coordinate's width


def centres_and_widths(drawn: Batch) -> tuple[Array, Array]:
    low, centres, high = np.quantile(states.coordinates(drawn), [0.16, 0.5, 0.84], axis=1)
    return centres, (high - low) / 2


class Density:
    def __init__(self, law: object) -> None:
        self.target = target = as_target(law)
        if target.log_density is None:
            raise UsageError(f"{target} has no log density. Pass verify.Target(sample, log_density).")
        self._log_density = target.log_density
        # These draws give only the layout and the scale of a state.
        drawn = states.as_batch(
            target.sample(np.random.default_rng(0), _DRAWS), _DRAWS, "the target's sample"
        )
        states.require_exact_draws(drawn, "the target's sample")
        self.example: Batch = states.take(drawn, 0)
        self.dimension = states.dimension(drawn)
        self.is_continuous = all(array.dtype.kind == "f" for _, array in states.arrays(drawn))
        self.drawn, self._widths = drawn, centres_and_widths(drawn)[1]

    @property
    def usual_walkers(self) -> int:
        """Enough for either half of an ensemble to span the space with room to spare."""
        return 4 * (self.dimension + 1)

    def require_continuous(self, remedy: str) -> None:
        if not self.is_continuous:
            raise UsageError(f"{self.target} has integer states, and this kernel moves real ones. {remedy}")

    def flatten(self, batch: Batch) -> Array:
        """States with any leading axes, as float64 of shape `(..., d)`."""

        def flat(example: Array, array: Array) -> Array:
            return np.reshape(array, (*np.shape(array)[: np.ndim(array) - example.ndim], -1))

        parts = states.arrays(states.map_arrays(flat, self.example, batch))
        return np.concatenate([part for _, part in parts], axis=-1, dtype=float)

    def unflatten(self, rows: Array) -> Batch:
        end = 0

        def part(example: Array) -> Array:
            nonlocal end
            start, end = end, end + math.prod(example.shape)
            return rows[..., start:end].reshape(*rows.shape[:-1], *example.shape)

        return states.map_arrays(part, self.example)

    def log_density(self, rows: Array) -> Array:
        """`(n, d)` to `(n,)`. NaN counts as outside the support, as it does for the checks."""
        with np.errstate(all="ignore"):
            values = states.as_array(self._log_density(self.unflatten(rows.copy())), "log_density")
        if values.size != len(rows):
            raise UsageError(
                f"log_density returned shape {values.shape} for {len(rows)} rows. Return one number a row."
            )
        return np.fmax(values.reshape(len(rows)), -np.inf, dtype=float)

    def grad(self, rows: Array) -> Array:
        """The target's own gradient, or else central differences. A Metropolis test is exact with either."""
        with np.errstate(all="ignore"):
            if self.target.grad is not None:
                return self.flatten(self.target.grad(self.unflatten(rows.copy())))
            sizes = _DIFFERENCE * np.where(self._widths > 0, self._widths, 1)
            nearby = rows[:, None, None] + np.stack([np.diag(sizes), -np.diag(sizes)])
            values = self.log_density(nearby.reshape(-1, self.dimension)).reshape(len(rows), 2, -1)
            return np.nan_to_num((values[:, 0] - values[:, 1]) / (2 * sizes), posinf=0, neginf=0)
