"""Expressions as rational functions of their kernels: the roots, powers and calls that are not rational.

sympy's own `factor` and `expand` rewrite the inside of a kernel too, so each is hidden behind a symbol.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import sympy as sp

# A power with a longer fraction as its exponent is a kernel of its own, or the degrees would be huge.
_LARGEST_DEGREE = 24

Factors = tuple[tuple[sp.Expr, int], ...]


def is_power(node: sp.Expr) -> bool:
    return isinstance(node, sp.exp) or bool(node.is_Pow and not node.exp.is_Integer)


def is_root(node: sp.Expr) -> bool:
    return bool(node.is_Pow and node.exp.is_Rational and node.exp.p == 1)


def _split(power: sp.Expr) -> tuple[tuple[sp.Expr, sp.Expr], sp.Rational]:
    base, exponent = (sp.E, power.exp) if isinstance(power, sp.exp) else power.args
    multiple, rest = exponent.as_coeff_Mul()
    if max(abs(multiple.p), multiple.q) > _LARGEST_DEGREE:
        return (base, abs(multiple) * rest), sp.sign(multiple)
    return (base, rest), multiple


def _kernels(node: sp.Expr) -> Iterator[sp.Expr]:
    if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
        for part in node.args:
            yield from _kernels(part)
    elif not node.is_Atom or node is sp.E:
        yield node
        if node.is_Pow and node.exp.is_Rational:
            yield from _kernels(node.base)


@functools.cache
def _mask(index: int) -> sp.Dummy:
    """The same symbols every time, so that caches answer."""
    return sp.Dummy(f"k{index}", real=True)


def masked(expression: Any, *others: sp.Expr) -> tuple[list[sp.Expr], dict[sp.Dummy, sp.Expr]]:
    """The expressions with a symbol for each kernel, and the way back. exp(x) and exp(-2 x) share a symbol."""
    kernels = list(sp.ordered({kernel for part in (expression, *others) for kernel in _kernels(part)}))
    denominators: dict[Any, int] = {}
    for key, multiple in map(_split, filter(is_power, kernels)):
        denominators[key] = math.lcm(denominators.get(key, 1), multiple.q)
    symbols: dict[sp.Expr, sp.Dummy] = {}
    masks: dict[sp.Expr, sp.Expr] = {}

    def symbol(kernel: sp.Expr) -> sp.Dummy:
        return symbols.setdefault(kernel, _mask(len(symbols)))

    for kernel in kernels:  # inner ones come first
        if not is_power(kernel):
            masks[kernel] = symbol(kernel)
            continue
        (base, rest), multiple = key, _ = _split(kernel)
        degree = denominators[key]
        whole, part = divmod(multiple * degree, degree) if rest == 1 else (0, multiple * degree)
        masks[kernel] = base.xreplace(masks) ** whole * symbol(base ** (rest / degree)) ** part
    back = {dummy: kernel for kernel, dummy in symbols.items()}
    return [part.xreplace(masks) for part in (expression, *others)], back


def terms(expression: sp.Expr) -> list[sp.Expr]:
    """The terms of the expanded numerator, each over the denominator."""
    (hidden,), back = masked(expression)
    numerator, denominator = sp.fraction(hidden)
    return [(term / denominator).xreplace(back) for term in sp.Add.make_args(numerator.expand())]


def product(pairs: Factors) -> sp.Expr:
    return sp.Mul(*(base**count for base, count in pairs))


@functools.lru_cache(maxsize=4096)
def factors(expression: sp.Expr) -> Factors:
    """Numbers, symbols, kernels and irreducible sums, each with its multiplicity."""
    counts: dict[sp.Expr, int] = {}
    for factor in sp.Mul.make_args(expression):
        base, count = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
        for part, times in _factors_of_sum(base) if base.is_Add else [(base, 1)]:
            counts[part] = counts.get(part, 0) + int(times * count)
    return tuple((base, count) for base, count in counts.items() if count or base == 0)


def _factors_of_sum(total: sp.Expr) -> Iterator[tuple[sp.Expr, int]]:
    (hidden,), back = masked(total)
    numerator, denominator = sp.fraction(sp.together(hidden))
    yield from ((base, -count) for base, count in factors(denominator.xreplace(back)))
    numerator = _pythagorean_reduction(numerator.expand(), back)
    collapsed = {
        power: root.base ** (power.exp // root.exp.q) * power.base ** (power.exp % root.exp.q)
        for power in numerator.atoms(sp.Pow)
        if is_root(root := back.get(power.base, sp.S.One)) and power.exp >= root.exp.q
    }
    if collapsed or not numerator.is_Add:
        yield from factors(numerator.xreplace(collapsed).xreplace(back))
        return
    coefficient, irreducible = sp.factor_list(numerator)
    yield coefficient, 1
    for hidden, count in irreducible:
        part = hidden.xreplace(back)
        if not part.is_Add:
            yield from ((base, times * count) for base, times in factors(part))
        elif part.could_extract_minus_sign():  # x - 1 and 1 - x must cancel
            yield from ((-part, count), (sp.S.NegativeOne, count))
        else:
            yield part, count


def _pythagorean_reduction(polynomial: sp.Expr, back: dict[sp.Dummy, sp.Expr]) -> sp.Expr:
    """Reduce by sin**2 + cos**2 = 1, in whichever direction leaves the fewest terms for each angle."""
    symbols = {kernel: dummy for dummy, kernel in back.items()}
    bases = (back.get(power.base) for power in polynomial.atoms(sp.Pow))
    angles = list(sp.ordered({base.args[0] for base in bases if isinstance(base, (sp.sin, sp.cos))}))
    pairs = [[symbols.get(f(angle)) or sp.Dummy(real=True) for f in (sp.sin, sp.cos)] for angle in angles]
    for angle, (sine, cosine) in zip(angles, pairs, strict=True):
        back |= {sine: sp.sin(angle), cosine: sp.cos(angle)}

    def reduced(choice: tuple[tuple[sp.Dummy, ...], ...]) -> sp.Expr:
        squares = {
            power: (1 - kept**2) ** (power.exp // 2) * gone ** (power.exp % 2)
            for gone, kept in choice
            for power in polynomial.atoms(sp.Pow)
            if power.base == gone
        }
        return polynomial.xreplace(squares).expand()

    forms = map(reduced, itertools.product(*map(itertools.permutations, pairs)))
    return min(forms, key=lambda form: len(sp.Add.make_args(form)))
