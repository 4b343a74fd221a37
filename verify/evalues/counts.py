"""E-values for counts whose probabilities are known, or known to lie in a band.

If E exp(b f) <= M(b) for every law of the hypothesis, exp(b sum(f)) / M(b)^n is a supermartingale.
Each function averages it over a fixed grid of tilts b > 0, so it bets on a mean that is too high.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from verify.core import Array
from verify.evalues.mixtures import log_mean_exp

_TILTS = 2.0 ** np.arange(-17, 4.6, 0.5)


def tilted(values: Array, counts: Array, highest_mean: Callable[[Array], Array]) -> float:
    """Log evidence that a function of the cells has too high a mean.

    `highest_mean` bounds the expectation of any functions of the cells, given one to a row.
    """
    exponents = np.multiply.outer(_TILTS, values - values.max())
    return float(
        log_mean_exp(exponents @ counts - counts.sum() * np.log1p(highest_mean(np.expm1(exponents))))
    )


def binomial(count: float, trials: float, chance: float) -> float:
    """Log evidence that an event has more than this chance. It grows with `count` and falls with `trials`."""
    return float(
        log_mean_exp((count - trials) * _TILTS - trials * np.log1p((1 - chance) * np.expm1(-_TILTS)))
    )


def poisson(count: float, expected: float) -> float:
    """Log evidence that events are too many, when their chances given the past sum to at most `expected`."""
    return float(log_mean_exp(count * _TILTS - expected * np.expm1(_TILTS)))


def excess_score(count: ArrayLike, trials: float, chance: ArrayLike) -> Array:
    """The root of the binomial deviance, or 0 for a count that is not too high.

    Its upper tail is close to a standard normal's even for rare events.
    """
    expected = trials * np.asarray(chance)
    seen = np.maximum(count, expected)
    return np.sqrt(2 * np.abs(rel_entr(seen, expected) + rel_entr(trials - seen, trials - expected)))
