"""The three findings of a proof, and how those of its steps add up."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from verify.core import Finding, UsageError


def proved(*details: str) -> Finding:
    return Finding(verdict="passed", details=details)


def refuted(*details: str, hint: str = "") -> Finding:
    return Finding(verdict="failed", details=details, hint=hint)


def undecided(*details: str, hint: str = "") -> Finding:
    return Finding(verdict="undecided", details=details, hint=hint)


def proved_if(needs: list[str]) -> Finding:
    return proved(f"Needs: {'; '.join(needs)}.") if needs else proved()


def prefixed(finding: Finding, *details: str) -> Finding:
    return replace(finding, details=(*details, *finding.details))


def combined(findings: list[Finding]) -> Finding:
    """The worst verdict, with everything that led to it."""
    verdict = min((finding.verdict for finding in findings), key=["failed", "undecided", "passed"].index)
    worst = [finding for finding in findings if finding.verdict == verdict]
    details = dict.fromkeys(detail for finding in worst for detail in finding.details)
    hint = next((finding.hint for finding in worst if finding.hint), "")
    return Finding(verdict=verdict, details=tuple(details), hint=hint)


def attempt(step: Callable[..., Finding], *arguments: Any) -> Finding:
    try:
        return step(*arguments)
    except UsageError:
        raise
    except Exception as error:  # sympy raises almost anything on input that it cannot handle
        return broken_off(error)


def broken_off(error: Exception) -> Finding:
    return undecided(f"The proof broke off with {type(error).__name__}: {str(error).strip():.200}")
