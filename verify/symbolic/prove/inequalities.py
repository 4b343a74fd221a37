"""Reasoning from facts, each an expression known to be positive."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import sympy as sp

from verify.symbolic.prove.rewriting import known_sign

Facts = Sequence[sp.Expr]
_Row = tuple[dict[sp.Expr, sp.Expr], bool]
"""Coefficients by term, of a sum that is positive if the flag is set and otherwise at least zero."""


def strict_facts(region: Any) -> Facts:
    return [part.gts - part.lts for part in sp.And.make_args(region) if isinstance(part, (sp.Lt, sp.Gt))]


def weak_facts(region: Any) -> Facts:
    """These may also be zero."""
    return [part.gts - part.lts for part in sp.And.make_args(region) if isinstance(part, (sp.Le, sp.Ge))]


def declared_facts(symbol: sp.Symbol) -> list[sp.Expr]:
    return [symbol] if symbol.is_positive else [-symbol] if symbol.is_negative else []


def range_facts(operator: Any, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Facts:
    """What holds inside an integral, or inside a sum or a product, whose range includes its ends."""
    slack = 0 if isinstance(operator, sp.Integral) else 1
    return [fact for fact in (variable - low + slack, high - variable + slack) if fact.is_real]


def same_sign(expression: sp.Expr) -> sp.Expr:
    """A simpler expression with the same sign, without positive factors and monotone wrappers."""
    if expression.is_Add and len(expression.args) == 2 and expression.has(sp.exp):
        high, low = sorted(expression.args, key=lambda term: not term.is_positive)
        if high.is_positive and low.is_negative:
            logs = sp.expand_log(sp.log(high) - sp.log(-low))
            if not logs.has(sp.exp) and all(log.is_number for log in logs.atoms(sp.log)):
                return logs
    factors = sp.Mul.make_args(sp.factor_terms(sp.together(expression)))
    return sp.Mul(*(1 if f.is_positive else -1 if f.is_negative else f for f in factors))


def contradictory(facts: Facts, *at_least_zero: sp.Expr) -> bool:
    """Whether no point meets the facts. False may also mean that this is not known."""
    calls = sp.ordered(sp.Tuple(*facts, *at_least_zero).atoms(sp.sin, sp.cos))
    known = [sign * call for call in calls if (sign := sinusoid_sign(call, partial(is_between, facts=facts)))]
    return _eliminates([*facts, *known], *at_least_zero)


def is_between(value: sp.Expr, low: Any, high: Any, facts: Facts) -> bool:
    """Whether the facts imply low < value < high."""
    return bool(value.is_real) and all(_eliminates(facts, gap) for gap in (low - value, value - high))


def sinusoid_sign(call: sp.Expr, lies_between: Callable[[sp.Expr, Any, Any], bool]) -> int | None:
    """Of a sine or a cosine whose angle stays within one half turn."""
    angle = call.args[0] + (sp.pi / 2 if isinstance(call, sp.cos) else 0)
    halves = (k for k in (0, 1, -1, 2, -2) if lies_between(angle, k * sp.pi, (k + 1) * sp.pi))
    return next((-1 if k % 2 else 1 for k in halves), None)


def _eliminates(facts: Facts, *at_least_zero: sp.Expr) -> bool:
    """Fourier-Motzkin elimination, with each nonlinear term as one more unknown."""
    if any(fact.is_extended_nonpositive for fact in facts):
        return True
    rows = [_row(fact - 1, False) if fact.is_integer else _row(fact, True) for fact in facts if fact.is_real]
    rows += [_row(fact, False) for fact in at_least_zero if fact.is_real]
    terms = list(sp.ordered({term for row, _ in rows for term in row} - {sp.S.One}))
    rows += [({term: sp.S.One}, bool(term.is_positive)) for term in terms if term.is_nonnegative]
    rows += [({term: -sp.S.One}, bool(term.is_negative)) for term in terms if term.is_nonpositive]
    rows += [_row(term - 1, False) for term in terms if term.is_positive and term.is_integer]
    for term in terms:
        above = [row for row in rows if row[0].get(term, sp.S.Zero).is_positive]
        below = [row for row in rows if row[0].get(term, sp.S.Zero).is_negative]
        rows = [row for row in rows if row[0].get(term, 0) == 0]
        rows += [_eliminate(term, one, other) for one in above for other in below]
    constants = [(row.get(sp.S.One, sp.S.Zero), strict) for row, strict in rows]
    return any(value.is_nonpositive if strict else value.is_negative for value, strict in constants)


def _row(expression: sp.Expr, strict: bool) -> _Row:
    row: dict[sp.Expr, sp.Expr] = {}
    for summand in sp.Add.make_args(sp.expand_mul(expression)):
        coefficient, term = summand.as_independent(*summand.free_symbols, as_Add=False)
        coefficient, term = (summand, sp.S.One) if summand.is_number else (coefficient, term)
        if not (coefficient.is_real and term.is_real):
            return {expression: sp.S.One}, strict
        row[term] = row.get(term, sp.S.Zero) + coefficient
    return row, strict


def _eliminate(term: sp.Expr, above: _Row, below: _Row) -> _Row:
    (one, strict), (other, also_strict) = above, below
    keys = (one.keys() | other.keys()) - {term}
    return {k: one.get(k, 0) / one[term] - other.get(k, 0) / other[term] for k in keys}, strict or also_strict


def linear_root(expression: sp.Expr, symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """The zero and the slope of an expression that is linear in `symbol`, with a slope that cannot vanish."""
    if not (symbol.is_Symbol and expression.has_free(symbol) and expression.is_polynomial(symbol)):
        return None
    slope = sp.expand_mul(expression.diff(symbol))
    if slope.has(symbol) or slope.is_zero is not False:
        return None
    return -expression.subs(symbol, 0) / slope, slope


def plain_symbols(expression: sp.Basic) -> list[sp.Symbol]:
    """Free scalar symbols, those with the fewest assumptions to lose first."""
    symbols = sp.ordered(s for s in expression.free_symbols if isinstance(s, sp.Symbol))
    return sorted(symbols, key=lambda symbol: len(symbol.assumptions0))


def reparametrizations(expression: Any, facts: Facts) -> Iterator[Any]:
    """The expression in new positive symbols that cover the facts' region, which sympy can reason about."""
    yield expression
    rewritten, remaining = expression, list(facts)
    for _ in facts:
        if step := _reparametrize_one(remaining):
            symbol, value, remaining = step
            rewritten = rewritten.subs(symbol, value)
    if rewritten != expression:
        yield rewritten


