"""What every check returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["passed", "failed", "undecided"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The verdict of one check, with its evidence. Every field holds plain JSON data."""

    __module__ = "verify"

    check: str
    """The check's public name, such as "invariance"."""
    verdict: Verdict
    summary: str
    """One sentence that says what was found."""
    details: tuple[str, ...] = ()
    """Where and by how much, or the conditions of a proof."""
    rules_out: str = ""
    """For a pass, the smallest fault that the check would have caught."""
    hint: str = ""
    """For a failure, its likely cause. For an undecided check, what to use instead."""
    subject: str = ""
    """The sampler or claim that was checked."""
    target: str = ""
    """The law that it was checked against."""
    example: str = ""
    """The arguments that `for_all` generated."""
    alpha: float = 0.0
    """A bound on the chance that this check fails a correct sampler."""
    seed: int | None = None
    """Passing this as `seed=` repeats the check."""
    draws: int = 0
    """Sampler draws or transitions spent."""
    moves: int | None = None
    """How many chains the kernel moved, if the check counted them."""
    resolution: float | None = None
    """For a statistical pass, the shift that it rules out, in standard deviations."""
    seconds: float = field(default=0.0, compare=False)
    evidence: tuple[tuple[int, float], ...] = ()
    """(draws, log10 of the e-value) after each batch. A check fails at -log10(alpha)."""
    figure: dict[str, Any] | None = None
    """Data for a picture, from `verify.core.figures`."""
    formulas: dict[str, str] = field(default_factory=dict)
    """Presentation MathML by caption."""
    replay: str = ""

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __str__(self) -> str:
        lines = [self.summary, *self.details, self.rules_out]
        if self.example:
            lines.append(f"{'Simplest case found' if self.verdict == 'failed' else 'Case'}: {self.example}")
        lines.append(self.hint)
        if self.replay and not self.passed:
            lines.append(f"Replay: {self.replay}")
        elif self.seed is not None:
            lines.append(f"Seed: {self.seed}")
        return "\n  ".join(line for line in lines if line)

    def _repr_html_(self) -> str:
        from verify.report.notebook import result_html  # matplotlib is slow to import

        return result_html(self)

    def __repr__(self) -> str:
        return f"<Result of {self.check}, {self.verdict}: {self.summary}>"
