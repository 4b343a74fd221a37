"""From a proof to a `Result`, within a time limit."""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from verify.core.errors import UsageError
from verify.core.result import Result, Verdict
from verify.symbolic import worker


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    details: tuple[str, ...] = ()
    hint: str = ""


def combined(findings: list[Finding]) -> Finding:
    """The worst verdict, with everything that led to it."""
    verdict = min((finding.verdict for finding in findings), key=["failed", "undecided", "passed"].index)
    worst = [finding for finding in findings if finding.verdict == verdict]
    details = dict.fromkeys(detail for finding in worst for detail in finding.details)
    return Finding(verdict, tuple(details), next((finding.hint for finding in worst if finding.hint), ""))


class Statement(Protocol):
    def title(self) -> str: ...
    def formulas(self) -> dict[str, str]: ...
    def decide(self) -> Finding: ...
    def summary(self, verdict: Verdict) -> str: ...


def judge(check: str, statement: Statement, seconds: float) -> Result:
    __tracebackhide__ = True
    start = time.perf_counter()
    stopped = Result(
        check=check,
        verdict="undecided",
        summary=statement.summary("undecided"),
        details=(f"The proof was stopped at its time limit of {seconds:g} s.",),
        hint="Raise the limit with seconds=, or prove it in smaller steps.",
    )
    result, crash = worker.latest(functools.partial(_results, statement, stopped), seconds, stopped)
    if crash is not None:
        result = replace(result, details=(f"The process of the proof ended with status {crash}.",), hint="")
    return replace(result, seconds=time.perf_counter() - start)


def attempt(decide: Callable[[], Finding]) -> Finding:
    try:
        return decide()
    except UsageError:
        raise
    except Exception as error:  # sympy raises almost anything on input that it cannot handle
        return Finding(
            "undecided", (f"The proof broke off with {type(error).__name__}: {str(error).strip():.200}",)
        )


def _results(statement: Statement, stopped: Result) -> Iterator[Result]:
    # Printing can be slow too, so it happens here, and comes first so that a stopped proof has its formulas.
    stopped = replace(stopped, subject=statement.title(), formulas=statement.formulas())
    yield stopped
    finding = attempt(statement.decide)
    summary = statement.summary(finding.verdict)
    yield replace(
        stopped, verdict=finding.verdict, summary=summary, details=finding.details, hint=finding.hint
    )
