"""The experiment behind every check that pairs exact draws with what a sampler makes of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from verify import figures
from verify.checks.experiment import Defect, Experiment, Finding
from verify.checks.pilot import MOST_ROUNDING, Pilot
from verify.checks.transitions import Pairs, Transitions, isolated
from verify.checks.watch.comparison import Comparison
from verify.checks.watch.family import Family, Move
from verify.checks.watch.readings import Probe
from verify.checks.watch.view import View
from verify.evidence.scores import LIMIT

PATIENCE = 16
"""A kernel that has hardly moved gets this multiple of `draws` to show that it can."""

_PILOT_MULTIPLE = 6
_MOST_DRAWS, _FEWEST_DRAWS = 50_000, 10_000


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
    moves: bool = True
    """Whether each end is reached from its start. If not, the two are independent."""


class PairedExperiment(Experiment):
    """Bets that bounded statistics differ between exact draws and the sampler's output.

    Rows are independent, and every statistic is fixed before its batch is drawn: by the pilot, or by
    earlier batches. So each term has mean 0 if the claim holds, and the ledger's bets are fair.
    """

    def __init__(
        self,
        claim: Claim,
        transitions: Transitions,
        probe: Probe,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        self._claim, self._length = claim, transitions.length
        self.produce = transitions
        self.subject, self.target = transitions.name, repr(transitions.target)
        self.unit, self.draws_per_row = "transitions" if claim.moves else "draws", transitions.cost
        expected_rows = (draws or transitions.default_draws or _MOST_DRAWS) // transitions.cost
        self._pilot = pilot = Pilot(transitions, probe, rng, _PILOT_MULTIPLE * expected_rows)
        usual = int(np.clip(6 * _MOST_DRAWS // pilot.dimension, _FEWEST_DRAWS, _MOST_DRAWS))
        self.default_draws = transitions.default_draws or max(usual // transitions.walkers, 2000)
        self.is_slow = transitions.default_draws is not None
        self.largest_batch = pilot.largest_batch
        further = claim.further(pilot.view)
        self._comparison = Comparison(pilot.view, pilot.scores, further, symmetric=claim.symmetric)
        self._ledger = self._comparison.ledger
        self._rows = self._moved = 0
        self._rounding = 0.0

    def observe(self, batch: Pairs) -> None:
        culprit = "the kernel" if self._claim.moves else "the sampler"
        before, after = self._pilot.score(batch, culprit, moves=self._claim.moves)
        if batch.shared_choice and self._claim.moves:
            self.isolated = partial(isolated, self.produce)
        self._rounding = max(self._rounding, self._pilot.rounding(batch))
        rounding = min(self._rounding, MOST_ROUNDING)
        self._ledger.tolerance = rounding / LIMIT
        self._rows += before.shape[1]
        if self._moved or not batch.only_rounded():
            self._moved += int(np.count_nonzero(abs(after - before).max(axis=0) > 8 * rounding))
        self._comparison.observe(Move(before, after, self._pilot.view.joint, rounding), batch.noise)

    def typical_move(self, batch: Pairs) -> float:
        """How far rows moved in the view's joint scores. It places no bet."""
        before, after = self._pilot.read_scores(batch)
        return float(np.median(abs(after - before)[self._pilot.view.joint], axis=1).min())

    @property
    def _must_move(self) -> bool:
        return self._claim.moves and self._pilot.varies

    def log_evidence(self) -> float:
        return self._ledger.log_evidence()

    def is_suspicious(self, progress: float) -> bool:
        enough = min(64, self._rows / progress / 16)
        if self._must_move and self._moved < enough and progress < PATIENCE:
            return True
        return self._comparison.is_suspicious(progress)

    def resolution(self, rows: int, alpha: float) -> float:
        # A kernel that has hardly moved shows no noise, which is no reason to stop before the usual time.
        if (
            self._must_move
            and self._moved < 16
            and max(rows, self._rows) * self.draws_per_row < self.default_draws
        ):
            return math.inf
        return self._comparison.detectable_shift(rows, alpha)

    @property
    def _sides(self) -> tuple[str, str]:
        if not self._claim.moves:
            return "in the sampler's draws", "in the target's"
        return f"after {self._length}", "before"

    def _histogram(self, row: int) -> figures.Figure:
        return self._comparison.histogram(row, f"excess {self._sides[0]}, % of all")

    def explain_failure(self, alpha: float) -> Finding:
        discrepancies, claim = self._comparison.discrepancies(), self._claim
        found, shown = discrepancies[0], discrepancies[-1].description.quantity
        sides = self._sides if found.is_drift else claim.further_sides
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
        if self._must_move and not self._moved:
            raise Defect(
                Finding(
                    "the kernel never moves.",
                    (f"All {self._rows:,} chains were where they started {self._sides[0]}.",),
                    "Often caused by: returning the old state, a NaN acceptance ratio, or far too long a step.",
                    moves=0,
                )
            )
        fault = f"shifts any one coordinate by {self._comparison.detectable_shift(rows, alpha):.2g} {self._claim.unit}"
        if (stretch := self._comparison.detectable_stretch(rows, alpha)) is not None:
            fault += f", or changes its {self._claim.spread} by {100 * stretch:.2g}%"
        within = f" in {self._length}" if self._claim.moves else ""
        return Finding(
            self._claim.holds,
            (f"{self._moved / self._rows:.2%} of chains moved.",) if self._claim.moves else (),
            rules_out=f"Would have caught, 9 times in 10: a fault that{within} {fault}.",
            figure=self._histogram(0),
            moves=self._moved if self._must_move else None,
        )
