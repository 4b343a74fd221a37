"""When a run may pass, and what size of fault that rule lets through.

Stopping never raises the false-alarm rate, so nothing here needs to be exact: it sets power and cost.
Each statistic has a score z, about standard normal for a correct sampler, and a share of the prior
weight. A run passes at the first look, from `draws` on, at which every z is below its line. The lines
rise as in Wald's sequential test, so noise falls below them soon and a real fault stays above.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

EXTENSION = 64
"""A suspicious run goes on to at most this multiple of `draws`."""

_MARGIN = 1.6  # a mean this far above the first line stays above all later ones 9 times in 10
_PLAIN = 1e-7  # noise alone puts some score in plain sight about this often
_RISE = 0.5  # the lines' slope, as a share of the drift that they are to catch


def first_line(weight: ArrayLike) -> NDArray[np.float64]:
    """The line at `draws`. A correct sampler is above it with a probability equal to the weight."""
    return -ndtri(np.minimum(weight, 0.25))


def detectable(weight: ArrayLike) -> NDArray[np.float64]:
    """The mean of z at `draws` that keeps a run going 9 times in 10. `weight` is that of one sign."""
    return first_line(weight) + _MARGIN


def suspicious(z: ArrayLike, weight: ArrayLike, progress: ArrayLike) -> bool:
    """Whether any one-sided score is above its line after `progress` times `draws`."""
    line = first_line(weight) + _RISE * detectable(weight) * (np.asarray(progress) - 1)
    return bool(np.any(np.asarray(z) * np.sqrt(progress) > line))


def in_plain_sight(z: ArrayLike, weight: ArrayLike) -> bool:
    """Whether any one-sided score is too high for a pass, however long the run has been."""
    return bool(np.any(np.asarray(z) > first_line(_PLAIN * np.asarray(weight))))


def seen_plainly(weight: ArrayLike) -> NDArray[np.float64]:
    """The mean of z that is in plain sight 9 times in 10."""
    return detectable(_PLAIN * np.asarray(weight))


def noticed(weight: ArrayLike, variance: ArrayLike, rows: int, jump: ArrayLike = 0) -> NDArray[np.float64]:
    """The mean term that keeps a run of `rows` going 9 times in 10.

    A fault that works by jumps of size `jump`, as in a count, adds its mean times that to the variance.
    """
    scale = detectable(weight) ** 2 / rows
    half = scale * np.asarray(jump) / 2
    return half + np.sqrt(half**2 + scale * np.asarray(variance))
