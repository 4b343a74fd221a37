"""The features of a state, each turned into a bounded score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from verify.core import Array, UsageError, states
from verify.statistical.paired.normal_scores import NormalScores, Standardised, decorrelating
from verify.statistical.paired.observables import Observations
from verify.statistical.paired.outliers import OutliersAndParity
from verify.statistical.priors import VECTOR, Prior

MAX_JOINT = 128
"""Up to this dimension every pair of coordinates is tested. Above it, neighbours and sums are."""


@dataclass(frozen=True)
class Feature:
    name: str
    prior: Prior
    value: Callable[[Array], Array] | None = None
    """Turns scores back into the user's units, if it has any."""
    has_order: bool = True
    """Whether "too high" or "too widely" says anything about it."""


class FeatureMap(ABC):
    """Scores of shape `(features, rows)`, fitted on a pilot. The state's own coordinates come first."""

    features: list[Feature]
    dimension: int
    joint: list[int]
    """Roughly uncorrelated features, whose products and combinations are tested too."""
    magnification: float
    """How far a score can move when the state changes by a relative error of 1."""
    shift_response: Array
    """How far each coordinate's mean score moves when its mean shifts by a standard deviation."""
    jumps: Array
    """For a coordinate with atoms, the range of its score, since a fault must move it in jumps. Otherwise 0."""
    varies: Array
    """Whether each coordinate is more than a constant and its rounding error."""
    relaxing = 0
    """Where the rows start, one for each coordinate, that show how fast a chain forgets."""
    common: tuple[int, float] | None = None
    """The row of their sum, and how far it moves when all coordinates shift by a standard deviation."""

    @abstractmethod
    def scores(self, observations: Observations) -> Array: ...

    def stretch_response(self) -> Array | None:
        """How fast each coordinate's mean squared score grows with the log of its spread."""
        return None


class VectorFeatures(FeatureMap):
    """Coordinates, their decorrelated versions, and sums over them that catch a fault shared by all."""

    def __init__(self, pilot: Array, names: Sequence[str], whole: str, distance: Prior, grain: float) -> None:
        dimension = self.dimension = len(names)
        self._coordinates = fitted = NormalScores(pilot, grain=grain)
        self.magnification = float(((sizes := abs(fitted.centre) + 3 * fitted.scale) / fitted.scale).max())
        self._axes = None
        if 1 < dimension <= MAX_JOINT:
            self._axes = decorrelating(pilot, fitted, grain * self.magnification)
        self.varies = fitted.varies
        self.shift_response, self.jumps = fitted.shift_response(pilot)
        self.features = [
            Feature(name, VECTOR["coordinates"].times(1 / dimension), value=_inverse(fitted, row))
            for row, name in enumerate(names)
        ]
        self.joint = list(range(min(dimension, MAX_JOINT)))
        if self._axes is not None:
            self._rotated = NormalScores(self._rotate(pilot), 1e-6, grain, summed := abs(self._axes) @ sizes)
            self.joint = list(range(dimension, 2 * dimension))
            self.magnification = max(self.magnification, float(summed.max()))
            self.features += [
                *(
                    Feature(
                        f"{name} (decorrelated from the rest)", VECTOR["decorrelated"].times(1 / dimension)
                    )
                    for name in names
                ),
                Feature(f"the widest axis of {whole}", VECTOR["widest axis"]),
                Feature(f"the narrowest axis of {whole}", VECTOR["narrowest axis"]),
            ]
        if dimension > 1:
            self._pooled = Standardised(self._pool(self._single_scores(pilot)))
            self.common = len(self.features), min(dimension / self._pooled.scale[0], dimension**0.5)
            self.features += [
                Feature(f"the sum of all coordinates of {whole}", VECTOR["sum"]),
                Feature(f"the distance of {whole} from its centre", distance),
                Feature(f"the weight of the tails of {whole}", VECTOR["tails"]),
                Feature(f"the skew of {whole}", VECTOR["skew"]),
                Feature(f"the product of neighbouring coordinates of {whole}", VECTOR["neighbours"]),
            ]

    def _rotate(self, values: Array) -> Array:
        assert self._axes is not None
        with np.errstate(all="ignore"):
            return self._axes @ (values - self._coordinates.centre[:, None])

    def _single_scores(self, values: Array) -> Array:
        scores = self._coordinates(values)
        return scores if self._axes is None else np.vstack([scores, self._rotated(self._rotate(values))])

    def _pool(self, scores: Array) -> Array:
        own = scores[: self.dimension]
        white = own if self._axes is None else scores[self.dimension : 2 * self.dimension]
        squares = own * own
        first, second = own.sum(axis=0), squares.sum(axis=0)
        return np.stack(
            [
                first,
                np.cbrt(_dot(white, white)),
                _dot(squares, squares) - 5.6 * second,
                _dot(squares, own) - 3 * first,
                _dot(white[1:], white[:-1]),
            ]
        )

    def of(self, values: Array) -> Array:
        scores = self._single_scores(values)
        return scores if self.dimension == 1 else np.vstack([scores, self._pooled(self._pool(scores))])

    def scores(self, observations: Observations) -> Array:
        return self.of(observations.coordinates)

    def stretch_response(self) -> Array | None:
        return None if self.jumps.any() else self._coordinates.stretch_response()


class StateFeatures(VectorFeatures):
    """A vector, with its log density and the user's statistics."""

    def __init__(self, pilot: Observations, whole: str = "x", density: str = "the log density") -> None:
        distance = VECTOR["distance" if pilot.log_density is None else "distance beside a log density"]
        names = states.coordinate_names(pilot.state, whole)
        super().__init__(pilot.coordinates, names, whole, distance, pilot.grain)
        self._outliers = OutliersAndParity(pilot.coordinates, whole)
        self.features += [
            Feature(name, prior, has_order=False) for name, prior in self._outliers.priors.items()
        ]
        if pilot.log_density is not None:
            self._log_density = Standardised(pilot.log_density[None])
            self.features.append(Feature(density, VECTOR["log density"]))
        if pilot.statistics:
            for name, values in pilot.statistics.items():
                if not np.isfinite(values).all():
                    found = values[~np.isfinite(values)][0]
                    raise UsageError(f"the statistic {name} is {found} on exact draws. Make it finite there.")
            self._statistics = fitted = NormalScores(np.stack([*pilot.statistics.values()]), noise=1e-12)
            self.features += [
                Feature(
                    name, VECTOR["user's statistics"].times(1 / len(pilot.statistics)), _inverse(fitted, row)
                )
                for row, name in enumerate(pilot.statistics)
            ]

    def scores(self, observations: Observations) -> Array:
        parts = [self.of(observations.coordinates), self._outliers(observations.coordinates)]
        if observations.log_density is not None:
            parts.append(self._log_density(observations.log_density[None]))
        if observations.statistics:
            parts.append(self._statistics(np.stack([*observations.statistics.values()])))
        return np.vstack(parts)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->j", first, second)


def _inverse(fitted: NormalScores, row: int) -> Callable[[Array], Array]:
    return lambda scores: fitted.value(row, scores)
