"""The prior weight of every statistic: how likely a fault is to show there first.

Weights set power and cost, and never validity. Within one e-process they are normalised, so weight given
to one statistic is taken from the others. They were tuned on the power benchmark: run it after a change.
"""

from typing import NamedTuple


class Prior(NamedTuple):
    """Of a feature."""

    weight: float
    spread: float = 0.4
    """The part of the weight that goes to the feature's spread rather than its mean."""

    def times(self, factor: float) -> "Prior":
        return Prior(self.weight * factor, self.spread)


# Paired experiments: features. An entry for several features is divided among them.
VECTOR = {
    "coordinates": Prior(0.4),
    "decorrelated": Prior(0.12),
    "widest axis": Prior(0.07, 0.6),
    "narrowest axis": Prior(0.05, 0.7),
    "sum": Prior(0.1, 0.25),
    "distance": Prior(0.2, 0.1),
    "distance beside a log density": Prior(0.05, 0.1),
    "tails": Prior(0.025, 0.05),
    "skew": Prior(0.015, 0.05),
    "neighbours": Prior(0.035, 0.05),
    "log density": Prior(0.25, 0.05),
    "user's statistics": Prior(0.3, 0.3),
    "outliers": Prior(0.02, 0.5),
    "parity": Prior(0.01, 0.5),
    "single values": Prior(0.06, 0.5),
}
ENSEMBLE = {
    "average": Prior(1, 0.3),  # times the weight of one walker's feature
    "spread": Prior(1, 0.1),  # times the weight of that feature's spread
    "likeness": Prior(0.2, 0.05),
    "likeness of neighbours": Prior(0.03, 0.05),
    "likeness of halves": Prior(0.02, 0.05),
    "single walkers": Prior(0.04),
}
WIDENING = Prior(0.02, 0.05)
PARAMETERS, RESIDUALS = 0.35, 1.3
"""Factors on the features of a posterior's parameters, and on those of their distance from the forecast."""

# Paired experiments: sets of statistics. A tuple has an entry for each kind in the set.
MOMENTS, SHAPES, PRODUCTS, WITNESSES = 0.8, 0.13, 0.06, (0.015, 0.01, 0.01)
MOMENT_KINDS = 0.9, 0.92, 0.1, 0.08
"""Of a feature's weight: for its mean and its spread, then for copies of the two with a tight range."""
SHAPE_KINDS = {
    "skew": 0.14,
    "tails": 0.12,
    "ripple": 0.05,
    "tail": 0.04,
    "cut": 0.015,
    "both tails": 0.02,
    "bin": 0.005,
}
LEAST_SHAPE = 0.05
"""Added to a feature's `spread`, which its shapes go by."""
PAIR_WITH_SIZE, ADJACENT_PAIR = 0.1, 0.25
"""A product with a size weighs less than one of two scores. Adjacent ones gain this much for each coordinate."""
DIRECTIONS, ROTATIONS, ROTATIONS_ON_A_LINE = (0.1, 0.03), 0.1, 0.02
NEIGHBOUR_PRODUCTS, REPEATED_DRAWS = (0.05, 0.01), 0.01
FREQUENCIES = 0.15, 0.1
DISPLACEMENTS = 0.15, 0.2, 0.05
DIFFUSE = 0.015
"""For stopping only: many small z-scores taken together."""

MIXING = {"value": 0.5, "size": 0.25, "lower tail": 0.05, "upper tail": 0.05, "learned direction": 0.15}
ESTIMATOR = 0.1
"""For stopping only: as if one statistic among five, so that few correct runs go past `draws`."""
WHOLE_CALLS = 0.02
"""Of alpha. This costs a direct sampler's other statistics 0.02 of the 21 nats that a failure takes."""
DENSITY_TESTS = 0.1
"""Beside 1 for the features: of each of the two tests that a fitted law and a density allow."""
EXCESS, TOTAL_MASS = 0.01, 0.02
"""For stopping only: of those two."""

# Binned experiments. A weight is about how often its statistic may prolong a correct run.
SHARE_OF_ALPHA = {"smooth": 0.59, "intervals": 0.25, "collisions": 0.01, "each other set": 0.025}
SMOOTH = {
    "shift": 0.2,
    "normal score": 0.1,
    "quantile": 0.06,
    "sign": 0.12,
    "stretch that shifts": 0.14,
    "stretch": 0.03,
    "squared normal score": 0.02,
    "distance from the median": 0.008,
    "skew": 0.005,
    "tails": 0.005,
    "ripple": 0.006,
}
INTERVALS = {"tail": 0.001, "middle cut": 0.04, "all windows": 0.03}
"""Cuts in the middle show a step in the density. They move together, so they cost little."""
AUTOCORRELATION = {"next value": 0.005, "next or value": 0.0005, "other": 0.00005}
ATOM, TIES, REPEATED_CALLS, COLLISIONS, PATTERN, COUNT_UNDERDISPERSION = (
    0.02,
    0.005,
    0.005,
    0.005,
    0.005,
    0.001,
)
OUTCOME = 0.005
"""Of a table: for any one outcome being too frequent, and again for one being too rare."""
RESIDUES = 0.002
"""Divided by the square of the modulus."""
EXCUSED = 0.005
"""The most that any statistic keeps where each draw is seen to be the right function of its noise."""
