"""Statistics f(after) - f(before) for bounded f. They have mean 0 if the law does not change."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from verify.core import Array
from verify.statistical import priors
from verify.statistical.paired.features import Feature, FeatureMap
from verify.statistical.paired.normal_scores import LIMIT, clipped
from verify.statistical.paired.statistic_set import (
    BINS,
    EDGES,
    FACTOR_LIMIT,
    Description,
    Move,
    StatisticSet,
    Sums,
    factor_names,
    factors,
    sums_of,
)


def drift_statistics(feature_map: FeatureMap) -> list[StatisticSet]:
    statistic_sets: list[StatisticSet] = [Moments(feature_map), Shapes(feature_map)]
    if len(feature_map.joint) > 1:
        statistic_sets.append(PairProducts(feature_map))
    if len(feature_map.joint) > 2:
        statistic_sets.append(Witnesses(feature_map))
    return statistic_sets


def feature_weights(feature_map: FeatureMap) -> Array:
    weights = np.array([feature.prior.weight for feature in feature_map.features])
    return weights / weights.sum()


def edge_text(feature: Feature, score: float) -> str:
    if feature.value is None:
        return f"its {100 * ndtr(score):.3g}% point"
    return f"{feature.value(np.array([score]))[0]:.6g}"


class Moments(StatisticSet):
    """Each score and its square. Copies with a tight range allow larger stakes when steps are short."""

    MEAN, SQUARE, KINDS = 0, 1, 4

    def __init__(self, feature_map: FeatureMap) -> None:
        self._features = feature_map.features
        spread = np.array([feature.prior.spread for feature in feature_map.features])
        shares = np.stack([1 - spread, spread] * 2) * np.array(priors.MOMENT_KINDS)[:, None]
        self.weights = (priors.MOMENTS * shares * feature_weights(feature_map)).ravel()
        self.spans = np.repeat([2 * LIMIT, LIMIT**2, 2, 2], len(spread))
        self.lows = np.repeat([-LIMIT, 0, -1, 0], len(spread))

    @staticmethod
    def _values(scores: Array) -> Iterator[Array]:
        yield scores
        yield (squares := scores * scores)
        yield scores.clip(-1, 1)
        yield squares.clip(0, 2)

    def sums(self, move: Move) -> Sums:
        parts = map(
            partial(sums_of, calls=move.calls, ratios=move.ratios),
            self._values(move.before),
            self._values(move.after),
        )
        before, total, squares = map(np.concatenate, zip(*parts, strict=True))
        return before, total, squares

    def moments(self, pilot: Array) -> tuple[Array, Array]:
        pairs = [(v.sum(axis=1), np.vecdot(v, v)) for v in self._values(pilot)]
        mean, square = (np.concatenate(part) / pilot.shape[1] for part in zip(*pairs, strict=True))
        return mean, square - mean**2

    def describe(self, index: int) -> Description:
        kind, row = divmod(index, len(self._features))
        name = self._features[row].name
        score = "normal score" if kind < 2 else "clipped normal score"
        if kind % 2 == self.MEAN:
            return Description(name, row, measure=f"its mean {score} is ")
        faults = "spread too narrowly", "spread too widely"
        return Description(name, row, faults=faults, measure=f"its mean squared {score} is ")


def _shapes() -> list[tuple[str, float, Array, tuple[float, ...]]]:
    """Wording, prior share, value in each bin, and the edges that the wording mentions."""
    z, weight = (EDGES[1:] + EDGES[:-1]) / 2, priors.SHAPE_KINDS
    shapes: list[tuple[str, float, Array, tuple[float, ...]]] = [
        ("the skew of {}", weight["skew"], z**3 - 2.7 * z, ()),
        ("the weight of the tails of {}", weight["tails"], z**4 - 5.2 * z**2, ()),
    ]
    for turns in range(1, 4):
        for wave in (np.sin, np.cos):
            shapes.append(
                (
                    "a ripple in the density of {}",
                    weight["ripple"] / turns,
                    wave(2 * np.pi * turns * ndtr(z)),
                    (),
                )
            )
    for edge in EDGES[1:-1]:
        side, inside = ("below", z < edge) if edge < 0 else ("above", z > edge)
        shapes.append(
            (
                f"the share with {{}} {side} {{}}",
                weight["tail" if abs(edge) > 1.5 else "cut"],
                inside,
                (edge,),
            )
        )
    for edge in EDGES[-4:-1]:
        shapes.append(
            ("the share with {} outside {} to {}", weight["both tails"], abs(z) > edge, (-edge, edge))
        )
    for low, high in pairwise(EDGES[1:-1]):
        shapes.append(
            ("the share with {} between {} and {}", weight["bin"], (low < z) & (z < high), (low, high))
        )
    return shapes


class Shapes(StatisticSet):
    """Functions of a score's bin: tails, skew and local bumps. One table of counts serves them all."""

    _SHAPES = _shapes()
    _VALUES = np.array([values / np.ptp(values.astype(float)) for _, _, values, _ in _SHAPES]).T
    _OLD, _NEW = np.repeat(_VALUES, BINS, axis=0), np.tile(_VALUES, (BINS, 1))
    _SQUARED_CHANGES = (_NEW - _OLD) ** 2

    def __init__(self, feature_map: FeatureMap) -> None:
        self._features = feature_map.features
        shares = np.array([share for _, share, _, _ in self._SHAPES])
        rows = feature_weights(feature_map) * [
            feature.prior.spread + priors.LEAST_SHAPE for feature in feature_map.features
        ]
        self.weights = priors.SHAPES * np.outer(rows / rows.sum(), shares / shares.sum()).ravel()
        self.spans, self.lows = np.ones(len(self.weights)), np.tile(self._VALUES.min(axis=0), len(rows))

    def sums(self, move: Move) -> Sums:
        before = move.transition_counts.sum(axis=2) @ self._VALUES
        totals = (self._VALUES.T @ move.gains()).reshape(-1, move.calls)
        if move.ratios is None:
            squares = move.transition_counts.reshape(-1, BINS**2) @ self._SQUARED_CHANGES
        else:
            plain, once, twice = (move.weighted_counts(move.ratios**k).reshape(-1, BINS**2) for k in range(3))
            squares = plain @ self._OLD**2 - 2 * once @ (self._OLD * self._NEW) + twice @ self._NEW**2
        return before.ravel(), totals, squares.ravel()

    def describe(self, index: int) -> Description:
        row, shape = divmod(index, len(self._SHAPES))
        feature, (wording, _, _, edges) = self._features[row], self._SHAPES[shape]
        what = wording.format(feature.name, *(edge_text(feature, edge) for edge in edges))
        return Description(what, row, is_share=bool(edges))


