"""Where to cut the line: about 200 bins, even in probability in the bulk and finer in both tails.

Any cuts give a valid check, so a law's ppf only suggests them. Their probabilities come from the cdf.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from verify.core import Array
from verify.statistical.binned.quadrature import along, quietly
from verify.statistical.binned.rounding import LawRounding
from verify.targets.univariate import Function, Law

_TAIL = 5.25  # normal scores beyond this hold less mass than the tolerance
_BULK_BINS = 128
_TAIL_STEP = 0.15
_EACH_VALUE = 512  # a discrete law with up to this many likely values gets a bin for each
_NOISE = 5e-8  # by which a cdf may turn back, well within the tolerance
_ROUNDS = 40
_MOST_PIECES = 16


def _position(below: Array) -> Array:
    """A scale on which every bin should be about 1 wide, with the median at 0."""
    return _BULK_BINS * (below - 0.5) + np.clip(ndtri(below), -_TAIL, _TAIL) / _TAIL_STEP


_LAST = float(_position(np.array(1.0)))
_SCORES = np.linspace(-_TAIL, _TAIL, 2001)
_TARGETS = ndtr(np.interp(np.arange(-round(_LAST), round(_LAST) + 1), _position(ndtr(_SCORES)), _SCORES))


def landmarks(law: Law) -> Array:
    """A few points of the support to start from."""
    points = quietly(law.landmarks, _TARGETS[::9])
    points = points[np.isfinite(points)]
    if not len(points):
        points = np.array([-1.0, 0.0, 1.0]) * law.scale + (0 if law.is_discrete else law.loc)
    return np.unique(np.clip(np.floor(points) if law.is_discrete else points, law.low, law.high))


def cut(cdf: Function, rounding: LawRounding, start: Array) -> tuple[Array, Array]:
    """Increasing edges, and the cdf at each."""
    law = rounding.law
    first, last = _limits(rounding)
    ends = [end for end, bound in ((first, law.low), (last, law.high)) if np.isfinite(bound)]
    tried, values = np.empty(0), np.empty(0)
    edges, below, new = tried, values, np.r_[start, ends]
    for attempt in range(_ROUNDS):
        new = np.setdiff1d(np.clip(np.floor(new) if law.is_discrete else new, first, last), tried)
        if not len(new):
            break
        tried, order = np.unique(np.r_[tried, new], return_index=True)
        values = np.r_[values, quietly(cdf, new)][order]
        edges, below = _increasing(tried, values)
        if not len(edges):
            break
        new = np.r_[_between(edges, below, rounding), _beyond(edges, below, law, attempt)]
    return _pruned(edges, below, law)


def _limits(rounding: LawRounding) -> tuple[float, float]:
    """The outermost edges. Draws that round to an end of the support, or overflow, stay in one bin."""
    law = rounding.law
    low, high = max(law.low, -rounding.largest), min(law.high, rounding.largest)
    if law.is_discrete:
        return min(low, high), max(min(low, high), high - 1)
    margins = np.minimum(1024 * rounding.error(np.array([low, high])), abs(high - low) / 1024)
    return low + margins[0], high - margins[1]


def _increasing(edges: Array, below: Array) -> tuple[Array, Array]:
    """Without the points where the cdf is NaN or turns back, going outwards from the median."""
    usable = (below > -_NOISE) & (below < 1 + _NOISE)
    edges, below = edges[usable], np.clip(below[usable], 0, 1)
    if not len(edges):
        return edges, below
    middle = np.argmin(np.abs(below - 0.5))
    steady = np.r_[np.minimum.accumulate(below[middle::-1])[:0:-1], np.maximum.accumulate(below[middle:])]
    keep = np.abs(below - steady) < _NOISE
    return edges[keep], steady[keep]


def _likely_values(edges: Array, below: Array, law: Law) -> Array | None:
    """Every integer that is worth a bin, if they are few."""
    position = _position(below)
    first = edges[max(int(np.searchsorted(position, 0.5 - _LAST)) - 1, 0)]
    last = edges[min(int(np.searchsorted(position, _LAST - 0.5)), len(edges) - 1)]
    return np.arange(first, last + 1) if law.is_discrete and last - first <= _EACH_VALUE else None


def _between(edges: Array, below: Array, rounding: LawRounding) -> Array:
    """Points that split the bins which are too wide."""
    law = rounding.law
    if (values := _likely_values(edges, below, law)) is not None:
        return values
    steps = np.diff(_position(below))
    wide = (steps > 1.6) & (np.diff(edges) > rounding.error(edges[1:]) / 4)
    pieces = np.minimum(np.ceil(steps[wide] - 0.4), _MOST_PIECES)
    bin, index = np.nonzero(np.arange(1, _MOST_PIECES) < pieces[:, None])
    return along(law, edges[:-1][wide][bin], edges[1:][wide][bin], (index + 1) / pieces[bin])[0]


def _beyond(edges: Array, below: Array, law: Law, attempt: int) -> Array:
    """Points further out, ever faster, while a tail holds too much."""
    middle = edges[np.argmin(np.abs(below - 0.5))]
    outer = edges[[0, -1]]
    reach = np.abs(outer - middle)
    reach = np.where(reach > 0, reach, np.ptp(edges) or max(law.scale, abs(middle) * 1e-9))
    further = outer + np.array([-1, 1]) * reach * np.exp2(1.5**attempt - 1)
    return further[np.abs(_position(below[[0, -1]]) - np.array([-_LAST, _LAST])) > 1.6]


def _pruned(edges: Array, below: Array, law: Law) -> tuple[Array, Array]:
    """Only the first and last of edges that are at one position, and the inner one in a far tail."""
    if len(edges) < 3:
        return edges, below
    if (values := _likely_values(edges, below, law)) is not None:
        keep = np.isin(edges, values)
    else:
        moves = np.diff(np.round(_position(below))) > 0
        keep = np.r_[moves, False] | np.r_[False, moves]
        keep[0] |= below[0] > ndtr(-_TAIL) or not moves.any()
        keep[-1] |= below[-1] < ndtr(_TAIL)
    return edges[keep], below[keep]
