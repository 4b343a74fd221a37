"""The experiment behind every check that pairs exact draws with what a sampler makes of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from verify.core import Array, Finding, figures, states
from verify.statistical.experiment import Experiment, LeadingStatistics
from verify.statistical.paired.comparison import Comparison
from verify.statistical.paired.drift import Moments
from verify.statistical.paired.features import FeatureMap
from verify.statistical.paired.observables import Observables, Observations
from verify.statistical.paired.pilot import Pilot
from verify.statistical.paired.statistic_set import Move, StatisticSet
from verify.statistical.paired.transitions import Pairs, Transitions
from verify.statistical.paired.weighted import WeightedComparison
from verify.statistical.tolerance import MOST_SCORE

_PILOT_MULTIPLE = 6  # of the run's rows: the pilot is a control variate, and exact draws are cheap
MOST_DRAWS, _FEWEST_DRAWS, _FEWEST_ENSEMBLES = 50_000, 10_000, 2_000
_NUMBERS = 300_000  # in the states of a default run, within those limits: a tenth of a second of cheap code
_LEAST_STRETCH_RESPONSE = 0.3  # below this a coordinate has no spread to speak of


@dataclass(frozen=True)
class NullHypothesis:
    """What a check holds to be true, and how it says so."""

    holds: str
    fails: str
    """The summary when the law changes."""
    hint: str
    further: Callable[[FeatureMap], list[StatisticSet]] = lambda feature_map: []
    """Statistics beyond a change of law, with their own summary, hint and wording of the two sides."""
    further_fails: str = ""
    further_hint: str = ""
    further_sides: tuple[str, str] = ("", "")
    unit: str = "standard deviations"
    spread: str = "spread"
    symmetric: bool = False
    """Whether the null makes start and end exchangeable."""


class PairedExperiment(Experiment):
    """Do bounded statistics differ between exact draws and the sampler's output?

    Every statistic is fixed before its batch is drawn: by the pilot, or by earlier batches. So each term
    has mean 0 under the null. Here start and end are independent.
    """

    culprit = "the sampler"
    sides = "in the sampler's draws", "in the target's"
    _within, _dilution = "", 1.0

    def __init__(
        self,
        null: NullHypothesis,
        transitions: Transitions,
        observables: Observables,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        self._null = null
        self.produce, self.draws_per_row = transitions, transitions.cost
        self.subject, self.target = transitions.name, repr(transitions.target)
        self.set_default_draws(transitions.step, MOST_DRAWS)
        expected_rows = (draws or self.default_draws) // transitions.cost
        self.pilot = pilot = Pilot(transitions, observables, rng, _PILOT_MULTIPLE * expected_rows)
        usual = int(np.clip(_NUMBERS // pilot.dimension, _FEWEST_DRAWS, MOST_DRAWS))
        self.set_default_draws(transitions.step, max(usual // transitions.walkers, _FEWEST_ENSEMBLES))
        self.batch_size = pilot.batch_size
        self.rows = self._first_rows = 0
        self._rounding = 0.0

    def _start(self, batch: Pairs) -> None:
        """The first batch has shown the sampler's precision, which the features depend on."""
        features, null = self.pilot.feature_map, self._null
        kind = Comparison if batch.ratios is None else WeightedComparison
        self.comparison = kind(features, self.pilot.scores, null.further(features), symmetric=null.symmetric)
        self.eprocess, self._first_rows = self.comparison, states.length(batch.end) // self.pilot.walkers

    def observe(self, batch: Pairs) -> None:
        self._compare(batch, *self.pilot.read(batch, self.culprit, moves=False))

    def _move(self, batch: Pairs, start: Observations, end: Observations) -> Move:
        feature_map, rounding = self.pilot.feature_map, min(self._rounding, MOST_SCORE)
        move = Move(
            feature_map.scores(start),
            feature_map.scores(end),
            feature_map.joint,
            rounding,
            batch.calls or 1,
            batch.ratios,
        )
        if batch.between:
            second, last_but_one = map(self.pilot.state_rounding.coordinates, batch.between)
            move.path = (
                (start.coordinates, second),
                (last_but_one, end.coordinates),
                self.pilot.tolerance.grain,
            )
        return move

    def _compare(self, batch: Pairs, start: Observations, end: Observations) -> Move:
        if not self.rows:
            self._start(batch)
        self.may_share |= batch.may_share
        self._rounding = max(self._rounding, self.pilot.rounding(batch))
        move = self._move(batch, start, end)
        self.rows += move.before.shape[1]
        self.comparison.allow_for(move.rounding)
        self.comparison.observe(move, batch.normals, by_call=bool(batch.calls), may_share=self.may_share)
        self.may_share |= self.comparison.is_plainly_overdispersed()
        return move

    def leading_statistics(self) -> LeadingStatistics:
        columns, mean, variance = self.comparison.leading_statistics()

        def call_means(batch: Pairs) -> Array:
            move = self._move(batch, *self.pilot.read(batch, self.culprit))
            return self.comparison.scaled(columns, self.comparison.call_means(columns, move))

        return LeadingStatistics(call_means, len(columns), mean, variance)

    def _detectable(self, kind: int, rows: int, alpha: float) -> Array:
        return self._dilution * self.comparison.detectable(
            kind, rows, self.limit(rows), alpha, self.most_calls(rows)
        )

    def resolution(self, rows: int, alpha: float) -> float:
        """For the coordinate where a shift is hardest to see."""
        return float(
            (self._detectable(Moments.MEAN, rows, alpha) / self.pilot.feature_map.shift_response).max()
        )

    def _histogram(self, row: int) -> figures.Figure:
        return self.comparison.histogram(row, f"excess {self.sides[0]}, % of all")

    def explain_failure(self, alpha: float) -> Finding:
        discrepancies, null = self.comparison.discrepancies(), self._null
        found, shown = discrepancies[0], discrepancies[-1].description.feature
        sides = self.sides if found.is_drift else null.further_sides
        if found.is_drift and shown is not None:
            figure = self._histogram(shown)
        else:
            series = {sides[0]: [found.after], sides[1]: [found.before]}
            figure = figures.bars([""], series, x_label=found.description.what, y_label="mean")
        summary, hint = (null.fails, null.hint) if found.is_drift else (null.further_fails, null.further_hint)
        if self._rounding > 10 * MOST_SCORE:
            hint += (
                " Rounding may be to blame: the dtype is coarse for this target. Centre it, or use float64."
            )
        return Finding(
            f"{summary}.", tuple(each.sentence(*sides) for each in discrepancies), hint, figure=figure
        )

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        fault = f"shifts any one coordinate by {self.resolution(rows, alpha):.2g} {self._null.unit}"
        response = self.pilot.feature_map.stretch_response()
        if response is not None and response.min() >= _LEAST_STRETCH_RESPONSE:
            stretch = (self._detectable(Moments.SQUARE, rows, alpha) / response).max()
            fault += f", or changes its {self._null.spread} by {100 * stretch:.2g}%"
        return Finding(
            self._null.holds,
            rules_out=f"Would have caught, 9 times in 10: a fault that{self._within} {fault}.",
            figure=self._histogram(0),
        )
