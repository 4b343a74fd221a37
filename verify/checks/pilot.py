"""The exact draws that a check fits its statistics on. They cost no call of the sampler."""

import numpy as np

from verify import states
from verify.checks.soundness import Support, require_finite
from verify.checks.transitions import Pairs, Transitions
from verify.checks.watch.ensemble_view import EnsembleView
from verify.checks.watch.posterior_view import PosteriorView
from verify.checks.watch.readings import Probe, Readings
from verify.checks.watch.view import StateView, View
from verify.evidence.scores import Floats
from verify.states import Array, Batch

MOST_ROUNDING = 1e-3
"""Rounding that moves a score by more than this is a fault like any other."""

_NUMBERS_IN_PILOT, _NUMBERS_IN_BATCH = 2**19, 2**16


class Pilot:
    """Fits a view, and then turns batches into scores."""

    def __init__(self, transitions: Transitions, probe: Probe, rng: np.random.Generator, wanted: int) -> None:
        walkers = transitions.walkers
        state, data = transitions.start(rng, 7)
        self.dimension = states.dimension(state)
        # Data are only summarised, which is cheaper than watching them.
        width = walkers * self.dimension + (0 if data is None else states.dimension(data) // 4)
        self.largest_batch = max(64, min(_NUMBERS_IN_BATCH // width, 8192))
        self._probe = probe
        fit_rows = 512 if width > 1024 or walkers > 1 else 2048 if width < 32 and data is None else 4096
        if transitions.start_is_costly:
            fit_rows, wanted = 512, 0
        self._on_simplex = states.map_arrays(_is_on_simplex, state)
        readings = self._read(*transitions.start(rng, fit_rows))
        self._support = Support(probe, readings)
        self.varies = bool(np.ptp(readings.coordinates, axis=1).any())
        self.view: View
        if walkers > 1:
            self.view = EnsembleView(readings, walkers)
        else:
            self.view = StateView(readings) if data is None else PosteriorView(readings)
        # Rows that the view was fitted on look more typical than they are, so these are new.
        rows = max(256, min(wanted, _NUMBERS_IN_PILOT // width, 32768))
        self.scores = self.view.scores(self._read(*transitions.start(rng, rows)))

    def _read(self, state: Batch, data: Batch | None) -> Readings:
        return self._probe.read(states.map_arrays(_resolved, state, self._on_simplex), data)

    def read_scores(self, pairs: Pairs) -> list[Floats]:
        return [self.view.scores(self._read(state, pairs.data)) for state in (pairs.start, pairs.end)]

    def score(self, pairs: Pairs, culprit: str, *, moves: bool = True) -> tuple[Floats, Floats]:
        """The scores before and after. With `moves`, each end was reached from its start."""
        require_finite(pairs.end, culprit, self._probe.name, pairs.start if moves else None)
        start, end = (self._read(state, pairs.data) for state in (pairs.start, pairs.end))
        self._support.require(end, culprit, start if moves else None)
        return self.view.scores(start), self.view.scores(end)

    def rounding(self, pairs: Pairs) -> float:
        """How far rounding the sampler's output can move a score."""
        return max(1e-9, states.precision(pairs.end) * self.view.magnification)


def _is_on_simplex(draws: Array) -> bool:
    return (
        draws.dtype.kind == "f" and draws.ndim > 1 and draws.min() >= 0 and np.allclose(draws.sum(axis=-1), 1)
    )


def _resolved(array: Array, on_simplex: bool) -> Array:
    """Shares of 1 are known only to the rounding of 1. Below that, correct samplers differ: numpy gives 0."""
    if not on_simplex or array.dtype.kind != "f":
        return array
    least = 64 * np.finfo(array.dtype).eps
    return np.where((array >= 0) & (array < least), least, array)
