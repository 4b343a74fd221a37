"""What `sampler-verify --draws FILE --law LAW` runs."""

import ast
import os
from typing import Any, cast

import pytest
from scipy import stats

import verify
from verify.compat.scipy_names import MULTIVARIATE


def parse_law(text: str) -> Any:
    """A path as it is, or a scipy.stats law with literal arguments. Nothing is evaluated."""
    if os.path.exists(text):
        return text
    try:
        call = ast.parse(text.strip(), mode="eval").body
        call = call if isinstance(call, ast.Call) else ast.Call(call, [], [])
        name = ast.unparse(call.func).removeprefix("scipy.").removeprefix("stats.")
        family = getattr(stats, name) if name in stats.__all__ else None
        if not isinstance(family, (stats.rv_continuous, stats.rv_discrete, *MULTIVARIATE)):
            raise ValueError("no file or distribution of scipy.stats has that name")
        try:
            values = [ast.literal_eval(each) for each in call.args]
            keywords = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        except ValueError:
            raise ValueError("its arguments are not all plain numbers or lists") from None
        law = cast(Any, family)(*values, **keywords)
        law.rvs(size=2, random_state=0)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise verify.UsageError(
            f"--law {text!r} cannot be used: {str(error).rstrip('.')}. "
            'Pass a file of draws, or a scipy.stats law such as "gamma(3, scale=0.5)".'
        ) from None
    return law


def test_draws(pytestconfig: pytest.Config) -> None:
    __tracebackhide__ = True
    draws, law, digits = map(pytestconfig.getoption, ("draws", "law", "digits"))
    try:
        verify.distribution(
            draws, parse_law(law), digits=int(digits) if digits and digits.isdecimal() else digits
        )
    except verify.UsageError as error:
        pytest.exit(str(error).replace("digits=", "--digits "), pytest.ExitCode.USAGE_ERROR)
