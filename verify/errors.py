"""The three ways in which a check does not pass."""

from verify.result import Result


class UsageError(Exception):
    """A check was called wrongly. The message names the argument, its value and the remedy."""

    __module__ = "verify"


class _Outcome(Exception):
    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


class Failure(_Outcome, AssertionError):
    """The sampler or the claim is wrong. `result` holds the evidence."""

    __module__ = "verify"


class Undecided(_Outcome):
    """A check could not decide. This is neither a pass nor a `Failure`."""

    __module__ = "verify"
