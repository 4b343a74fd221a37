"""The binned experiment: count each batch, let every set of statistics see it, and say what they find."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verify.core import Array, Defect, Finding, UsageError, name_of
from verify.core.states import as_batch
from verify.statistical.binned import screening
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.eprocess import BinnedEProcess
from verify.statistical.binned.power import Power, unextended
from verify.statistical.binned.recorded_quantiles import RecordedQuantiles, quantiles
from verify.statistical.binned.selection import bins_for
from verify.statistical.binned.statistic_set import BinnedBatch
from verify.statistical.binned.ties import Ties
from verify.statistical.dependence.eprocess import Call, CallEProcess, WithWholeCalls
from verify.statistical.dependence.replacement import Replacement
from verify.statistical.dependence.underdispersion import Underdispersion
from verify.statistical.experiment import Experiment
from verify.statistical.recording import RecordingGenerator
from verify.targets.univariate import Law

_DEFAULT_DRAWS = 250_000
_FEWEST_VALUES = 256  # with fewer, even the first call cannot be drawn without replacement


@dataclass(frozen=True)
class Drawn:
    draws: Array
    recorded: list[RecordedQuantiles]


Read = Callable[[Any, int], Any]


def _draw(
    sample: Callable[[np.random.Generator, int], Any], read: Read, rng: np.random.Generator, n: int
) -> Drawn:
    __tracebackhide__ = True
    recording = RecordingGenerator(rng.bit_generator, n, quantiles(n))
    return Drawn(read(sample(recording, n), n), recording.records[0])


def _scalars(drawn: Any, n: int) -> Array:
    batch = as_batch(drawn, n, "sample")
    if not isinstance(batch, np.ndarray) or batch.size != n:
        found = f"shape {batch.shape}" if isinstance(batch, np.ndarray) else "a dict"
        raise UsageError(
            f"sample returned {found} when asked for {n} draws, but the law is one-dimensional. "
            f"Return shape ({n},), or pass a law of vectors."
        )
    return batch.reshape(n)


class BinnedExperiment(Experiment):
    """Independent draws whose cdf is within the tolerance of the law's, against everything else."""

    batch_size = 2**17
    variable = "x"
    eprocess: WithWholeCalls
    _binned: BinnedEProcess

    def __init__(
        self, sample: Callable[[np.random.Generator, int], Any], law: Law, read: Read = _scalars
    ) -> None:
        self.produce = functools.partial(_draw, sample, read)
        self.set_default_draws(sample, _DEFAULT_DRAWS)
        self.subject, self.target = name_of(sample), law.name
        self._law = law

    def _bins_for(self, first: Array) -> Bins:
        return bins_for(self._law, first)

    def _numbers(self, draws: Any) -> Array:
        return draws

    def _start(self, first: Array) -> None:
        """The first batch shows the number format, which the bins depend on."""
        law, self._binned = self._law, BinnedEProcess(self._bins_for(first))
        tests: list[CallEProcess] = [Underdispersion([self.variable])]
        if law.is_discrete and law.high - law.low >= _FEWEST_VALUES:
            tests.append(Replacement([self.variable]))
        self.eprocess = WithWholeCalls(self._binned, *tests)

    def observe(self, batch: Drawn) -> None:
        x = batch.draws
        if not hasattr(self, "_binned"):
            self._start(x)
        binned, bins, histogram = self._binned, self._binned.bins, self._binned.histogram
        exact, between = screening.on_scale(x, bins.rounding)
        in_order = exact.astype(float, copy=False)
        ascending = np.sort(in_order)
        try:
            screening.screen(x, ascending, between, bins)
        except Defect as defect:
            histogram.add(histogram.count(ascending[~np.isnan(ascending)]))
            figure = binned.intervals.picture() if histogram.total else None
            raise Defect(replace(defect.finding, figure=figure)) from None
        draws = BinnedBatch(exact, in_order, ascending, histogram.count(ascending), histogram.total)
        for statistics in binned.sets:
            statistics.observe(draws)
        self.eprocess.observe(Call(in_order[None], ascending[None]))
        binned.control.observe(draws, batch.recorded)
        histogram.add(draws.counts)
        binned.update()
        if binned.log_evidence() > 0 and self._law.is_slow:
            bins.cross_check()
            binned.update()
            vars(self).pop("_power", None)

    @functools.cached_property
    def _power(self) -> Power:
        return Power(self._binned.smooth, self._binned.autocorrelation)

    def _worth(self, rows: int, alpha: float) -> int:
        return unextended(rows, alpha) if self.last_row else rows

    def resolution(self, rows: int, alpha: float) -> float:
        return self._power.shift(self._worth(rows, alpha), alpha)

    def explain_failure(self, alpha: float) -> Finding:
        intervals, leaders = self._binned.intervals, self._binned.leaders
        if dependent := self.eprocess.explain():
            return replace(dependent, figure=intervals.picture())
        specific = [leader for leader in leaders if leader[1].is_specific and leader[0] >= -math.log(alpha)]
        _, statistics, index = specific[0] if specific else max(leaders, key=lambda leader: leader[0])
        finding, worst = statistics.explain(index), intervals.worst()
        where = intervals.explain(worst).details if statistics.needs_location else ()
        details = (*finding.details, *where, *self._binned.bins.notes())
        return replace(finding, details=details, figure=intervals.picture(worst))

    def repeated(self, call_size: int) -> str:
        size = min(call_size, _FEWEST_VALUES)
        first, second = (
            np.concatenate(
                [self._numbers(self.produce(rng, size).draws) for _ in range(_FEWEST_VALUES // size)]
            )
            for rng in map(np.random.default_rng, (1, 2))
        )
        is_informative = not self._law.is_discrete or np.ptp(first.astype(float)) > 0
        return "draws" if is_informative and np.array_equal(first, second) else ""

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        binned, bins = self._binned, self._binned.bins
        ties = [each for each in binned.sets if isinstance(each, Ties)]
        bins.require_undisputed(
            binned.histogram.counts, alpha, lambda: any(each.has_atom_against_cdf(alpha) for each in ties)
        )
        return Finding(
            "the draws are independent and follow the law",
            details=(str(bins.rounding), *bins.notes()),
            rules_out=self._power.sentence(self._worth(rows, alpha), alpha),
            figure=binned.intervals.picture(),
        )
