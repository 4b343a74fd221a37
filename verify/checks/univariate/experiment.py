"""The experiment: count each batch, let every watch see it, and weigh what they find."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from verify.arguments import name_of
from verify.checks.experiment import Defect, Experiment, Finding
from verify.checks.univariate import screening
from verify.checks.univariate.cells import Cells
from verify.checks.univariate.intervals import Intervals, Pattern
from verify.checks.univariate.neighbours import Neighbours
from verify.checks.univariate.reach import Reach
from verify.checks.univariate.repeats import Echo, Repeats
from verify.checks.univariate.residues import Residues
from verify.checks.univariate.shape import Shape
from verify.checks.univariate.tolerance import Rounding
from verify.checks.univariate.watch import WRONG_LAW, Draws, Tally, Watch
from verify.errors import UsageError
from verify.evidence import stopping
from verify.states import Array, as_batch
from verify.targets.univariate import Law

_DEFAULT_DRAWS = 250_000
_WORTH_A_BET = 3.0  # a score below this has no evidence to speak of
_FORMATS = 2  # the first batch picks one of two sets of cells, and each has half the stake


def _draw(sample: Callable[[np.random.Generator, int], Any], rng: np.random.Generator, n: int) -> Array:
    __tracebackhide__ = True
    batch = as_batch(sample(rng, n), n, "sample")
    if not isinstance(batch, np.ndarray) or batch.size != n:
        found = f"shape {batch.shape}" if isinstance(batch, np.ndarray) else "a dict"
        raise UsageError(
            f"sample returned {found} when asked for {n} draws, but the law is one-dimensional. "
            f"Return shape ({n},), or pass a law of vectors."
        )
    return batch.reshape(n)


def _cells_for(law: Law, first: Array) -> Cells:
    """Doubles that all fit in single precision were made in it, unless that is too coarse for the law."""
    cells = Cells(Rounding(law, first.dtype))
    if first.dtype == np.float64 and not law.is_discrete and np.array_equal(first, first.astype(np.float32)):
        single, quartiles = (
            Rounding(law, np.dtype(np.float32)),
            np.array([cells.quantile(0.25), cells.quantile(0.75)]),
        )
        if single.error(quartiles).max() < np.ptp(quartiles) / 4:
            return Cells(single)
    return cells


class _Panel:
    """The watches on one set of cells, and where each stands after the last batch."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.tally = cells, Tally(cells)
        law, tally = cells.law, self.tally
        self.shape, self.intervals, self.neighbours = Shape(tally), Intervals(tally), Neighbours(tally)
        self.watches: list[Watch] = [Echo(tally), self.shape, self.intervals, Pattern(tally), self.neighbours]
        if not law.is_discrete or (np.diff(cells.edges) > 1).any():
            if law.is_discrete and law.is_scipys_own:
                self.watches.append(Residues(tally))
            self.watches.append(Repeats(tally))
        self.weights = np.concatenate([watch.weights for watch in self.watches])
        self._log_shares = [np.log(watch.weights / self.weights.sum() / _FORMATS) for watch in self.watches]
        self.scores = np.zeros(len(self.weights))
        self.leaders: list[tuple[float, Watch, int]] = []

    def weigh(self) -> float:
        """Sum the evidence of the leading statistic of each watch. Leaving out the rest only lowers it."""
        scores = [watch.scores() for watch in self.watches]
        self.scores, self.leaders = np.concatenate(scores), []
        for watch, z, log_shares in zip(self.watches, scores, self._log_shares, strict=True):
            index = int(np.argmax(np.maximum(z, 0) ** 2 / 2 + log_shares))
            if z[index] > _WORTH_A_BET or watch is self.shape:
                self.leaders.append((watch.log_evidence(index) + log_shares[index], watch, index))
        return float(np.logaddexp.reduce([evidence for evidence, _, _ in self.leaders]))


