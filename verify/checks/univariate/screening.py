"""Draws that are wrong on sight: NaN, infinities, and values that the law never takes."""

import numpy as np
from scipy.special import bdtrc

from verify.checks.experiment import Finding
from verify.checks.univariate.cells import Cells
from verify.checks.univariate.tolerance import ULPS, Rounding
from verify.checks.univariate.watch import share
from verify.states import Array

_IMPOSSIBLE = 1e-30
_END_ERROR = 2.0**-32  # relative: an inverse cdf at a uniform of exactly 0 misses the end by many ulps


def on_scale(x: Array, rounding: Rounding) -> tuple[Array, Array]:
    """The draws as the cells see them, and those of the draws that are between a discrete law's values."""
    law = rounding.law
    if law.is_circular:
        x = x.astype(float)
        return np.where((x < law.low) | (x > law.high), law.low + (x - law.low) % (law.high - law.low), x), x[
            :0
        ]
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
    allowed = ULPS * float(rounding.format.eps) * np.maximum(np.abs(real), abs(law.loc)) * (nearest % 1 != 0)
    return np.where(np.isfinite(real), index, real), x[np.abs(real - nearest) > allowed]


def defect(x: Array, ascending: Array, between: Array, cells: Cells) -> Finding | None:
    """`ascending` is on the scale of the cells. NaN sorts last."""
    law = cells.law
    if np.isnan(ascending[-1]) and np.isnan(x).any():
        hint = "Often caused by: 0/0 after an underflow, or the log or root of a negative number."
        return _found("the sampler returns NaN.", x[np.isnan(x)], x, "NaN", hint)
    if not np.isfinite(ascending[[0, -1]]).all() and _overflows_too_often(x, cells):
        hint = "Often caused by: log(0), a division by 0, or an overflow on the way to a finite result."
        return _found("the sampler returns infinities.", x[np.isinf(x)], x, "infinite", hint)
    outside = "the sampler returns draws outside the support of the law."
    if len(between):
        where = f"not among the law's values, such as {between[0].item()!r}"
        return _found(
            outside, between, x, where, "Often caused by: a missing floor, or a wrong table of values."
        )
    ends = np.array([law.low, law.high])
    low, high = ends + [-1, 1] * (
        cells.rounding.error(ends) + np.abs(ends) * _END_ERROR * (not law.is_discrete)
    )
    if ascending[0] < low or ascending[-1] > high:
        wrong = ascending[(ascending < low) | (ascending > high)]
        furthest = law.show(ascending[0] if ascending[0] < low else ascending[-1])
        where = f"outside [{law.show(law.low, 15)}, {law.show(law.high, 15)}], as far as {furthest}"
        hint = "Often caused by: an error of one at an end, a missing truncation, or cancellation."
        return _found(outside, wrong, x, where, hint)
    return None


def _overflows_too_often(x: Array, cells: Cells) -> bool:
    for end in (-np.inf, np.inf):
        if count := int((x == end).sum()):
            # 1 - cdf rounds to 0 below 1e-16. A power tail at x is the square of that at the root of x.
            halfway = cells.cdf(np.sign([end]) * cells.rounding.largest**0.5)[0]
            unseen = min((halfway - (end > 0)) ** 2, 1e-16)
            chance = min(cells.rounding_mass(np.array([end]))[0], cells.masses[-1 if end > 0 else 0]) + unseen
            if not bdtrc(count - 1, len(x), chance) > _IMPOSSIBLE:
                return True
    return False


def _found(summary: str, wrong: Array, x: Array, what: str, hint: str) -> Finding:
    verb = "is" if len(wrong) == 1 else "are"
    line = f"{len(wrong):,} of the {len(x):,} draws of one call ({share(len(wrong) / len(x))}) {verb} {what}."
    return Finding(summary, (line,), hint)
