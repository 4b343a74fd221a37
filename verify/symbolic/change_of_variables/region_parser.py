"""Reads `over` and `onto`: ranges, inequalities and bare symbols, in any mixture."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from verify.core import UsageError, show
from verify.symbolic.arguments import require_region, require_scalar
from verify.symbolic.change_of_variables.region import Range

_Boolean = sp.logic.boolalg.Boolean


@dataclass(frozen=True)
class StatedRegion:
    argument: str
    items: tuple[Any, ...]
    """Each is a `Range` or a condition, in the order given."""
    box: tuple[Range, ...] = ()
    condition: Any = sp.true
    is_inferred: bool = False
    is_order_open: bool = False

    @classmethod
    def of(cls, argument: str, value: Any) -> "StatedRegion":
        items = () if isinstance(value, sp.Symbol) else tuple(_items(argument, value))
        if not items:
            raise _unreadable(argument, value)
        named = [item.variable for item in items if isinstance(item, Range)]
        if len(set(named)) < len(named):
            raise UsageError(
                f"{argument}={show(value)} names a variable twice. Give each dimension its own symbol."
            )
        return cls(argument, items)

    def parts(self) -> sp.Tuple:
        return sp.Tuple(*self.items)

    def completed(self, dimension: int, own: sp.Basic, other_side: sp.Basic) -> "StatedRegion":
        """With a range for every variable, and with the ends that depend on a variable as conditions."""
        spans = {item.variable: item for item in self.items if isinstance(item, Range)}
        conditions = [item for item in self.items if not isinstance(item, Range)]
        stated, variables = self, list(spans)
        if conditions and len(spans) < dimension:
            variables, is_open = self._in_order(self._variables(dimension, own, other_side))
            stated = replace(self, is_inferred=True, is_order_open=is_open)
        box = []
        for variable in variables:
            whole = _whole_range(self.argument, variable)
            _, low, high = spans.get(variable, whole)
            conditions += [low < variable] if low.has(*variables) else []
            conditions += [variable < high] if high.has(*variables) else []
            ends = (whole.low if low.has(*variables) else low), (whole.high if high.has(*variables) else high)
            box.append(Range(variable, *ends))
        require_region([*conditions, *(fact > 0 for span in box for fact in span.facts())], self.argument)
        for part in sp.And.make_args(condition := sp.And(*conditions)):
            if part is not sp.true and not part.has(*variables):
                raise UsageError(
                    f"{self.argument} has {part}, which is about parameters. Move it to assuming."
                )
        return replace(stated, box=tuple(box), condition=condition)

    def _variables(self, dimension: int, own: sp.Basic, other_side: sp.Basic) -> set[sp.Symbol]:
        """The symbols that occur on this side only, if there are as many as the dimension needs."""
        spans = [item for item in self.items if isinstance(item, Range)]
        named = {span.variable for span in spans}
        tests = sp.Tuple(*(item for item in self.items if not isinstance(item, Range)))
        # (x, y, z) is a range of x, so y and z are not its neighbours.
        ends = {end for span in spans if span.low.is_Symbol and span.high.is_Symbol for end in span[1:]}
        found = named | (own.free_symbols - other_side.free_symbols - ends)
        if len(found) < dimension:  # one symbol may serve on both sides
            found |= tests.free_symbols - ends
        # R in x**2 + y**2 < R**2 is a parameter, if it is declared positive and the variables are not.
        left = sp.Tuple(*(test.lhs for test in tests.atoms(sp.Rel))).free_symbols
        if len(found) > dimension and all(s in named or (s in left) != bool(s.is_positive) for s in found):
            found &= named | left
        if len(found) != dimension:
            raise UsageError(
                f"{self.argument}={show(list(self.items))} does not show which symbols are its variables: it needs "
                f"{dimension}, and the candidates are {sorted(map(str, found))}. Begin the list with the variables, "
                f"as in {self.argument}=[x, y, x**2 + y**2 < 1]."
            )
        return found

    def _in_order(self, variables: set[sp.Symbol]) -> tuple[list[sp.Symbol], bool]:
        """By name if the names form a sequence, else as they come; and whether another order may be meant."""
        by_name = sorted(variables, key=lambda s: re.sub(r"\d+", lambda digits: digits[0].zfill(9), s.name))
        as_given: list[sp.Symbol] = []
        for item in self.items:
            symbols = {item.variable} if isinstance(item, Range) else item.free_symbols
            as_given += [s for s in by_name if s in symbols and s not in as_given]
        as_given += [s for s in by_name if s not in as_given]
        names = [s.name for s in by_name]
        if len({re.sub(r"\d+", "", name) for name in names}) == 1 or (
            max(map(len, names)) == 1 and "".join(names) in string.ascii_letters
        ):
            return by_name, as_given != by_name
        return as_given, True


def _items(argument: str, value: Any) -> Iterator[Any]:
    if isinstance(value, sp.Symbol):
        yield _whole_range(argument, value)
    elif isinstance(value, (bool, _Boolean)):
        condition = require_region(value, argument)
        if condition.has(sp.Eq):
            raise UsageError(
                f"{argument} has the equation {value}, which leaves no volume. "
                "Solve it for one variable, and leave that one out."
            )
        yield condition
    elif not isinstance(value, (list, tuple, sp.Tuple)):
        raise _unreadable(argument, value)
    elif len(value) == 3 and isinstance(value[0], sp.Symbol) and all(map(_is_end, value[1:])):
        yield _range(argument, value)
    elif value and not all(isinstance(item, sp.Symbol) or not _is_end(item) for item in value):
        raise _unreadable(argument, value)
    else:
        for item in value:
            yield from _items(argument, item)


def _is_end(value: Any) -> bool:
    return isinstance(value, sp.Expr) or not isinstance(value, (bool, _Boolean, list, tuple, sp.Tuple))


def _whole_range(argument: str, variable: sp.Symbol) -> Range:
    low, high = 0 if variable.is_nonnegative else -sp.oo, 0 if variable.is_nonpositive else sp.oo
    return _range(argument, (variable, low, high))


def _range(argument: str, span: Any) -> Range:
    variable, (low, high) = span[0], (require_scalar(argument, end) for end in span[1:])
    if (
        low == high
        or (high - low).is_extended_nonpositive
        or False in (low.is_extended_real, high.is_extended_real)
    ):
        raise UsageError(f"{argument}={show(span)} is empty. Put the lower end first.")
    outside = (variable.is_nonnegative and low.is_extended_negative) or (
        variable.is_nonpositive and high.is_extended_positive
    )
    if outside or variable.is_rational or variable.is_real is False:
        raise UsageError(
            f"{argument}={show(span)} goes beyond what {sp.srepr(variable)} may be. Declare it real=True."
        )
    return Range(variable, low, high)


def _unreadable(argument: str, value: Any) -> UsageError:
    return UsageError(
        f"{argument}={show(value)} must be (symbol, low, high), an inequality such as x + y < 1, or a list of these."
    )
