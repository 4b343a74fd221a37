"""A joint law as a product of conditionals. Its mass is 1 whatever the features, since each sees only earlier ones."""

from collections.abc import Callable, Mapping

import numpy as np

from verify.core import Array
from verify.densities.conditionals import LocationScale, Softmax
from verify.densities.marginals import EVIDENCE, centre_and_spread, fit_warp

_DEFENSIVE = 2e-3  # the share of draws with a coordinate from a Cauchy law (Hesterberg, 1995)
_WIDE = 0.12  # about the share with a residual three times as wide, by which a pilot explores
_MOST_LABELS = 24  # more distinct values than this are counts
_MOST_INDICATORS = 8  # more labels than this are a feature only by their value
_SQUARES_UP_TO = 16  # dimensions: in more, a search for curvature costs more than it finds
DEPENDENT_UP_TO = 1024
"""Dimensions. In more the coordinates are independent, since choosing parents costs their square."""


class _Coordinate:
    """Its features, and its law: listed values, or else a regression, and seldom a Cauchy law."""

    def __init__(self, x: Array, is_integer: bool, atoms: Array, dimension: int) -> None:
        self._is_integer, self._defensive = is_integer, _DEFENSIVE / dimension
        self._wide = _WIDE / (dimension + 4)
        self._listed = np.unique(x if is_integer else atoms)
        if is_integer and len(self._listed) > _MOST_LABELS:
            self._listed = self._listed[:0]
        rest = x if is_integer or np.isin(x, self._listed).all() else x[~np.isin(x, self._listed)]
        self._centre, spread = centre_and_spread(rest)
        self._spread = max(spread, 0.5) if is_integer else spread
        self._is_binary = is_integer and len(self._listed) in (1, 2)
        self._warp = None if self._is_binary else fit_warp(rest, is_integer)
        self._has_square = dimension <= _SQUARES_UP_TO and not self._is_binary
        first = is_integer + self._is_binary if len(self._listed) <= _MOST_INDICATORS else len(self._listed)
        self._indicated = self._listed[first:]
        raw = self._raw_features(x)
        self._mean, sd = raw.mean(axis=1, keepdims=True), raw.std(axis=1, keepdims=True)
        self._sd = np.where(sd > 1e-9, sd, np.inf)
        self._limit = 2 * abs((raw - self._mean) / self._sd).max(axis=1, keepdims=True)
        self.size = len(raw)

    def _raw_features(self, x: Array) -> Array:
        rows = [self._warp.forward(x)[0]] if self._warp else []
        rows.append((x - self._centre) / self._spread)
        return np.array(rows + [rows[-1] ** 2] * self._has_square + [x == value for value in self._indicated])

    def features(self, x: Array) -> Array:
        """Standardised and bounded. The first is the one that is most nearly normal."""
        return np.fmin(np.fmax((self._raw_features(x) - self._mean) / self._sd, -self._limit), self._limit)

    def _labels(self, x: Array) -> Array:
        """The place in the list, or one past its end."""
        places = np.searchsorted(self._listed, x)
        return np.where(self._listed.take(places, mode="clip") == x, places, len(self._listed))

    def fit(self, features: Array, gram: Array, x: Array) -> None:
        self._choice: Softmax | None = None
        self._rest: LocationScale | None = None
        if size := len(self._listed):
            labels = self._labels(x)
            self._choice = Softmax(features, gram, labels, size + (labels == size).any())
            if self._is_binary or not (self._is_integer or (labels == size).any()):
                return
            if not self._is_integer:
                features, x = features[:, labels == size], x[labels == size]
                gram = features @ features.T
        fits = [
            LocationScale(features, gram, x, self._is_integer, w, self._wide)
            for w in dict.fromkeys([None, self._warp])
        ]
        self._rest = fits[-1] if fits[-1].score > fits[0].score + EVIDENCE else fits[0]
        if self._is_integer and self._choice:
            self._choice, self._rest = (
                (self._choice, None) if self._choice.score > self._rest.score else (None, self._rest)
            )

    def log_density(self, features: Array, x: Array) -> Array:
        u, width = (x - self._centre) / self._spread, 1 / self._spread
        cauchy = np.arctan2(width, 1 + u * u - width**2 / 4) if self._is_integer else width / (1 + u * u)
        density = self._rest.density(features, x) if self._rest else np.zeros(len(x))
        if self._choice:
            labels = self._labels(x)
            is_listed = labels < len(self._listed)
            chance = self._choice.probability(features, labels if self._rest else labels * is_listed)
            density = np.where(is_listed, np.maximum(chance, 1e-200), chance * density)
            cauchy = cauchy if self._is_integer else cauchy * ~is_listed
        logs = np.log((1 - self._defensive) * density + self._defensive / np.pi * cauchy)
        if (far := ~(logs > -700)).any():  # the Cauchy law's tail, where it underflows
            logs[far] = np.log(self._defensive / np.pi * self._spread) - 2 * np.log(
                abs(x[far] - self._centre)
            )
        return logs

    def sample(self, rng: np.random.Generator, features: Array) -> Array:
        x = self._rest.sample(rng, features) if self._rest else np.zeros(features.shape[1])
        if self._choice:
            labels = self._choice.sample(rng, features)
            x = np.where(labels < len(self._listed), self._listed.take(labels, mode="clip"), x)
        rows = np.flatnonzero(rng.random(len(x)) < self._defensive)
        wild = self._centre + self._spread * rng.standard_cauchy(len(rows))
        x[rows] = np.rint(wild) if self._is_integer else wild
        return x


