"""From a statement to a `Result`, within a time limit."""

import sys
import warnings
from dataclasses import replace
from typing import Any, Protocol

import sympy as sp

from verify.core import CheckRun, Finding, Result, UsageError, Verdict
from verify.execution.serialization import Serialized
from verify.execution.time_limit import ProcessDied, time_limit
from verify.symbolic.findings import attempt, broken_off, prefixed, undecided

_REFUSAL = (
    "the expression cannot be sent to the process that runs proofs: {}. Build it from sympy's own classes."
)


class Statement(Protocol):
    def title(self) -> str: ...
    def formulas(self) -> dict[str, str]: ...
    def decide(self) -> Finding: ...
    def summary(self, verdict: Verdict) -> str: ...


def judge(check: str, statement: Statement, seconds: float) -> Result:
    __tracebackhide__ = True
    run, formulas = CheckRun(check), {}
    try:
        with time_limit(seconds, Serialized(statement, _REFUSAL), _set_up) as call:
            # Printing can be slow too. It comes first, so that a stopped proof has its formulas.
            run.subject, formulas = call(lambda sent: (sent.title(), sent.formulas()))
            finding = call(lambda sent: attempt(sent.decide))
    except TimeoutError:
        hint = "Raise the limit with seconds=, or prove it in smaller steps."
        finding = undecided(f"The proof was stopped at its time limit of {seconds:g} s.", hint=hint)
    except ProcessDied as status:
        finding = undecided(f"The process of the proof ended with status {status}.")
    except ImportError as missing:
        raise UsageError(
            f"the process that runs proofs cannot load a class in your expression: {missing}. "
            "Define the class inside a function, or in a module that can be imported."
        ) from None
    except UsageError as misuse:
        raise misuse from None  # without the other process's traceback
    except Exception as error:
        finding = broken_off(error)
    return run.result(replace(finding, summary=statement.summary(finding.verdict), formulas=formulas))


def with_assumptions(finding: Finding, region: Any) -> Finding:
    is_conditional = finding.verdict == "passed" and region is not sp.true
    return prefixed(finding, f"Assuming {region}.") if is_conditional else finding


def _set_up() -> None:
    warnings.simplefilter("ignore")
    sys.set_int_max_str_digits(0)
    sp.core.random.seed(0)
