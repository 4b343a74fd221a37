"""The quantities watched in a model's parameters beside their data."""

from collections import defaultdict

import numpy as np

from verify.core import states
from verify.core.states import Batch
from verify.statistical.paired.features import MAX_JOINT, Quantity, StateView, VectorView, View
from verify.statistical.paired.normal_scores import Floats, NormalScores, Standardised, clipped
from verify.statistical.paired.readings import Readings

_MAX_RAW, _MAX_SUMMARIES, _MAX_COLUMNS = 160, 96, 12


class PosteriorView(View):
    """The parameters, and their surprise: how far they are from what the data predict.

    A step can keep the prior and ignore the data, so the parameters alone say too little. A regression
    on the pilot predicts each parameter's score, and the size of its error, from summaries of the data.
    """

    def __init__(self, pilot: Readings) -> None:
        self._parameters = parameters = StateView(pilot, "theta", "the log likelihood")
        self.dimension, self.magnification = parameters.dimension, parameters.magnification
        names = [each.name for each in parameters.quantities[: self.dimension]]
        pilot_scores = parameters.scores(pilot)[: self.dimension]
        self._forecast = _Forecast(pilot.data, pilot_scores)
        centre, scale = self._forecast(pilot.data)
        surprise = (pilot_scores - centre) / scale
        self.magnification *= float(np.median(1 / scale, axis=1).max())
        given = [f"{name} given the data" for name in names]
        self._surprise = VectorView(surprise, given, "theta given the data", 0.2, pilot.rounding)
        self.shift_response, self.jumps, self.varies = (
            parameters.shift_response,
            parameters.jumps,
            parameters.varies,
        )
        self._centres, self._scales = Standardised(centre), Standardised(np.log(scale), least_scale=0.05)
        self.relaxing = first = len(parameters.quantities)
        if self._surprise.common:
            self.common = first + self._surprise.common[0], self._surprise.common[1]
        self.joint = [first + row for row in self._surprise.joint][:MAX_JOINT]
        share = 1 / self.dimension
        self.quantities = [
            *(Quantity(q.name, 0.35 * q.weight, q.spread_share, q.value) for q in parameters.quantities),
            *(Quantity(q.name, 1.3 * q.weight, q.spread_share) for q in self._surprise.quantities),
            *(Quantity(f"the pull of the data on {name}", 0.15 * share, 0.05) for name in names),
            *(Quantity(f"the widening of {name} with weaker data", 0.02 * share, 0.05) for name in names),
            Quantity("the pull of the data on all of theta", 0.1 * (self.dimension > 1) + 0.001, 0.05),
        ]
        self._last: tuple[Batch, tuple[Floats, Floats]] | None = None

    def scores(self, readings: Readings) -> Floats:
        # A move is read before and after with the same data.
        if self._last is None or self._last[0] is not readings.data:
            self._last = readings.data, self._forecast(readings.data)
        centre, scale = self._last[1]
        own = self._parameters.scores(readings)
        surprise = self._surprise.of((own[: self.dimension] - centre) / scale)
        pull = surprise[: self.dimension] * self._centres(centre)
        widening = (surprise[: self.dimension] ** 2 - 1) * self._scales(np.log(scale)) / np.sqrt(2)
        products = np.vstack([pull, widening, pull.sum(axis=0) / np.sqrt(self.dimension)])
        return np.vstack([own, surprise, clipped(0.7 * products)])

    def stretch_response(self) -> Floats | None:
        return self._parameters.stretch_response()


class _Forecast:
    """Predicts the parameters' scores from data, with the likely size of the error."""

    def __init__(self, data: Batch, scores: Floats) -> None:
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

    def _features(self, raw: Floats, summaries: Floats) -> Floats:
        # Raw data are kept linear far into their tails, where a regression's coefficients still hold.
        linear = clipped((raw - self._raw.centre[:, None]) / self._raw.scale[:, None], 8)
        scores = self._summaries(summaries)
        squares = scores * scores
        return np.vstack([np.ones(raw.shape[1]), linear, scores, squares, squares * scores])

    def __call__(self, data: Batch) -> tuple[Floats, Floats]:
        features = self._features(*_describe(data))
        return self._centre @ features, np.maximum(
            np.exp(clipped(self._log_scale @ features, 20)), self._least
        )


def _describe(data: Batch) -> tuple[Floats, Floats]:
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


def _summarise(table: Floats) -> list[Floats]:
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
