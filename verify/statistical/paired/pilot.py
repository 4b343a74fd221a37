"""The exact draws that a check fits its statistics on. They cost no call of the sampler."""

import numpy as np

from verify.core import states
from verify.core.precision import number_format
from verify.core.states import Batch
from verify.statistical.nonfinite import require_finite
from verify.statistical.paired.ensemble_features import EnsembleView
from verify.statistical.paired.features import StateView, View
from verify.statistical.paired.normal_scores import Floats
from verify.statistical.paired.posterior_features import PosteriorView
from verify.statistical.paired.readings import Probe, Readings
from verify.statistical.paired.rounding import StateRounding
from verify.statistical.paired.support import Support
from verify.statistical.paired.transitions import Pairs, Transitions

MOST_ROUNDING = 1e-3
"""Rounding that moves a score by more than this is a fault like any other."""

_NUMBERS_IN_PILOT, _NUMBERS_IN_BATCH = 2**19, 2**16


class Pilot:
    """Turns batches into scores. Its view is fitted once the first batch has shown the sampler's precision."""

    view: View
    scores: Floats
    """Of further exact draws: those that the view was fitted on look more typical than they are."""

    def __init__(self, transitions: Transitions, probe: Probe, rng: np.random.Generator, wanted: int) -> None:
        walkers = self._walkers = transitions.walkers
        state, data = transitions.start(rng, 7)
        self.dimension, self.names = states.dimension(state), states.coordinate_names(state, probe.name)
        # Data are only summarised, which is cheaper than watching them.
        width = self.width = walkers * self.dimension + (0 if data is None else states.dimension(data) // 4)
        self.largest_batch = max(64, min(_NUMBERS_IN_BATCH // width, 8192))
        self._probe = probe
        fit_rows = 512 if width > 1024 or walkers > 1 else 2048 if width < 32 and data is None else 4096
        if transitions.start_is_costly:
            fit_rows, wanted = 512, 0
        rows = max(256, min(wanted, _NUMBERS_IN_PILOT // width, 32768))
        self._draws = [transitions.start(rng, fit_rows), transitions.start(rng, rows)]

    def _fit(self, first: Pairs) -> None:
        (state, data), further = self._draws
        self._draws = []
        self._rounding = StateRounding(state, number_format(first.end, first.start))
        self._support = Support(self._probe, self._rounding, state, data)
        readings = self._read(state, data)
        if self._walkers > 1:
            self.view = EnsembleView(readings, self._walkers)
        else:
            self.view = StateView(readings) if data is None else PosteriorView(readings)
        self.scores = self.view.scores(self._read(*further))

    def _read(self, state: Batch, data: Batch | None) -> Readings:
        coordinates, log_density = self._rounding.coordinates(state), self._support.log_density(state, data)
        return Readings(
            state, data, coordinates, log_density, self._probe.read_statistics(state, data), self._rounding
        )

    def view_for(self, pairs: Pairs) -> View:
        if self._draws:
            self._fit(pairs)
        return self.view

    def readings(self, pairs: Pairs) -> list[Readings]:
        return [self._read(state, pairs.data) for state in (pairs.start, pairs.end)]

    def read(self, pairs: Pairs, culprit: str, *, moves: bool = True) -> tuple[Readings, Readings]:
        """The start and the end, or a `Defect`. With `moves`, each end was reached from its start."""
        self.view_for(pairs)
        require_finite(pairs.end, culprit, self._probe.name, pairs.start if moves else None)
        start, end = self.readings(pairs)
        self._support.require(end, culprit, start if moves else None)
        return start, end

    def score(self, pairs: Pairs, culprit: str) -> tuple[Floats, Floats]:
        start, end = self.read(pairs, culprit)
        return self.view.scores(start), self.view.scores(end)

    def rounding(self, pairs: Pairs) -> float:
        """How far rounding the sampler's output can move a score."""
        precision = max(states.precision(pairs.end), self._rounding.eps)
        return max(1e-9, precision * self.view.magnification)
