"""A change of variables, and the parts of its proof that do not depend on the dimension."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from verify.core import Finding
from verify.symbolic.change_of_variables.region import Range, smooth_gaps
from verify.symbolic.critical_points import SWITCHES, switching_function
from verify.symbolic.equality import refute_or_prove
from verify.symbolic.findings import prefixed, refuted, undecided
from verify.symbolic.floats import Reading
from verify.symbolic.prove.inequalities import Facts, strict_facts, weak_facts
from verify.symbolic.refute.ball_arithmetic import show
from verify.symbolic.refute.counterexamples import Counterexample, search_negative
from verify.symbolic.refute.evaluation import Point

# Each is smooth away from the zeros of its `singularities`.
_SMOOTH = (
    *(sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.asin, sp.acos, sp.atan, sp.acot),
    *(sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc, sp.erfinv),
)
# Facts are strict, so n >= 2 is used as n > 2 - slack. Any positive slack is sound.
_SLACK = sp.Rational(1, 1000)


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

    def _with(self, formulas: Iterable[Any], spans: Iterable[Any]) -> "ChangeOfVariables":
        transform, source, target, region = formulas
        ranges, count = tuple(Range(*span) for span in spans), len(self.over)
        return ChangeOfVariables(transform, source, target, ranges[:count], ranges[count:], region)

    def with_floats(self, read: Reading) -> "ChangeOfVariables":
        return self._with(read(self.parts()[:4]), read(self.parts()[4:], boundary=True))

    def with_real_symbols(self) -> "ChangeOfVariables":
        """Densities are real, so symbols are too. A variable on the positive half-line is positive."""
        symbols = [s for s in self.parts().free_symbols if isinstance(s, sp.Symbol) and s.is_real is None]
        real = {symbol: sp.Symbol(symbol.name, **symbol.assumptions0, real=True) for symbol in symbols}
        for variable, _, _ in self.over + self.onto:
            if all(low.is_nonnegative for other, low, _ in self.over + self.onto if other == variable):
                real[variable] = sp.Symbol(variable.name, positive=True)
        parts = self.parts().subs(real, simultaneous=True)
        return self._with(parts[:4], parts[4:])

    @property
    def variables(self) -> list[sp.Symbol]:
        return [span.variable for span in self.over + self.onto]

    def parameters(self) -> sp.Tuple:
        return sp.Tuple(*sp.ordered(self.parts().free_symbols - set(self.variables)))

    def not_empty(self) -> Any:
        """What is assumed of the parameters, and that they put the ends of each range in order."""
        return sp.And(self.region, *(span.low < span.high for span in self.over + self.onto))

    def facts(self, ranges: Iterable[Range] = ()) -> Facts:
        gaps = [*strict_facts(self.region), *(fact + _SLACK for fact in weak_facts(self.region))]
        assumed = [fact for gap in gaps for fact in _as_bounds(gap)]
        return [*assumed, *(fact for span in ranges for fact in span.facts())]

    def inside(self, ranges: Iterable[Range]) -> Any:
        return sp.And(self.region, *(fact > 0 for span in ranges for fact in span.facts()))

    def off_boundaries(self, *densities: sp.Expr) -> Any:
        """Where two branches of a density meet there is no mass, so its value there does not matter."""
        calls = sp.Tuple(*densities).atoms(*SWITCHES, sp.atan2, sp.Mod, sp.floor, sp.ceiling)
        return sp.And(*(sp.Ne(gap, 0) for call in calls if call.has(*self.variables) for gap in _jumps(call)))

    def densities_agree(
        self, given: sp.Expr, needed: sp.Expr, region: Any, explain: Callable[[Counterexample], Finding]
    ) -> Finding:
        outcome = refute_or_prove(given, needed, region & self.off_boundaries(given, needed))
        return explain(outcome) if isinstance(outcome, Counterexample) else about("the densities", outcome)


def _as_bounds(gap: sp.Expr) -> Facts:
    """The two linear facts in one such as 1 - |rho| or 1 - rho**2."""
    if len(gap.free_symbols) == 1 and (curve := gap.as_poly(*gap.free_symbols)) and curve.degree() == 2:
        roots = list(sp.roots(curve))
        if curve.LC().is_negative and len(roots) == 2 and all(root.is_comparable for root in roots):
            return [curve.gen - min(roots), max(roots) - curve.gen]
    parts = smooth_gaps(gap)
    return parts if parts and all(part.is_polynomial() for part in parts) else [gap]


def _jumps(call: Any) -> list[sp.Expr]:
    """Expressions that vanish where it changes branch."""
    if isinstance(call, (sp.Min, sp.Max)):
        return [one - other for one, other in itertools.combinations(call.args, 2)]
    if isinstance(call, (sp.floor, sp.ceiling)):
        return [call.args[0] - call]
    if isinstance(call, SWITCHES):
        return [switching_function(call)]
    return [call if isinstance(call, sp.Mod) else call.args[0]]


def is_piecewise_smooth(transform: sp.Basic, variables: Iterable[sp.Symbol]) -> bool:
    calls = [node for node in transform.atoms(sp.Function, sp.Integral, sp.Sum) if node.has(*variables)]
    return all(isinstance(call, (*_SMOOTH, *SWITCHES, sp.Piecewise)) for call in calls)


def cannot_tell(reason: str) -> Finding:
    return undecided(reason, hint="Declare the sign of any parameter, or split the transform into steps.")


def negative_source(density: sp.Expr, points: list[Point], region: Any) -> Finding | None:
    found = search_negative(density, points, region)
    return refuted(f"The source density is negative or not real {found.where}.") if found else None


def wrong_jacobian(found: Counterexample) -> Finding:
    return refuted(
        f"Jacobian: {found.where} the source density is {show(found.left)}, "
        f"but the target density times |Jacobian| is {show(found.right)}.{found.slight_gap}",
        hint="Often caused by: a missing or inverted Jacobian, or a wrong constant.",
    )


def about(what: str, finding: Finding) -> Finding:
    return (
        prefixed(finding, f"The step that is open is {what}.") if finding.verdict == "undecided" else finding
    )
