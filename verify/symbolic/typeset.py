"""Presentation MathML that browsers render and that keeps users' names as text."""

import html
import itertools
from collections.abc import Iterable
from typing import Any

import sympy as sp
from sympy.printing.mathml import MathMLPresentationPrinter

_MOST_NODES = 2000


def equation(lhs: Any, rhs: Any) -> str:
    return f"<math><mrow>{_markup(lhs)}<mo>=</mo>{_markup(rhs)}</mrow></math>"


def formula(expression: Any) -> str:
    return f"<math>{_markup(expression)}</math>"


def stack(formulas: Iterable[str]) -> str:
    rows = (
        f"<mtr><mtd>{text.removeprefix('<math>').removesuffix('</math>')}</mtd></mtr>" for text in formulas
    )
    return f"<math><mtable>{''.join(rows)}</mtable></math>"


def title(expression: Any, length: int = 60) -> str:
    text = "a long expression" if _is_long(expression) else " ".join(str(expression).split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _is_long(expression: Any) -> bool:
    return any(True for _ in itertools.islice(sp.preorder_traversal(expression), _MOST_NODES, None))


def _markup(expression: Any) -> str:
    if not _is_long(expression):
        try:
            return _serialise(_MathMLPrinter()._print(expression))
        except Exception:  # the printer does not know every kind of expression
            pass
    return f"<mtext>{html.escape(title(expression, 400))}</mtext>"


def _serialise(node: Any) -> str:
    """sympy's own serialiser writes names unescaped, so that it can write entities."""
    if node.nodeType == node.TEXT_NODE:
        return html.escape(html.unescape(node.data))
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in node.attributes.items())
    return f"<{node.tagName}{attributes}>{''.join(map(_serialise, node.childNodes))}</{node.tagName}>"


class _MathMLPrinter(MathMLPresentationPrinter):  # type: ignore[misc]
    def _node(self, tag: str, *children: Any) -> Any:
        node = self.dom.createElement(tag)
        for child in children:
            node.appendChild(self.dom.createTextNode(child) if isinstance(child, str) else child)
        return node

    def _print_Piecewise(self, piecewise: sp.Piecewise) -> Any:
        rows = []
        for value, condition in piecewise.args:
            when = [self._node("mtext", "otherwise")]
            if condition is not sp.true:
                when = [self._node("mtext", "if\N{NO-BREAK SPACE}"), self._print(condition)]
            rows.append(self._node("mtr", self._node("mtd", self._print(value)), self._node("mtd", *when)))
        return self._node("mrow", self._node("mo", "{"), self._node("mtable", *rows))

    def _print_Derivative(self, derivative: sp.Derivative) -> Any:
        node = super()._print_Derivative(derivative)
        if derivative.expr.is_Add or derivative.expr.is_Mul:
            operand = node.removeChild(node.lastChild)
            node.appendChild(self._node("mrow", self._node("mo", "("), operand, self._node("mo", ")")))
        return node

    def _print_KroneckerDelta(self, delta: sp.KroneckerDelta) -> Any:
        first, second = map(self._print, delta.args)
        return self._node(
            "msub", self._node("mi", "δ"), self._node("mrow", first, self._node("mo", ","), second)
        )

    def _print_Sum(self, series: Any) -> Any:
        signs = []
        for index, low, high in reversed(series.limits):
            start = self._node("mrow", self._print(index), self._node("mo", "="), self._print(low))
            sign = self._node("mo", "∑" if isinstance(series, sp.Sum) else "∏")
            signs.append(self._node("munderover", sign, start, self._print(high)))
        return self._node(
            "mrow", *signs, self.parenthesize(series.function, sp.printing.precedence.PRECEDENCE["Add"] + 1)
        )

    _print_Product = _print_Sum

    def _print_Subs(self, subs: sp.Subs) -> Any:
        at = [
            self._print(sp.Eq(*pair, evaluate=False)) for pair in zip(subs.variables, subs.point, strict=True)
        ]
        bar = self._node("msub", self._node("mo", "|"), self._node("mrow", *at))
        return self._node("mrow", self._print(subs.expr), bar)
