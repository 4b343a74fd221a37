"""Rules for sums and integrals that have no closed form."""

from typing import Any

import sympy as sp

from verify.symbolic.critical_points import ordered
from verify.symbolic.prove.rewriting import tidy, vanishes


def linearised(expression: Any) -> Any:
    """Split the remaining sums and integrals into terms without constant factors, with one name per index."""

    def split(operator: Any) -> Any:
        parts = []
        for term in sp.Add.make_args(tidy(operator.function).expand()):
            constant, rest = term.as_independent(*operator.variables, as_Add=False)
            inner = operator.func(rest, *operator.limits)
            parts.append(
                constant * (inner.doit() if rest == 1 and not inner.has(sp.oo, -sp.oo) else inner.as_dummy())
            )
        return sp.Add(*parts)

    return expression.replace(lambda node: isinstance(node, (sp.Sum, sp.Integral)), split)


def by_induction(expression: sp.Expr) -> bool:
    """Zero for the least value of a sum's upper limit, and unchanged by each further term."""
    sums = expression.atoms(sp.Sum)
    for n in ordered({n for total in sums for n in total.limits[-1][2].free_symbols}):
        growing = {total for total in sums if total.has(n)}
        simple = all(
            len(s.limits) == 1
            and not sp.Tuple(s.function, s.limits[0][1]).has(n)
            and (s.limits[0][2] - n).is_Integer
            for s in growing
        )
        if n.is_integer and n.is_nonnegative and simple:
            longer = {s: s + s.function.subs(s.variables[0], s.limits[0][2] + 1) for s in growing}
            marks = {s: sp.Dummy() for s in growing}
            after = expression.xreplace(marks).subs(n, n + 1).xreplace({marks[s]: longer[s] for s in growing})
            first = expression.subs(n, 1 if n.is_positive else 0).doit()
            return vanishes(first, True) and vanishes(after - expression, True)
    return False
