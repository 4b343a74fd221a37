"""The experiment: count each batch, let every watch see it, and weigh what they find."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verify.core.arguments import name_of
from verify.core.errors import UsageError
from verify.core.finding import Defect, Finding
from verify.core.states import Array, as_batch
from verify.evalues import stopping
from verify.statistical.binned import screening
from verify.statistical.binned.autocorrelation import Neighbours
from verify.statistical.binned.bins import Cells
from verify.statistical.binned.collisions import Favourites, is_flat
from verify.statistical.binned.control_variates import Coupling
from verify.statistical.binned.intervals import Intervals, Pattern
from verify.statistical.binned.power import Reach
from verify.statistical.binned.recorded_quantiles import Noted, QuantileNoter
from verify.statistical.binned.residues import Residues
from verify.statistical.binned.selection import FORMATS, cells_for
from verify.statistical.binned.smooth_tests import Shape
from verify.statistical.binned.statistic_set import WRONG_LAW, Draws, Tally, Watch
from verify.statistical.binned.ties import Echo, Repeats
from verify.statistical.binned.underdispersion import Evenness
from verify.statistical.dependence import Call, Dependence, Evidence
from verify.statistical.dependence.replacement import Replacement
from verify.statistical.dependence.underdispersion import Underdispersion
from verify.statistical.experiment import Experiment
from verify.targets.univariate import Law

_DEFAULT_DRAWS = 250_000
_EXCUSED_WEIGHT = 0.005
_FEWEST_VALUES = 256  # with fewer, even the first call cannot be drawn without replacement
_WORTH_A_BET = 3.0  # a score below this has no evidence to speak of


@dataclass(frozen=True)
class Drawn:
    draws: Array
    noted: list[Noted]


def _draw(sample: Callable[[np.random.Generator, int], Any], rng: np.random.Generator, n: int) -> Drawn:
    __tracebackhide__ = True
    noter = QuantileNoter(rng.bit_generator, n)
    batch = as_batch(sample(noter, n), n, "sample")
    if not isinstance(batch, np.ndarray) or batch.size != n:
        found = f"shape {batch.shape}" if isinstance(batch, np.ndarray) else "a dict"
        raise UsageError(
            f"sample returned {found} when asked for {n} draws, but the law is one-dimensional. "
            f"Return shape ({n},), or pass a law of vectors."
        )
    return Drawn(batch.reshape(n), noter.noted)


class _Panel:
    """The watches on one set of cells, and where each stands after the last batch."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.tally = cells, Tally(cells)
        law, tally = cells.law, self.tally
        self.shape, self.intervals, self.neighbours = Shape(tally), Intervals(tally), Neighbours(tally)
        self.watches: list[Watch] = [Echo(tally), self.shape, self.intervals, Pattern(tally)]
        self.watches += [self.neighbours, Evenness(tally)]
        on_calls: list[Evidence] = [Underdispersion(["x"])]
        if law.is_discrete and law.high - law.low >= _FEWEST_VALUES:
            on_calls.append(Replacement(["x"]))
        self.dependence = Dependence(*on_calls)
        if not law.is_discrete or (np.diff(cells.edges) > 1).any():
            if law.is_discrete and law.is_scipys_own:
                self.watches.append(Residues(tally))
            if is_flat(cells):
                self.watches.append(Favourites(tally))
            self.watches.append(Repeats(tally))
        self.coupling = Coupling(self.shape)
        self.weights = np.concatenate([watch.weights for watch in self.watches])
        self._log_shares = [
            np.log(watch.stake / FORMATS * watch.weights / watch.weights.sum()) for watch in self.watches
        ]
        self._scores: list[Array] = []
        self.leaders: list[tuple[float, Watch, int]] = []

    def weigh(self) -> float:
        """Sum the evidence of the leading statistic of each watch. Leaving out the rest only lowers it."""
        scores = [watch.scores() for watch in self.watches]
        self._scores, self.leaders = scores, []
        for watch, z, log_shares in zip(self.watches, scores, self._log_shares, strict=True):
            index = int(np.argmax(np.maximum(z, 0) ** 2 / 2 + log_shares))
            if z[index] > _WORTH_A_BET or watch is self.shape:
                self.leaders.append((watch.log_evidence(index) + log_shares[index], watch, index))
        return float(np.logaddexp.reduce([evidence for evidence, _, _ in self.leaders]))

    def has_fault_in_sight(self) -> bool:
        return (
            stopping.in_plain_sight(np.concatenate(self._scores), self.weights)
            or self.dependence.has_fault_in_sight()
        )

    def is_suspicious(self, progress: float) -> bool:
        # Where each draw is seen to be the right function of its noise, a drift in the bulk is that noise.
        weights = np.minimum(self.weights, _EXCUSED_WEIGHT) if self.coupling.is_exact else self.weights
        stands_out = stopping.suspicious(np.concatenate(self._scores), weights, progress)
        return (
            stands_out
            or self.coupling.shows_fault(self.tally.total / progress)
            or self.dependence.is_suspicious(progress)
        )


