"""A table of probabilities, reduced to the binned experiment on the ranks of its outcomes."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import xlogy

from verify.core import Array, Defect, Finding, UsageError, show
from verify.statistical.binned import screening
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.collisions import Collisions
from verify.statistical.binned.experiment import BinnedExperiment, Drawn
from verify.statistical.binned.intervals import Pattern
from verify.statistical.binned.power import RankPower
from verify.statistical.binned.ranks import OutcomeCounts, RankBins
from verify.statistical.binned.rounding import LawRounding
from verify.statistical.binned.smooth_tests import SmoothTests
from verify.statistical.binned.statistic_set import WRONG_LAW
from verify.statistical.tolerance import Tolerance
from verify.targets.table import Table, as_key
from verify.targets.univariate import tabulated

_TEMPERATURES = 1 + np.geomspace(1e-4, 10, 64)  # these and their inverses are tried for a hint
_CLEAR = 2.0  # a z-score, after selection, at which an outcome is worth naming
_EXPLAINED = 0.8  # of the clearest discrepancy, by a cause that is named alone: the rest is selection
_ANY_CAUSE = "an index that is off by one, a wrong weight or temperature, or a cumsum in low precision"


def _outcomes(drawn: Any, n: int) -> Any:
    """A private list or array of what the sampler returned."""
    if hasattr(drawn, "__array__") and not np.ma.is_masked(drawn):
        drawn = np.array(drawn.tolist() if hasattr(drawn, "detach") else np.asarray(drawn))
    elif isinstance(drawn, list | tuple | range):
        drawn = list(drawn)
    size = drawn.shape[:1] if type(drawn) is np.ndarray else (len(drawn),) if type(drawn) is list else ()
    if size != (n,):
        raise UsageError(
            f"sample returned {show(drawn)} when asked for {n} draws. Return a list or a plain array with one "
            "outcome for each, or wrap code for one draw in verify.per_draw."
        )
    return drawn


class CategoricalExperiment(BinnedExperiment):
    variable = "the rank of x"

    def __init__(self, sample: Callable[[np.random.Generator, int], Any], table: Table) -> None:
        ranks = tabulated(repr(table), np.arange(len(table.masses)), table.masses)
        super().__init__(sample, replace(ranks, values=None), _outcomes)
        self._table = table

    def _bins_for(self, first: Array) -> Bins:
        self._bins = RankBins(LawRounding(self._law, Tolerance(first.dtype)), self._table)
        return self._bins

    def _numbers(self, draws: Any) -> Array:
        return self._table.ranks(draws)

    def observe(self, batch: Drawn) -> None:
        ranks = self._numbers(batch.draws)
        if len(wrong := np.flatnonzero(ranks >= len(self._table.masses))):
            raise self._impossible(batch.draws, wrong, ranks)
        super().observe(replace(batch, draws=ranks))

    def _impossible(self, draws: Any, wrong: Array, ranks: Array) -> Defect:
        table, draw, rank = self._table, draws[wrong[0]], ranks[wrong[0]]
        if rank < len(table.outcomes):
            where = f"of probability 0, such as {table.show(rank)}"
            cause = "a mask that is not applied, an index that is off by one, or a fallback after a cumsum"
            return screening.outside(wrong, ranks, where, cause)
        draw = draw.tolist() if hasattr(draw, "tolist") else draw
        text = _spelling(draw)
        if twins := [each for each in table.outcomes if _spelling(each) == text]:
            cause = f"a mismatch of types, as the law has {show(twins[0])}"
        elif len(wrong) == len(ranks):
            cause = f"indices or another type in place of the outcomes, which are like {table.show(0)}"
        else:
            cause = "an index that is off by one, or an outcome that the law leaves out"
        return screening.outside(wrong, ranks, f"not among the law's outcomes, such as {show(draw)}", cause)

    @functools.cached_property
    def _counts(self) -> OutcomeCounts:
        return next(each for each in self._binned.sets if isinstance(each, OutcomeCounts))

    @functools.cached_property
    def _power(self) -> RankPower:
        return RankPower(self._binned.smooth, self._binned.autocorrelation)

    def explain_failure(self, alpha: float) -> Finding:
        if (found := super().explain_failure(alpha)).summary != WRONG_LAW:
            return found
        intervals, counts = self._binned.intervals, self._counts
        worst, side = intervals.worst(), int(counts.deviances().argmax())
        # Log likelihood ratios, of the clearest interval and of the clearest outcome.
        ratios = intervals.z_scores()[worst] ** 2 / 2, counts.deviances()[side] / 2
        evidence, leader, _ = max(self._binned.leaders, key=lambda leader: leader[0])
        lines = found.details[:1] if isinstance(leader, Collisions | Pattern) else ()
        if ratios[0] > max(ratios[1] - counts.selection, evidence) / 2 or isinstance(leader, SmoothTests):
            lines += intervals.explain(worst).details
        if counts.z_scores()[side] > _CLEAR or leader is counts:
            lines += counts.explain(side).details
        causes = {_ANY_CAUSE: _EXPLAINED * max(*ratios, evidence)} | self._causes()
        hint = f"Often caused by: {max(causes, key=causes.__getitem__)}."
        return replace(found, details=tuple(dict.fromkeys(lines or found.details)), hint=hint)

    def _causes(self) -> dict[str, float]:
        """Common faults, each with the log likelihood ratio in its favour. They only choose the hint."""
        table, seen, histogram = self._table, self._counts.seen, self._binned.histogram
        drawn = np.flatnonzero(seen)
        by_place = np.zeros(len(table.outcomes))
        by_place[table.places[: len(seen)]] = table.masses
        neighbours = by_place.take(table.places[drawn] + np.array([[-1], [1]]), mode="wrap")
        tempered = self._bins.tempered(np.array([_TEMPERATURES, 1 / _TEMPERATURES]))
        hot, cold = np.nansum(xlogy(histogram.counts, tempered / self._bins.masses), axis=-1).max(axis=-1)
        cut = -histogram.total * np.log(table.masses[: drawn[-1] + 1].sum())
        shifted = np.log(neighbours / table.masses[drawn]) @ seen[drawn]
        return {
            "top-k or top-p truncation, a range that ends too soon, or a cumsum in low precision": cut,
            "a temperature above 1, or other weights that make rare outcomes too frequent": hot,
            "a temperature below 1, or other weights that make likely outcomes too frequent": cold,
            "an index that is off by one, since outcomes have their neighbours' probabilities": shifted.max(),
        }

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        found = super().explain_pass(rows, alpha)
        added = f"{found.details[0][:-1]} of the ranks, plus up to {self._bins.added.max():.1e} for their rounding."
        return replace(found, details=(added,))


def _spelling(outcome: Any) -> str:
    """What outcomes have in common that differ only in type, as "1", b"1" and 1.0 do."""
    if type(outcome) not in (int, str):
        if isinstance(outcome := as_key(outcome), tuple):
            return "".join(map(_spelling, outcome))
        outcome = outcome.decode(errors="replace") if isinstance(outcome, bytes) else outcome
    return str(outcome).removesuffix(".0")
