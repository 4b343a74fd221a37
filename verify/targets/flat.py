"""A target as a function of flat float64 vectors, which is how calculus and other libraries see it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, states
from verify.targets.truncated import as_kernel_target


class FlatTarget:
    """Points have shape `(..., dimension)`. `count` exact draws give the layout and the scale of a state."""

    def __init__(self, law: object, rng: np.random.Generator, count: int) -> None:
        self.target, self.rng = as_kernel_target(law), rng
        if self.target.log_density is None:
            raise UsageError(
                f"the target {self.target!r} has no log density. Pass verify.Target(sample, log_density)."
            )
        self.batch_log_density: Callable[[Batch], Any] = self.target.log_density
        self.draws = self.draw(count)
        self.example: Batch = states.take(self.draws, 0)
        self.dimension = states.dimension(self.draws)

    def draw(self, count: int) -> Batch:
        return states.as_batch(self.target.sample(self.rng, count), count, "the target's sample")

    def flatten(self, batch: Batch) -> Array:
        return states.flatten(batch, self.example)

    def unflatten(self, points: Array) -> Batch:
        return states.unflatten(points, self.example)
