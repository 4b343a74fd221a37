"""The experiment behind every check that pairs exact draws with what a sampler makes of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from verify.core import figures
from verify.core.finding import Finding
from verify.core.states import Array
from verify.statistical.experiment import Experiment, Suspects
from verify.statistical.paired.comparison import Comparison
from verify.statistical.paired.drift import Moments
from verify.statistical.paired.features import View
from verify.statistical.paired.pilot import MOST_ROUNDING, Pilot
from verify.statistical.paired.readings import Probe, Readings
from verify.statistical.paired.statistic_set import Family, Move
from verify.statistical.paired.transitions import Pairs, Transitions

_PILOT_MULTIPLE = 6
_MOST_DRAWS, _FEWEST_DRAWS = 50_000, 10_000
_LEAST_STRETCH_RESPONSE = 0.3  # below this a coordinate has no spread to speak of


@dataclass(frozen=True)
class Claim:
    """What a check holds to be true, and how it says so."""

    holds: str
    fails: str
    """The summary when the law changes."""
    hint: str
    further: Callable[[View], list[Family]] = lambda view: []
    """Statistics beyond a change of law, with their own summary, hint and wording of the two sides."""
    further_fails: str = ""
    further_hint: str = ""
    further_sides: tuple[str, str] = ("", "")
    unit: str = "standard deviations"
    spread: str = "spread"
    symmetric: bool = False
    """Whether the claim makes start and end exchangeable."""


class PairedExperiment(Experiment):
    """Bets that bounded statistics differ between exact draws and the sampler's output.

    Every statistic is fixed before its batch is drawn: by the pilot, or by earlier batches. So each term
    has mean 0 if the claim holds, and the ledger's bets are fair. Here start and end are independent.
    """

    culprit = "the sampler"
    sides = "in the sampler's draws", "in the target's"
    _within, _dilution = "", 1.0

    def __init__(
        self,
        claim: Claim,
        transitions: Transitions,
        probe: Probe,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        self._claim = claim
        self.produce, self.draws_per_row = transitions, transitions.cost
        self.subject, self.target = transitions.name, repr(transitions.target)
        expected_rows = (draws or transitions.default_draws or _MOST_DRAWS) // transitions.cost
        self.pilot = pilot = Pilot(transitions, probe, rng, _PILOT_MULTIPLE * expected_rows)
        usual = int(np.clip(6 * _MOST_DRAWS // pilot.dimension, _FEWEST_DRAWS, _MOST_DRAWS))
        self.default_draws = transitions.default_draws or max(usual // transitions.walkers, 2000)
        self.is_slow = transitions.default_draws is not None
        self.largest_batch = pilot.largest_batch
        self.rows = self._first_rows = 0
        self._rounding = 0.0

    @cached_property
    def comparison(self) -> Comparison:
        view = self.pilot.view
        return Comparison(view, self.pilot.scores, self._claim.further(view), symmetric=self._claim.symmetric)

    def observe(self, batch: Pairs) -> None:
        self._compare(batch, *self.pilot.read(batch, self.culprit, moves=False))

    def _move(self, batch: Pairs, start: Readings, end: Readings) -> Move:
        view, rounding = self.pilot.view, min(self._rounding, MOST_ROUNDING)
        move = Move(view.scores(start), view.scores(end), view.joint, rounding, batch.calls or 1)
        if batch.between:
            second, last_but_one = map(end.rounding.coordinates, batch.between)
            move.path = (start.coordinates, second), (last_but_one, end.coordinates), end.rounding.grain
        return move

    def _compare(self, batch: Pairs, start: Readings, end: Readings) -> Move:
        self.may_share |= batch.may_share
        self._rounding = max(self._rounding, self.pilot.rounding(batch))
        move = self._move(batch, start, end)
        self.rows += move.before.shape[1]
        self._first_rows = self._first_rows or self.rows
        self.comparison.allow_for(move.rounding)
        self.comparison.observe(move, batch.noise, by_call=bool(batch.calls), may_share=self.may_share)
        self.may_share |= self.comparison.ledger.is_plainly_overdispersed()
        return move

    def suspects(self) -> Suspects:
        ledger = self.comparison.ledger
        columns, mean, variance = ledger.suspects()

        def call_means(batch: Pairs) -> Array:
            move = self._move(batch, *self.pilot.read(batch, self.culprit))
            return ledger.scaled(columns, self.comparison.call_means(columns, move))

        return Suspects(call_means, len(columns), mean, variance)

    def is_overdispersed(self) -> bool:
        return self.comparison.ledger.is_leader_overdispersed()

    def log_evidence(self) -> float:
        return self.comparison.ledger.log_evidence()

    def is_suspicious(self, progress: float) -> bool:
        return self.comparison.is_suspicious(progress)

    def has_fault_in_sight(self) -> bool:
        return self.comparison.has_fault_in_sight()

    def _detectable(self, kind: int, rows: int, alpha: float) -> Array:
        return self._dilution * self.comparison.detectable(
            kind, rows, self.limit(rows), alpha, self.most_calls(rows)
        )

    def resolution(self, rows: int, alpha: float) -> float:
        """For the coordinate where a shift is hardest to see."""
        return float((self._detectable(Moments.MEAN, rows, alpha) / self.pilot.view.shift_response).max())

    def _histogram(self, row: int) -> figures.Figure:
        return self.comparison.histogram(row, f"excess {self.sides[0]}, % of all")

    def explain_failure(self, alpha: float) -> Finding:
        discrepancies, claim = self.comparison.discrepancies(), self._claim
        found, shown = discrepancies[0], discrepancies[-1].description.quantity
        sides = self.sides if found.is_drift else claim.further_sides
        if found.is_drift and shown is not None:
            figure = self._histogram(shown)
        else:
            series = {sides[0]: [found.after], sides[1]: [found.before]}
            figure = figures.bars([""], series, x_label=found.description.what, y_label="mean")
        summary, hint = (
            (claim.fails, claim.hint) if found.is_drift else (claim.further_fails, claim.further_hint)
        )
        if self._rounding > 10 * MOST_ROUNDING:
            hint += (
                " Rounding may be to blame: the dtype is coarse for this target. Centre it, or use float64."
            )
        return Finding(
            f"{summary}.", tuple(each.sentence(*sides) for each in discrepancies), hint, figure=figure
        )

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        fault = f"shifts any one coordinate by {self.resolution(rows, alpha):.2g} {self._claim.unit}"
        response = self.pilot.view.stretch_response()
        if response is not None and response.min() >= _LEAST_STRETCH_RESPONSE:
            stretch = (self._detectable(Moments.SQUARE, rows, alpha) / response).max()
            fault += f", or changes its {self._claim.spread} by {100 * stretch:.2g}%"
        return Finding(
            self._claim.holds,
            rules_out=f"Would have caught, 9 times in 10: a fault that{self._within} {fault}.",
            figure=self._histogram(0),
        )
