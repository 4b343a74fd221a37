"""A target's log density and gradient on flat vectors, as the libraries call them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from verify.adapters.reparameterization import Reparameterized
from verify.adapters.stepping import Run
from verify.core import Array, Batch, UsageError, states
from verify.densities.coordinates import FlatDensity
from verify.densities.density import Density
from verify.targets.flat import FlatTarget
from verify.targets.libraries import from_library

_DRAWS = 256  # they give only the layout and the scale of a state
_DIFFERENCE = 1e-5  # of a coordinate's width; in float32, the cube root of its precision


def centres_and_widths(drawn: Batch) -> tuple[Array, Array]:
    low, centres, high = np.quantile(states.coordinates(drawn), [0.16, 0.5, 0.84], axis=1)
    return centres, (high - low) / 2


class VectorTarget(FlatTarget):
    """A density that is not on real vectors is reparameterized. With `keeps_whole`, not if all of it is whole."""

    def __init__(self, law: object, *, keeps_whole: bool = False) -> None:
        super().__init__(law := from_library(law), np.random.default_rng(0), _DRAWS)
        states.require_exact_draws(self.draws, "the target's sample")
        if density := law if isinstance(law, Density) else self.target.density:
            flat = FlatDensity(density, self.draws)
            if (flat.is_charted | flat.is_integer).any() and not (keeps_whole and flat.is_integer.all()):
                super().__init__(Reparameterized(self.target, flat), self.rng, _DRAWS)
        widths = centres_and_widths(self.draws)[1]
        self._steps = max(_DIFFERENCE, np.cbrt(states.precision(self.draws))) * np.where(
            widths > 0, widths, 1
        )

    def on_states(self, run: Run) -> Run:
        """Chains of the user's own states, from chains on this target."""
        return partial(self.target.run, run) if isinstance(self.target, Reparameterized) else run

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
        return self.differences(self.log_density, rows)[:, 0]

    @np.errstate(all="ignore")
    def differences(self, function: Callable[[Array], Array], rows: Array) -> Array:
        """Central ones, of a function with `k` values a row: `(n, k, d)`."""
        nearby = rows[:, None, None] + np.stack([np.diag(self._steps), -np.diag(self._steps)])
        values = function(nearby.reshape(-1, self.dimension)).reshape(len(rows), 2, self.dimension, -1)
        return np.nan_to_num((values[:, 0] - values[:, 1]).mT / (2 * self._steps), posinf=0, neginf=0)
