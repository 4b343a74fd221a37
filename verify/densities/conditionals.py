"""The law of one coordinate given features of earlier ones. Features are rows, and the first is all ones."""

import math

import numpy as np
from scipy.special import softmax

from verify.core import Array
from verify.densities.marginals import EVIDENCE, Innovation, Warp, centre_and_spread

_RIDGE = 1e-12  # relative: only so that equal features can be solved for
_SOFTMAX_COEFFICIENTS = 64  # Newton's method costs their square
_NARROW = 1e-5  # below this width, the midpoint rule is more exact than a difference of cdfs


def _select(features: Array, gram: Array, targets: Array, most: int, cost: float = 2) -> list[int]:
    """Forward selection. The penalty falls as more are found, so dense fits stay dense (Foster and Stine, 2004)."""
    chosen, (m, n) = [0], features.shape
    cross, left, unexplained = features @ targets.T, gram.diagonal().copy(), np.vecdot(targets, targets)
    factor, floor = np.empty((most := min(most, m, 1 + n // 10), m)), 1e-12 * unexplained + 1e-300
    for k in range(most - 1):
        factor[k] = (gram[chosen[k]] - factor[:k, chosen[k]] @ factor[:k]) / math.sqrt(left[chosen[k]])
        explained = cross[chosen[k]] / math.sqrt(left[chosen[k]])
        cross, left = cross - factor[k, :, None] * explained, left - factor[k] ** 2
        unexplained = np.maximum(unexplained - explained**2, floor)
        gains = np.where(left > 1e-9 * gram.diagonal(), cross**2 @ (n / unexplained) / left, 0)
        if gains.max() < 2 * math.log(m / (k + 1)) + cost * len(targets):
            break
        chosen.append(int(gains.argmax()))
    return chosen


def _solve(gram: Array, cross: Array) -> Array:
    return np.linalg.solve(gram + np.diag(_RIDGE * gram.diagonal() + 1e-300), cross)


class Softmax:
    """Multinomial logistic regression for `labels` below `size`."""

    def __init__(self, features: Array, gram: Array, labels: Array, size: int) -> None:
        targets, free = 1.0 * (labels == np.arange(size)[:, None]), size - 1
        self._parents = _select(features, gram, targets[1:], _SOFTMAX_COEFFICIENTS // free) if free else [0]
        x, k = features[self._parents], len(self._parents)
        self._slopes, counts = np.zeros((size, k)), targets.sum(axis=1) + 0.5
        self._slopes[:, 0] = np.log(counts / counts[0])
        for _ in range(12 if k > 1 else 0):
            p = softmax(self._slopes @ x, axis=0)[1:]
            weighted = (p[:, None] * x).reshape(free * k, -1)
            blocks = np.kron(np.eye(free), np.ones((k, k))) * np.tile(weighted @ x.T, free)
            # A normal prior of sd 3 keeps the slopes finite when the labels are separable.
            gradient = ((targets[1:] - p) @ x.T - self._slopes[1:] / 9).ravel()
            step = _solve(blocks - weighted @ weighted.T + np.eye(free * k) / 9, gradient)
            self._slopes[1:] += step.reshape(free, k) / max(1, abs(step).max() / 2)
            if step @ gradient < 1:
                break
        self.score = np.log(self.probability(features, labels)).sum() - 2 * free * k

    def _probabilities(self, features: Array) -> Array:
        return softmax(self._slopes @ features[self._parents], axis=0)

    def probability(self, features: Array, labels: Array) -> Array:
        return self._probabilities(features)[labels, np.arange(len(labels))]

    def sample(self, rng: np.random.Generator, features: Array) -> Array:
        return (rng.random(features.shape[1]) >= self._probabilities(features)[:-1].cumsum(axis=0)).sum(
            axis=0
        )


class LocationScale:
    """Regressions for the location and the log scale of the warped coordinate, which is rounded if whole."""

    def __init__(
        self, features: Array, gram: Array, x: Array, is_integer: bool, warp: Warp | None, wide_share: float
    ) -> None:
        self._is_integer, self._warp = is_integer, warp
        y, slope = self._forward(x)
        self._centre, spread = centre_and_spread(y)
        y = y - self._centre
        # A linear function of other coordinates has no residual, but must keep a scale.
        floor = max(1e-6 * spread, 1e-14 * abs(self._centre), 0.05 * np.median(slope) if is_integer else 0)
        path, fits = _select(features, gram, y[None], len(gram)), []
        # Least squares takes parents for the sake of the few largest residuals, as at the mouth of a funnel.
        for size in {min(size, len(path)) for size in (1, 2, 4, len(path))}:
            design = features[parents := path[:size]]
            slopes = _solve(gram[np.ix_(parents, parents)], design @ y)
            sizes = abs(y - slopes @ design) + floor
            logs = np.log(sizes + 0.01 * sizes.mean())
            fits.append((np.log(sizes).mean() - 0.1 * (size == len(path)), parents, design, slopes, logs))
        _, parents, design, slopes, logs = min(fits, key=lambda fit: fit[0])
        self._scale_parents = _select(features, gram, logs[None], 4, 2 * EVIDENCE + len(x) / 300)
        scale_design = features[self._scale_parents]
        scale_gram = scale_design @ scale_design.T
        self._scale_slopes = _solve(scale_gram, scale_design @ logs)
        for _ in range(4 if len(scale_design) > 1 else 0):  # Fisher scoring, on absolute residuals
            precisions = np.exp(-self._scale_slopes @ scale_design)
            slopes = _solve((weighted := design * precisions) @ weighted.T, weighted @ (y * precisions))
            sizes = (abs(y - slopes @ design) + floor) * precisions
            self._scale_slopes += _solve(scale_gram, scale_design @ np.minimum(sizes - 1, 5))
        residuals = y - slopes @ design
        ratios = (abs(residuals) + floor) * np.exp(-self._scale_slopes @ scale_design)
        self._scale_slopes[0] += np.log(np.mean(np.minimum(ratios, 6 * ratios.mean()) ** 2)) / 2
        log_scales = self._scale_slopes @ scale_design
        self._log_scale_range = (
            max(log_scales.min() - 3, math.log(floor)),
            max(log_scales.max(), math.log(floor)) + 1,
        )
        scales = np.exp(log_scales.clip(*self._log_scale_range))
        self._innovation = Innovation(
            residuals / scales, np.median(slope / scales) if is_integer else 0, wide_share
        )
        # Gathering many rows is slower than multiplying by the zeros between them.
        self._parents = slice(len(gram)) if 4 * len(parents) > len(gram) else parents
        self._slopes = np.bincount(parents, slopes, len(gram))[self._parents]
        self.score = np.log(self.density(features, x) + 1e-9 * slope / spread).sum() - 2 * len(parents)

    def _forward(self, x: Array) -> tuple[Array, Array]:
        return self._warp.forward(x) if self._warp else (x, np.ones(1))

    def _location_and_scale(self, features: Array) -> tuple[Array, Array]:
        log_scale = self._scale_slopes @ features[self._scale_parents]
        return self._slopes @ features[self._parents], np.exp(log_scale.clip(*self._log_scale_range))

    def density(self, features: Array, x: Array) -> Array:
        (location, scale), (y, slope) = self._location_and_scale(features), self._forward(x)
        density = self._innovation.pdf((y - self._centre - location) / scale) * slope / scale
        if not self._is_integer:
            return density
        low, high = ((self._forward(x + half)[0] - self._centre - location) / scale for half in (-0.5, 0.5))
        masses = np.maximum(self._innovation.cdf(high) - self._innovation.cdf(low), 0)
        return np.where((high - low < _NARROW) & (slope < _NARROW * scale), density, masses)

    def sample(self, rng: np.random.Generator, features: Array) -> Array:
        location, scale = self._location_and_scale(features)
        y = self._centre + (location + scale * self._innovation.sample(rng, features.shape[1]))
        x = self._warp.inverse(y) if self._warp else y
        return np.rint(x) if self._is_integer else x
