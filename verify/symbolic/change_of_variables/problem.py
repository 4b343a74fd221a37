"""A change of variables, and the parts of its proof that do not depend on the dimension."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sympy as sp

from verify.core.finding import Finding
from verify.symbolic.change_of_variables.region import Range, smooth_gaps
from verify.symbolic.critical_points import SWITCHES, ordered, switching_function
from verify.symbolic.equality import refute_or_prove
from verify.symbolic.findings import prefixed, refuted, undecided
from verify.symbolic.floats import Reading
from verify.symbolic.prove.inequalities import Facts
from verify.symbolic.prove.side_conditions import strict_facts
from verify.symbolic.refute.ball_arithmetic import (
    show,
)
from verify.symbolic.refute.counterexamples import Counterexample, points_in

# Each is smooth away from the zeros of its `singularities`.
_SMOOTH = (
    *(sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.asin, sp.acos, sp.atan, sp.acot),
    *(sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc, sp.erfinv),
)
# Facts are strict, so n >= 2 is used as n > 2 - slack. Any positive slack is sound.
_SLACK = sp.Rational(1, 1000)
JACOBIAN = "Jacobian: {} the source density is {}, but the target density times |Jacobian| is {}."


@dataclass(frozen=True)
class ChangeOfVariables:
    transform: sp.Tuple
    source: sp.Expr
    target: sp.Expr
    over: tuple[Range, ...]
    onto: tuple[Range, ...]
    region: Any
    """What is assumed of the parameters."""

    def parts(self) -> sp.Tuple:
        return sp.Tuple(self.transform, self.source, self.target, self.region, *self.over, *self.onto)

    def _replaced(self, values: dict[Any, Any]) -> "ChangeOfVariables":
        transform, source, target, region, *spans = self.parts().subs(values, simultaneous=True)
        ranges = tuple(Range(*span) for span in spans)
        return ChangeOfVariables(
            transform, source, target, ranges[: len(self.over)], ranges[len(self.over) :], region
        )

    def with_floats(self, read: Reading) -> "ChangeOfVariables":
        transform, source, target, region = read(
            sp.Tuple(self.transform, self.source, self.target, self.region)
        )
        over, onto = (
            tuple(Range(*read(sp.Tuple(*span), boundary=True)) for span in spans)
            for spans in (self.over, self.onto)
        )
        return ChangeOfVariables(transform, source, target, over, onto, region)

    def with_real_symbols(self) -> "ChangeOfVariables":
        """Densities are real, so symbols are too. A variable on the positive half-line is positive."""
        symbols = [s for s in self.parts().free_symbols if isinstance(s, sp.Symbol) and s.is_real is None]
        real = {symbol: sp.Symbol(symbol.name, **symbol.assumptions0, real=True) for symbol in symbols}
        for variable, _, _ in self.over + self.onto:
            if all(low.is_nonnegative for other, low, _ in self.over + self.onto if other == variable):
                real[variable] = sp.Symbol(variable.name, positive=True)
        return self._replaced(real)

    def parameters(self) -> sp.Tuple:
        return sp.Tuple(
            *ordered(self.parts().free_symbols - {span.variable for span in self.over + self.onto})
        )

    def examples(self) -> Iterator[tuple[str, "ChangeOfVariables"]]:
        """The same change with a few choices of numbers for its parameters."""
        parameters = self.parameters()
        ordering = sp.And(self.region, *(span.low < span.high for span in self.over + self.onto))
        for point in itertools.islice(points_in(ordering, parameters), 8 if parameters else 0):
            if not (concrete := self._replaced(dict(point))).parts().has(sp.nan, sp.zoo):
                yield ", ".join(f"{symbol} = {value}" for symbol, value in point.items()), concrete

    def facts(self, ranges: Iterable[Range] = ()) -> Facts:
        weak = [part for part in sp.And.make_args(self.region) if isinstance(part, (sp.Le, sp.Ge))]
        gaps = [*strict_facts(self.region), *(part.gts - part.lts + _SLACK for part in weak)]
        assumed = [fact for gap in gaps for fact in _as_bounds(gap)]
        return [*assumed, *(fact for span in ranges for fact in span.facts())]

    def inside(self, ranges: Iterable[Range]) -> Any:
        return sp.And(self.region, *(fact > 0 for span in ranges for fact in span.facts()))

    def off_boundaries(self, *densities: sp.Expr) -> Any:
        """Where two branches of a density meet there is no mass, so its value there does not matter."""
        variables = [span.variable for span in self.over + self.onto]
        switches = [switch for switch in sp.Tuple(*densities).atoms(*SWITCHES) if switch.has(*variables)]
        ties = (itertools.combinations(s.args, 2) for s in switches if isinstance(s, (sp.Min, sp.Max)))
        gaps = [*map(switching_function, switches), *(one - other for one, other in itertools.chain(*ties))]
        for jump in sp.Tuple(*densities).atoms(sp.atan2, sp.Mod, sp.floor, sp.ceiling):
            if jump.has(*variables):
                gaps.append(_distance_to_jump(jump))
        return sp.And(*(sp.Ne(gap, 0) for gap in gaps))

    def densities_agree(self, given: sp.Expr, needed: sp.Expr, region: Any, sentence: str) -> Finding:
        outcome = refute_or_prove(given, needed, region & self.off_boundaries(given, needed))
        return (
            mismatch(outcome, sentence)
            if isinstance(outcome, Counterexample)
            else about("the densities", outcome)
        )

    def jacobian(self, source: sp.Expr, pullback: sp.Expr, region: Any) -> Finding:
        return self.densities_agree(source, pullback, region, JACOBIAN)


def _as_bounds(gap: sp.Expr) -> Facts:
    """The two linear facts in one such as 1 - |rho| or 1 - rho**2."""
    if len(gap.free_symbols) == 1 and (curve := gap.as_poly(*gap.free_symbols)) and curve.degree() == 2:
        roots = list(sp.roots(curve))
        if curve.LC().is_negative and len(roots) == 2 and all(root.is_comparable for root in roots):
            return [curve.gen - min(roots), max(roots) - curve.gen]
    parts = smooth_gaps(gap)
    return parts if parts and all(part.is_polynomial() for part in parts) else [gap]


def _distance_to_jump(call: sp.Expr) -> sp.Expr:
    if isinstance(call, sp.Mod):
        return call
    return call.args[0] if isinstance(call, sp.atan2) else call.args[0] - call


def is_piecewise_smooth(transform: sp.Basic, variables: Iterable[sp.Symbol]) -> bool:
    calls = [node for node in transform.atoms(sp.Function, sp.Integral, sp.Sum) if node.has(*variables)]
    return all(isinstance(call, (*_SMOOTH, *SWITCHES, sp.Piecewise)) for call in calls)


def cannot_tell(reason: str) -> Finding:
    return undecided(reason, hint="Declare the sign of any parameter, or split the transform into steps.")


def mismatch(found: Counterexample, sentence: str = JACOBIAN) -> Finding:
    gap = f" They differ by {show(found.gap, 3)}." if found.is_slight else ""
    text = sentence.format(found.where, show(found.left), show(found.right)) + gap
    hint = "Often caused by: a missing or inverted Jacobian, or a wrong constant."
    return refuted(text, hint=hint if sentence == JACOBIAN else "")


def about(what: str, finding: Finding) -> Finding:
    if finding.verdict == "undecided":
        return prefixed(finding, f"The step that is open is {what}.")
    return finding
