"""The three ways in which a check does not pass."""

from pytest_sampler_verify.scope import Outcome


class UsageError(Exception):
    """A check was called wrongly. The message names the argument, its value and the remedy."""

    __module__ = "verify"


class Failure(Outcome, AssertionError):
    """The sampler or the claim is wrong. `result` holds the evidence."""

    __module__ = "verify"


class Undecided(Outcome):
    """A check could not decide. This is neither a pass nor a `Failure`."""

    __module__ = "verify"
