"""Comparing the flows between discrete states, and saying how they differ."""

from collections.abc import Callable

import numpy as np

from verify import figures
from verify.checks.experiment import Defect, Finding
from verify.states import Array

TOLERANCE = 1e-12
_MOST_BARS = 8

IMBALANCE_HINT = (
    "Often caused by: a missing or inverted Hastings term, a wrong acceptance rule, or updates in a fixed "
    "order, which can keep the target without being reversible."
)


def relative_tolerance(rounding: float, log_weights: Array) -> Array:
    """A probability that comes from the exponential of a large number carries that number's rounding."""
    return TOLERANCE + 8 * rounding * (1 + np.nan_to_num(abs(log_weights), posinf=0))


def excess(one: Array, other: Array, relative: Array, absolute: Array) -> Array:
    """The difference of two flows as a multiple of what rounding explains."""
    return np.nan_to_num(abs(one - other) / (relative * np.maximum(one, other) + absolute))


def worst(excesses: Array) -> Array:
    """The indices of the largest excesses above 1."""
    order = np.argsort(-excesses, kind="stable")[:_MOST_BARS]
    return order[excesses[order] > 1]


def ratio(one: float, other: float) -> str:
    """A ratio, with enough digits to show how it differs from 1."""
    value = one / other if other else np.inf
    return f"1 {'+' if value > 1 else '-'} {abs(value - 1):.3g}" if abs(value - 1) < 1e-3 else f"{value:.6g}"


def require_balance(
    ends: Callable[[int], tuple[str, str]], log_weights: Array, chances: Array, rounding: float
) -> float:
    """Raise `Defect` unless each pair of states has equal flows. Returns the relative tolerance.

    Row 0 of each array is about the first state of a pair and the move from it, row 1 about the second.
    """
    scale = log_weights.max(axis=0)
    weights = np.exp(log_weights - scale)
    there, back = weights * chances
    relative = relative_tolerance(rounding, log_weights).max(axis=0)
    # A chance such as 1 - p is only known to one rounding, however small it is.
    excesses = excess(there, back, relative, 8 * rounding * weights.sum(axis=0))
    if not len(pairs := worst(excesses)):
        return float(relative.max(initial=TOLERANCE))
    pair = pairs[0]
    (start, end), flows = ends(pair), np.exp(log_weights) * chances
    labels = [" and ".join(ends(index)) for index in pairs]
    raise Defect(
        Finding(
            "the chain does not satisfy detailed balance.",
            (
                f"The flow from {start} to {end} is {flows[0, pair]:.12g} (a move with probability "
                f"{chances[0, pair]:.12g}), and the flow back is {flows[1, pair]:.12g} (probability "
                f"{chances[1, pair]:.12g}).",
                f"Their ratio is {ratio(there[pair], back[pair])}; it should be 1. "
                f"Unbalanced pairs: {np.count_nonzero(excesses > 1):,} of {len(excesses):,}.",
            ),
            IMBALANCE_HINT,
            figure=figures.bars(
                labels,
                {"first to second": flows[0, pairs], "second to first": flows[1, pairs]},
                x_label="pair of states",
                y_label="flow",
            ),
        )
    )
