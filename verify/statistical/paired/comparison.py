"""All the families of one check on one ledger, and what they show in words and pictures."""

from dataclasses import dataclass, replace

import numpy as np

from verify.core import figures
from verify.evalues import stopping
from verify.evalues.control_variates import NoiseControls
from verify.evalues.means import Ledger
from verify.statistical.paired.drift import Moments, drift_families, edge_text
from verify.statistical.paired.features import View
from verify.statistical.paired.normal_scores import LIMIT, Floats
from verify.statistical.paired.statistic_set import BINS, EDGES, Description, Family, Move

_DIFFUSE_WEIGHT = 0.015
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


class Comparison:
    """Compares scores before and after a move."""

    def __init__(self, view: View, pilot: Floats, further: list[Family], *, symmetric: bool) -> None:
        self.view = view
        drift = drift_families(view)
        self._families = drift + further
        self._starts = np.cumsum([0, *(len(family.weights) for family in self._families)])
        self._drift_end = int(self._starts[len(drift)])
        weights, spans = zip(*((family.weights, family.spans) for family in self._families), strict=True)
        self.ledger = Ledger(np.concatenate(weights), np.concatenate(spans), symmetric=symmetric)
        self._sensitivities = np.concatenate([each.spans * each.steepness / LIMIT for each in self._families])
        moments = zip(*(family.moments(pilot) for family in self._families), strict=True)
        self.ledger.set_pilot(pilot.shape[1], *map(np.concatenate, moments))
        self._flows = np.zeros((len(view.quantities), BINS, BINS))
        self._controls: NoiseControls | None = None

    def allow_for(self, rounding: float) -> None:
        """Ignore what rounding that moves a score this far can do."""
        self.ledger.slack = rounding * self._sensitivities

    def observe(self, move: Move, noise: Floats | None, *, by_call: bool, may_share: bool) -> None:
        before, after = move.before, move.after
        # Where rows share a choice, a few calls can make any statistic look clearly wrong.
        if not may_share and (pursued := self._pursued()) is not None:
            part = Move(before[pursued], after[pursued], [], calls=move.calls)
            columns = np.add.outer(len(before) * np.arange(Moments.KINDS), pursued).ravel()
            self.ledger.add(columns, before.shape[1], *self._families[0].sums(part), by_call=by_call)
            self._flows[pursued] += part.flows
            return
        sums = zip(*(family.sums(move) for family in self._families), strict=True)
        self.ledger.add(slice(None), before.shape[1], *map(np.concatenate, sums), by_call=by_call)
        for family in self._families:
            family.learn(move)
        self._flows += move.flows
        if noise is not None:
            self._controls = self._controls or NoiseControls(len(before), self.view.joint, len(noise))
            self._controls.add(before, after, noise)
            self.ledger.set_explained(*self._controls.explained())

    def call_means(self, columns: Floats, move: Move) -> Floats:
        """The mean term of some statistics in each call. It places no bet."""
        owners = np.searchsorted(self._starts, columns, side="right") - 1
        totals = {owner: self._families[owner].sums(move)[1] for owner in set(owners)}
        chosen = [
            totals[owner][column - self._starts[owner]] for owner, column in zip(owners, columns, strict=True)
        ]
        return np.array(chosen) * move.calls / move.before.shape[1]

    def _pursued(self) -> Floats | None:
        """Once a mean or a spread looks clearly wrong, time goes only to the quantities that show it best."""
        columns, evidence = self.ledger.leaders
        if evidence[0] < _CLEAR_EVIDENCE or columns[0] >= self._starts[1]:
            return None
        best = [*columns[columns < self._starts[1]][:3], self._worst_coordinate()[0]]
        return np.unique(np.remainder(best, len(self.view.quantities)))

    def _worst_coordinate(self) -> tuple[int, float]:
        """The mean or spread of one coordinate that is furthest off, and its z-score."""
        columns = np.add.outer([0, len(self.view.quantities)], np.arange(self.view.dimension)).ravel()
        scores = abs(self.ledger.total[columns]) / np.sqrt(self.ledger.squares[columns] + 1e-300)
        return int(columns[scores.argmax()]), float(scores.max())

    def has_fault_in_sight(self) -> bool:
        ledger = self.ledger
        return ledger.leaders[1][0] >= _CLEAR_EVIDENCE or stopping.in_plain_sight(
            ledger.raw_scores(), ledger.weights
        )

    def is_suspicious(self, progress: float) -> bool:
        scores, information = self.ledger.scores(), self.ledger.information(progress)
        if stopping.suspicious(scores, self.ledger.weights, information):
            return True
        count, joint = len(self.view.quantities), self.view.joint
        if len(joint) < 4:
            return False
        # Many small scores together: go on, so that the learned witnesses get their chance.
        groups = [scores[kind * count :][joint] for kind in (Moments.MEAN, Moments.SQUARE)]
        groups.append(scores[self._starts[2] : self._starts[3]])
        pooled = [np.sqrt(2 * group @ group) - np.sqrt(2 * len(group) - 1) for group in groups]
        return stopping.suspicious(pooled, _DIFFUSE_WEIGHT, information[joint].mean())

    def detectable(self, kind: int, rows: int, limit: int, alpha: float, most_calls: int | None) -> Floats:
        """For each coordinate, the change in its mean score or square that fails 9 runs in 10."""
        columns = kind * len(self.view.quantities) + np.arange(self.view.dimension)
        noticed = self.ledger.noticed(columns, rows, self.view.jumps)
        return np.maximum(noticed, self.ledger.provable(columns, limit, alpha, most_calls))

    def could_be_due_to(self, share: float) -> bool:
        """Whether this share of rows, if they went wholly wrong, could give every leading statistic its mean."""
        ledger, columns = self.ledger, self.ledger.leaders[0]
        return bool((abs(ledger.total / ledger.rows)[columns] <= 2 * share * ledger.spans[columns]).all())

    def discrepancies(self) -> list[Discrepancy]:
        """The strongest, then the coordinate that stands out most if that says more about where to look."""
        (columns, evidence), (drifts, drift_evidence) = (
            self.ledger.leaders,
            self.ledger.rank(slice(self._drift_end)),
        )
        # A change of law is the graver fault, so it is named whenever it is clear too.
        leader = drifts[0] if drift_evidence[0] > min(evidence[0] / 2, 8) else columns[0]
        found = self._discrepancy(int(leader if evidence[0] > 0 else self.ledger.promise().argmax()))
        column, score = self._worst_coordinate()
        stands_out = score > 1.5 + np.sqrt(2 * np.log(2 * self.view.dimension))
        if found.is_drift and stands_out and found.description.quantity not in range(self.view.dimension):
            return [found, self._discrepancy(column)]
        return [found]

    def _discrepancy(self, column: int) -> Discrepancy:
        ledger = self.ledger
        family = int(np.searchsorted(self._starts, column, side="right")) - 1
        before, change, square = (
            sums[column] / ledger.rows[column] for sums in (ledger.before, ledger.total, ledger.squares)
        )
        said = self._families[family].describe(column - int(self._starts[family]))
        if said.quantity is not None and not (quantity := self.view.quantities[said.quantity]).has_order:
            said = replace(
                said, what=quantity.name, faults=("wrong", "wrong"), measure="a statistic of it is "
            )
        return Discrepancy(
            said,
            column < self._drift_end,
            before,
            before + change,
            np.sqrt(max(square - change**2, 0) / ledger.rows[column]),
        )

    def histogram(self, row: int, y_label: str) -> figures.Figure:
        """How each bin of one quantity gains or loses, with the band that noise stays in."""
        flows, quantity = self._flows[row], self.view.quantities[row]
        before, after = flows.sum(axis=1), flows.sum(axis=0)
        seen = np.flatnonzero(before + after)
        noise = 3 * np.sqrt(before + after - 2 * flows.diagonal())[seen] * 100 / flows.sum()
        change = (after - before)[seen] * 100 / flows.sum()
        centres = (EDGES[1:] + EDGES[:-1])[seen] / 2
        if quantity.value is None:
            labels, axis = [f"{centre:.1f}" for centre in centres], f"score of {quantity.name}"
        else:
            labels, axis = [f"{value:.3g}" for value in quantity.value(centres)], quantity.name
            if len(set(labels)) < len(labels):
                labels = [edge_text(quantity, centre) for centre in centres]
        return figures.band(labels, change, 0 * change, -noise, noise, x_label=axis, y_label=y_label)