class CountedExperiment(Experiment):
    """Independent draws whose cdf is within the tolerance of the law's, against everything else."""

    largest_batch = 2**17

    def __init__(self, sample: Callable[[np.random.Generator, int], Any], law: Law) -> None:
        self.produce = functools.partial(_draw, sample)
        self.default_draws = getattr(sample, "default_draws", None) or _DEFAULT_DRAWS
        # The driver cuts the batches of a sampler that says it is slow into pieces.
        vars(self.produce).update(default_draws=getattr(sample, "default_draws", None))
        self.subject, self.target = name_of(sample), law.name
        self._law = law
        self._log_evidence = 0.0
        self._panel: _Panel
        self._reach: Reach | None = None

    @np.errstate(all="ignore")
    def observe(self, batch: Array) -> None:
        if not hasattr(self, "_panel"):
            self._start(batch)
        panel, cells = self._panel, self._panel.cells
        exact, between = screening.on_scale(batch, cells.rounding)
        in_order = exact.astype(float, copy=False)
        ascending = np.sort(in_order)
        try:
            screening.screen(batch, ascending, between, cells)
        except Defect as defect:
            panel.tally.add(panel.tally.count(ascending[~np.isnan(ascending)]))
            raise Defect(replace(defect.finding, figure=panel.intervals.picture())) from None
        draws = Draws(exact, in_order, ascending, panel.tally.count(ascending), panel.tally.total)
        for watch in panel.watches:
            watch.observe(draws)
        panel.tally.add(draws.counts)
        self._log_evidence = panel.weigh()
        if self._log_evidence > 0:
            cells.cross_check()
            self._reach, self._log_evidence = None, panel.weigh()

    def _start(self, batch: Array) -> None:
        cells = _cells_for(self._law, batch)
        # scipy's continuous laws can be slow and are seldom wrong, so they wait until there is evidence.
        if self._law.is_discrete or not self._law.is_scipys_own:
            cells.cross_check()
        self._panel = _Panel(cells)

    def log_evidence(self) -> float:
        return self._log_evidence

    def is_suspicious(self, progress: float) -> bool:
        return stopping.suspicious(self._panel.scores, self._panel.weights, progress)

    def _reached(self) -> Reach:
        self._reach = self._reach or Reach(self._panel.shape, self._panel.neighbours)
        return self._reach

    @np.errstate(all="ignore")
    def resolution(self, rows: int, alpha: float) -> float:
        return self._reached().shift(rows, alpha)

    def _notes(self) -> tuple[str, ...]:
        cells = self._panel.cells
        if not cells.disagreement:
            return ()
        remedy = f"The tolerance was widened by up to {cells.doubt:.2g} to allow either."
        if cells.is_disputed:
            remedy = "The draws were held against the cdf."
        return (f"The law's own functions disagree: {cells.disagreement}. {remedy}",)

    @np.errstate(all="ignore")
    def explain_failure(self, alpha: float) -> Finding:
        intervals, leaders = self._panel.intervals, self._panel.leaders
        specific = [leader for leader in leaders if leader[1].is_specific and leader[0] >= -math.log(alpha)]
        _, watch, index = specific[0] if specific else max(leaders, key=lambda leader: leader[0])
        finding, worst = watch.explain(index), intervals.worst()
        details, cells = finding.details, self._panel.cells
        if not isinstance(watch, Echo):
            cells.require_undisputed()
        if finding.summary == WRONG_LAW and not (watch is intervals or watch.is_specific):
            details += intervals.explain(worst).details
        return replace(finding, details=(*details, *self._notes()), figure=intervals.picture(worst))

    @np.errstate(all="ignore")
    def explain_pass(self, rows: int, alpha: float) -> Finding:
        cells = self._panel.cells
        return Finding(
            "the draws are independent and follow the law",
            details=(str(cells.rounding), *self._notes()),
            rules_out=self._reached().sentence(rows, alpha),
            figure=self._panel.intervals.picture(),
        )
