"""Draws that are wrong on sight: NaN, infinities, and values that the law never takes."""

import numpy as np
from scipy.special import bdtrc

from verify.core import Array, Defect, Finding
from verify.core.precision import ULPS
from verify.statistical.binned.bins import Bins
from verify.statistical.binned.rounding import LawRounding
from verify.statistical.nonfinite import require_finite

_IMPOSSIBLE = 1e-30
_END_ERROR = 2.0**-32  # relative: an inverse cdf at a uniform of exactly 0 misses the end by many ulps


def on_scale(x: Array, rounding: LawRounding) -> tuple[Array, Array]:
    """The draws as the bins see them, and those of the draws that are between a discrete law's values."""
    law = rounding.law
    if law.is_circular:
        x = x.astype(float)
        x = np.where((x < law.low) | (x > law.high), law.low + (x - law.low) % (law.high - law.low), x)
    if not law.is_discrete:
        return x, x[:0]
    if law.values is None and x.dtype.kind != "f" and law.loc == int(law.loc):
        return (x if x.dtype == np.uint64 and not law.loc else x.astype(np.int64) - int(law.loc)), x[:0]
    real = x.astype(float)
    if law.values is None:
        index = np.round(real - law.loc)
        nearest = index + law.loc
    else:
        index = np.searchsorted(law.values[:-1] / 2 + law.values[1:] / 2, real)
        nearest = law.values[index]
    allowed = ULPS * rounding.tolerance.eps * np.maximum(np.abs(real), abs(law.loc)) * (nearest % 1 != 0)
    return np.where(np.isfinite(real), index, real), x[np.abs(real - nearest) > allowed]


def screen(x: Array, ascending: Array, between: Array, bins: Bins) -> None:
    """Raise `Defect` if a draw is wrong on sight. `ascending` is on the scale of the bins, with NaN last."""
    law = bins.law
    if not np.isfinite(ascending[[0, -1]]).all() and (
        np.isnan(ascending[-1]) or _overflows_too_often(x, bins)
    ):
        require_finite(x, "the sampler")
    if len(between):
        where = f"not among the law's values, such as {between[0].item()!r}"
        raise outside(between, x, where, "a missing floor, or a wrong table of values")
    ends = np.array([law.low, law.high])
    margins = bins.rounding.reach(ends) + np.abs(ends) * (0 if law.is_discrete else _END_ERROR)
    low, high = law.low - margins[0], law.high + margins[1]
    if ascending[0] < low or ascending[-1] > high:
        wrong = ascending[(ascending < low) | (ascending > high)]
        furthest = wrong[0] if wrong[0] < low else wrong[-1]
        where = f"outside [{law.show(law.low, 15)}, {law.show(law.high, 15)}], as far as {law.show(furthest)}"
        raise outside(wrong, x, where, "an error of one at an end, a missing truncation, or cancellation")


def _overflows_too_often(x: Array, bins: Bins) -> bool:
    for end in (-np.inf, np.inf):
        if count := int((x == end).sum()):
            # 1 - cdf rounds to 0 below 1e-16. A power tail at x is the square of that at the root of x.
            halfway = bins.cdf(np.sign([end]) * bins.rounding.largest**0.5)[0]
            unseen = min((halfway - (end > 0)) ** 2, 1e-16)
            chance = min(bins.rounding_mass(np.array([end]))[0], bins.masses[-1 if end > 0 else 0]) + unseen
            if not bdtrc(count - 1, len(x), chance) > _IMPOSSIBLE:
                bins.cross_check()
                # If the cdf is in doubt, so is this. The outer bin counts the infinities all the same.
                return not bins.disagreement
    return False


def outside(wrong: Array, x: Array, where: str, cause: str) -> Defect:
    line = f"{len(wrong):,} of a batch of {len(x):,} {'is' if len(wrong) == 1 else 'are'} {where}."
    summary = "the sampler returned a draw outside the support."
    return Defect(Finding(summary, (line,), f"Often caused by: {cause}."))
