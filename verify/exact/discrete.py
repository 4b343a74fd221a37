"""Detailed balance of a batch step on a discrete target, around states drawn from it."""

import functools
from typing import Any

import numpy as np

from verify import states
from verify.checks.experiment import Finding
from verify.exact import flows
from verify.exact.finite import NEGLIGIBLE, Chain
from verify.exact.space import Space
from verify.exact.verdicts import Inquiry, Obstacle, Stuck
from verify.kernels import Step

_MOST_ROWS = 1_024
_ROWS_A_START = 8


def check(kernel: Step, space: Space, starts: int, inquiry: Inquiry) -> Finding:
    """Compare the flows between each of `starts` states and the states that it moves to."""
    __tracebackhide__ = True

    def step(rng: np.random.Generator, point: tuple[float, ...]) -> Any:
        start = space.batch(np.array([point]))
        return space.flatten(states.as_batch_like(kernel(rng, start), start, "step"))[0]

    chain = Chain(step, _ROWS_A_START * starts, inquiry)
    row = functools.cache(chain.row)
    points: list[Any] = list(dict.fromkeys(map(tuple, space.spread_out().tolist())))[:starts]
    moves = [(x, y) for x in points for y, chance in row(x).items() if y != x and chance > NEGLIGIBLE]
    if not moves:
        raise Stuck("the kernel never moves")
    kept = set(list(dict.fromkeys(y for _, y in moves))[:_MOST_ROWS])
    moves = list({frozenset(move): move for move in moves if move[1] in kept}.values())
    ends = np.array(moves, dtype=float).transpose(1, 0, 2)
    if not np.array_equal(space.rounded(ends[1]), ends[1]):
        raise Obstacle("the step returns states that the type of the target's draws cannot hold")
    log_weights = np.nan_to_num([space.log_density(side) for side in ends], nan=-np.inf, neginf=-np.inf)
    chances = np.array(
        [
            (row(x)[y], row(y).get(x, 0.0) if weight > -np.inf else 0.0)
            for (x, y), weight in zip(moves, log_weights[1], strict=True)
        ]
    ).T
    chain.require_repeatable()
    tolerance = flows.require_balance(
        lambda index: (space.describe(ends[0, index]), space.describe(ends[1, index])),
        log_weights,
        chances,
        max(space.rounding, chain.rounding),
    )
    return Finding(
        f"the flow is equal both ways between {len(moves):,} pairs of states.",
        chain.caveats,
        rules_out=f"Rules out an error above {tolerance:.1g} in the flow between these states, but not a fault "
        "confined to others.",
        moves=len(moves),
    )
