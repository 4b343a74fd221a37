"""A claim is a few named steps. It passes when every step gets the verdict that it declares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from verify.core import Finding, Result, Verdict
from verify.report.mathml import mark_refuted
from verify.symbolic import typeset
from verify.symbolic.findings import attempt, combined, proved, refuted
from verify.symbolic.identity import Equation
from verify.symbolic.pushforward import Pushforward
from verify.symbolic.statements import judge

equal, maps = Equation.of, Pushforward.of
# Hundreds of times what the slowest claim needs, so that a loaded machine cannot turn the gate red.
SECONDS = 600


@dataclass(frozen=True)
class Refuted:
    """A step that must be false."""

    statement: Equation | Pushforward

    def formulas(self) -> dict[str, str]:
        return self.statement.formulas()

    def decide(self) -> Finding:
        finding = self.statement.decide()
        if finding.verdict == "passed":
            return refuted("It was proved, but it is declared false.")
        if finding.verdict == "failed":
            return proved(f"refuted. {' '.join(finding.details)}")
        return finding


Steps = dict[str, Equation | Pushforward | Refuted]


@dataclass(frozen=True)
class Claim:
    check: str
    subject: str
    sampler: str
    """The module of `reference` that relies on it."""
    notes: tuple[str, ...]
    steps: Callable[[], Steps]
    """Its docstring states the claim."""

    def judge(self) -> Result:
        return judge(self.check, self, SECONDS)

    def title(self) -> str:
        return self.subject

    def formulas(self) -> dict[str, str]:
        return {caption: _typeset(step) for caption, step in self.steps().items()}

    def decide(self) -> Finding:
        findings = [proved(*self.notes)]
        for caption, step in self.steps().items():
            finding = attempt(step.decide)
            details = [f"{caption}: {' '.join(finding.details)}"] if finding.details else []
            findings.append(replace(finding, details=tuple(details)))
        return combined(findings)

    def summary(self, verdict: Verdict) -> str:
        openings = {
            "passed": "",
            "failed": "a step is false in the claim that ",
            "undecided": "it is undecided whether ",
        }
        text = " ".join((self.steps.__doc__ or "").split())
        return openings[verdict] + text[:1].lower() + text[1:]


def _typeset(step: Equation | Pushforward | Refuted) -> str:
    formula = typeset.stack(step.formulas().values())
    return mark_refuted(formula) if isinstance(step, Refuted) else formula


Declaration = Callable[[Callable[[], Steps]], Claim]


def claim(subject: str, sampler: str, *, needs: str = "", assumes: str = "") -> Declaration:
    """`needs` is a condition for the claim to hold. `assumes` is a modelling step that is not proved here."""
    labelled = {"Needs": needs, "Assumed, not proved": assumes}
    notes = tuple(f"{label}: {text}." for label, text in labelled.items() if text)
    return lambda steps: Claim("claim", subject, sampler, notes, steps)


def erratum(subject: str, sampler: str, *, effect: str) -> Declaration:
    """Its steps start with "As printed", which must be refuted, and "Correction", which must be proved."""
    return lambda steps: Claim("erratum", subject, sampler, (f"Effect: {effect}.",), steps)


def normal(x: Any, mean: Any = 0, variance: Any = 1) -> sp.Expr:
    return sp.exp(-((x - mean) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)
