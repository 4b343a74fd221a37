"""A density on any space, or with whole coordinates, as one on the real vectors that libraries' kernels move."""

from collections.abc import Iterator

import numpy as np

from verify.adapters.stepping import Run
from verify.core import Array, Batch, states
from verify.densities.coordinates import FlatDensity
from verify.targets.target import Target


class Reparameterized(Target):
    """A space gives way to its chart. A whole number is dequantized: it gets uniform noise, and is rounded back."""

    def __init__(self, original: Target, flat: FlatDensity) -> None:
        self.original, self.flat = original, flat
        super().__init__(self._sample, lambda z: flat.log_density(self._rounded(z)))

    def _points(self, rng: np.random.Generator, batch: Batch) -> Array:
        points = self.flat.points(batch)
        return points + self.flat.is_integer * rng.uniform(-0.5, 0.5, points.shape)

    def _rounded(self, z: Array) -> Array:
        return np.where(self.flat.is_integer, np.round(z), z)

    def _sample(self, rng: np.random.Generator, n: int) -> Array:
        draws = self.original.sample(rng, n)
        return self._points(rng, draws).astype(np.float32 if self.flat.eps > np.finfo(float).eps else float)

    def restored(self, z: Array) -> tuple[Batch, Array]:
        """The original states, and the log Jacobian."""
        return self.flat._states(self._rounded(z))

    def run(self, inner: Run, rng: np.random.Generator, start: Batch, data: Batch | None) -> Iterator[Batch]:
        chains = inner(rng, self._points(rng, start), data)
        first = next(chains).copy()
        yield start
        for z in chains:
            # The way there and back would round a state that has not moved.
            stayed = (z == first).all(axis=-1).T
            yield states.where(stayed, start, self.restored(z)[0])

    def __repr__(self) -> str:
        return repr(self.original)
