"""What every check shares: its result, its errors, its seed, and the states and kernels that users pass in."""

from verify.core.arguments import name_of, show
from verify.core.errors import Failure, Undecided, UsageError
from verify.core.finding import CheckRun, Defect, Finding, Inconclusive
from verify.core.result import Result, Verdict
from verify.core.states import Array, Batch

__all__ = [
    "Array",
    "Batch",
    "CheckRun",
    "Defect",
    "Failure",
    "Finding",
    "Inconclusive",
    "Result",
    "Undecided",
    "UsageError",
    "Verdict",
    "name_of",
    "show",
]
