"""A change of variables, and the parts of its proof that do not depend on the dimension."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp

from verify.symbolic import balls
from verify.symbolic.conditions import strict_facts
from verify.symbolic.decide import decide, refute_or_prove
from verify.symbolic.floats import decimals, has_rounded_floats
from verify.symbolic.inequalities import Facts
from verify.symbolic.landmarks import SWITCHES, gap_of
from verify.symbolic.refute import Counterexample, points_in, search
from verify.symbolic.verdicts import Finding

# Each is smooth away from the zeros of its `landmarks.edges`.
_SMOOTH = (
    *(sp.exp, sp.log, sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.asin, sp.acos, sp.atan, sp.acot),
    *(sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc, sp.erfinv),
)
PROVED = Finding("passed")


class Range(NamedTuple):
    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    def __str__(self) -> str:
        return f"{self.low} < {self.variable} < {self.high}"

    def facts(self) -> Facts:
        gaps = [(self.low, self.variable - self.low), (self.high, self.high - self.variable)]
        return [gap for end, gap in gaps if not end.is_infinite]

    def point(self, fraction: sp.Rational = sp.S.Half) -> sp.Expr:
        """A point inside, which moves from the lower end to the upper as `fraction` goes from 0 to 1."""
        below = 1 - 1 / fraction if self.low.is_infinite else self.low
        above = 1 / (1 - fraction) - 1 if self.high.is_infinite else self.high
        return (
            below + above
            if self.low.is_infinite or self.high.is_infinite
            else below + (above - below) * fraction
        )


@dataclass(frozen=True)
class Change:
    transform: sp.Tuple
    source: sp.Expr
    target: sp.Expr
    over: tuple[Range, ...]
    onto: tuple[Range, ...]
    region: Any
    """What is assumed of the parameters."""

    def _all(self) -> sp.Tuple:
        return sp.Tuple(self.transform, self.source, self.target, self.region, *self.over, *self.onto)

    def _replaced(self, values: dict[Any, Any]) -> "Change":
        transform, source, target, region, *spans = self._all().subs(values, simultaneous=True)
        ranges = tuple(Range(*span) for span in spans)
        return Change(transform, source, target, ranges[: len(self.over)], ranges[len(self.over) :], region)

    @property
    def is_rounded(self) -> bool:
        return has_rounded_floats(self._all())

    def with_real_symbols(self) -> "Change":
        """Densities are real, so symbols are too. A variable on the positive half-line is positive."""
        exact = self._replaced(decimals(self._all()))
        symbols = [s for s in exact._all().free_symbols if isinstance(s, sp.Symbol) and s.is_real is None]
        real = {symbol: sp.Symbol(symbol.name, **symbol.assumptions0, real=True) for symbol in symbols}
        for variable, _, _ in exact.over + exact.onto:
            if all(low.is_nonnegative for other, low, _ in exact.over + exact.onto if other == variable):
                real[variable] = sp.Symbol(variable.name, positive=True)
        return exact._replaced(real)

    def examples(self) -> Iterator[tuple[str, "Change"]]:
        """The same change with a few choices of numbers for its parameters."""
        parameters = self._all().free_symbols - {span.variable for span in self.over + self.onto}
        ordering = sp.And(self.region, *(span.low < span.high for span in self.over + self.onto))
        for point in itertools.islice(points_in(ordering, sp.Tuple(*parameters)), 8 if parameters else 0):
            if not (concrete := self._replaced(dict(point)))._all().has(sp.nan, sp.zoo):
                yield ", ".join(f"{symbol} = {value}" for symbol, value in point.items()), concrete

    def facts(self, ranges: Iterable[Range] = ()) -> Facts:
        return [*strict_facts(self.region), *(fact for span in ranges for fact in span.facts())]

    def inside(self, ranges: Iterable[Range]) -> Any:
        return sp.And(self.region, *(fact > 0 for span in ranges for fact in span.facts()))

    def off_edges(self, *densities: sp.Expr) -> Any:
        """Where two branches of a density meet there is no mass, so its value there does not matter."""
        variables = [span.variable for span in self.over + self.onto]
        switches = [switch for switch in sp.Tuple(*densities).atoms(*SWITCHES) if switch.has(*variables)]
        return sp.And(*(sp.Ne(gap_of(switch), 0) for switch in switches))

    def mass(self, which: str, *, numerically: bool = False) -> Finding:
        density, ranges = (self.source, self.over) if which == "source" else (self.target, self.onto)
        total = sp.Integral(density, *reversed(ranges))  # later variables tend to depend on earlier ones
        if numerically:
            outcome = search(total, sp.S.One, self.region, "glance") or PROVED
        else:
            outcome = refute_or_prove(total, sp.S.One, self.region)
        if isinstance(outcome, Counterexample):
            text = f"Total mass: the {which} density integrates to {balls.show(outcome.left)} {outcome.where}"
            return Finding("failed", (f"{text.strip()}, not 1.",))
        return _about(f"the total mass of the {which} density", outcome)

    def densities_agree(self, given: sp.Expr, needed: sp.Expr, region: Any, sentence: str) -> Finding:
        outcome = refute_or_prove(given, needed, region & self.off_edges(given, needed))
        if isinstance(outcome, Counterexample):
            values = balls.show(outcome.left), balls.show(outcome.right)
            gap = f" They differ by {balls.show(outcome.gap, 3)}." if outcome.is_slight else ""
            return Finding("failed", (sentence.format(outcome.where, *values) + gap,))
        return _about("the densities", outcome)

    def jacobian(self, source: sp.Expr, carried_back: sp.Expr, region: Any) -> Finding:
        sentence = "Jacobian: {} the source density is {}, but the target density times |Jacobian| is {}."
        finding = self.densities_agree(source, carried_back, region, sentence)
        if finding.verdict == "failed":
            return replace(
                finding, hint="Often caused by: a missing or inverted Jacobian, or a wrong constant."
            )
        return finding

    def inverse(self, transform: sp.Tuple, region: Any) -> list[sp.Expr] | None:
        """A function of the target's variables that is proved to undo the transform in the region."""
        old, new = [span.variable for span in self.over], [sp.Dummy(real=True) for _ in self.onto]
        for solution in sp.solve(
            [part - y for part, y in zip(transform, new, strict=True)], old, dict=True, check=False
        ):
            back = sp.Tuple(*(solution.get(variable, sp.nan) for variable in old))
            round_trip = back.subs(dict(zip(new, transform, strict=True)), simultaneous=True)
            if not back.has(sp.nan, *old) and all(
                decide(there, start, region).verdict == "passed"
                for there, start in zip(round_trip, old, strict=True)
            ):
                return list(back.xreplace({y: span.variable for y, span in zip(new, self.onto, strict=True)}))
        return None


def is_piecewise_smooth(transform: sp.Basic, variables: Iterable[sp.Symbol]) -> bool:
    calls = [node for node in transform.atoms(sp.Function, sp.Integral, sp.Sum) if node.has(*variables)]
    return all(isinstance(call, (*_SMOOTH, *SWITCHES, sp.Piecewise)) for call in calls)


def undecided(reason: str) -> Finding:
    return Finding(
        "undecided", (reason,), "Declare the sign of each parameter, or split the transform into steps."
    )


def _about(what: str, finding: Finding) -> Finding:
    if finding.verdict == "undecided":
        return replace(finding, details=(f"The step that is open is {what}.", *finding.details))
    return finding