def _scales_first(z: Array) -> Array:
    """An order of the rows. First come those that predict the size of the others' residuals, as in a funnel."""
    (d, n), z = z.shape, z[:, :: 1 + z.shape[1] // 4000]
    sizes = abs(np.linalg.solve(z @ z.T + 1e-3 * n * np.eye(d), z))
    sizes = np.log(sizes + 0.1 * np.median(sizes, axis=1, keepdims=True) + 1e-300)
    sizes = (sizes - sizes.mean(axis=1, keepdims=True)) / (sizes.std(axis=1, keepdims=True) + 1e-9)
    squares = (z @ sizes.T / z.shape[1]) ** 2 * (1 - np.eye(d))
    scores = (squares * (squares > 4 * EVIDENCE / z.shape[1])).sum(axis=1)
    return np.argsort(-scores * (scores > scores.max() / 4), kind="stable")


class Autoregression:
    """On columns `(d, n)`."""

    def __init__(self, columns: Array, is_integer: Array, atoms: Mapping[int, Array]) -> None:
        d = len(columns)
        parts = [_Coordinate(x, bool(is_integer[j]), atoms.get(j, x[:0]), d) for j, x in enumerate(columns)]
        order = np.arange(d)
        self._size = 1 if d > DEPENDENT_UP_TO else 2 + sum(part.size for part in parts)
        if 1 < d <= DEPENDENT_UP_TO and not is_integer.all():
            order = _scales_first(
                np.array([part.features(x)[0] for part, x in zip(parts, columns, strict=True)])
            )
        self._parts = [(j, parts[j]) for j in order.tolist()]
        gram = np.zeros((self._size, self._size))
        known = 0

        def fit(j: int, part: _Coordinate, features: Array) -> Array:
            nonlocal known
            for row in (*range(known, m := len(features)), min(1, m - 1)):
                gram[row, :m] = gram[:m, row] = features @ features[row]
            part.fit(features, gram[: (known := m), :m], columns[j])
            return columns[j]

        self._sweep(columns.shape[1], fit)

    def _sweep(self, n: int, visit: Callable[[int, _Coordinate, Array], Array]) -> None:
        """`visit` gives each coordinate's values from the features of those before it."""
        features, end, squares = np.ones((self._size, n)), 2, np.ones(n)
        for count, (j, part) in enumerate(self._parts, 2):
            x = visit(j, part, features[:end])
            if self._size > 1:
                features[end : end + part.size] = part.features(x)
                squares += features[end] ** 2
                features[1] = np.log(squares / count)  # the scale of a multivariate t law grows with this
                end += part.size

    def log_density(self, columns: Array) -> Array:
        total = np.zeros(columns.shape[1])

        def add(j: int, part: _Coordinate, features: Array) -> Array:
            total[:] += part.log_density(features, columns[j])
            return columns[j]

        self._sweep(len(total), add)
        return total

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        columns = np.empty((len(self._parts), n))

        def draw(j: int, part: _Coordinate, features: Array) -> Array:
            columns[j] = part.sample(rng, features)
            return columns[j]

        self._sweep(n, draw)
        return columns
