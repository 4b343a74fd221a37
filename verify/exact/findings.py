"""What the flux between pairs of points is found to show, in words."""

import math

import numpy as np

from verify.core import figures
from verify.core.finding import Finding
from verify.core.states import Array
from verify.exact import flows
from verify.exact.pairs import Pair
from verify.exact.space import Space


def balance(pairs: list[Pair], branches: int, unvisited: str) -> Finding:
    tolerances = [2 * pair.tolerance for pair in pairs]
    spread = f", on {branches:,} branches of the step" if branches > 1 else ""
    return Finding(
        f"the flux is equal both ways between {len(pairs):,} pairs of points{spread}.",
        (f"The largest difference is {max(abs(pair.log_ratio) for pair in pairs):.1g} of the flux.",),
        rules_out=f"Rules out a relative error in the flux above {np.median(tolerances):.1g} at half of these "
        f"pairs and above {max(tolerances):.1g} at any, but not a fault confined to other points.{unvisited}",
        moves=len(pairs),
    )


def imbalance(pair: Pair, space: Space) -> Finding:
    ratio = flows.ratio(float(np.exp(pair.log_ratio)), 1.0)
    if math.isfinite(pair.tolerance):
        remark = f"The flux ratio should be 1, and rounding explains {pair.tolerance:.1g}."
    else:
        remark = "The flux ratio should be 1, but one of the two moves all but never happens."
    hint = flows.IMBALANCE_HINT + flows.rounding_hint(float(np.exp(pair.log_ratio)), 1.0)
    top = max(pair.there.value, pair.back.value)
    return Finding(
        "the kernel does not satisfy detailed balance.",
        (
            f"x = {space.describe(pair.x)}",
            f"y = {space.describe(pair.y)}",
            f"The flux from x to y is {ratio} times the flux back. {remark}",
            f"Once the noise is drawn, the move has probability {pair.there.acceptance:.10g} "
            f"and the move back {pair.back.acceptance:.10g}.",
        ),
        hint,
        figure=figures.bars(
            ["x and y"],
            {"x to y": np.exp([pair.there.value - top]), "y to x": np.exp([pair.back.value - top])},
            x_label=f"flux ratio {ratio}",
            y_label="flux, as a share of the larger",
        ),
    )


def trap(y: Array, required: float, tries: int, space: Space) -> Finding:
    return Finding(
        "the kernel does not satisfy detailed balance: it enters a point that it never leaves.",
        (
            f"To balance the flux into {space.describe(y)}, it must leave with probability about "
            f"{required:.2g} or more. It stays there on every branch, with each of {tries:,} noises.",
        ),
        "Often caused by: a ratio or a gradient of NaN there, or a bound tested on the state and not the proposal.",
    )


def escape(x: Array, y: Array, probability: float, space: Space) -> Finding:
    return Finding(
        "the kernel does not satisfy detailed balance: it leaves the support of its target.",
        (
            f"From {space.describe(x)} it accepts {space.describe(y)} with probability {probability:.3g}. "
            "The target has no density there, so nothing flows back.",
        ),
        "Often caused by: a proposal past a boundary, or a ratio of NaN, that is not rejected.",
    )
