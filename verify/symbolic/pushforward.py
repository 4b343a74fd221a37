"""`verify.pushforward`: a transform turns one density into another."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import sympy as sp

from verify import scope
from verify.arguments import show
from verify.errors import UsageError
from verify.result import Result, Verdict
from verify.symbolic import inputs, line, space, typeset
from verify.symbolic.change import Change, Range
from verify.symbolic.refute import search
from verify.symbolic.verdicts import Finding, attempt, combined, judge


def pushforward(
    transform: Any,
    source: Any,
    target: Any,
    *,
    over: Any,
    onto: Any,
    assuming: Any = (),
    seconds: float = inputs.DEFAULT_SECONDS,
) -> Result:
    """Prove that `transform` of a draw from the density `source` is a draw from the density `target`.

    `over=(u, 0, 1)` names the variable of `transform` and `source` and its range, and `onto=(y, -oo, oo)`
    those of `target`. In several dimensions, all three of `transform`, `over` and `onto` are lists.
    Other symbols are parameters, and `assuming` adds comparisons between them.

    Checks the Jacobian, the support and the total mass. Raises `Failure` with what is wrong and where,
    or `Undecided` if it is neither proved nor refuted within `seconds`.
    """
    __tracebackhide__ = True
    statement = Pushforward.of(transform, source, target, over=over, onto=onto, assuming=assuming)
    return scope.conclude(judge("pushforward", statement, inputs.require_seconds(seconds)))


@dataclass(frozen=True)
class Pushforward:
    change: Change

    @classmethod
    def of(
        cls, transform: Any, source: Any, target: Any, *, over: Any, onto: Any, assuming: Any = ()
    ) -> "Pushforward":
        mapping = inputs.require_expression("transform", transform)
        parts = tuple(mapping) if mapping.is_Matrix else (mapping,)
        source, target = _require_scalar("source", source), _require_scalar("target", target)
        before, after, region = (
            _require_ranges("over", over),
            _require_ranges("onto", onto),
            inputs.require_region(assuming),
        )
        inputs.require_distinct_names(*parts, source, target, region, *before, *after)
        if not len(parts) == len(before) == len(after):
            raise UsageError(
                f"transform has {len(parts)} parts, over has {len(before)} variables and onto has {len(after)}. "
                "A density changes variables only between spaces of one dimension: add the missing ones."
            )
        old, new = ({span.variable for span in spans} for spans in (before, after))
        _require_absent(new - old, "transform and source", *parts, source)
        _require_absent(old - new, "target", target)
        _require_absent(
            old | new,
            "assuming and the ends of a range",
            region,
            *(end for span in before + after for end in span[1:]),
        )
        return cls(Change(sp.Tuple(*parts), source, target, before, after, region))

    def title(self) -> str:
        return ", ".join(
            f"{span.variable} = {typeset.title(part)}"
            for span, part in zip(self.change.onto, self.change.transform, strict=True)
        )

    def formulas(self) -> dict[str, str]:
        change = self.change
        old, new = ([span.variable for span in spans] for spans in (change.over, change.onto))
        sides = (
            (new[0], change.transform[0]) if len(new) == 1 else (sp.Matrix(new), sp.Matrix(change.transform))
        )
        return {
            "Transform": typeset.equation(*sides),
            "Source density": typeset.equation(sp.Function("p")(*old), change.source),
            "Target density": typeset.equation(sp.Function("q")(*new), change.target),
        }

    def decide(self) -> Finding:
        change = self.change.with_real_symbols()
        finding = _decide_or_give_example(change)
        if finding.verdict == "failed" and self.change.is_rounded:
            hint = "This may be the rounding of a float alone. Use sympy.Rational, sympy.pi and sympy.sqrt."
            return Finding("undecided", finding.details, hint)
        if finding.verdict == "passed" and change.region is not sp.true:
            return Finding("passed", (f"Assuming {change.region}.", *finding.details))
        return finding

    def summary(self, verdict: Verdict) -> str:
        return {
            "passed": "the transform gives the target density: Jacobian, support and total mass are proved.",
            "failed": "the transform does not give the target density.",
            "undecided": "the change of variables was neither proved nor refuted.",
        }[verdict]


def _decide_or_give_example(change: Change) -> Finding:
    """A failure for some values of the parameters is a failure, and numbers are easier than symbols."""
    finding = attempt(partial(_decide, change))
    for values, concrete in change.examples() if finding.verdict == "undecided" else ():
        if (example := attempt(partial(_decide, concrete))).verdict == "failed":
            return Finding("failed", (f"With {values}:", *example.details), example.hint)
    return finding


def _decide(change: Change) -> Finding:
    if found := search(
        abs(change.source),
        change.source,
        change.inside(change.over) & change.off_edges(change.source),
        "thorough",
    ):
        return Finding("failed", (f"The source density is negative or not real {found.where}.",))
    mapped = attempt(lambda: (line if len(change.over) == 1 else space).check(change))
    if mapped.verdict == "failed":  # the masses only add to the explanation, so they get no time for a proof
        return combined(
            [mapped, change.mass("source", numerically=True), change.mass("target", numerically=True)]
        )
    findings = [mapped, change.mass("source")]
    if combined(findings).verdict != "passed":
        findings.append(change.mass("target", numerically=True))
    return combined(findings)


def _require_scalar(argument: str, value: Any) -> sp.Expr:
    density = inputs.require_expression(argument, value)
    if density.is_Matrix:
        raise UsageError(
            f"{argument}={show(value)} is not a scalar. Pass the joint density as one expression."
        )
    return density


def _require_ranges(argument: str, value: Any) -> tuple[Range, ...]:
    several = isinstance(value, (list, tuple)) and value and isinstance(value[0], (list, tuple))
    spans = []
    for span in value if several else [value]:
        if not (isinstance(span, (list, tuple)) and len(span) == 3 and isinstance(span[0], sp.Symbol)):
            raise UsageError(f"{argument}={show(value)} must be (symbol, low, high), or a list of these.")
        variable, (low, high) = span[0], (_require_scalar(argument, end) for end in span[1:])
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
        spans.append(Range(variable, low, high))
    if len({span.variable for span in spans}) < len(spans):
        raise UsageError(
            f"{argument}={show(value)} names a variable twice. Give each dimension its own symbol."
        )
    return tuple(spans)


def _require_absent(variables: set[sp.Symbol], where: str, *expressions: Any) -> None:
    if stray := sorted(map(str, variables & sp.Tuple(*expressions).free_symbols)):
        raise UsageError(
            f"{where} cannot contain {', '.join(stray)}. Write transform and source in the variables of over, "
            "target in those of onto, and everything else in parameters."
        )
