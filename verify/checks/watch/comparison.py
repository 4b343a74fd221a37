"""All the families of one check on one ledger, and what they show in words and pictures."""

from dataclasses import dataclass

import numpy as np

from verify import figures
from verify.checks.watch.drift import Moments, drift_families, edge_text
from verify.checks.watch.family import BINS, EDGES, Description, Family, Move
from verify.checks.watch.view import View
from verify.evidence import stopping
from verify.evidence.ledger import Ledger
from verify.evidence.scores import Floats

_DIFFUSE_WEIGHT = 0.015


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
        way = "high" if self.after > self.before else "low"
        what = self.description.what
        return (
            f"{what[0].upper()}{what[1:]} is too {way} by {change} ± {error}: {new} {after}, {old} {before}."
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
        moments = zip(*(family.moments(pilot) for family in self._families), strict=True)
        self.ledger.set_pilot(pilot.shape[1], *map(np.concatenate, moments))
        self._flows = np.zeros((len(view.quantities), BINS, BINS))

    def observe(self, before: Floats, after: Floats) -> None:
        move = Move(before, after, self.view.joint)
        sums = zip(*(family.sums(move) for family in self._families), strict=True)
        self.ledger.add(before.shape[1], *map(np.concatenate, sums))
        self._flows += move.flows

    def is_suspicious(self, progress: float) -> bool:
        scores = self.ledger.scores()
        if stopping.suspicious(abs(scores), self.ledger.weights / 2, progress):
            return True
        count, joint = len(self.view.quantities), self.view.joint
        if len(joint) < 4:
            return False
        # Many small scores together: go on, so that the learned witnesses get their chance.
        groups = [scores[kind * count :][joint] for kind in (Moments.MEAN, Moments.SQUARE)]
        groups.append(scores[self._starts[2] : self._starts[3]])
        pooled = [np.sqrt(2 * group @ group) - np.sqrt(2 * len(group) - 1) for group in groups]
        return stopping.suspicious(pooled, _DIFFUSE_WEIGHT, progress)

    def _detectable(self, kind: int, rows: int, alpha: float) -> Floats:
        first = kind * len(self.view.quantities)
        return self.ledger.detectable(slice(first, first + self.view.dimension), rows, alpha)

    def detectable_shift(self, rows: int, alpha: float) -> float:
        """In standard deviations, for the coordinate where a shift is hardest to see."""
        return float(self._detectable(Moments.MEAN, rows, alpha).max() / self.view.shift_response)

    def detectable_stretch(self, rows: int, alpha: float) -> float | None:
        """The relative change of spread, likewise. None if some coordinate has no spread to speak of."""
        response = self.view.stretch_response()
        if response is None or response.min() < 0.3:
            return None
        return float((self._detectable(Moments.SQUARE, rows, alpha) / response).max())

    def discrepancies(self) -> list[Discrepancy]:
        """The strongest, then the coordinate that stands out most if that says more about where to look."""
        ledger = self.ledger
        column, strongest = ledger.strongest()
        # A change of law is the graver fault, so it is named whenever it is clear too.
        drift_column, drift_evidence = ledger.strongest(slice(self._drift_end))
        if drift_evidence > min(strongest / 2, 8):
            column = drift_column
        found = self._discrepancy(column)
        own = np.arange(self.view.dimension)
        columns = np.concatenate(
            [own + kind * len(self.view.quantities) for kind in (Moments.MEAN, Moments.SQUARE)]
        )
        scores = abs(ledger.total[columns]) / np.sqrt(ledger.squares[columns] + 1e-300)
        stands_out = scores.max() > 1.5 + np.sqrt(2 * np.log(len(columns)))
        if found.is_drift and stands_out and found.description.quantity not in own:
            return [found, self._discrepancy(int(columns[scores.argmax()]))]
        return [found]

    def _discrepancy(self, column: int) -> Discrepancy:
        ledger = self.ledger
        family = int(np.searchsorted(self._starts, column, side="right")) - 1
        before, change, square = (
            sums[column] / ledger.rows for sums in (ledger.before, ledger.total, ledger.squares)
        )
        return Discrepancy(
            self._families[family].describe(column - int(self._starts[family])),
            column < self._drift_end,
            before,
            before + change,
            np.sqrt(max(square - change**2, 0) / ledger.rows),
        )

    def histogram(self, row: int, y_label: str) -> figures.Figure:
        """How each bin of one quantity gains or loses, with the band that noise stays in."""
        flows, quantity = self._flows[row], self.view.quantities[row]
        before, after = flows.sum(axis=1), flows.sum(axis=0)
        seen = np.flatnonzero(before + after)
        noise = 3 * np.sqrt(before + after - 2 * flows.diagonal())[seen] * 100 / self.ledger.rows
        change = (after - before)[seen] * 100 / self.ledger.rows
        centres = (EDGES[1:] + EDGES[:-1])[seen] / 2
        if quantity.value is None:
            labels, axis = [f"{centre:.1f}" for centre in centres], f"score of {quantity.name}"
        else:
            labels, axis = [f"{value:.3g}" for value in quantity.value(centres)], quantity.name
            if len(set(labels)) < len(labels):
                labels = [edge_text(quantity, centre) for centre in centres]
        return figures.band(labels, change, 0 * change, -noise, noise, x_label=axis, y_label=y_label)
