"""`verify.pushforward`: a transform turns one density into another."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from verify.core import Finding, Result, UsageError, Verdict, scope
from verify.core.docstrings import documented
from verify.symbolic import arguments, typeset
from verify.symbolic.change_of_variables import multivariate, univariate
from verify.symbolic.change_of_variables.problem import ChangeOfVariables
from verify.symbolic.change_of_variables.region_parser import StatedRegion
from verify.symbolic.findings import attempt, prefixed, undecided
from verify.symbolic.floats import Rounded, up_to_rounding
from verify.symbolic.statements import judge, with_assumptions


@documented()
def pushforward(
    transform: Any,
    source: Any,
    target: Any,
    *,
    over: Any,
    onto: Any,
    assuming: Any = (),
    seconds: float = arguments.DEFAULT_SECONDS,
) -> Result:
    """Prove that `transform` of a draw from the density `source` is a draw from the density `target`.

    The proof covers the Jacobian, the support and the total mass of both densities.

    transform: The new variables as sympy expressions in the old ones: one, or a list in several dimensions.
    source: The normalised density of the old variables.
    target: That of the new ones.
    over: The old variables and their region: `(symbol, low, high)`, an inequality, or a list of these.
    onto: The same for the new ones, such as `[x > 0, y > 0, x + y < 1]`.
    assuming: Comparisons that hold of the other symbols, which are real parameters.
    seconds: The time limit of the proof.

    >>> import sympy as sp
    >>> import verify
    >>> u, y = sp.symbols("u y", real=True)
    >>> verify.pushforward(-sp.log(u), 1, sp.exp(-y), over=(u, 0, 1), onto=(y, 0, sp.oo)).passed
    True
    """
    __tracebackhide__ = True
    statement = Pushforward.of(transform, source, target, over=over, onto=onto, assuming=assuming)
    return scope.conclude(judge("pushforward", statement, arguments.require_seconds(seconds)))


@dataclass(frozen=True)
class Pushforward:
    change: ChangeOfVariables
    notes: tuple[str, ...] = ()
    is_order_open: bool = False
    """Whether the user may have meant another order of the variables of `onto`."""

    @classmethod
    def of(
        cls, transform: Any, source: Any, target: Any, *, over: Any, onto: Any, assuming: Any = ()
    ) -> "Pushforward":
        mapping = arguments.require_expression("transform", transform)
        parts = tuple(mapping) if mapping.is_Matrix else (mapping,)
        source = arguments.require_scalar("source", source)
        target = arguments.require_scalar("target", target)
        region = arguments.require_region(assuming)
        before, after = StatedRegion.of("over", over), StatedRegion.of("onto", onto)
        given, wanted = sp.Tuple(*parts, source, *before.parts()), sp.Tuple(target, *after.parts())
        arguments.require_distinct_names(given, wanted, region)
        before = before.completed(len(parts), sp.Tuple(*parts), sp.Tuple(wanted, region))
        after = after.completed(len(parts), wanted, sp.Tuple(given, region))
        if not len(parts) == len(before.box) == len(after.box):
            raise UsageError(
                f"transform has {len(parts)} parts, over has {len(before.box)} variables and onto has "
                f"{len(after.box)}. "
                "A density changes variables only between spaces of one dimension: add the missing ones."
            )
        old, new = ({span.variable for span in stated.box} for stated in (before, after))
        _require_absent(new - old, "transform, source and over", given)
        _require_absent(old - new, "target and onto", wanted)
        _require_absent(old | new, "assuming", region)
        change = ChangeOfVariables(
            sp.Tuple(*parts), _on(before, source), _on(after, target), before.box, after.box, region
        )
        inferred = [
            f"({', '.join(str(s.variable) for s in r.box)}) for {r.argument}"
            for r in (before, after)
            if r.is_inferred
        ]
        notes = (f"The variables are taken to be {' and '.join(inferred)}.",) if inferred else ()
        return cls(change, notes, after.is_order_open)

    def title(self) -> str:
        pairs = zip(self.change.onto, self.change.transform, strict=True)
        return ", ".join(f"{span.variable} = {typeset.title(part)}" for span, part in pairs)

    def formulas(self) -> dict[str, str]:
        change = self.change
        old, new = ([span.variable for span in spans] for spans in (change.over, change.onto))
        sides = (*new, *change.transform) if len(new) == 1 else (sp.Matrix(new), sp.Matrix(change.transform))
        return {
            "Transform": typeset.equation(*sides),
            "Source density": typeset.equation(sp.Function("p")(*old), change.source),
            "Target density": typeset.equation(sp.Function("q")(*new), change.target),
        }

    def decide(self) -> Finding:
        finding = _decide_with_floats(self.change)
        others = itertools.islice(itertools.permutations(self.change.onto), 1, None)
        for onto in others if finding.verdict == "failed" and self.is_order_open else ():
            if _decide_with_floats(replace(self.change, onto=onto)).verdict != "failed":
                names = ", ".join(str(span.variable) for span in onto)
                reason = f"That fails, but onto does not give their order, and ({names}) is not refuted."
                hint = f"Begin onto with its variables in the order of transform, as in onto=[{names}, ...]."
                return undecided(*self.notes, reason, hint=hint)
        return with_assumptions(prefixed(finding, *self.notes), self.change.region)

    def summary(self, verdict: Verdict) -> str:
        return {
            "passed": "the transform gives the target density: Jacobian, support and total mass are proved.",
            "failed": "the transform does not give the target density.",
            "undecided": "the change of variables was neither proved nor refuted.",
        }[verdict]


def _decide_with_floats(change: ChangeOfVariables) -> Finding:
    return up_to_rounding(change.parts(), lambda read: _decide(change.with_floats(read).with_real_symbols()))


def _decide(change: ChangeOfVariables) -> Finding:
    """In one dimension, monotone pieces cover the most transforms, but rounding blurs their ends."""
    methods = [univariate.check, multivariate.check] if len(change.over) == 1 else [multivariate.check]
    findings = []
    for method in reversed(methods) if change.parts().has(Rounded) else methods:
        findings.append(attempt(method, change))
        if findings[-1].verdict != "undecided":
            return findings[-1]
    return findings[0]


def _on(region: StatedRegion, density: sp.Expr) -> sp.Expr:
    return sp.Piecewise((density, region.condition), (0, True))


def _require_absent(variables: set[sp.Symbol], where: str, *expressions: Any) -> None:
    if stray := sorted(map(str, variables & sp.Tuple(*expressions).free_symbols)):
        raise UsageError(
            f"{where} cannot contain {', '.join(stray)}. Write transform and source in the variables of over, "
            "target in those of onto, and everything else in parameters. An inequality in the variables "
            "belongs in over or onto."
        )
