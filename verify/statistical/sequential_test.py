"""The one loop that feeds an experiment, and decides when it has failed and when it may pass."""

import bisect
import math
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from verify.core import CheckRun, Finding, UsageError, Verdict, scope, seeds
from verify.execution import batches
from verify.execution.threads import one_thread
from verify.execution.workers import produced
from verify.statistical.confirmation import Confirmation
from verify.statistical.experiment import MOST_CALLS, Experiment

MAX_DRAWS = 10**10
_MIN_ROWS = 16
_TRIAL_ROWS = 256  # enough to estimate the noise
_SHRINKING_EXTENSION, _SHRINKING_CALLS = 2, 4096
_FEWEST_CALLS = 32  # before a fault counts: with fewer, rows that err together can look independent
_SHARED_STEPS = 512  # calls of a step whose rows share a choice: a branch taken once in 50 gets 10 turns
_SHARED_CALLS = 64  # enough to measure how calls differ, when each takes many steps
_SHARED_DRAWS = 4  # the most by which the default grows to keep those calls of a modest size
_WORTH_CONFIRMING = 3.0  # a log e-value that few correct runs reach


@dataclass(frozen=True)
class Plan:
    alpha: float
    seed: int
    draws: int | None
    resolution: float | None
    workers: int | Executor | None
    batch_size: int | None


