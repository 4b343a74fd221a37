"""The one loop that runs every statistical check."""

import bisect
import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

import numpy as np

from verify import progress, scope
from verify.arguments import require_between, require_count
from verify.checks import batches
from verify.checks.experiment import Defect, Experiment, Finding
from verify.checks.threads import one_thread
from verify.checks.workers import Workers, produced, require_workers
from verify.errors import UsageError
from verify.evidence.stopping import EXTENSION
from verify.result import Result, Verdict

ALPHA = 1e-9
MIN_DRAWS, MAX_DRAWS = 32, 10**10
_MIN_ROWS = 16
_TRIAL_ROWS = 256  # enough to estimate the noise
_SHRINKING_EXTENSION = 2
_ISOLATED_SLOWDOWN = 10


class Options(TypedDict, total=False):
    """The keywords that every statistical check takes."""

    alpha: float
    """A correct sampler fails with at most this probability. Default 1e-9."""
    seed: int | None
    """Default: derived from the run's seed under pytest, and fresh elsewhere."""
    draws: int | None
    """A run with nothing suspicious passes after this many draws or transitions."""
    resolution: float | None
    """In place of `draws`: the shift to rule out, in standard deviations."""
    workers: Workers
    """Where the sampler runs: a number of processes, an Executor or a Dask client. Default: here."""


@dataclass(frozen=True)
class Plan:
    alpha: float
    seed: int
    draws: int | None
    resolution: float | None
    workers: int | Executor | None


Design = Callable[[np.random.Generator, int | None], Experiment]
"""Builds an experiment from a generator for its pilot and the `draws` that the user asked for."""


def run(check: str, design: Design, **options: Unpack[Options]) -> Result:
    """Feed batches to an experiment until it fails or may pass, and conclude.

    The check fails when the evidence reaches 1/alpha. By Ville's inequality that happens to a correct
    sampler with probability at most alpha, however long the run and whatever ends it.
    """
    __tracebackhide__ = True
    plan = _plan(check, options)
    started = time.perf_counter()
    trial = _Trial(design, plan)

    def result(verdict: Verdict, finding: Finding) -> Result:
        return Result(
            check=check,
            verdict=verdict,
            subject=trial.experiment.subject,
            target=trial.experiment.target,
            alpha=plan.alpha,
            seed=plan.seed,
            draws=trial.draws,
            resolution=trial.resolution,
            seconds=time.perf_counter() - started,
            evidence=tuple(trial.evidence),
            **vars(finding),
        )

    try:
        with progress.shown(check, lambda: trial.progress()):
            verdict, finding = trial.decide()
            if verdict == "failed" and trial.experiment.isolated:
                trial = trial.retrial(design)
                verdict, finding = trial.decide()
    except Defect as defect:
        verdict, finding = "failed", defect.finding
    except KeyboardInterrupt:
        scope.record(result("undecided", Finding(f"interrupted after {trial.spent}.")))
        raise
    return scope.conclude(result(verdict, finding))


def _plan(check: str, options: Options) -> Plan:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise UsageError(f"{check} has no option {min(unknown)!r}. Every check takes: {known}.")
    draws, resolution = options.get("draws"), options.get("resolution")
    if draws is not None and resolution is not None:
        raise UsageError(f"draws={draws!r} and resolution={resolution!r} both set the effort. Pass one.")
    if draws is not None:
        draws = require_count("draws", draws, MIN_DRAWS, MAX_DRAWS)
    if resolution is not None:
        remedy = "It is the shift to rule out in standard deviations, such as 0.01."
        resolution = require_between("resolution", resolution, 0, math.inf, remedy)
    remedy = "It is the chance of a false alarm, such as 1e-9."
    alpha = require_between("alpha", options.get("alpha", ALPHA), 0, 1, remedy)
    workers = require_workers(options.get("workers"))
    return Plan(alpha, scope.choose_seed(options.get("seed")), draws, resolution, workers)


