"""The proof of an equation: reduce matrices and infinities to scalars, then show that each gap is zero."""

import itertools
from typing import Any

import sympy as sp

from verify.compat.sympy_names import in_standard_order
from verify.symbolic.prove import case_analysis, rewriting
from verify.symbolic.prove.rewriting import OPERATORS
from verify.symbolic.prove.side_conditions import compared_symbols
from verify.symbolic.refute.instantiation import entries, explicit, has_small_matrices


def _gaps(lhs: Any, rhs: Any) -> list[Any]:
    if isinstance(lhs, sp.MatrixBase) and isinstance(rhs, sp.MatrixBase):
        return [one - other for _, one, other in entries(lhs, rhs)]
    return [lhs - rhs]


def cancel(lhs: Any, rhs: Any) -> bool:
    """Equal by the rules of arithmetic alone, for numbers or for matrices."""
    if sp.Tuple(lhs, rhs).has(sp.MatrixSymbol):
        if sp.Tuple(lhs, rhs).has(sp.Derivative):
            return lhs == rhs
        lhs, rhs = map(_multiplied_out, (lhs, rhs))
        if lhs.is_Matrix:
            return bool((lhs - rhs).doit().is_ZeroMatrix) or lhs == rhs
    elif has_small_matrices(sp.Tuple(lhs, rhs)):
        lhs, rhs = explicit(lhs), explicit(rhs)
    return all(map(rewriting.cancels, _gaps(lhs, rhs)))


def are_equal(lhs: Any, rhs: Any, region: Any) -> bool:
    """Whether a proof is found. It relies on sympy's heuristics, so a search must have come first."""
    problem = sp.Tuple(lhs, rhs, region)
    real = {s: sp.Dummy(s.name, **s.assumptions0, real=True) for s in compared_symbols(problem)}
    real |= {s: sp.I * sp.Dummy(s.name, real=True) for s in problem.free_symbols if s.is_imaginary}
    lhs, rhs, region = _with_named_extremes(problem.xreplace(real))
    if problem.has(sp.MatrixSymbol) and problem.has(sp.Derivative, *OPERATORS):
        return lhs == rhs
    if has_small_matrices(problem):
        lhs, rhs = explicit(lhs), explicit(rhs)
    elif not (isinstance(lhs, sp.MatrixBase) and isinstance(rhs, sp.MatrixBase)):
        lhs, rhs = map(_multiplied_out, (lhs, rhs))
    return all(not gap.is_Matrix and _is_zero(gap, region) for gap in _gaps(lhs, rhs))


def _multiplied_out(side: Any) -> Any:
    def as_product(power: sp.MatPow) -> Any:
        if not (power.base.is_MatAdd and power.exp in range(2, 6)):
            return power
        products = itertools.product(power.base.args, repeat=power.exp)
        return sp.MatAdd(*(sp.MatMul(*terms) for terms in products))

    side = side.doit().replace(lambda node: isinstance(node, sp.MatPow), as_product).expand().doit()
    return side.replace(lambda node: isinstance(node, sp.Trace), in_standard_order)


def _with_named_extremes(problem: sp.Tuple) -> sp.Tuple:
    """Name infinite values and missing branches, so that NaN can arise only from a division by zero."""
    infinity = sp.Dummy("infinity", positive=True)
    named = {sp.oo: infinity, -sp.oo: -infinity}

    def complete(piecewise: sp.Piecewise) -> sp.Expr:
        branches = [(named.get(value, value), condition) for value, condition in piecewise.args]
        return sp.Piecewise(*branches, (sp.Dummy("undefined"), True))

    return sp.Tuple(*(named.get(side, side) for side in problem)).replace(lambda x: x.is_Piecewise, complete)


def _is_zero(gap: sp.Expr, region: Any) -> bool:
    hidden = {node: sp.Dummy() for node in gap.atoms(*OPERATORS)}
    if gap.xreplace(hidden).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return False
    if gap.has(sp.Sum, sp.Integral, sp.Product):
        exponentials = gap.replace(
            lambda node: isinstance(node, sp.Product) and isinstance(node.function, sp.exp),
            lambda node: sp.exp(sp.Sum(node.function.exp, *node.limits)),
        )
        if case_analysis.vanishes(_linearised(exponentials), region, False) or _by_induction(gap):
            return True
    return case_analysis.vanishes(gap, region, True)


def _linearised(expression: Any) -> Any:
    """Split the remaining sums and integrals into terms without constant factors, with one name per index."""

    def split(operator: Any) -> Any:
        parts = []
        for term in sp.Add.make_args(rewriting.tidy(operator.function).expand()):
            constant, rest = term.as_independent(*operator.variables, as_Add=False)
            inner = operator.func(rest, *operator.limits)
            is_trivial = rest == 1 and not inner.has(sp.oo, -sp.oo)
            parts.append(constant * (inner.doit() if is_trivial else inner.as_dummy()))
        return sp.Add(*parts)

    return expression.replace(lambda node: isinstance(node, (sp.Sum, sp.Integral)), split)


def _by_induction(expression: sp.Expr) -> bool:
    """Zero for the least value of a sum's upper limit, and unchanged by each further term."""
    sums = expression.atoms(sp.Sum)
    for n in sp.ordered({n for total in sums for n in total.limits[-1][2].free_symbols}):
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
            return all(rewriting.vanishes(gap, True) for gap in (first, after - expression))
    return False