class SequentialTest:
    """One run of an experiment. Unless its rows are known to be independent, half of alpha is for confirmations."""

    def __init__(self, experiment: Experiment, produce: batches.Produce, plan: Plan, run: CheckRun) -> None:
        self._experiment, self._produce, self._plan, self._run = experiment, produce, plan, run
        self._alpha = plan.alpha if experiment.has_independent_rows else plan.alpha / 2
        surrounding = scope.current()
        self._is_shrinking = bool(surrounding and surrounding.shrinking)
        self._rows = self._calls = self._planned = 0
        self._confirming_rows = self._confirming_calls = self._attempts = self._rows_at_attempt = 0

    @property
    def spent(self) -> str:
        return f"{self._run.draws:,} {self._experiment.unit}"

    def progress(self) -> tuple[int, int, str]:
        return self._run.draws, self._planned * self._experiment.draws_per_row, self._experiment.unit

    def decide(self) -> tuple[Verdict, Finding]:
        __tracebackhide__ = True
        experiment, plan = self._experiment, self._plan
        rows = math.ceil((plan.draws or experiment.default_draws) / experiment.draws_per_row)
        needed = _TRIAL_ROWS if plan.resolution else max(_MIN_ROWS, rows)
        needed = experiment.last_row or needed
        while needed > self._planned:
            self._planned = needed
            if self._fails():
                return "failed", self._failure()
            needed = experiment.last_row or self._rows_needed()
            is_spent = self._rows >= experiment.limit(needed)
            if is_spent and experiment.eprocess.has_fault_in_sight():
                return "undecided", self._unproved()
        finding = experiment.explain_pass(self._planned, self._alpha)
        resolution = experiment.resolution(self._planned, self._alpha)
        if experiment.last_row and resolution > (plan.resolution or math.inf):
            summary = f"{self.spent} rule out a shift of {resolution:.2g}, and not of {plan.resolution:g}."
            return "undecided", Finding(summary, hint="Halving it takes about four times the draws.")
        finding = replace(finding, resolution=resolution if math.isfinite(resolution) else None)
        details = finding.details
        if experiment.may_share:
            details += (
                f"The rows of a call may share a random choice. A branch taken in fewer than 1 call in "
                f"{max(self._calls // 3, 1):,} may not have been tried: more draws try rarer ones.",
            )
        return "passed", replace(finding, summary=f"{finding.summary} ({self.spent}).", details=details)

    def _rows_needed(self) -> int:
        if self._plan.resolution and (rows := self._rows_for(self._plan.resolution)) > self._planned:
            return rows + rows // 16  # the estimate can fall short
        return self._planned if self._is_shrinking else self._experiment.rows_needed(self._planned)

    def _fails(self) -> bool:
        """Go on until the evidence suffices, or the planned rows are in and none is suspicious."""
        __tracebackhide__ = True
        experiment, may_share = self._experiment, self._experiment.may_share
        with closing(self._made(self._plan.seed, self._pieces(), self._planned)) as made:
            for piece, batch in made:
                self._rows = piece.end
                self._run.draws += piece.rows * experiment.draws_per_row
                self._calls += piece.rows // (piece.call_size or piece.rows)
                with one_thread():
                    experiment.observe(batch)
                if self._is_proved():
                    return True
                if experiment.may_share != may_share:
                    break
                if piece.ends_batch and self._may_stop():
                    return False
            else:
                return False
        if self._plan.draws is None and self._plan.resolution is None and not experiment.is_slow:
            wanted = self._shared_calls * batches.MODEST_CALL
            self._planned = max(self._planned, min(wanted, _SHARED_DRAWS * self._planned))
        return self._fails()

    def _made(self, seed: int, pieces: Iterator[batches.Piece], expected: int) -> Any:
        return produced(self._produce, seed, pieces, expected, self._plan.workers)

    @property
    def _shared_calls(self) -> int:
        return max(_SHARED_STEPS // self._experiment.draws_per_row, _SHARED_CALLS)

    def _call_size(self, done: int) -> int:
        calls = self._shared_calls if self._experiment.may_share else None
        return batches.call_size(done, self._planned, calls, self._plan.batch_size)

    @property
    def _batch_size(self) -> int:
        return self._plan.batch_size or self._experiment.batch_size

    def _pieces(self) -> Iterator[batches.Piece]:
        experiment, most = self._experiment, self._batch_size
        if experiment.is_slow and not self._plan.batch_size:
            most = min(most, batches.slow_batch_size(self._planned))
        sizes = None if experiment.has_independent_rows else self._call_size
        return batches.pieces(self._rows, self._planned, experiment.limit(self._planned), most, sizes)

    def _may_stop(self) -> bool:
        progress = self._rows / self._planned
        # Shrinking cuts a run short and leaves its batches alone, so that a replay fails in the same way.
        if self._is_shrinking and progress >= _SHRINKING_EXTENSION:
            return True
        return progress >= 1 and not self._experiment.is_suspicious(progress)

    def _is_proved(self) -> bool:
        __tracebackhide__ = True
        experiment = self._experiment
        log_evidence = experiment.eprocess.log_evidence()
        has_calls = self._calls >= _FEWEST_CALLS
        if experiment.has_independent_rows or (
            has_calls and not (experiment.may_share or experiment.eprocess.is_overdispersed())
        ):
            return self._suffices(log_evidence)
        lead = min(_WORTH_CONFIRMING, -math.log(self._plan.alpha))
        self._suffices(min(log_evidence, lead))
        is_due = self._rows >= min(2 * self._rows_at_attempt, experiment.limit(self._planned))
        return has_calls and log_evidence >= lead and is_due and self._is_confirmed()

    def _suffices(self, log_evidence: float) -> bool:
        """Record the evidence, weighted by its share of alpha."""
        log_evidence += math.log(self._alpha / self._plan.alpha)
        self._run.evidence.append((self._run.draws, round(log_evidence / math.log(10), 2)))
        return log_evidence >= -math.log(self._plan.alpha)

    def _is_confirmed(self) -> bool:
        __tracebackhide__ = True
        experiment, attempt = self._experiment, self._attempts + 1
        confirmation = Confirmation(
            experiment.leading_statistics(), attempt, self._alpha, self._call_size(self._rows)
        )
        rows_left = experiment.limit(self._planned) - self._confirming_rows
        most = min(MOST_CALLS - self._confirming_calls, rows_left // confirmation.call_size)
        if confirmation.expected_calls > (min(most, _SHRINKING_CALLS) if self._is_shrinking else most):
            self._attempts += attempt % 2 == 0  # smaller calls may still fit
            return False
        self._attempts, self._rows_at_attempt = attempt, self._rows
        seed, expected = seeds.derive_seed(self._plan.seed, attempt), confirmation.expected_calls
        pieces = confirmation.pieces(most, self._batch_size)
        with closing(self._made(seed, pieces, int(expected * confirmation.call_size))) as made:
            for piece, batch in made:
                self._confirming_rows += piece.rows
                self._run.draws += piece.rows * experiment.draws_per_row
                self._confirming_calls += piece.rows // confirmation.call_size
                with one_thread():
                    confirmation.observe(batch)
                if self._suffices(confirmation.log_evidence()):
                    return True
                if confirmation.is_futile():
                    break
        return False

    def _rows_for(self, resolution: float) -> int:
        """The fewest rows that reach a resolution, going by the noise seen so far."""
        most = MAX_DRAWS // self._experiment.draws_per_row
        rows = bisect.bisect_left(
            range(most),
            True,
            lo=_TRIAL_ROWS,
            key=lambda rows: self._experiment.resolution(rows, self._alpha) <= resolution,
        )
        if rows == most:
            raise UsageError(
                f"resolution={resolution!r} takes more than {MAX_DRAWS:,} {self._experiment.unit}. "
                "Ask for a coarser one, or use an exact check."
            )
        return rows

    def _explained(self) -> Finding:
        found = self._experiment.explain_failure(self._plan.alpha)
        if self._experiment.last_row or not (repeated := self._experiment.repeated(self._batch_size)):
            return found
        hint = (
            f"Two calls with different generators gave the same {repeated}. Unless that is meant, the code has "
            "a fixed seed and reseeds itself on every call: take all randomness from rng."
        )
        return replace(found, hint=hint)

    def _unproved(self) -> Finding:
        """Failing here would break the bound, since rare large terms can explain any run of small ones."""
        found = self._explained()
        remedy = (
            "Rare large values could explain this. To settle it, raise draws or tighten any stated bound."
        )
        if self._experiment.last_row:
            remedy = "The stored draws ran out. To settle it, store more."
        return replace(
            found,
            summary=f"the run was still suspicious after {self.spent}: it seems that {found.summary[:-1]}, "
            "but that is not proved.",
            hint=f"{remedy} {found.hint}",
        )

    def _failure(self) -> Finding:
        finding = self._explained()
        odds = f"{1 / self._plan.alpha:.3g}".replace("e+0", "e").replace("e+", "e")
        certainty = f"This is not noise: correct code gets here less than once in {odds} runs. {self.spent}."
        return replace(finding, details=(*finding.details, certainty))