class CountedExperiment(Experiment):
    """Independent draws whose cdf is within the tolerance of the law's, against everything else."""

    largest_batch = 2**17

    def __init__(self, sample: Callable[[np.random.Generator, int], Any], law: Law) -> None:
        self.produce = functools.partial(_draw, sample)
        self.default_draws = getattr(sample, "default_draws", None) or _DEFAULT_DRAWS
        self.is_slow = hasattr(sample, "default_draws")
        self.subject, self.target = name_of(sample), law.name
        self._law = law
        self._log_evidence = 0.0
        self._panel: _Panel
        self._reach: Reach | None = None

    @np.errstate(all="ignore")
    def observe(self, batch: Drawn) -> None:
        x = batch.draws
        if not hasattr(self, "_panel"):
            self._panel = _Panel(cells_for(self._law, x))
        panel, cells = self._panel, self._panel.cells
        exact, between = screening.on_scale(x, cells.rounding)
        in_order = exact.astype(float, copy=False)
        ascending = np.sort(in_order)
        try:
            screening.screen(x, ascending, between, cells)
        except Defect as defect:
            panel.tally.add(panel.tally.count(ascending[~np.isnan(ascending)]))
            figure = panel.intervals.picture() if panel.tally.total else None
            raise Defect(replace(defect.finding, figure=figure)) from None
        draws = Draws(exact, in_order, ascending, panel.tally.count(ascending), panel.tally.total)
        for watch in panel.watches:
            watch.observe(draws)
        panel.dependence.observe(Call(in_order[None], ascending[None]))
        panel.coupling.observe(in_order, batch.noted)
        panel.tally.add(draws.counts)
        self._log_evidence = panel.weigh()
        if self._log_evidence > 0 and self._law.is_slow:
            cells.cross_check()
            self._reach, self._log_evidence = None, panel.weigh()

    def log_evidence(self) -> float:
        return self._panel.dependence.log_evidence(self._log_evidence)

    def is_suspicious(self, progress: float) -> bool:
        return self._panel.is_suspicious(progress)

    def has_fault_in_sight(self) -> bool:
        return self._panel.has_fault_in_sight()

    def _reached(self) -> Reach:
        self._reach = self._reach or Reach(self._panel.shape, self._panel.neighbours)
        return self._reach

    @np.errstate(all="ignore")
    def resolution(self, rows: int, alpha: float) -> float:
        return self._reached().shift(rows, alpha)

    @np.errstate(all="ignore")
    def explain_failure(self, alpha: float) -> Finding:
        intervals, leaders = self._panel.intervals, self._panel.leaders
        if dependent := self._panel.dependence.explain(self._log_evidence):
            return replace(dependent, figure=intervals.picture())
        specific = [leader for leader in leaders if leader[1].is_specific and leader[0] >= -math.log(alpha)]
        _, watch, index = specific[0] if specific else max(leaders, key=lambda leader: leader[0])
        finding, worst = watch.explain(index), intervals.worst()
        details, cells = finding.details, self._panel.cells
        if finding.summary == WRONG_LAW and not (watch is intervals or watch.is_specific):
            details += intervals.explain(worst).details
        return replace(finding, details=(*details, *cells.notes()), figure=intervals.picture(worst))

    @np.errstate(all="ignore")
    def explain_pass(self, rows: int, alpha: float) -> Finding:
        cells = self._panel.cells
        repeats = [watch for watch in self._panel.watches if isinstance(watch, Repeats)]
        cells.require_undisputed(
            self._panel.tally.counts, alpha, lambda: any(each.has_atom_against_cdf(alpha) for each in repeats)
        )
        return Finding(
            "the draws are independent and follow the law",
            details=(str(cells.rounding), *cells.notes()),
            rules_out=self._reached().sentence(rows, alpha),
            figure=self._panel.intervals.picture(),
        )
