"""Where a kernel's chains start, when its target is a `Density`."""

from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, states
from verify.densities.coordinates import FlatDensity
from verify.densities.density import Density
from verify.densities.truncation import Truncation
from verify.targets.laws import as_target
from verify.targets.libraries import from_library
from verify.targets.target import Target


class Truncated(Target):
    """`log_density` is the target's, p. `sample` gives exact draws from min(p, C q), for a fitted law q.

    The fit has a fixed seed, so that one serves every check of a density. No verdict's validity rests on it.
    """

    def __init__(self, density: Density, walkers: int = 1, **options: Any) -> None:
        if density.start is None:
            raise UsageError(
                f"{density!r} has no start, which a kernel's target needs. Pass one state of finite density, "
                "as in verify.Density(log_density, start=np.zeros(3))."
            )
        self._name, start = repr(density), states.map_arrays(lambda state: state[None], density.start)
        self.flat = flat = FlatDensity(density, states.as_batch(start, 1, "start"))
        if found := flat.off_space(start):
            raise UsageError(f"start={states.describe(density.start)} is not on its space: {found[1]}.")
        # Two rows show a function that takes one state, where one row could pass for it.
        flat.require_defined(twice := states.concatenate([start, start]))
        if not np.isfinite(value := flat.at_states(twice)[0]):
            raise UsageError(
                f"log_density is {value} at start={states.describe(density.start)}. Start where it is finite."
            )
        with np.errstate(all="ignore"):
            self.truncation = Truncation(
                flat, flat.points(start)[0], np.random.default_rng(0), walkers, **options
            )
        super().__init__(self._sample, density.log_density, density.grad)

    def _sample(self, rng: np.random.Generator, n: int) -> Batch:
        return self.flat.states(self.truncation.sample(rng, n))

    def log_weight(self, batch: Batch) -> Array:
        """The log of p over min(p, C q): what the draws lack at these states."""
        points = self.flat.points(batch)
        whole = points[:, self.flat.is_integer]
        if (fractions := np.isfinite(whole) & (whole != whole.round())).any():
            name = np.array(self.flat.names)[self.flat.is_integer][fractions.any(axis=0).argmax()]
            raise UsageError(
                f"the kernel moved {name} to {whole[fractions][0]:g}, but its start is a whole number, so the density "
                "was taken to be discrete there. For a real coordinate, start where the density is finite "
                "nearby, and write it as a float: 0.0 and not 0."
            )
        return self.truncation.log_weight(points)

    def __repr__(self) -> str:
        return self._name


def as_kernel_target(law: object, walkers: int = 1) -> Target:
    """As `as_target`, for callers that need typical states, or that allow for the weights of `Truncated`."""
    if not isinstance(law := from_library(law), Density):
        return as_target(law)
    if walkers not in law.fits:
        law.fits[walkers] = Truncated(law, walkers)
    return law.fits[walkers]
