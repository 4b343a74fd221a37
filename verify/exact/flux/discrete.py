"""Comparing the fluxes between discrete states, and saying how they differ."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core import Array, Finding, figures
from verify.exact.precision import ROUNDINGS, SINGLE, Precision, spacing
from verify.exact.scripting.finite_kernel import MAX_RUNS_A_STATE, NEGLIGIBLE, FiniteKernel
from verify.exact.scripting.first_row import FirstRow
from verify.exact.scripting.generator import ScriptedGenerator
from verify.exact.scripting.tape import Tape
from verify.exact.space import Space
from verify.exact.verdicts import MOST_BARS, ExactCheck, NeverMoves, Obstacle, defect

_ROWS_A_START = 8  # a guess at the rows of the matrix that a start needs, to share out the probes
_RUNS_IN_BATCH = 100  # are run again among other rows
_NEAR_ONE = 1e-3  # a ratio this close to 1 may be coarse rounding

Point = tuple[float, ...]

IMBALANCE_HINT = (
    "Often caused by: a missing or inverted Hastings term, a wrong acceptance rule, or updates in a fixed "
    "order, which can keep the target without being reversible."
)


def tolerances(log_weights: Array, chances: Array, precision: Precision) -> Array:
    """The relative difference that rounding explains in the fluxes of each pair of states.

    Row 0 of each array is about the first state of a pair and the move from it, row 1 about the second.
    """
    if precision.rtol is not None:
        return np.full(chances.shape[1], precision.rtol)
    log_ratios = np.nan_to_num(
        [log_weights[0] - log_weights[1], np.log(chances[0] / chances[1])], posinf=0, neginf=0
    )
    # The exponential of a large number carries that number's rounding.
    seen = ROUNDINGS * precision.rounding * (1 + np.nan_to_num(abs(log_weights), posinf=0).max(axis=0))
    # A sum over many observations, or a float32 that became a float, leaves no sign of its rounding.
    unseen = SINGLE * (1 + abs(log_ratios[0]))
    grids = spacing(log_ratios).max(axis=0)
    grids = np.sort(grids[grids < math.inf])
    return np.maximum(seen, unseen) + ROUNDINGS / 2 * (grids[(len(grids) - 1) // 2] if len(grids) else 0)


def largest_difference(one: Array, other: Array, absolute: Array) -> str:
    """How far fluxes that pass are from equal."""
    errors = np.nan_to_num(np.maximum(abs(one - other) - absolute, 0) / np.maximum(one, other))
    return f"The largest relative difference is {errors.max(initial=0):.1g}."


def excess(one: Array, other: Array, relative: Array, absolute: Array) -> Array:
    """The difference of two fluxes as a multiple of what rounding explains."""
    return np.nan_to_num(abs(one - other) / (relative * np.maximum(one, other) + absolute))


def worst(excesses: Array) -> Array:
    """The indices of the largest excesses above 1."""
    order = np.argsort(-excesses, kind="stable")[:MOST_BARS]
    return order[excesses[order] > 1]


def ratio(one: float, other: float) -> str:
    """A ratio, with enough digits to show how it differs from 1."""
    value = one / other if other else np.inf
    if abs(value - 1) < _NEAR_ONE:
        return f"1 {'+' if value > 1 else '-'} {abs(value - 1):.3g}"
    return f"{value:.6g}"


def rounding_hint(one: float, other: float) -> str:
    is_small = math.isclose(one, other, rel_tol=_NEAR_ONE)
    return " If the code rounds this coarsely, as large float32 numbers do, pass rtol=." * is_small


def require_balance(
    kernel: FiniteKernel,
    ends: Callable[[int], Any],
    describe: Callable[[Any], str],
    log_weights: Array,
    chances: Array,
    relative: Array,
) -> str:
    """Raise `Defect` unless each pair of states has equal fluxes. Returns how far they are from it."""
    weights = np.exp(log_weights - log_weights.max(axis=0))
    there, back = weights * chances
    # A chance such as 1 - p is only known to one rounding, however small it is.
    absolute = ROUNDINGS * kernel.precision.rounding * weights.sum(axis=0)
    excesses = excess(there, back, relative, absolute)
    if not len(pairs := worst(excesses)):
        return largest_difference(there, back, absolute)
    short, each = (back < there).astype(int), np.arange(len(there))
    missing = np.where(excesses > 1, abs(there - back) / weights[short, each], 0)
    may_be_unseen = (chances[short, each] == 0) | bool(kernel.enumerator.escaped)
    if may_be_unseen[excesses > 1].all() and missing.max() <= 1:
        kernel.require_absent(ends(index := int(missing.argmax()))[short[index]], missing[index])
    pair = pairs[0]
    (start, end), fluxes = map(describe, ends(pair)), np.exp(log_weights) * chances
    labels = [" and ".join(map(describe, ends(index))) for index in pairs]
    raise defect(
        "the chain does not satisfy detailed balance.",
        f"The flux from {start} to {end} is {fluxes[0, pair]:.12g} (a move with probability "
        f"{chances[0, pair]:.12g}), and the flux back is {fluxes[1, pair]:.12g} (probability "
        f"{chances[1, pair]:.12g}).",
        f"Their ratio is {ratio(there[pair], back[pair])}; it should be 1. "
        f"Unbalanced pairs: {np.count_nonzero(excesses > 1):,} of {len(excesses):,}.",
        hint=IMBALANCE_HINT + rounding_hint(there[pair], back[pair]),
        figure=figures.bars(
            labels,
            {"first to second": fluxes[0, pairs], "second to first": fluxes[1, pairs]},
            x_label="pair of states",
            y_label="flux",
        ),
    )


def check_balance(step: FirstRow, starts: int, check: ExactCheck) -> Finding:
    """Compare the fluxes between each of `starts` states and the states that it moves to."""
    __tracebackhide__ = True
    space = step.space
    kernel = FiniteKernel(step, _ROWS_A_START * starts, check, Precision(space.precision.rtol))
    chances = _chances(functools.cache(kernel.row), space, starts, check)
    kernel.require_complete()
    if not chances:
        raise NeverMoves("the kernel never moves")
    ends = np.array(list(chances)).transpose(1, 0, 2)
    kernel.precision.report(space.rounding)
    log_weights = np.nan_to_num([space.log_density(side) for side in ends], nan=-np.inf, neginf=-np.inf)
    moves = np.transpose(list(chances.values()))
    relative = tolerances(log_weights, moves, kernel.precision)

    def compare(further: float) -> tuple[Array, str]:
        allowed = relative + further
        return allowed, require_balance(
            kernel, lambda index: ends[:, index], space.describe, log_weights, moves, allowed
        )

    relative, size = kernel.allowing_for_tables(compare)
    generator = ScriptedGenerator()
    for point in space.points[:_RUNS_IN_BATCH]:
        alone = Tape.random(space.rng)
        end = alone.play(step, generator, point)
        step.require_independence(point, Tape(alone.taken, alone.default, traced=False), end)
    return Finding(
        f"the flux is equal both ways between {len(chances):,} pairs of states.",
        (size,),
        rules_out=f"Rules out an error above {relative.max():.1g} in the flux between these states, but not a "
        f"fault confined to others.{kernel.enumerator.unvisited}",
        moves=len(chances),
    )


def _chances(
    row: Callable[[Point], dict[Any, float]], space: Space, starts: int, check: ExactCheck
) -> dict[tuple[Point, Point], tuple[float, float]]:
    """The probability of each move and of the move back, for as many as a budget of runs allows."""
    __tracebackhide__ = True
    moves: list[tuple[Point, Point]] = []
    typical = list(dict.fromkeys(map(tuple, space.spread_out().tolist())))[:starts]
    for x in dict.fromkeys([*typical, *map(tuple, space.tails(starts).tolist())]):
        moves += [(x, y) for y, chance in row(x).items() if y != x and chance > NEGLIGIBLE]
        if moves and check.draws > MAX_RUNS_A_STATE / 4:
            break
    chances: dict[tuple[Point, Point], tuple[float, float]] = {}
    for x, y in map(moves.__getitem__, space.rng.permutation(len(moves))):
        end = np.array([y], dtype=float)
        if not np.array_equal(space.rounded(end), end):
            raise Obstacle(f"the step returns {end[0]}, which the type of the target's draws cannot hold")
        if (y, x) not in chances:
            is_inside = space.log_density(end)[0] > -np.inf
            chances[x, y] = row(x)[y], row(y).get(x, 0.0) if is_inside else 0.0
        if check.draws > MAX_RUNS_A_STATE / 2:
            break
    return chances
