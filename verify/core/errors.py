"""The three ways in which a check does not pass."""

from pytest_sampler_verify.scope import Outcome


class UsageError(Exception):
    """A check was called wrongly. The message names the argument, its value and the remedy.

    Examples
    --------
    >>> import pytest, verify
    >>> _ = pytest.raises(verify.UsageError, verify.distribution, "not a sampler", "not a law")
    """

    __module__ = "verify"


class Failure(Outcome, AssertionError):
    """The sampler or the claim is wrong.

    Attributes
    ----------
    result : Result

    Examples
    --------
    >>> import pytest, scipy.stats, verify
    >>> with pytest.raises(verify.Failure) as caught:
    ...     verify.distribution(lambda rng, n: rng.normal(0, 2, n), scipy.stats.norm())
    >>> caught.value.result.summary
    'the draws do not follow the law.'
    """

    __module__ = "verify"


class Undecided(Outcome):
    """A check could not decide. This is neither a pass nor a `Failure`.

    Attributes
    ----------
    result : Result

    Examples
    --------
    >>> import pytest, scipy.stats, verify
    >>> with pytest.raises(verify.Undecided):  # these steps are too short to show a fault
    ...     verify.invariance(lambda rng, x: rng.normal(x, 1e-6), scipy.stats.norm())
    """

    __module__ = "verify"
