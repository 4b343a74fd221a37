"""Slice sampling with stepping out and shrinkage: PRML (11.51) and figure 11.13."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from reference._common import Array, Function, Step, require_count, require_positive

_MOST_SHRINKS = 500  # leaves about 1e-100 of a window
InSlice = Callable[[Array, Array], Array]
"""Whether the given chains, moved by the given offsets along their axes, are in their slices."""


def kernel(log_density: Function, width: float, max_steps: int = 16) -> Step:
    """Update one coordinate, which each chain picks for itself, in a window of up to `max_steps` widths."""
    require_positive(width=width)
    require_count(1, max_steps=max_steps)

    def slice_sampling(rng: Generator, x: Array) -> Array:
        n, d = x.shape
        axes = rng.integers(d, size=(n, 1)) == np.arange(d)
        log_level = log_density(x) - rng.standard_exponential(n)
        if not np.isfinite(log_level).all():
            raise ValueError(
                f"the log density must be finite at the start {x[np.isfinite(log_level).argmin()]}."
            )

        def in_slice(chains: Array, offsets: Array) -> Array:
            return log_density(x[chains] + offsets[:, None] * axes[chains]) >= log_level[chains]

        # The window and the budget of steps are both split at random, or the move is not reversible.
        left, steps_left = -width * rng.random((n,)), rng.integers(max_steps, size=(n,))
        right = _step_out(in_slice, left + width, width, max_steps - 1 - steps_left)
        left = _step_out(in_slice, left, -width, steps_left)
        return x + _shrink(rng, in_slice, left, right)[:, None] * axes

    return slice_sampling


def _step_out(in_slice: InSlice, ends: Array, stride: float, budget: Array) -> Array:
    chains, steps = np.arange(len(ends)), 0
    while len(chains := chains[budget[chains] > steps]):
        chains, steps = chains[in_slice(chains, ends[chains])], steps + 1
        ends[chains] += stride
    return ends


def _shrink(rng: Generator, in_slice: InSlice, left: Array, right: Array) -> Array:
    """Draw from each window until a draw is in the slice. Each miss becomes an end of the window."""
    offsets, chains = np.empty(len(left)), np.arange(len(left))
    for _ in range(_MOST_SHRINKS):
        offsets[chains] = tried = left + (right - left) * rng.random(len(chains))
        missed = np.flatnonzero(~in_slice(chains, tried))
        left, right = np.where(tried < 0, tried, left)[missed], np.where(tried < 0, right, tried)[missed]
        if not len(chains := chains[missed]):
            return offsets
    raise ValueError("a window shrank to nothing. The log density must give the same value on every call.")
