"""Concrete examples in place of undefined functions, indexed families and matrix symbols."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from verify.symbolic.refute.sample_points import admits, satisfies

_LARGEST_EXPLICIT = 6


def differentiate(expression: Any) -> Any:
    """Carry out derivatives and substitutions, except by a matrix, which sympy can get wrong."""

    def is_safe(node: Any) -> bool:
        if isinstance(node, sp.Derivative):
            return not (node.has(AppliedUndef) and node.has(sp.MatrixSymbol))
        return isinstance(node, sp.Subs)

    def carry_out(node: Any) -> Any:
        if isinstance(node, sp.Derivative):
            return node.expr.diff(*node.variable_count)
        return node.expr.subs(dict(zip(node.variables, node.point, strict=True)), simultaneous=True)

    return expression.replace(is_safe, carry_out)


def has_small_matrices(expression: sp.Basic) -> bool:
    sizes = [size for matrix in expression.atoms(sp.MatrixExpr) for size in matrix.shape]
    return all(sp.sympify(size).is_Integer and size <= _LARGEST_EXPLICIT for size in sizes)


def explicit(expression: Any) -> Any:
    """Write every matrix out entry by entry."""

    def write_out(node: Any) -> Any:
        if isinstance(node, sp.MatrixSymbol):
            return sp.ImmutableMatrix(*node.shape, lambda i, j: sp.Symbol(f"{node.name}[{i}, {j}]"))
        if isinstance(node, sp.Determinant):
            return node.arg.det(method="laplace")  # the other methods simplify, which is slow
        if isinstance(node, sp.MatPow) and node.exp == -1:
            return node.base.adjugate(method="laplace") / node.base.det(method="laplace")
        done = node if isinstance(node, sp.MatrixBase) else node.doit(deep=False)
        return done.as_explicit() if isinstance(done, sp.MatrixExpr) else done

    kinds = (sp.MatrixExpr, sp.Determinant, sp.Trace, sp.matrices.expressions.matexpr.MatrixElement)
    return expression.replace(lambda node: isinstance(node, kinds), write_out)


def instances(problem: sp.Tuple) -> Iterator[tuple[list[str], sp.Tuple]]:
    """Versions of a problem with only scalar symbols left in it, each with the choices that were made."""
    for sizes, sized in _sized(problem):
        families = _families(sized)
        takes_matrices = any(x.is_Matrix for call in sized.atoms(AppliedUndef) for x in call.args)
        for variant in range(4 if families else 1):
            chosen = {
                family: _example_function(family, variant, rank) for rank, family in enumerate(families)
            }
            if None not in chosen.values() and not takes_matrices:
                names = [f"{_call(family, f.variables)} = {f.expr}" for family, f in chosen.items()]
                with suppress(ValueError):  # a derivative by a function cannot be carried out on an example
                    yield sizes + names, _substitute(sized, chosen)


def _sized(problem: sp.Tuple) -> Iterator[tuple[list[str], sp.Tuple]]:
    matrices = problem.atoms(sp.MatrixExpr)
    shapes = sp.Tuple(*(size for matrix in matrices for size in matrix.shape))
    sizes = list(sp.ordered(shapes.free_symbols))
    for size in (2, 1, 3) if sizes else (0,):
        sized = problem.xreplace(dict.fromkeys(sizes, sp.Integer(size)))
        if all(admits(symbol, sp.Integer(size)) for symbol in sizes) and has_small_matrices(sized):
            yield [f"{symbol} = {size}" for symbol in sizes], explicit(sized) if matrices else sized


def _family(node: Any) -> tuple[Any, int]:
    return (node.base, len(node.indices)) if isinstance(node, sp.Indexed) else (node.func, len(node.args))


def _families(problem: sp.Tuple) -> list[tuple[Any, int]]:
    return sorted({_family(node) for node in problem.atoms(AppliedUndef, sp.Indexed)}, key=str)


def _call(family: tuple[Any, int], arguments: Any) -> Any:
    return family[0][arguments] if isinstance(family[0], sp.IndexedBase) else family[0](*arguments)


def _example_function(family: tuple[Any, int], variant: int, rank: int) -> Any:
    """A function that meets the family's assumptions, and differs from the others' examples, or None."""
    variables = sp.symbols("s" if family[1] == 1 else f"s1:{family[1] + 1}", real=True, seq=True)
    line = sum((index + 1) * variable for index, variable in enumerate(variables)) + rank
    bell = sp.exp(-sum(variable**2 for variable in variables))
    body = [line**2 + 1, (line**2 + 2) * bell, line**3 - 2, sp.sin(line) + sp.I * line][variant]
    is_indexed = isinstance(family[0], sp.IndexedBase)
    facts = family[0].assumptions0 if is_indexed else family[0].default_assumptions
    for candidate in (body, -body, sp.floor(body), sp.floor(abs(body)) + 1):
        if satisfies(candidate, facts):
            return sp.Lambda(variables, candidate)
    return None


def _substitute(problem: sp.Tuple, chosen: dict[tuple[Any, int], Any]) -> sp.Tuple:
    if not chosen:
        return problem
    if any(node.is_extended_real for node in problem.atoms(AppliedUndef, sp.Indexed)):
        # An example meets its assumptions only at real arguments.
        bare = [s for s in problem.atoms(sp.Symbol) if s.assumptions0 == {"commutative": True}]
        labels = {base.label for base in problem.atoms(sp.IndexedBase)}
        problem = problem.xreplace({s: sp.Symbol(s.name, real=True) for s in bare if s not in labels})

    def call(node: Any) -> Any:
        arguments = node.indices if isinstance(node, sp.Indexed) else node.args
        return chosen[_family(node)](*(map(sp.re, arguments) if node.is_extended_real else arguments))

    return differentiate(problem.replace(lambda node: isinstance(node, (AppliedUndef, sp.Indexed)), call))


def entries(lhs: Any, rhs: Any) -> Iterator[tuple[str, sp.Expr, sp.Expr]]:
    """Pairs of scalars to compare, each with its place."""
    if not isinstance(lhs, sp.MatrixBase):
        yield "", lhs, rhs
        return
    for i, j in itertools.product(range(lhs.rows), range(lhs.cols)):
        yield f" in entry [{i}, {j}]", lhs[i, j], rhs[i, j]
