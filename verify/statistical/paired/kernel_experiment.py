"""The paired experiment for kernels, whose chains must move far enough for a pass to mean something."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from verify.core import Array, Defect, Finding, Inconclusive
from verify.evalues.stopping import EXTENSION
from verify.statistical.paired.coverage import Coverage
from verify.statistical.paired.experiment import NullHypothesis, PairedExperiment
from verify.statistical.paired.frequencies import Frequencies
from verify.statistical.paired.long_run import LongRun, listed
from verify.statistical.paired.observables import Observables
from verify.statistical.paired.transitions import Pairs, Transitions
from verify.statistical.paired.updates import UpdateComparisons
from verify.targets.truncated import Truncated

PATIENCE = 16
"""A kernel that has hardly moved gets this multiple of `draws` to show that it can."""

_MOVED = 8  # times the rounding
_MOST_NUMBERS = 2**25  # in the states of a run that short steps prolong: a few seconds of cheap code
_PROLONGED_EXTENSION = 8  # such a run may still grow this much, to prove what it sees
_OBJECT_COST = 100  # of a row of objects, which a Python loop reads
_FITTED_COST = 2  # of a draw from a fitted law, over that of an exact one
_LEAST_PROLONGED = 8  # times `draws`, however dear the starts
_GOAL = 1.0
_DEFAULT_GOAL = 0.6  # which also rules out a spread that is twice as wide


class KernelExperiment(PairedExperiment):
    """Each end is reached from its start. `required` marks the coordinates that a pass needs to see move."""

    unit = "transitions"
    culprit = "the kernel"
    long_run_unit = "standard deviations"

    def __init__(
        self,
        null: NullHypothesis,
        transitions: Transitions,
        observables: Observables,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        super().__init__(null, transitions, observables, rng, draws)
        self.has_independent_rows, self.sides = transitions.has_independent_rows, transitions.sides
        self.required = np.zeros(self.pilot.dimension, dtype=bool)
        self._within, self._dilution = transitions.within, transitions.dilution
        self.goal = _DEFAULT_GOAL if draws is None else _GOAL
        self._has_moved = np.zeros(self.pilot.dimension, dtype=bool)
        self.moves = self._rows_at_last_first_move = 0
        self.work_per_row = 1
        """What our own part of a row costs, in rows of exact draws."""
        self._asked: int | None = None
        self._updates = UpdateComparisons(
            transitions.updates,
            self.pilot,
            lambda pairs: self._comparison(pairs, [Frequencies() for _ in self._frequencies]),
            lambda pairs: self._move(pairs, *self.pilot.observations(pairs)),
        )
        self._coverage = None
        if transitions.reader.defaults:
            self.work_per_row = _OBJECT_COST
        if isinstance(target := transitions.target, Truncated):
            self._coverage = Coverage(target, transitions.walkers)
            self.work_per_row = math.ceil(_FITTED_COST / target.truncation.acceptance)

    @cached_property
    def long_run(self) -> LongRun:
        return LongRun(self.pilot.feature_map, self.comparison, self.limit)

    def observe(self, batch: Pairs) -> None:
        if self._coverage:
            self._coverage.observe(batch)
        try:
            start, end = self.pilot.read(batch, self.culprit)
        except Defect as defect:
            raise Defect(self._updates.located_defect(defect.finding, batch)) from None
        move = self._compare(batch, start, end)
        self._updates.observe(batch)
        steps = abs(move.after - move.before)
        self.moves += int(np.count_nonzero(steps.max(axis=0) > _MOVED * move.rounding))
        if len(still := np.flatnonzero(~self._has_moved)):
            old, new = start.coordinates[still], end.coordinates[still]
            moved = (abs(new - old) > _MOVED * self.pilot.tolerance.eps * abs(old)).any(axis=1)
            moved |= steps[still].max(axis=1) > _MOVED * move.rounding
            self._has_moved[still] = moved
            self._rows_at_last_first_move = self.rows if moved.any() else self._rows_at_last_first_move

    @property
    def unmoved(self) -> Array:
        return self.pilot.feature_map.varies & ~self._has_moved

    def _may_yet_move(self, progress: float) -> bool:
        unmoved = self.unmoved
        # A random scan that has lately reached new coordinates has more to reach.
        is_exploring = unmoved.any() and self._rows_at_last_first_move > max(self.rows / 4, self._first_rows)
        has_hardly_moved = self.pilot.feature_map.varies.any() and self.moves < min(
            64, self.rows / progress / 16
        )
        return bool(is_exploring or has_hardly_moved or (unmoved & self.required).any())

    def is_suspicious(self, progress: float) -> bool:
        is_patient = self._asked is None and progress < PATIENCE
        return (is_patient and self._may_yet_move(progress)) or super().is_suspicious(progress)

    def rows_needed(self, planned: int) -> int:
        asked = self._asked = self._asked or planned
        most = min(EXTENSION * asked, _MOST_NUMBERS // self.pilot.width)
        most = min(
            most, max(_LEAST_PROLONGED * asked, _MOST_NUMBERS // (self.pilot.width * self.work_per_row))
        )
        return self.long_run.rows_for(self.goal, planned, most)

    def limit(self, planned: int) -> int:
        return self.last_row or max(EXTENSION * (self._asked or planned), _PROLONGED_EXTENSION * planned)

    def resolution(self, rows: int, alpha: float) -> float:
        # A kernel that has hardly moved shows no noise, which is no reason to stop before the usual time.
        is_early = max(rows, self.rows) * self.draws_per_row < self.default_draws
        if is_early and self.moves < 16 and self.pilot.feature_map.varies.any():
            return math.inf
        return super().resolution(rows, alpha)

    def explain_failure(self, alpha: float) -> Finding:
        found = super().explain_failure(alpha)
        if not self._transitions.updates:
            return found
        return self._updates.located(found, is_drift=self.comparison.discrepancies()[0].is_drift)

    def require_assumptions(self) -> None:
        if self._coverage:
            self._transitions.require_whole_moves()
            self._coverage.require_flat()

    def require_movement(self) -> None:
        if not self.moves and (self._transitions.reader.features or self._transitions.reader.defaults):
            raise Inconclusive(
                Finding(
                    f"{self.culprit} never changes the features of a state, so the run says nothing of it.",
                    (f"They were as they started in all {self.rows:,} chains.",),
                    "Often caused by: returning the old state. If it does move, pass features= that show it.",
                    moves=0,
                )
            )
        if not self.moves:
            raise Defect(
                Finding(
                    f"{self.culprit} never moves.",
                    (f"All {self.rows:,} chains were where they started {self.sides[0]}.",),
                    "Often caused by: returning the old state, a NaN acceptance ratio, or far too long a step.",
                    moves=0,
                )
            )

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        feature_map, names = self.pilot.feature_map, self.pilot.names
        passed = super().explain_pass(rows, alpha)
        if not feature_map.varies.any():
            return passed
        coverage = [self._coverage.sentence()] if self._coverage else []
        self.require_movement()
        details = [f"{self.moves / self.rows:.2%} of chains moved."]
        meaningful = self.long_run.are_meaningful(rows)
        if not meaningful.any():
            raise Inconclusive(
                Finding(
                    f"{self.culprit} moves too little for this run to rule out any fault.",
                    (*details, f"Its long-run law could be {self.long_run.shifts(rows).min():.2g} "
                     f"{self.long_run_unit} from the target, and the run would not show it."),
                    "Take longer steps or more of them with steps=, raise draws, or use an exact check.",
                    moves=self.moves,
                )
            )  # fmt: skip
        slow = feature_map.varies & self._has_moved & ~meaningful[:-1]
        for chosen, reason in ((self.unmoved, "never moved"), (slow, "moved too little")):
            if chosen.any():
                details.append(
                    f"The run says nothing of the long-run law of {listed(names, chosen)}, which {reason}."
                )
        fault = self.long_run.fault(rows, alpha, self.most_calls(rows), of_all=len(details) == 1)
        long_run = (
            f"In the long run it rules out {fault} {self.long_run_unit}, unless modes are seldom crossed."
        )
        return replace(
            passed,
            details=(*details, *passed.details, *coverage),
            rules_out=f"{passed.rules_out} {long_run}",
            moves=self.moves,
        )
