"""Features for faults that smooth, clipped scores cannot show."""

import numpy as np

from verify.core import Array
from verify.statistical.paired.normal_scores import LIMIT
from verify.statistical.priors import VECTOR

_GOLDEN = (np.sqrt(5) - 1) / 2


class OutliersAndParity:
    """Far outliers and, among whole numbers, parity and the weight of single states."""

    def __init__(self, pilot: Array, whole: str) -> None:
        low, high = pilot.min(axis=1, keepdims=True), pilot.max(axis=1, keepdims=True)
        margin = 0.1 * (high - low) + 1e-4 * (abs(low) + abs(high))
        self._low, self._high = low - margin, high + margin
        self._counts = np.flatnonzero((pilot == pilot.round()).all(axis=1) & (abs(pilot).max(axis=1) < 2**31))
        # Irrational multiples scatter neighbouring states over all the bins.
        self._scatter = _GOLDEN * np.sqrt(np.arange(1, len(self._counts) + 1) ** 3) % 1
        self.priors = {f"the rate of far outliers in {whole}": VECTOR["outliers"]}
        if len(self._counts):
            self.priors |= {
                f"the parity of {whole}": VECTOR["parity"],
                f"the probability of some single values of {whole}": VECTOR["single values"],
            }

    def __call__(self, values: Array) -> Array:
        outlier = LIMIT * ((values < self._low) | (values > self._high)).any(axis=0)
        if not len(self._counts):
            return outlier[None]
        counts = values[self._counts].round().clip(-(2**31), 2**31)
        hashed = (self._scatter @ counts + np.sqrt(0.1)) % 1
        return np.stack([outlier, 2 * (counts.sum(axis=0) % 2) - 1, LIMIT * (2 * hashed - 1)])
