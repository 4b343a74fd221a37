"""All the statistics of a paired experiment as one e-process, and what they show in words and pictures."""

from dataclasses import dataclass, replace

import numpy as np

from verify.core import Array, figures
from verify.evalues import stopping
from verify.evalues.control_variates import ControlVariates
from verify.evalues.means import MeanEProcess
from verify.statistical import priors
from verify.statistical.paired.drift import Moments, PairProducts, edge_text
from verify.statistical.paired.features import FeatureMap
from verify.statistical.paired.normal_scores import LIMIT
from verify.statistical.paired.statistic_set import BINS, EDGES, Description, Move, StatisticSet, Sums

_CLEAR_EVIDENCE = 2.5  # a log e-value that a correct run seldom reaches


@dataclass(frozen=True)
class Discrepancy:
    """The statistic that speaks most against the sampler."""

    description: Description
    is_drift: bool
    """Whether it shows a change of law, rather than one of the check's further statistics."""
    before: float
    after: float
    error: float

    def sentence(self, after: str, before: str) -> str:
        scale, unit = (100, "%") if self.description.is_share else (1, "")
        digits = int(np.clip(1 - np.floor(np.log10(scale * self.error + 1e-300)), 2, 9))
        old, new, change, error = (
            f"{scale * value:.{digits}f}{unit}"
            for value in (self.before, self.after, abs(self.after - self.before), 2 * self.error)
        )
        said = self.description
        what = said.what[0].upper() + said.what[1:] if said.what.startswith(("the ", "a ")) else said.what
        way = said.faults[int(self.after > self.before)]
        return (
            f"{what} is {way}: {said.measure}{new} {after} and {old} {before}, a gap of {change} ± {error}."
        )


