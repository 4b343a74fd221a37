"""What a check found, and the one way from that to a `Result`."""

import time
from dataclasses import dataclass, field, replace

from verify.core.figures import Figure
from verify.core.result import Result, Verdict


@dataclass(frozen=True)
class Finding:
    """The fields of a `Result` that say what was found."""

    summary: str = ""
    details: tuple[str, ...] = ()
    hint: str = ""
    rules_out: str = ""
    figure: Figure | None = None
    moves: int | None = None
    resolution: float | None = None
    formulas: dict[str, str] = field(default_factory=dict)
    verdict: Verdict = "undecided"


@dataclass
class CheckRun:
    """The fields of a `Result` that say what was run. Its clock starts when it is made."""

    check: str
    subject: str = ""
    target: str = ""
    seed: int | None = None
    alpha: float = 0.0
    draws: int = 0
    evidence: list[tuple[int, float]] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)

    def result(self, finding: Finding, verdict: Verdict | None = None) -> Result:
        """`verdict` replaces the finding's own."""
        return Result(
            check=self.check,
            subject=self.subject,
            target=self.target,
            seed=self.seed,
            alpha=self.alpha,
            draws=self.draws,
            evidence=tuple(self.evidence),
            seconds=time.perf_counter() - self.started,
            **vars(replace(finding, verdict=verdict or finding.verdict)),
        )


class Conclusion(Exception):
    """Ends a check at once."""

    verdict: Verdict

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


class Defect(Conclusion):
    """A fault that needs no statistics, such as NaN."""

    verdict = "failed"


class Inconclusive(Conclusion):
    """A run that found nothing, and that a pass would overstate."""

    verdict = "undecided"
