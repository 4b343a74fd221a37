"""Compares a proved formula, evaluated to 60 digits, with what the code computes."""

from collections.abc import Callable, Mapping
from typing import Any

import hypothesis
import mpmath as mp
import numpy as np
import sympy as sp
from hypothesis import strategies as st

from verify.core import CheckRun, Failure, Finding, Result, scope, seeds
from verify.symbolic import typeset

EXAMPLES = 25
TOLERANCE = 1e-10
"""Relative to the value, or absolute below 1."""


def compare(
    subject: str, formula: Any, code: Callable[..., Any], inputs: Mapping[sp.Symbol, st.SearchStrategy[float]]
) -> Result:
    """`code` takes one float for each input, in order, and returns what `formula` holds."""
    __tracebackhide__ = True
    run, seed = CheckRun("formula", subject), seeds.choose_seed(None)
    column = sp.Matrix(formula if np.iterable(formula) or formula.is_Matrix else [formula])
    exact = sp.lambdify(list(inputs), list(column), "mpmath", dummify=True, cse=True, docstring_limit=0)
    formulas = {"Formula": typeset.formula(column if len(column) > 1 else column[0])}
    errors = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=[hypothesis.HealthCheck.too_slow],
    )
    @hypothesis.given(st.tuples(*inputs.values()))
    def agree(values: tuple[float, ...]) -> None:
        with mp.workdps(60):
            expected = np.array(exact(*map(mp.mpf, values)), dtype=float)
        found = np.ravel(code(*np.array(values)))
        errors.append(np.max(abs(found - expected) / np.maximum(1, abs(expected))))
        if found.shape != expected.shape or not errors[-1] <= TOLERANCE:
            where = ", ".join(f"{symbol} = {value!r}" for symbol, value in zip(inputs, values, strict=True))
            detail = f"At {where} the formula gives {expected.tolist()} and the code gives {found.tolist()}."
            summary = "the code does not compute the proved formula."
            raise Failure(run.result(Finding(summary, (detail,), formulas=formulas), "failed"))

    try:
        agree()
    except Failure as failure:
        return scope.conclude(failure.result)
    summary = f"the code computes the proved formula on {len(errors)} generated inputs."
    detail = f"The largest error is {max(errors):.1e}, and {TOLERANCE:g} is allowed."
    return scope.conclude(run.result(Finding(summary, (detail,), formulas=formulas), "passed"))
