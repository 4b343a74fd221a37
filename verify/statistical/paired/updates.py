"""Which update of a sweep is the first to go wrong. This words a failure, and has no part in the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from verify.core import Defect, Finding, states
from verify.statistical.paired.comparison import Comparison
from verify.statistical.paired.pilot import Pilot
from verify.statistical.paired.statistic_set import Move
from verify.statistical.paired.transitions import Pairs

_MOST_NUMBERS = 2**23  # of states that wait for a failure, so that a default pass spends no time on them
_CLEAR = 3.5  # a log e-value that a correct update seldom reaches
_GROSS = 12.0  # and one beside which the absence of any shows that the law was put right again


class UpdateComparisons:
    """Up to the first wrong update the chains are on the target, so each is a kernel from exact draws."""

    def __init__(
        self,
        names: Sequence[str],
        pilot: Pilot,
        comparison: Callable[[Pairs], Comparison],
        move: Callable[[Pairs], Move],
    ) -> None:
        self._names, self._pilot, self._comparison, self._move = names, pilot, comparison, move
        self._waiting: list[Pairs] = []
        self._numbers = 0
        self._comparisons: dict[tuple[int, int], Comparison] = {}
        """By the numbers of updates before the two states that it compares."""

    def _name(self, stage: int) -> str:
        sweep, index = divmod(stage, len(self._names))
        return repr(self._names[index]) + ", in the second sweep" * sweep

    def observe(self, batch: Pairs) -> None:
        self._waiting += [batch] * bool(batch.stages)
        self._numbers += len(batch.stages) * states.length(batch.end) * self._pilot.width
        if self._numbers > _MOST_NUMBERS:
            self._compare()

    def _compare(self) -> None:
        for batch in self._waiting:
            path = [batch.start, *batch.stages]
            for span in {(first, last) for last in range(1, len(path)) for first in (0, last - 1)}:
                pairs = replace(batch, start=path[span[0]], end=path[span[1]], ratios=None)
                if span not in self._comparisons:
                    self._comparisons[span] = self._comparison(pairs)
                comparison, move = self._comparisons[span], self._move(pairs)
                comparison.allow_for(move.rounding)
                comparison.observe(move, None, by_call=bool(batch.calls), may_share=True)
        self._waiting, self._numbers = [], 0

    def located(self, found: Finding, *, is_drift: bool) -> Finding:
        """The failure, with the update that it starts at. A slight fault before a gross one may not have shown yet."""
        self._compare()
        evidence = {
            span: each.drift_log_evidence() if is_drift else each.log_evidence()
            for span, each in self._comparisons.items()
        }
        count = max((last for _, last in evidence), default=0)
        # A collapsed update leaves the law until a later one redraws what it integrated out.
        restored = [
            last
            for last in range(2, min(count, len(self._names)))
            if is_drift and evidence[0, last - 1] > _GROSS and evidence[0, last] < 0
        ]
        stages = [stage for stage in range(count) if evidence[stage, stage + 1] >= _CLEAR]
        stage = next(
            (stage for stage in stages if stage >= min(restored, default=0)), min(stages, default=None)
        )
        if stage is None:
            line = "No one update stands out." if is_drift else "Each update alone looks right."
            return replace(found, details=(*found.details, line))
        what = "after which the law is wrong" if is_drift else "that is wrong in this way"
        lines = [f"The first update {what} is {self._name(stage)}."]
        if is_drift:
            lines += [self._comparisons[stage, stage + 1].discrepancies()[0].sentence("after it", "before")]
        hint = (
            f"{found.hint} If that update is right alone, it may read a value that an earlier one left stale."
        )
        return replace(found, details=(*lines, *found.details), hint=hint)

    def located_defect(self, found: Finding, batch: Pairs) -> Finding:
        for stage, end in enumerate(batch.stages):
            try:
                self._pilot.read(replace(batch, end=end), "")
            except Defect:
                line = f"The first update to return one is {self._name(stage)}."
                return replace(found, details=(line, *found.details))
        return found