class PairStatistics(StatisticSet):
    """A statistic for each pair of factors. Matrix products give the sums of all at once."""

    def __init__(self, feature_map: FeatureMap, share: float) -> None:
        self._joint = feature_map.joint
        self._names = factor_names([feature_map.features[row].name for row in feature_map.joint])
        first, second = self._pairs = np.triu_indices(len(self._names), 1)
        count = len(feature_map.joint)
        weights = np.where(second < count, 1.0, priors.PAIR_WITH_SIZE) * np.where(
            second == first + 1, 1 + priors.ADJACENT_PAIR * count, 1
        )
        self.weights = share * weights / weights.sum()
        self.spans = np.full(len(first), 2 * FACTOR_LIMIT**2)

    def _pair(self, index: int) -> tuple[str, str]:
        return self._names[self._pairs[0][index]], self._names[self._pairs[1][index]]


class PairProducts(PairStatistics):
    """Dependence between coordinates."""

    def __init__(self, feature_map: FeatureMap) -> None:
        super().__init__(feature_map, priors.PRODUCTS)
        self.lows = -self.spans / 2

    def sums(self, move: Move) -> Sums:
        old, new = move.factors
        new = new if move.ratios is None else new * np.sqrt(move.ratios)
        before, both, old_squares, new_squares = move.products(old, old), old * new, old * old, new * new
        squares = new_squares @ new_squares.T + old_squares @ old_squares.T - 2 * (both @ both.T)
        totals = (move.products(new, new) - before)[:, *self._pairs].T
        return before.sum(axis=0)[self._pairs], totals, squares[self._pairs]

    def moments(self, pilot: Array) -> tuple[Array, Array]:
        values = factors(pilot, self._joint)
        squares = values * values
        mean = (values @ values.T)[self._pairs] / pilot.shape[1]
        return mean, (squares @ squares.T)[self._pairs] / pilot.shape[1] - mean**2

    def describe(self, index: int) -> Description:
        return Description("the correlation of {} with {}".format(*self._pair(index)))


class Witnesses(StatisticSet):
    """A fault spread thinly over many coordinates: its direction is learned from earlier batches."""

    _KINDS = ("mean", "spread", "correlations")

    def __init__(self, feature_map: FeatureMap) -> None:
        self._joint = feature_map.joint
        self._names = [feature_map.features[row].name for row in feature_map.joint]
        self.weights = np.array(priors.WITNESSES)
        self.spans, self.lows = np.full(3, 2 * LIMIT), np.full(3, -LIMIT)
        self._means = np.zeros(len(feature_map.joint))
        self._products = np.zeros((len(feature_map.joint),) * 2)

    def _values(self, scores: Array) -> Array:
        spreads = self._products.diagonal()
        mixed = self._products - np.diag(spreads)
        values = [
            _unit(self._means) @ scores,
            _unit(spreads) @ (scores * scores - 1) / np.sqrt(2),
            np.einsum("ij,ij->j", _unit(mixed) @ scores, scores) / np.sqrt(2),
        ]
        return clipped(np.stack(values))

    def sums(self, move: Move) -> Sums:
        return sums_of(
            self._values(move.before[self._joint]),
            self._values(move.after[self._joint]),
            move.calls,
            move.ratios,
        )

    def learn(self, move: Move) -> None:
        old, new = move.before[self._joint], move.after[self._joint]
        self._means += new.sum(axis=1) - old.sum(axis=1)
        self._products += new @ new.T - old @ old.T

    def describe(self, index: int) -> Description:
        loads = abs(self._products if index else self._means[:, None])
        loads = loads.diagonal() if index == 1 else (loads**2).sum(axis=1)
        leaders = ", ".join(self._names[row] for row in np.argsort(-loads)[:3])
        return Description(f"a pattern in the {self._KINDS[index]} of many coordinates, led by {leaders},")


def _unit(values: Array) -> Array:
    return values / (np.linalg.norm(values) + 1e-300)
