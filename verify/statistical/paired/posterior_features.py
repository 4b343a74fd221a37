"""The features of a model's parameters beside their data."""

from collections import defaultdict

import numpy as np

from verify.core import Array, Batch, states
from verify.statistical.paired.features import MAX_JOINT, Feature, FeatureMap, StateFeatures, VectorFeatures
from verify.statistical.paired.normal_scores import NormalScores, Standardised, clipped
from verify.statistical.paired.observables import Observations
from verify.statistical.priors import PARAMETERS, RESIDUALS, VECTOR, WIDENING

_MAX_RAW, _MAX_SUMMARIES, _MAX_COLUMNS = 160, 96, 12


class PosteriorFeatures(FeatureMap):
    """The parameters, and their residuals: how far they are from what the data predict.

    A step can keep the prior and ignore the data, so the parameters alone say too little. A regression
    on the pilot predicts each parameter's score, and the size of its error, from summaries of the data.
    """

    def __init__(self, pilot: Observations) -> None:
        self._parameters = parameters = StateFeatures(pilot, "theta", "the log likelihood")
        self.dimension, self.magnification = parameters.dimension, parameters.magnification
        names = [each.name for each in parameters.features[: self.dimension]]
        pilot_scores = parameters.scores(pilot)[: self.dimension]
        self._forecast = _Forecast(pilot.data, pilot_scores)
        centre, scale = self._forecast(pilot.data)
        residuals = (pilot_scores - centre) / scale
        self.magnification *= float(np.median(1 / scale, axis=1).max())
        given = [f"{name} given the data" for name in names]
        self._residuals = VectorFeatures(
            residuals, given, "theta given the data", VECTOR["distance"], pilot.grain
        )
        self.shift_response, self.jumps, self.varies = (
            parameters.shift_response,
            parameters.jumps,
            parameters.varies,
        )
        self._scales = Standardised(np.log(scale), least_scale=0.05)
        self.relaxing = first = len(parameters.features)
        if self._residuals.common:
            self.common = first + self._residuals.common[0], self._residuals.common[1]
        self.joint = [first + row for row in self._residuals.joint][:MAX_JOINT]
        self.features = [
            *(Feature(q.name, q.prior.times(PARAMETERS), q.value) for q in parameters.features),
            *(Feature(q.name, q.prior.times(RESIDUALS)) for q in self._residuals.features),
            *(
                Feature(f"the widening of {name} with weaker data", WIDENING.times(1 / len(names)))
                for name in names
            ),
        ]
        self._last: tuple[Batch, tuple[Array, Array]] | None = None

    def scores(self, observations: Observations) -> Array:
        # A move is read before and after with the same data.
        if self._last is None or self._last[0] is not observations.data:
            self._last = observations.data, self._forecast(observations.data)
        centre, scale = self._last[1]
        own = self._parameters.scores(observations)
        residuals = self._residuals.of((own[: self.dimension] - centre) / scale)
        widening = (residuals[: self.dimension] ** 2 - 1) * self._scales(np.log(scale)) / np.sqrt(2)
        return np.vstack([own, residuals, clipped(0.7 * widening)])

    def stretch_response(self) -> Array | None:
        return self._parameters.stretch_response()


class _Forecast:
    """Predicts the parameters' scores from data, with the likely size of the error."""

    def __init__(self, data: Batch, scores: Array) -> None:
        raw, summaries = _describe(data)
        self._raw, self._summaries = Standardised(raw, least_scale=1e-100), NormalScores(summaries)
        features = self._features(raw, summaries)
        gram = features @ features.T
        gram[np.diag_indices_from(gram)] += 1e-3
        self._centre = np.linalg.solve(gram, features @ scores.T).T
        errors = abs(scores - self._centre @ features)
        self._least = 0.2 * np.median(errors, axis=1, keepdims=True) + 1e-4
        # A noisy scale does more harm than a missed one, so this fit is shrunk harder.
        gram[np.diag_indices_from(gram)] += np.r_[0, np.full(len(gram) - 1, 100)]
        self._log_scale = np.linalg.solve(gram, features @ np.log(errors + self._least).T).T

    def _features(self, raw: Array, summaries: Array) -> Array:
        # Raw data are kept linear far into their tails, where a regression's coefficients still hold.
        linear = clipped((raw - self._raw.centre[:, None]) / self._raw.scale[:, None], 8)
        scores = self._summaries(summaries)
        squares = scores * scores
        return np.vstack([np.ones(raw.shape[1]), linear, scores, squares, squares * scores])

    def __call__(self, data: Batch) -> tuple[Array, Array]:
        features = self._features(*_describe(data))
        return self._centre @ features, np.maximum(
            np.exp(clipped(self._log_scale @ features, 20)), self._least
        )


def _describe(data: Batch) -> tuple[Array, Array]:
    """The data's own numbers, and summaries of them: both `(features, rows)`."""
    by_length = defaultdict(list)
    summaries = []
    parts = [clipped(np.nan_to_num(array.astype(float)), 1e100) for _, array in states.arrays(data)]
    for array in parts:
        table = array.reshape(len(array), array.shape[1] if array.ndim > 1 else 1, -1)
        if table.shape[1] > 1:
            by_length[table.shape[1]].append(table[..., :_MAX_COLUMNS])
            summaries.append(table[..., _MAX_COLUMNS : 5 * _MAX_COLUMNS].mean(axis=1).T)
        if table.shape[2] > 1 and 1 < table.shape[1] <= 4 * _MAX_COLUMNS:  # this axis may list groups
            summaries.append(table.mean(axis=2).T)
    for tables in by_length.values():
        summaries += _summarise(np.concatenate(tables, axis=2)[..., :_MAX_COLUMNS])
    raw = np.vstack([array.reshape(len(array), -1)[:, :_MAX_RAW].T for array in parts])[:_MAX_RAW]
    if len(raw) <= _MAX_COLUMNS or not summaries:
        summaries.append(raw)
    return raw, np.vstack(summaries)[:_MAX_SUMMARIES]


def _summarise(table: Array) -> list[Array]:
    """Common sufficient statistics of observations `(rows, observations, variables)`."""
    mean = table.mean(axis=1)
    centred, ordered = table - mean[:, None], np.sort(table, axis=1)
    variance = np.einsum("nik,nik->nk", centred, centred)
    summaries = [
        mean,
        variance,
        np.einsum("nik,nik->nk", table, table),
        np.einsum("nik,nik->nk", centred[:, 1:], centred[:, :-1]) / (variance + 1e-100),
        np.log(abs(table) + 1e-100).mean(axis=1),
        *(ordered[:, index] for index in (0, table.shape[1] // 2, -1)),
    ]
    if table.shape[2] > 1:
        first, second = np.triu_indices(table.shape[2], 1)
        slopes = (centred.swapaxes(1, 2) @ centred)[:, first, second] / (variance[:, first] + 1e-100)
        summaries.insert(2, slopes)
    return [summary.T for summary in summaries]