class Comparison(MeanEProcess):
    """Compares scores before and after a move."""

    def __init__(
        self,
        feature_map: FeatureMap,
        pilot: Array,
        drift: list[StatisticSet],
        further: list[StatisticSet],
        *,
        symmetric: bool,
    ) -> None:
        self.feature_map = feature_map
        self._sets = drift + further
        self._starts = np.cumsum([0, *(len(each.weights) for each in self._sets)])
        self._moments_end = len(drift[0].weights)
        self._products = [
            slice(*self._starts[index : index + 2])
            for index, each in enumerate(drift)
            if isinstance(each, PairProducts)
        ]
        self._drift_end = int(self._starts[len(drift)])
        weights, spans = zip(*((each.weights, each.spans) for each in self._sets), strict=True)
        super().__init__(np.concatenate(weights), np.concatenate(spans), symmetric=symmetric)
        self._sensitivities = np.concatenate([each.spans * each.steepness / LIMIT for each in self._sets])
        moments = zip(*(each.moments(pilot) for each in self._sets), strict=True)
        self.set_pilot(pilot.shape[1], *map(np.concatenate, moments))
        self._transition_counts = np.zeros((len(feature_map.features), BINS, BINS))
        self._controls: ControlVariates | None = None

    def allow_for(self, rounding: float) -> None:
        """Ignore what rounding that moves a score this far can do."""
        self.slack = rounding * self._sensitivities

    def observe(self, move: Move, normals: Array | None, *, by_call: bool, may_share: bool) -> None:
        before, after = move.before, move.after
        # Where rows share a choice, a few calls can make any statistic look clearly wrong.
        if not may_share and (pursued := self._pursued()) is not None:
            part = Move(before[pursued], after[pursued], [], calls=move.calls, ratios=move.ratios)
            columns = np.add.outer(len(before) * np.arange(Moments.KINDS), pursued).ravel()
            self._add_move(columns, move, self._sets[0].sums(part), by_call)
            self._transition_counts[pursued] += part.transition_counts
            return
        old, totals, squares = map(
            np.concatenate, zip(*(each.sums(move) for each in self._sets), strict=True)
        )
        self._add_move(slice(None), move, (old, totals, squares), by_call)
        for each in self._sets:
            each.learn(move)
        self._transition_counts += move.transition_counts
        if normals is not None:
            self._controls = self._controls or ControlVariates(
                len(before), self.feature_map.joint, len(normals)
            )
            self._controls.add(before, after, normals)
            self.set_explained(*self._controls.explained())

    def _add_move(self, columns: Array | slice, move: Move, sums: Sums, by_call: bool) -> None:
        self.add(columns, move.before.shape[1], *sums, by_call=by_call)

    def call_means(self, columns: Array, move: Move) -> Array:
        """The mean term of some statistics in each call. It adds no evidence."""
        owners = np.searchsorted(self._starts, columns, side="right") - 1
        totals = {owner: self._sets[owner].sums(move)[1] for owner in set(owners)}
        chosen = [
            totals[owner][column - self._starts[owner]] for owner, column in zip(owners, columns, strict=True)
        ]
        return np.array(chosen) * move.calls / move.before.shape[1]

    def _pursued(self) -> Array | None:
        """Once a mean or a spread looks clearly wrong, time goes only to the features that show it best."""
        columns, evidence = self.leaders
        if evidence[0] < _CLEAR_EVIDENCE or columns[0] >= self._moments_end:
            return None
        best = [*columns[columns < self._moments_end][:3], self._worst_coordinate()[0]]
        return np.unique(np.remainder(best, len(self.feature_map.features)))

    def _worst_coordinate(self) -> tuple[int, float]:
        """The mean or spread of one coordinate that is furthest off, and its z-score."""
        columns = np.add.outer(
            [0, len(self.feature_map.features)], np.arange(self.feature_map.dimension)
        ).ravel()
        scores = abs(self.total[columns]) / np.sqrt(self.squares[columns] + 1e-300)
        return int(columns[scores.argmax()]), float(scores.max())

    def has_fault_in_sight(self) -> bool:
        return self.leaders[1][0] >= _CLEAR_EVIDENCE or super().has_fault_in_sight()

    def is_suspicious(self, progress: float) -> bool:
        scores, information = self.controlled_z_scores(), self.information(progress)
        if stopping.suspicious(scores, self.weights, information):
            return True
        count, joint = len(self.feature_map.features), self.feature_map.joint
        if len(joint) < 4:
            return False
        # Many small scores together: go on, so that the learned witnesses get their chance.
        groups = [scores[kind * count :][joint] for kind in (Moments.MEAN, Moments.SQUARE)]
        groups += [scores[columns] for columns in self._products]
        pooled = [np.sqrt(2 * group @ group) - np.sqrt(2 * len(group) - 1) for group in groups]
        return stopping.suspicious(pooled, priors.DIFFUSE, information[joint].mean())

    def detectable(self, kind: int, rows: int, limit: int, alpha: float, most_calls: int | None) -> Array:
        """For each coordinate, the change in its mean score or square that fails 9 runs in 10."""
        columns = kind * len(self.feature_map.features) + np.arange(self.feature_map.dimension)
        noticed = self.noticed(columns, rows, self.feature_map.jumps)
        return np.maximum(noticed, self.provable(columns, limit, alpha, most_calls))

    def could_be_due_to(self, share: float) -> bool:
        """Whether this share of rows, if they went wholly wrong, could give every leading statistic its mean."""
        columns = self.leaders[0]
        return bool((abs(self.total / self.rows)[columns] <= 2 * share * self.spans[columns]).all())

    def drift_log_evidence(self) -> float:
        """Of a change of law alone."""
        return float(np.logaddexp.reduce(self.rank(slice(self._drift_end))[1]))

    def discrepancies(self) -> list[Discrepancy]:
        """The strongest, then the coordinate that stands out most if that says more about where to look."""
        (columns, evidence), (drifts, drift_evidence) = (
            self.leaders,
            self.rank(slice(self._drift_end)),
        )
        # A change of law is the graver fault, so it is named whenever it is clear too.
        leader = drifts[0] if drift_evidence[0] > min(evidence[0] / 2, 8) else columns[0]
        found = self._discrepancy(int(leader if evidence[0] > 0 else self.promise().argmax()))
        column, score = self._worst_coordinate()
        stands_out = score > 1.5 + np.sqrt(2 * np.log(2 * self.feature_map.dimension))
        if (
            found.is_drift
            and stands_out
            and found.description.feature not in range(self.feature_map.dimension)
        ):
            return [found, self._discrepancy(column)]
        return [found]

    def _discrepancy(self, column: int) -> Discrepancy:
        each = int(np.searchsorted(self._starts, column, side="right")) - 1
        before, change, square = (
            sums[column] / self.rows[column] for sums in (self.before, self.total, self.squares)
        )
        said = self._sets[each].describe(column - int(self._starts[each]))
        if said.feature is not None and not (feature := self.feature_map.features[said.feature]).has_order:
            said = replace(
                said, what=feature.name, faults=("wrong", "wrong"), measure="a statistic of it is "
            )
        return Discrepancy(
            said,
            column < self._drift_end,
            before,
            before + change,
            np.sqrt(max(square - change**2, 0) / self.rows[column]),
        )

    def histogram(self, row: int, y_label: str) -> figures.Figure:
        """How each bin of one feature gains or loses, with the band that noise stays in."""
        transition_counts, feature = self._transition_counts[row], self.feature_map.features[row]
        before, after = transition_counts.sum(axis=1), transition_counts.sum(axis=0)
        seen = np.flatnonzero(before + after)
        noise = (
            3
            * np.sqrt(before + after - 2 * transition_counts.diagonal())[seen]
            * 100
            / transition_counts.sum()
        )
        change = (after - before)[seen] * 100 / transition_counts.sum()
        centres = (EDGES[1:] + EDGES[:-1])[seen] / 2
        if feature.value is None:
            labels, axis = [f"{centre:.1f}" for centre in centres], f"score of {feature.name}"
        else:
            labels, axis = [f"{value:.3g}" for value in feature.value(centres)], feature.name
            if len(set(labels)) < len(labels):
                labels = [edge_text(feature, centre) for centre in centres]
        return figures.band(labels, change, 0 * change, -noise, noise, x_label=axis, y_label=y_label)
