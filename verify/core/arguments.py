"""Checks on what users pass in, shared by every check."""

import functools
import inspect
import numbers
import reprlib
from collections.abc import Callable
from typing import Any

from verify.core.errors import UsageError

_short = reprlib.Repr()
_short.maxother = _short.maxstring = 100


def show(value: object) -> str:
    """A value, short enough for a message."""
    return _short.repr(value)


def name_of(function: object) -> str:
    """What to call a sampler in a report. A lambda has no name."""
    if isinstance(function, functools.partial):
        return name_of(function.func)
    name = getattr(function, "__name__", type(function).__name__)
    return "" if name == "<lambda>" else str(name)


def require_function(argument: str, function: Callable[..., Any], *parameters: str) -> None:
    """Refuse anything that cannot be called as `function(*parameters)`."""
    form = f"{argument}({', '.join(parameters)})"
    if not callable(function):
        raise UsageError(
            f"{argument}={show(function)} is not a function. Pass a function {form}, "
            "and check the order of the arguments: the sampler comes first, then its law."
        )
    if parameters[0] == "rng" and _draws_by_itself(function):
        raise UsageError(
            f"{argument}={name_of(function)} takes no generator first. Wrap it, as in "
            "lambda rng, n: rng.normal(size=n), or lambda rng, n: law.rvs(n, random_state=rng)."
        )
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except ValueError:  # compiled functions do not say what they take
        return
    try:
        bound = signature.bind(*parameters).arguments
    except TypeError:
        raise UsageError(
            f"{argument}={name_of(function) or 'lambda'}{signature} cannot be called as {form}. "
            f"Wrap it: lambda {', '.join(parameters)}: ..."
        ) from None
    if parameters[0] == "rng" and bound.get("rng", "rng") != "rng":
        raise UsageError(
            f"{argument}={name_of(function) or 'lambda'}{signature} must take rng first: {form}."
        )


def _draws_by_itself(function: object) -> bool:
    """Whether this is a method of a numpy generator or of a scipy law."""
    return type(getattr(function, "__self__", None)).__module__.startswith(("numpy.random", "scipy.stats"))


def require_count(argument: str, value: Any, least: int, most: int) -> int:
    """A whole number in a range. Floats such as 1e6 count."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and least <= value <= most and value == int(value)):
        raise UsageError(f"{argument}={show(value)} must be a whole number from {least:,} to {most:,}.")
    return int(value)


def require_between(argument: str, value: Any, low: float, high: float, remedy: str) -> float:
    """A real number strictly between two bounds."""
    if isinstance(value, bool) or not (isinstance(value, numbers.Real) and low < float(value) < high):
        raise UsageError(
            f"{argument}={show(value)} must be a number above {low:g} and below {high:g}. {remedy}"
        )
    return float(value)
