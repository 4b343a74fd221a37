"""Fits to one column of numbers: a warp that straightens its bounds and tails, and a law for residuals."""

import numpy as np

from verify.core import Array

_STEP = 0.05  # of the grid, in standard deviations
_NODES = _STEP * np.arange(-256, 257)
_BANDWIDTHS = 12, 6, 3, 1.5  # in steps
_TAILS = [-(df + 1) / 2 * np.log1p(_NODES**2 / (df - 1.5)) for df in (1e6, 30, 12, 6, 3)]
_STARTS = np.exp([np.where(_NODES < 0, left, right) for left in _TAILS for right in _TAILS])
_STARTS += 1e-4 * np.exp(-abs(_NODES))  # so that one outlier does not choose the tail
_STARTS /= _STARTS.sum(axis=1, keepdims=True)
_LOG_STARTS = np.log(_STARTS)
_WIDE = np.exp(-(_NODES**2) / 18) / np.exp(-(_NODES**2) / 18).sum()
EVIDENCE = 4.0
"""The gain in log likelihood for which a richer model is taken."""


def centre_and_spread(x: Array) -> tuple[float, float]:
    """Robust to heavy tails. The spread is positive, and wide enough for float64 to resolve."""
    low, centre, high = np.sort(x)[[len(x) // 6, len(x) // 2, -1 - len(x) // 6]]
    spread = (high - low) / 2 or abs(x - centre).mean() or 1e-3 * (abs(centre) or 1)
    return centre, max(spread, 1e-14 * abs(centre), 1e-150)


class Warp:
    """An increasing map of the whole line: asinh about one anchor below `middle`, and about another above.

    Beyond its width from an anchor it is a logarithm, so two anchors make a logit.
    """

    def __init__(self, middle: float, below: tuple[float, float], above: tuple[float, float]) -> None:
        self._middle = middle
        self._sides = np.array(
            [(at, width, np.arcsinh((middle - at) / width)) for at, width in (below, above)]
        ).T

    def forward(self, x: Array) -> tuple[Array, Array]:
        """The image, and the derivative."""
        anchor, width, offset = self._sides.take(x > self._middle, axis=1)
        u = (x - anchor) / width
        return np.arcsinh(u) - offset, 1 / (width * np.sqrt(1 + u * u))

    def inverse(self, y: Array) -> Array:
        anchor, width, offset = self._sides.take(y > 0, axis=1)
        return anchor + width * np.sinh(y + offset)


def fit_warp(x: Array, is_integer: bool) -> Warp | None:
    """The warp that makes `x` most nearly normal, or None if it passes Jarque and Bera's test as it is."""
    if len(x) < 20 or not x.std():
        return None
    z = (x - x.mean()) / x.std()
    if len(x) * (np.mean(z * z * z) ** 2 / 12 + (np.mean((z * z) ** 2) - 3) ** 2 / 48) < 2 * EVIDENCE:
        return None
    (centre, spread), x = centre_and_spread(x), np.sort(x)

    def anchor(at: float, gap: float) -> tuple[float, float]:
        float32_rounding = min(1e-5 * abs(at), 1e-2 * spread)
        return at, max(gap, float32_rounding, 1e-13 * abs(at), 1e-40 * spread, float(is_integer))

    low, high = anchor(x[0], x[3] - x[0]), anchor(x[-1], x[-1] - x[-4])
    sides, pairs = [(centre, spread), low, high], [(low, high)]
    if x[0] >= 0 or x[-1] <= 0:  # the usual bounds, which the points only approach
        sides.append(anchor(0, 0))
        pairs += [(anchor(0, 0), anchor(1, 0))] * bool(x[0] >= 0 and x[-1] <= 1)
    warps = [Warp(centre, side, side) for side in sides] + [Warp((a[0] + b[0]) / 2, a, b) for a, b in pairs]
    images = [warp.forward(x[:: 1 + len(x) // 2000]) for warp in warps]
    return warps[np.argmax([np.log(slope).mean() - np.log(y.std()) for y, slope in images])]


class Innovation:
    """A mixture of triangles on a grid, so that its density, its cdf and its draws are all exact.

    The weights are a kernel estimate with a parametric start (Hjort and Glad, 1995), here two halves of t laws.
    Leaving one out chooses the bandwidth. `rounding` is the spacing of residuals that lie on a lattice.
    """

    def __init__(self, residuals: Array, rounding: float, wide_share: float) -> None:
        nearest = np.rint((residuals - _NODES[0]) / _STEP).clip(0, len(_NODES) - 1).astype(int)
        counts = np.bincount(nearest, minlength=len(_NODES))
        weights = start = _STARTS[np.argmax(_LOG_STARTS @ counts)]
        best = counts @ np.log(start) + EVIDENCE
        for bandwidth in (width for width in _BANDWIDTHS if width * _STEP > rounding / 2):
            kernel = np.exp(-0.5 * (np.arange(-4 * bandwidth, 4 * bandwidth + 1) / bandwidth) ** 2)
            # The added counts keep to the start where there are no points.
            seen = np.convolve(counts, kernel, "same") + 0.5
            factor = start / (np.convolve(len(residuals) * start, kernel, "same") + 0.5)
            score = counts @ np.log(np.maximum(seen - 1, 0.5) * factor / (seen @ factor))
            if score <= best - 2 * EVIDENCE:
                break
            if score > best:
                best, weights = score, seen * factor / (seen @ factor)
        self._weights = np.concatenate([[0], (1 - wide_share) * weights + wide_share * _WIDE, [0, 0]])

    def _locate(self, r: Array) -> tuple[Array, Array, Array, Array]:
        place = np.fmin(np.fmax((r - _NODES[0]) / _STEP + 1, 0), len(_NODES) + 1)
        node = place.astype(int)
        return node, place - node, self._weights[node], self._weights[node + 1]

    def pdf(self, r: Array) -> Array:
        _, share, left, right = self._locate(r)
        return (left + share * (right - left)) / _STEP

    def cdf(self, r: Array) -> Array:
        node, share, left, right = self._locate(r)
        return self._weights.cumsum()[node] + left * (share - 0.5) + share * share * (right - left) / 2

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        nodes = rng.permutation(np.repeat(_NODES, rng.multinomial(n, self._weights[1:-2])))
        return nodes + _STEP * (rng.random(n) - rng.random(n))
