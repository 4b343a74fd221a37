"""Detailed balance of a batch step on a discrete target, around states drawn from it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core.finding import Finding
from verify.core.states import Array
from verify.exact import flows
from verify.exact.finite import MAX_RUNS_A_STATE, NEGLIGIBLE, Chain
from verify.exact.rows import FirstRow
from verify.exact.script import ScriptedGenerator
from verify.exact.space import Space
from verify.exact.tape import Tape
from verify.exact.verdicts import Inquiry, Obstacle, Stuck

_ROWS_A_START = 8
_RUNS_IN_COMPANY = 100

Point = tuple[float, ...]


def check(step: FirstRow, space: Space, starts: int, rtol: float | None, inquiry: Inquiry) -> Finding:
    """Compare the flows between each of `starts` states and the states that it moves to."""
    __tracebackhide__ = True
    chain = Chain(step, _ROWS_A_START * starts, inquiry)
    chances = _chances(functools.cache(chain.row), space, starts, inquiry)
    chain.require_complete()
    if not chances:
        raise Stuck("the kernel never moves")
    ends = np.array(list(chances)).transpose(1, 0, 2)
    chain.rounding = max(space.rounding, chain.rounding)
    log_weights = np.nan_to_num([space.log_density(side) for side in ends], nan=-np.inf, neginf=-np.inf)
    moves = np.transpose(list(chances.values()))
    relative = flows.tolerances(log_weights, moves, chain.rounding, rtol)

    def compare(further: float) -> tuple[Array, str]:
        allowed = relative + further
        return allowed, flows.require_balance(
            chain, lambda index: ends[:, index], space.describe, log_weights, moves, allowed
        )

    relative, size = chain.allowing_for_tables(compare, rtol)
    generator = ScriptedGenerator()
    for point in space.points[:_RUNS_IN_COMPANY]:
        alone = Tape({}, lambda fork: fork.at_random(space.rng), watch=False)
        end = alone.play(step, generator, point)
        step.require_independence(point, Tape(alone.taken, alone.default, watch=False), end)
    return Finding(
        f"the flow is equal both ways between {len(chances):,} pairs of states.",
        (size,),
        rules_out=f"Rules out an error above {relative.max():.1g} in the flow between these states, but not a "
        f"fault confined to others.{chain.explorer.unvisited}",
        moves=len(chances),
    )


def _chances(
    row: Callable[[Point], dict[Any, float]], space: Space, starts: int, inquiry: Inquiry
) -> dict[tuple[Point, Point], tuple[float, float]]:
    """The probability of each move and of the move back, for as many as a budget of runs allows."""
    __tracebackhide__ = True
    moves: list[tuple[Point, Point]] = []
    typical = list(dict.fromkeys(map(tuple, space.spread_out().tolist())))[:starts]
    for x in dict.fromkeys([*typical, *map(tuple, space.tails(starts).tolist())]):
        moves += [(x, y) for y, chance in row(x).items() if y != x and chance > NEGLIGIBLE]
        if moves and inquiry.draws > MAX_RUNS_A_STATE / 4:
            break
    chances: dict[tuple[Point, Point], tuple[float, float]] = {}
    for x, y in map(moves.__getitem__, space.rng.permutation(len(moves))):
        end = np.array([y], dtype=float)
        if not np.array_equal(space.rounded(end), end):
            raise Obstacle(f"the step returns {end[0]}, which the type of the target's draws cannot hold")
        if (y, x) not in chances:
            is_inside = space.log_density(end)[0] > -np.inf
            chances[x, y] = row(x)[y], row(y).get(x, 0.0) if is_inside else 0.0
        if inquiry.draws > MAX_RUNS_A_STATE / 2:
            break
    return chances
