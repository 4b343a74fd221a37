"""A law that can be both sampled and evaluated, fitted to points. A poor fit costs power and never validity."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from verify.core import Array
from verify.densities.autoregression import Autoregression

_BLOCK = 8192  # rows at a time, which stay in the cache
_MIXTURES_UP_TO = 16  # dimensions
_COMPONENTS = 6  # principal ones, in which clusters are sought
_CLUSTERING_POINTS = 1000
_SMALLEST_CLUSTER = 10
_UNCLUSTERED = 0.15  # the weight in a mixture of the law of all the points, which extrapolates best
_LEAST_GAIN = 0.02  # in mean log density, for which a mixture is worth its time


def _clusters(points: Array) -> Array:
    """Labels drawn from a normal mixture, fitted by EM, whose size doubles while the BIC improves."""
    rng, (low, centre, high) = np.random.default_rng(0), np.quantile(points, [0.02, 0.5, 0.98], axis=0)
    z = np.arcsinh(2 * (points - centre) / np.where(high > low, high - low, np.inf))
    z = (z - z.mean(axis=0)) / (z.std(axis=0) + 1e-300)
    z = np.vstack([np.ones(len(z)), np.linalg.eigh(z.T @ z)[1][:, -_COMPONENTS:].T @ z.T])
    few, d = z[:, rng.permutation(z.shape[1])[:_CLUSTERING_POINTS]], len(z) - 1
    products, n = (few[:, None] * few).reshape(-1, few.shape[1]), few.shape[1]
    best, chosen = -np.inf, np.zeros((1, len(products)))
    for size in (1, 2, 4, 8, 16):
        distances = [((few - few[:, :1]) ** 2).sum(axis=0)]
        for _ in range(size - 1):  # k-means++
            seed = np.argmax(np.min(distances, axis=0) / rng.exponential(size=n))
            distances.append(((few - few[:, seed, None]) ** 2).sum(axis=0))
        shares = 1.0 * (np.argmin(distances, axis=0) == np.arange(size)[:, None])
        for _ in range(12 if size > 1 else 1):
            # With a constant row, the inverse of the second moments holds the whole quadratic form.
            totals = (shares := shares[shares.sum(axis=1) >= min(n / size, _SMALLEST_CLUSTER)]).sum(axis=1)
            moments = (shares @ products.T / totals[:, None]).reshape(-1, d + 1, d + 1)
            moments += np.diag([0] + [1e-6] * d)
            forms = -np.linalg.inv(moments).reshape(len(totals), -1) / 2
            forms[:, 0] += np.log(totals / n) - np.linalg.slogdet(moments)[1] / 2
            shares = softmax(logs := forms @ products, axis=0)
        score = (logs.max(axis=0) - np.log(shares.max(axis=0))).sum() - len(forms) * (d + 1) * (
            d + 2
        ) / 4 * np.log(n)
        if score > best:
            best, chosen = score, forms
        elif size > 2:
            break
    logs = chosen @ (z[:, None] * z).reshape(len(products), -1)
    return np.argmax(logs + rng.gumbel(size=logs.shape), axis=0)


class FittedLaw:
    """On points `(n, d)`. It has a total mass of exactly 1, and `sample` follows `log_density` exactly.

    The measure counts in the whole coordinates. In a real one it is Lebesgue's, plus a unit mass at each of
    that coordinate's `atoms`. It is one autoregressive law, or one for each cluster if held-out points prefer that.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        points: Array,
        is_integer: Array,
        atoms: Mapping[int, Array] | None = None,
        mixtures_up_to: int = _MIXTURES_UP_TO,
    ) -> None:
        points = np.asarray(points, dtype=float)
        self._dimension = points.shape[1]

        def fit(group: Array) -> Autoregression:
            return Autoregression(group.T.copy(), np.asarray(is_integer), atoms or {})

        self._weights = np.ones(1)
        if points.shape[1] <= mixtures_up_to and (labels := _clusters(points)).any():
            is_held = np.arange(len(points)) % 5 == 0
            groups = [points[~is_held & (labels == label)] for label in np.unique(labels)]
            groups = [group for group in groups if len(group) >= _SMALLEST_CLUSTER // 2]
            self._laws = [fit(points[~is_held])]
            single, sizes = self.log_density(points[is_held]), np.array(list(map(len, groups)))
            self._laws += map(fit, groups)
            self._weights = np.r_[_UNCLUSTERED, (1 - _UNCLUSTERED) * sizes / sizes.sum()]
            gains = self.log_density(points[is_held]) - single
            if gains.mean() > _LEAST_GAIN + gains.std() / np.sqrt(len(gains)):
                return
        self._laws, self._weights = [fit(points)], np.ones(1)

    @np.errstate(all="ignore")
    def sample(self, rng: np.random.Generator, n: int) -> Array:
        points, labels = np.empty((n, self._dimension)), rng.choice(len(self._laws), n, p=self._weights)
        for label, law in enumerate(self._laws):
            rows = np.flatnonzero(labels == label)
            for first in range(0, len(rows), _BLOCK):
                block = rows[first : first + _BLOCK]
                points[block] = law.sample(rng, len(block)).T
        return points

    @np.errstate(all="ignore")
    def log_density(self, points: Array) -> Array:
        """It is -inf at a point that is not finite, and never NaN."""
        logs = np.empty((len(self._laws), len(points)))
        for first in range(0, len(points), _BLOCK):
            columns = np.ascontiguousarray(points[first : first + _BLOCK].T, dtype=float)
            logs[:, first : first + _BLOCK] = [law.log_density(columns) for law in self._laws]
        return np.logaddexp.reduce(np.fmax(logs, -np.inf) + np.log(self._weights)[:, None], axis=0)
