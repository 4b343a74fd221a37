"""The quantities watched in a state, each turned into a bounded score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from verify.core import states
from verify.core.errors import UsageError
from verify.statistical.paired.normal_scores import Floats, NormalScores, Standardised, decorrelating
from verify.statistical.paired.outliers import Oddities
from verify.statistical.paired.readings import Readings
from verify.statistical.paired.rounding import StateRounding

MAX_JOINT = 128
"""Up to this dimension every pair of coordinates is watched. Above it, neighbours and sums are."""


@dataclass(frozen=True)
class Quantity:
    name: str
    weight: float
    """Its prior share: how likely a fault is to show here first."""
    spread_share: float = 0.4
    """The part of that share that goes to its spread rather than its mean."""
    value: Callable[[Floats], Floats] | None = None
    """Turns scores back into the user's units, if it has any."""
    has_order: bool = True
    """Whether "too high" or "too widely" says anything about it."""


class View(ABC):
    """Scores of shape `(quantities, rows)`, fitted on a pilot. The state's own coordinates come first."""

    quantities: list[Quantity]
    dimension: int
    joint: list[int]
    """Roughly uncorrelated quantities, whose products and combinations are watched too."""
    magnification: float
    """How far a score can move when the state changes by a relative error of 1."""
    shift_response: Floats
    """How far each coordinate's mean score moves when its mean shifts by a standard deviation."""
    jumps: Floats
    """For a coordinate with atoms, the range of its score, since a fault must move it in jumps. Otherwise 0."""
    varies: Floats
    """Whether each coordinate is more than a constant and its rounding error."""
    relaxing = 0
    """Where the rows start, one for each coordinate, that show how fast a chain forgets."""
    common: tuple[int, float] | None = None
    """The row of their sum, and how far it moves when all coordinates shift by a standard deviation."""

    @abstractmethod
    def scores(self, readings: Readings) -> Floats: ...

    def stretch_response(self) -> Floats | None:
        """How fast each coordinate's mean squared score grows with the log of its spread."""
        return None


class VectorView(View):
    """Coordinates, their decorrelated versions, and sums over them that catch a fault shared by all."""

    def __init__(
        self, pilot: Floats, names: Sequence[str], whole: str, radius_weight: float, rounding: StateRounding
    ) -> None:
        dimension = self.dimension = len(names)
        self._coordinates = fitted = NormalScores(pilot, grain=rounding.grain)
        self.magnification = float(((sizes := abs(fitted.centre) + 3 * fitted.scale) / fitted.scale).max())
        self._axes = None
        if 1 < dimension <= MAX_JOINT:
            self._axes = decorrelating(pilot, fitted, rounding.grain * self.magnification)
        self.varies = fitted.varies
        self.shift_response, self.jumps = fitted.shift_response(pilot)
        self.quantities = [
            Quantity(name, 0.4 / dimension, value=_inverse(fitted, row)) for row, name in enumerate(names)
        ]
        self.joint = list(range(min(dimension, MAX_JOINT)))
        if self._axes is not None:
            self._rotated = NormalScores(
                self._rotate(pilot), 1e-6, rounding.grain, summed := abs(self._axes) @ sizes
            )
            self.joint = list(range(dimension, 2 * dimension))
            self.magnification = max(self.magnification, float(summed.max()))
            self.quantities += [
                *(Quantity(f"{name} (decorrelated from the rest)", 0.12 / dimension) for name in names),
                Quantity(f"the widest axis of {whole}", 0.07, 0.6),
                Quantity(f"the narrowest axis of {whole}", 0.05, 0.7),
            ]
        if dimension > 1:
            self._pooled = Standardised(self._pool(self._single_scores(pilot)))
            self.common = len(self.quantities), min(dimension / self._pooled.scale[0], dimension**0.5)
            self.quantities += [
                Quantity(f"the sum of all coordinates of {whole}", 0.1, 0.25),
                Quantity(f"the overall spread of {whole}", 0.04, 0.05),
                Quantity(f"the distance of {whole} from its centre", radius_weight, 0.1),
                Quantity(f"the weight of the tails of {whole}", 0.025, 0.05),
                Quantity(f"the skew of {whole}", 0.015, 0.05),
                Quantity(f"the product of neighbouring coordinates of {whole}", 0.035, 0.05),
            ]

    def _rotate(self, values: Floats) -> Floats:
        assert self._axes is not None
        with np.errstate(all="ignore"):
            return self._axes @ (values - self._coordinates.centre[:, None])

    def _single_scores(self, values: Floats) -> Floats:
        scores = self._coordinates(values)
        return scores if self._axes is None else np.vstack([scores, self._rotated(self._rotate(values))])

    def _pool(self, scores: Floats) -> Floats:
        own = scores[: self.dimension]
        white = own if self._axes is None else scores[self.dimension : 2 * self.dimension]
        squares = own * own
        first, second = own.sum(axis=0), squares.sum(axis=0)
        return np.stack(
            [
                first,
                second,
                np.cbrt(_dot(white, white)),
                _dot(squares, squares) - 5.6 * second,
                _dot(squares, own) - 3 * first,
                _dot(white[1:], white[:-1]),
            ]
        )

    def of(self, values: Floats) -> Floats:
        scores = self._single_scores(values)
        return scores if self.dimension == 1 else np.vstack([scores, self._pooled(self._pool(scores))])

    def scores(self, readings: Readings) -> Floats:
        return self.of(readings.coordinates)

    def stretch_response(self) -> Floats | None:
        return None if self.jumps.any() else self._coordinates.stretch_response()


class StateView(VectorView):
    """A vector, with its log density and the user's statistics."""

    def __init__(self, pilot: Readings, whole: str = "x", density: str = "the log density") -> None:
        has_density = pilot.log_density is not None
        names = states.coordinate_names(pilot.state, whole)
        super().__init__(pilot.coordinates, names, whole, 0.05 if has_density else 0.2, pilot.rounding)
        self._oddities = Oddities(pilot.coordinates, whole)
        self.quantities += [
            Quantity(name, weight, 0.5, has_order=False) for name, weight in self._oddities.weights.items()
        ]
        if pilot.log_density is not None:
            self._log_density = Standardised(pilot.log_density[None])
            self.quantities.append(Quantity(density, 0.25, 0.05))
        if pilot.statistics:
            for name, values in pilot.statistics.items():
                if not np.isfinite(values).all():
                    found = values[~np.isfinite(values)][0]
                    raise UsageError(f"the statistic {name} is {found} on exact draws. Make it finite there.")
            self._statistics = fitted = NormalScores(np.stack([*pilot.statistics.values()]), noise=1e-12)
            self.quantities += [
                Quantity(name, 0.3 / len(pilot.statistics), 0.3, _inverse(fitted, row))
                for row, name in enumerate(pilot.statistics)
            ]

    def scores(self, readings: Readings) -> Floats:
        parts = [self.of(readings.coordinates), self._oddities(readings.coordinates)]
        if readings.log_density is not None:
            parts.append(self._log_density(readings.log_density[None]))
        if readings.statistics:
            parts.append(self._statistics(np.stack([*readings.statistics.values()])))
        return np.vstack(parts)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second)


def _inverse(fitted: NormalScores, row: int) -> Callable[[Floats], Floats]:
    return lambda scores: fitted.value(row, scores)