class _Trial:
    """One run of an experiment."""

    def __init__(self, design: Design, plan: Plan) -> None:
        __tracebackhide__ = True
        with one_thread():
            self.experiment = design(batches.stream(plan.seed, 0), plan.draws)
        self.plan = plan
        self.rows = self.planned = 0
        self.evidence: list[tuple[int, float]] = []
        self.resolution: float | None = None
        self.earlier_draws = 0

    @property
    def draws(self) -> int:
        return self.earlier_draws + self.rows * self.experiment.draws_per_row

    @property
    def spent(self) -> str:
        return f"{self.draws:,} {self.experiment.unit}"

    def progress(self) -> tuple[int, int, str]:
        return self.draws, self.planned * self.experiment.draws_per_row, self.experiment.unit

    def retrial(self, design: Design) -> "_Trial":
        """The bound needs independent rows, so a failure on rows that shared a choice must repeat without."""
        assert self.experiment.isolated
        draws = max(self.draws, self.planned * self.experiment.draws_per_row // _ISOLATED_SLOWDOWN)
        plan = replace(self.plan, seed=scope.derive_seed(self.plan.seed), draws=draws)
        again = _Trial(design, plan)
        again.experiment.produce, again.experiment.is_slow = self.experiment.isolated, True
        again.earlier_draws = self.draws
        return again

    def decide(self) -> tuple[Verdict, Finding]:
        __tracebackhide__ = True
        experiment, plan = self.experiment, self.plan
        if plan.resolution is None:
            draws = plan.draws or experiment.default_draws
            planned = max(_MIN_ROWS, math.ceil(draws / experiment.draws_per_row))
        elif self._fails_within(_TRIAL_ROWS, _TRIAL_ROWS):
            return "failed", self._failure()
        else:
            planned = self._rows_for(plan.resolution)
        while True:
            if self._fails_within(planned, EXTENSION * planned):
                return "failed", self._failure()
            # The first estimate of the rows that a resolution takes can fall short.
            if plan.resolution is None or (needed := self._rows_for(plan.resolution)) <= planned:
                break
            planned = needed + needed // 16
        finding = experiment.explain_pass(planned, plan.alpha)
        resolution = experiment.resolution(planned, plan.alpha)
        self.resolution = resolution if math.isfinite(resolution) else None
        if self.rows >= EXTENSION * planned and experiment.is_suspicious(self.rows / planned):
            finding = self._unproved(finding)
        return "passed", replace(finding, summary=f"{finding.summary} ({self.spent}).")

    def _fails_within(self, planned: int, limit: int) -> bool:
        """Go on until the evidence suffices, or `planned` rows are in and none is suspicious."""
        __tracebackhide__ = True
        experiment, plan, self.planned = self.experiment, self.plan, planned
        # Shrinking cuts a run short and leaves its batches alone, so that a replay fails in the same way.
        surrounding = scope.current()
        patience = _SHRINKING_EXTENSION if surrounding and surrounding.shrinking else EXTENSION
        pieces = batches.pieces(self.rows, planned, limit, experiment.largest_batch, slow=experiment.is_slow)
        with closing(produced(experiment.produce, plan.seed, pieces, planned, plan.workers)) as made:
            for piece, batch in made:
                self.rows = piece.end
                with one_thread():
                    experiment.observe(batch)
                log_evidence = experiment.log_evidence()
                self.evidence.append((self.draws, round(log_evidence / math.log(10), 2)))
                if log_evidence >= -math.log(plan.alpha):
                    return True
                progress = self.rows / planned
                may_pass = piece.ends_batch and progress >= 1
                if may_pass and (progress >= patience or not experiment.is_suspicious(progress)):
                    break
        return False

    def _rows_for(self, resolution: float) -> int:
        """The fewest rows that reach a resolution, going by the noise seen so far."""
        most = MAX_DRAWS // self.experiment.draws_per_row
        rows = bisect.bisect_left(
            range(most),
            True,
            lo=_TRIAL_ROWS,
            key=lambda rows: self.experiment.resolution(rows, self.plan.alpha) <= resolution,
        )
        if rows == most:
            raise UsageError(
                f"resolution={resolution!r} takes more than {MAX_DRAWS:,} {self.experiment.unit}. "
                "Ask for a coarser one, or use an exact check."
            )
        return rows

    def _unproved(self, passed: Finding) -> Finding:
        """Failing here would break the bound, since rare large terms can explain any run of small ones."""
        advice = (
            "Rare large values could explain this. To settle it, raise draws or tighten any stated bound."
        )
        details = (*self.experiment.explain_failure(self.plan.alpha).details, advice)
        return replace(
            passed, summary="no fault was proved, but the run was still suspicious", details=details
        )

    def _failure(self) -> Finding:
        finding = self.experiment.explain_failure(self.plan.alpha)
        odds = f"{1 / self.plan.alpha:.3g}".replace("e+0", "e").replace("e+", "e")
        certainty = f"This is not noise: correct code gets here less than once in {odds} runs. {self.spent}."
        return replace(finding, details=(*finding.details, certainty))
