"""The exact draws that a check fits its statistics on. They cost no call of the sampler."""

import numpy as np

from verify.core import Array, Batch, states
from verify.core.precision import number_format
from verify.statistical.nonfinite import require_finite
from verify.statistical.paired.ensemble_features import EnsembleFeatures
from verify.statistical.paired.features import FeatureMap, StateFeatures
from verify.statistical.paired.observables import Observables, Observations
from verify.statistical.paired.posterior_features import PosteriorFeatures
from verify.statistical.paired.rounding import StateRounding
from verify.statistical.paired.support import Support
from verify.statistical.paired.transitions import Pairs, Transitions
from verify.statistical.tolerance import LEAST_SCORE, Tolerance

_NUMBERS_IN_PILOT, _NUMBERS_IN_BATCH = 2**19, 2**16  # a batch's arrays then fit in the cache
_BATCH_ROWS, _FURTHER_ROWS = (64, 8192), (256, 32768)  # the least and the most
_FIT_ROWS = {"dear": 512, "narrow": 2048, "usual": 4096}  # correlations and forecasts need the most
_NARROW, _DEAR = 32, 1024  # numbers in a row


class Pilot:
    """Turns batches into scores. Its features are fitted once the first batch has shown the sampler's precision."""

    feature_map: FeatureMap
    tolerance: Tolerance
    scores: Array
    """Of further exact draws: those that the features were fitted on look more typical than they are."""

    def __init__(
        self, transitions: Transitions, observables: Observables, rng: np.random.Generator, wanted: int
    ) -> None:
        walkers = self.walkers = transitions.walkers
        state, data = transitions.start(rng, 7)
        self.dimension, self.names = states.dimension(state), states.coordinate_names(state, observables.name)
        self.is_discrete = not states.has_objects(own := states.original(state)) and not states.precision(own)
        # Data are only summarised, which is cheaper than scoring them.
        width = self.width = walkers * self.dimension + (0 if data is None else states.dimension(data) // 4)
        self.batch_size = int(np.clip(_NUMBERS_IN_BATCH // width, *_BATCH_ROWS))
        self._observables = observables
        is_dear = transitions.start_is_costly or width > _DEAR or walkers > 1
        fit_rows = _FIT_ROWS["dear" if is_dear else "narrow" if width < _NARROW and data is None else "usual"]
        wanted = 0 if transitions.start_is_costly or isinstance(state, states.Summarised) else wanted
        rows = int(np.clip(min(wanted, _NUMBERS_IN_PILOT // width), *_FURTHER_ROWS))
        self._draws = [transitions.start(rng, fit_rows), transitions.start(rng, rows)]

    def _fit(self, first: Pairs) -> None:
        (state, data), further = self._draws
        self._draws = []
        self.state_rounding = StateRounding(state, number_format(first.end, first.start))
        self.tolerance = self.state_rounding.tolerance
        self._support = Support(self._observables, self.state_rounding, state, data)
        observations = self._read(state, data)
        if self.walkers > 1:
            self.feature_map = EnsembleFeatures(observations, self.walkers)
        else:
            self.feature_map = (
                StateFeatures(observations) if data is None else PosteriorFeatures(observations)
            )
        self.scores = self.feature_map.scores(self._read(*further))

    def _read(self, state: Batch, data: Batch | None) -> Observations:
        coordinates, log_density = (
            self.state_rounding.coordinates(state),
            self._support.log_density(state, data),
        )
        return Observations(
            state,
            data,
            coordinates,
            log_density,
            self._observables.read_statistics(state, data),
            self.tolerance.grain,
        )

    def feature_map_for(self, pairs: Pairs) -> FeatureMap:
        if self._draws:
            self._fit(pairs)
        return self.feature_map

    def observations(self, pairs: Pairs) -> list[Observations]:
        return [self._read(state, pairs.data) for state in (pairs.start, pairs.end)]

    def read(self, pairs: Pairs, culprit: str, *, moves: bool = True) -> tuple[Observations, Observations]:
        """The start and the end, or a `Defect`. With `moves`, each end was reached from its start."""
        self.feature_map_for(pairs)
        require_finite(pairs.end, culprit, self._observables.name, pairs.start if moves else None)
        start, end = self.observations(pairs)
        self._support.require(end, culprit, start if moves else None)
        return start, end

    def score(self, pairs: Pairs, culprit: str) -> tuple[Array, Array]:
        start, end = self.read(pairs, culprit)
        return self.feature_map.scores(start), self.feature_map.scores(end)

    def rounding(self, pairs: Pairs) -> float:
        """How far rounding the sampler's output can move a score."""
        precision = max(states.precision(pairs.end), self.tolerance.eps)
        return max(LEAST_SCORE, precision * self.feature_map.magnification)
