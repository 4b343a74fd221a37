"""The experiment behind every check that pairs exact draws with what a sampler makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from verify.core import Array, Finding, figures, states
from verify.statistical.experiment import Experiment, LeadingStatistics
from verify.statistical.paired.comparison import Comparison
from verify.statistical.paired.drift import Moments, drift_statistics
from verify.statistical.paired.features import FeatureMap
from verify.statistical.paired.frequencies import Frequencies
from verify.statistical.paired.long_run import listed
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

_VARYING_SIZE = (
    "Where the size of a state changes, look at the Jacobian, the count of possible moves, and the chances of "
    "birth and death at the least and the greatest size."
)
_SPELLINGS = "If one state can be written in several ways, as with arbitrary labels, pass features=."


@dataclass(frozen=True)
class NullHypothesis:
    """What a check holds to be true, and how it says so."""

    holds: str
    fails: str
    """The summary when the law changes."""
    hint: str
    discrete_hint: str
    """For states that are all whole numbers, or are compared by value."""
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
        self._null, self._transitions = null, transitions
        self.produce, self.draws_per_row = transitions, transitions.cost
        self.subject, self.target = transitions.name, repr(transitions.target)
        self.set_default_draws(transitions.step, MOST_DRAWS)
        expected_rows = (draws or self.default_draws) // transitions.cost
        self.pilot = pilot = Pilot(transitions, observables, rng, _PILOT_MULTIPLE * expected_rows)
        usual = int(np.clip(_NUMBERS // pilot.dimension, _FEWEST_DRAWS, MOST_DRAWS))
        self.set_default_draws(transitions.step, max(usual // transitions.walkers, _FEWEST_ENSEMBLES))
        self.default_draws *= transitions.effort
        self.batch_size = pilot.batch_size
        self.rows = self._first_rows = 0
        self._rounding = 0.0

    def _start(self, batch: Pairs) -> None:
        """The first batch has shown the sampler's precision, which the features depend on."""
        self._frequencies = [Frequencies()] if _is_hashed(batch) else []
        self.comparison = self._comparison(batch, self._frequencies)
        self.eprocess, self._first_rows = self.comparison, states.length(batch.end) // self.pilot.walkers

    def _comparison(self, batch: Pairs, frequencies: Sequence[Frequencies]) -> Comparison:
        features, null = self.pilot.feature_map, self._null
        kind = Comparison if batch.ratios is None else WeightedComparison
        drift = [*drift_statistics(features), *frequencies]
        return kind(features, self.pilot.scores, drift, null.further(features), symmetric=null.symmetric)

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
            (start, end),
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
        summary = null.fails if found.is_drift else null.further_fails
        details = [each.sentence(*sides) for each in discrepancies]
        details += [
            line for each in self._frequencies if found.is_drift for line in each.clearest_state(*sides)
        ]
        return Finding(f"{summary}.", tuple(details), self._hint(found.is_drift), figure=figure)

    def repeated(self, call_size: int) -> str:
        return (
            listed(self.pilot.names, found) if (found := self._transitions.repeated(call_size)).any() else ""
        )

    def _hint(self, is_drift: bool) -> str:
        null, defaults = self._null, self._transitions.reader.defaults
        places = defaults.places() if defaults else []
        is_hashed = any(place.is_hashed for place in places)
        if not is_drift:
            hint = null.further_hint
        elif self.unit == "transitions" and any(place.is_ragged and not place.is_hashed for place in places):
            hint = f"{null.discrete_hint} {_VARYING_SIZE}"
        elif is_hashed or self.pilot.is_discrete:
            hint = null.discrete_hint + f" {_SPELLINGS}" * (self._transitions.reader.features is None)
        else:
            hint = null.hint
        if self._rounding > 10 * MOST_SCORE:
            hint += (
                " Rounding may be to blame: the dtype is coarse for this target. Centre it, or use float64."
            )
        return hint

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        fault = f"shifts any one coordinate by {self.resolution(rows, alpha):.2g} {self._null.unit}"
        response = self.pilot.feature_map.stretch_response()
        if response is not None and response.min() >= _LEAST_STRETCH_RESPONSE:
            stretch = (self._detectable(Moments.SQUARE, rows, alpha) / response).max()
            fault += f", or changes its {self._null.spread} by {100 * stretch:.2g}%"
        return Finding(
            self._null.holds,
            self._transitions.reader.notes(),
            rules_out=f"Would have caught, 9 times in 10: a fault that{self._within} {fault}.",
            figure=self._histogram(0),
        )


def _is_hashed(batch: Pairs) -> bool:
    return isinstance(batch.end, states.Summarised) and batch.end.buckets is not None