def _reparametrize_one(facts: list[sp.Expr]) -> tuple[sp.Symbol, sp.Expr, list[sp.Expr]] | None:
    facts = [fact for fact in facts if not fact.is_positive]
    symbols = plain_symbols(sp.Tuple(*facts))
    for symbol in sorted(symbols, key=lambda s: -sum(fact.has(s) for fact in facts)):
        lines = [line for fact in facts if symbol.is_real and (line := linear_root(fact, symbol))]
        if not any(slope.is_real and root.is_real for root, slope in lines):
            continue
        lines += [(sp.S.Zero, fact / symbol) for fact in declared_facts(symbol)]
        low = _tightest([root for root, slope in lines if slope.is_positive and root.is_real], 1)
        high = _tightest([root for root, slope in lines if slope.is_negative and root.is_real], -1)
        if low is None and high is None:
            continue
        t, width = sp.Dummy("t", positive=True), [] if low is None or high is None else [high - low]
        value = (low + high * t) / (1 + t) if width else high - t if low is None else low + t
        return symbol, value, [same_sign(fact.subs(symbol, value)) for fact in facts + width]
    return None


def _tightest(bounds: list[sp.Expr], direction: int) -> sp.Expr | None:
    unbeaten = (b for b in bounds if not any((direction * (other - b)).is_positive for other in bounds))
    return next(unbeaten, None)


def sign_given(expression: sp.Expr, facts: Facts) -> int | None:
    """1 or -1 if the expression has that sign wherever the facts hold."""
    for rewritten in reparametrizations(expression, facts):
        if sign := known_sign(rewritten):
            return sign
    return next((sign for sign in (1, -1) if contradictory(facts, -sign * same_sign(expression))), None)
