"""What every check returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["passed", "failed", "undecided"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The verdict of one check, with its evidence. Every field holds plain JSON data.

    Attributes
    ----------
    check, subject, target, example : str
        The check's name, the sampler or claim, its law, and the arguments that `for_all` generated.
    verdict : "passed", "failed" or "undecided"
    summary, details : str, tuple of str
        One sentence on what was found. Then where and by how much, or the conditions of a proof.
    rules_out, resolution : str, float
        For a pass, the smallest fault that would have been caught, and that shift in standard deviations.
    hint : str
        For a failure, its likely cause. For an undecided check, what to use instead.
    alpha : float
        A bound on the chance that this check fails correct code.
    seed, replay : int, str
        The `seed=` and the command that repeat the check.
    draws, moves, seconds : int, int, float
        Draws or transitions spent, how many chains moved if the check counted them, and the time taken.
    evidence : tuple
        (draws, log10 of the e-value) after each batch. A check fails at -log10(alpha).
    figure, formulas : dict
        Data for a picture, and Presentation MathML by caption.

    Examples
    --------
    >>> import scipy.stats, verify
    >>> verify.distribution(lambda rng, n: rng.random(n), scipy.stats.uniform()).verdict
    'passed'
    """

    __module__ = "verify"

    check: str
    verdict: Verdict
    summary: str
    details: tuple[str, ...] = ()
    rules_out: str = ""
    hint: str = ""
    subject: str = ""
    target: str = ""
    example: str = ""
    alpha: float = 0.0
    seed: int | None = None
    draws: int = 0
    moves: int | None = None
    resolution: float | None = None
    seconds: float = field(default=0.0, compare=False)
    evidence: tuple[tuple[int, float], ...] = ()
    figure: dict[str, Any] | None = None
    formulas: dict[str, str] = field(default_factory=dict)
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
