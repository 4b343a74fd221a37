"""A change of several variables.

If the transform is smooth and one-to-one, stays in the target's support, and p(u) = q(T(u)) |det J(u)|, then
its draws have density q on its image. If both densities have mass 1, the target has none elsewhere.
"""

from typing import Any

import sympy as sp

from verify.symbolic import cases
from verify.symbolic.change import PROVED, Change, is_piecewise_smooth, undecided
from verify.symbolic.inequalities import sign_given
from verify.symbolic.landmarks import SWITCHES, edges
from verify.symbolic.refute import search
from verify.symbolic.verdicts import Finding, attempt, combined


def check(change: Change) -> Finding:
    variables = [span.variable for span in change.over]
    facts, support = change.facts(change.over), _support(change)
    smooth = is_piecewise_smooth(change.transform, variables)
    if not (
        smooth and all(sign_given(edge, facts) for edge in edges(change.transform) if edge.has(*variables))
    ):
        return combined([support, undecided("The transform is not known to be smooth on its whole range.")])
    jacobian = sp.Matrix(change.transform).jacobian(variables)
    determinant = sp.factor(sp.trigsimp(jacobian.det(method="berkowitz").expand()))
    if determinant == 0:
        return Finding("failed", ("Jacobian: its determinant is 0, so the draws have no density.",))
    sign, affine = sign_given(determinant, facts), not jacobian.has(*variables)
    one_to_one = affine or bool(sign and _is_one_to_one(change))
    finding = combined(
        [support, _densities(change, sign * determinant if sign else abs(determinant), one_to_one)]
    )
    fills_space = affine and sign and _drawn(change) == change.region
    if fills_space or finding.verdict == "failed":
        return finding
    return combined([finding, attempt(lambda: change.mass("target"))])


def _drawn(change: Change) -> Any:
    inside = change.inside(change.over)
    return inside & sp.Ne(change.source, 0) if change.source.has(*SWITCHES) else inside


def _densities(change: Change, stretch: sp.Expr, one_to_one: bool) -> Finding:
    moved = {span.variable: part for span, part in zip(change.onto, change.transform, strict=True)}
    carried_back = change.target.subs(moved, simultaneous=True) * stretch
    if one_to_one:
        return change.jacobian(change.source, carried_back, _drawn(change))
    # Other points with the same image could only add density, so too much of it is still a fault.
    excess = _drawn(change) & (change.source > carried_back)
    if search(
        change.source, carried_back, excess & change.off_edges(change.source, carried_back), "thorough"
    ):
        return change.jacobian(change.source, carried_back, excess)
    return undecided("The transform is not known to be one-to-one.")


def _support(change: Change) -> Finding:
    facts, drawn = change.facts(change.over), _drawn(change) & change.off_edges(change.source)
    findings = [PROVED]
    for span, part in zip(change.onto, change.transform, strict=True):
        radicands = [p.base for p in part.atoms(sp.Pow) if not p.exp.is_integer] + [
            log.args[0] for log in part.atoms(sp.log)
        ]
        if part.has(sp.I) or any(sign_given(radicand, facts) != 1 for radicand in radicands):
            findings.append(undecided(f"It is not known that {part} is real."))
        for margin in (fact.subs(span.variable, part) for fact in span.facts()):
            if sign_given(margin, facts) == 1:
                continue
            if found := search(abs(margin), margin, drawn, "thorough"):
                return Finding("failed", (f"Support: {found.where} the draw lands outside {span}.",))
            if not cases.vanishes(abs(margin) - margin, drawn, False):
                findings.append(undecided(f"It is not known that the draws stay in {span}."))
    return combined(findings)


def _is_one_to_one(change: Change) -> bool:
    """For a smooth transform on a box, whose determinant has no zero."""
    if _is_triangular(change) or _is_polar(change):
        return True
    solvable = not change.transform.has(sp.sin, sp.cos)  # solve takes minutes over these
    return solvable and change.inverse(change.transform, change.inside(change.over)) is not None


def _is_triangular(change: Change) -> bool:
    """Each part brings in one more variable, in which it is monotone because the determinant has no zero."""
    unknown = {span.variable for span in change.over}
    for _ in change.over:
        new = next(
            (found for part in change.transform if len(found := part.free_symbols & unknown) == 1), None
        )
        if new is None:
            return False
        unknown -= new
    return True


def _is_polar(change: Change) -> bool:
    """A linear image of radius(u) (cos, sin), with an angle that is linear in v and makes at most one turn."""
    angles = {call.args[0] for call in change.transform.atoms(sp.sin, sp.cos)}
    variables = [span.variable for span in change.over]
    angles = {angle for angle in angles if angle.has(*variables)}
    if len(change.over) != 2 or len(angles) != 1:
        return False
    (angle,), (c, s) = angles, sp.symbols("c s", cls=sp.Dummy, real=True)
    v, low, high = next(span for span in change.over if angle.has(span.variable))
    plane = sp.Matrix(change.transform.xreplace({sp.cos(angle): c, sp.sin(angle): s}))
    axes = plane.jacobian([c, s])
    radius = next(entry for entry in axes if entry != 0)
    constants = sp.Tuple(*(axes / radius).applyfunc(sp.cancel), *plane.subs({c: 0, s: 0}), angle.diff(v))
    turns = abs(angle.diff(v)) * (high - low) / (2 * sp.pi)
    return not (axes.has(c, s, v) or constants.has(*variables)) and bool((1 - turns).is_nonnegative)
