"""`verify.identity`: two expressions are equal."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from verify.core import Finding, Result, UsageError, Verdict, scope
from verify.core.docstrings import documented
from verify.symbolic import arguments, typeset
from verify.symbolic.equality import decide
from verify.symbolic.floats import up_to_rounding
from verify.symbolic.statements import judge, with_assumptions


@documented()
def identity(lhs: Any, rhs: Any, *, assuming: Any = (), seconds: float = arguments.DEFAULT_SECONDS) -> Result:
    """Prove that two sympy expressions or matrices are equal wherever their symbols' assumptions hold.

    A proof is symbolic: numerical agreement never passes. It covers the points at which both sides are defined.

    lhs: A sympy expression, matrix, number or list. A symbol without assumptions is complex.
    rhs: The other side.
    assuming: What else is known of the symbols: a comparison or a list of them, such as `[x > 0, x < 1]`.
    seconds: The time limit of the proof.

    >>> import sympy as sp
    >>> import verify
    >>> x = sp.Symbol("x", real=True)
    >>> verify.identity(sp.atan(sp.tan(x)), x, assuming=[x > -1, x < 1]).passed
    True
    """
    __tracebackhide__ = True
    return scope.conclude(
        judge("identity", Equation.of(lhs, rhs, assuming), arguments.require_seconds(seconds))
    )


@dataclass(frozen=True)
class Equation:
    lhs: Any
    rhs: Any
    region: Any

    @classmethod
    def of(cls, lhs: Any, rhs: Any, assuming: Any = ()) -> "Equation":
        sides = [arguments.require_expression("lhs", lhs), arguments.require_expression("rhs", rhs)]
        region = arguments.require_region(assuming)
        arguments.require_distinct_names(*sides, region)
        shapes = [side.shape if side.is_Matrix else () for side in sides]
        if set(shapes) == {(), (1, 1)}:
            sides = [side[0, 0] if side.is_Matrix else side for side in sides]
        elif shapes[0] != shapes[1]:
            raise UsageError(
                f"lhs has shape {shapes[0]} and rhs has shape {shapes[1]}. "
                "Compare matrices of one shape; a list counts as a column, and sympy.zeros makes a zero matrix."
            )
        return cls(sides[0], sides[1], region)

    def title(self) -> str:
        return f"{typeset.title(self.lhs)} = {typeset.title(self.rhs)}"

    def formulas(self) -> dict[str, str]:
        return {"Identity": typeset.equation(self.lhs, self.rhs)}

    def decide(self) -> Finding:
        problem = sp.Tuple(self.lhs, self.rhs, self.region)
        return with_assumptions(up_to_rounding(problem, lambda read: decide(*read(problem))), self.region)

    def summary(self, verdict: Verdict) -> str:
        return {
            "passed": "the identity is proved.",
            "failed": "the identity is false.",
            "undecided": "the identity was neither proved nor refuted.",
        }[verdict]
