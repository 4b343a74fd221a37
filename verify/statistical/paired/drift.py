"""Statistics f(after) - f(before) for bounded f. They have mean 0 if the law does not change."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from verify.statistical.paired.features import Quantity, View
from verify.statistical.paired.normal_scores import LIMIT, Floats, clipped
from verify.statistical.paired.statistic_set import (
    BINS,
    EDGES,
    FACTOR_LIMIT,
    Description,
    Family,
    Move,
    Sums,
    factor_names,
    factors,
    sums_of,
)


def drift_families(view: View) -> list[Family]:
    families: list[Family] = [Moments(view), Shapes(view)]
    if len(view.joint) > 1:
        families.append(Products(view))
    if len(view.joint) > 2:
        families.append(Witnesses(view))
    return families


def quantity_weights(view: View) -> Floats:
    weights = np.array([quantity.weight for quantity in view.quantities])
    return weights / weights.sum()


def edge_text(quantity: Quantity, score: float) -> str:
    if quantity.value is None:
        return f"its {100 * ndtr(score):.3g}% point"
    return f"{quantity.value(np.array([score]))[0]:.6g}"


class Moments(Family):
    """Each score and its square. Copies with a tight range allow larger bets when steps are short."""

    MEAN, SQUARE, KINDS = 0, 1, 4

    def __init__(self, view: View) -> None:
        self._quantities = view.quantities
        spread = np.array([quantity.spread_share for quantity in view.quantities])
        shares = np.stack([0.9 * (1 - spread), 0.92 * spread, 0.1 * (1 - spread), 0.08 * spread])
        self.weights = (0.8 * shares * quantity_weights(view)).ravel()
        self.spans = np.repeat([2 * LIMIT, LIMIT**2, 2, 2], len(spread))

    @staticmethod
    def _values(scores: Floats) -> Iterator[Floats]:
        yield scores
        yield (squares := scores * scores)
        yield scores.clip(-1, 1)
        yield squares.clip(0, 2)

    def sums(self, move: Move) -> Sums:
        parts = map(partial(sums_of, calls=move.calls), self._values(move.before), self._values(move.after))
        before, total, squares = map(np.concatenate, zip(*parts, strict=True))
        return before, total, squares

    def moments(self, pilot: Floats) -> tuple[Floats, Floats]:
        pairs = [(v.sum(axis=1), np.vecdot(v, v)) for v in self._values(pilot)]
        mean, square = (np.concatenate(part) / pilot.shape[1] for part in zip(*pairs, strict=True))
        return mean, square - mean**2

    def describe(self, index: int) -> Description:
        kind, row = divmod(index, len(self._quantities))
        name = self._quantities[row].name
        score = "normal score" if kind < 2 else "clipped normal score"
        if kind % 2 == self.MEAN:
            return Description(name, row, measure=f"its mean {score} is ")
        faults = "spread too narrowly", "spread too widely"
        return Description(name, row, faults=faults, measure=f"its mean squared {score} is ")


def _shapes() -> list[tuple[str, float, Floats, tuple[float, ...]]]:
    """Wording, prior share, value in each bin, and the edges that the wording mentions."""
    z = (EDGES[1:] + EDGES[:-1]) / 2
    shapes: list[tuple[str, float, Floats, tuple[float, ...]]] = [
        ("the skew of {}", 0.14, z**3 - 2.7 * z, ()),
        ("the weight of the tails of {}", 0.12, z**4 - 5.2 * z**2, ()),
    ]
    for turns in range(1, 4):
        for wave in (np.sin, np.cos):
            shapes.append(
                ("a ripple in the density of {}", 0.05 / turns, wave(2 * np.pi * turns * ndtr(z)), ())
            )
    for edge in EDGES[1:-1]:
        side, inside = ("below", z < edge) if edge < 0 else ("above", z > edge)
        shapes.append(
            (f"the share with {{}} {side} {{}}", 0.04 if abs(edge) > 1.5 else 0.015, inside, (edge,))
        )
    for edge in EDGES[-4:-1]:
        shapes.append(("the share with {} outside {} to {}", 0.02, abs(z) > edge, (-edge, edge)))
    for low, high in pairwise(EDGES[1:-1]):
        shapes.append(("the share with {} between {} and {}", 0.005, (low < z) & (z < high), (low, high)))
    return shapes


class Shapes(Family):
    """Functions of a score's bin: tails, skew and local bumps. One table of flows serves them all."""

    _SHAPES = _shapes()
    _VALUES = np.array([values / np.ptp(values.astype(float)) for _, _, values, _ in _SHAPES]).T
    _CHANGES = (_VALUES[None] - _VALUES[:, None]).reshape(BINS**2, -1)

    def __init__(self, view: View) -> None:
        self._quantities = view.quantities
        shares = np.array([share for _, share, _, _ in self._SHAPES])
        rows = quantity_weights(view) * [quantity.spread_share + 0.05 for quantity in view.quantities]
        self.weights = 0.13 * np.outer(rows / rows.sum(), shares / shares.sum()).ravel()
        self.spans = np.ones(len(self.weights))

    def sums(self, move: Move) -> Sums:
        flows = move.flows.reshape(-1, BINS**2)
        before = move.flows.sum(axis=2) @ self._VALUES
        totals = (self._VALUES.T @ move.gains()).reshape(-1, move.calls)
        return before.ravel(), totals, (flows @ self._CHANGES**2).ravel()

    def describe(self, index: int) -> Description:
        row, shape = divmod(index, len(self._SHAPES))
        quantity, (wording, _, _, edges) = self._quantities[row], self._SHAPES[shape]
        what = wording.format(quantity.name, *(edge_text(quantity, edge) for edge in edges))
        return Description(what, row, is_share=bool(edges))


class PairFamily(Family):
    """A statistic for each pair of factors. Matrix products give the sums of all at once."""

    def __init__(self, view: View, share: float) -> None:
        self._joint = view.joint
        self._names = factor_names([view.quantities[row].name for row in view.joint])
        first, second = self._pairs = np.triu_indices(len(self._names), 1)
        count = len(view.joint)
        weights = np.where(second < count, 1.0, 0.1) * np.where(second == first + 1, 1 + count / 4, 1)
        self.weights = share * weights / weights.sum()
        self.spans = np.full(len(first), 2 * FACTOR_LIMIT**2)

    def _pair(self, index: int) -> tuple[str, str]:
        return self._names[self._pairs[0][index]], self._names[self._pairs[1][index]]


class Products(PairFamily):
    """Dependence between coordinates."""

    def __init__(self, view: View) -> None:
        super().__init__(view, share=0.06)

    def sums(self, move: Move) -> Sums:
        old, new = move.factors
        before, both, old_squares, new_squares = move.products(old, old), old * new, old * old, new * new
        squares = new_squares @ new_squares.T + old_squares @ old_squares.T - 2 * (both @ both.T)
        totals = (move.products(new, new) - before)[:, *self._pairs].T
        return before.sum(axis=0)[self._pairs], totals, squares[self._pairs]

    def moments(self, pilot: Floats) -> tuple[Floats, Floats]:
        values = factors(pilot, self._joint)
        squares = values * values
        mean = (values @ values.T)[self._pairs] / pilot.shape[1]
        return mean, (squares @ squares.T)[self._pairs] / pilot.shape[1] - mean**2

    def describe(self, index: int) -> Description:
        return Description("the correlation of {} with {}".format(*self._pair(index)))


class Witnesses(Family):
    """A fault spread thinly over many coordinates: its direction is learned from earlier batches."""

    _KINDS = ("mean", "spread", "correlations")

    def __init__(self, view: View) -> None:
        self._joint = view.joint
        self._names = [view.quantities[row].name for row in view.joint]
        self.weights = np.array([0.015, 0.01, 0.01])
        self.spans = np.full(3, 2 * LIMIT)
        self._means = np.zeros(len(view.joint))
        self._products = np.zeros((len(view.joint),) * 2)

    def _values(self, scores: Floats) -> Floats:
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
            self._values(move.before[self._joint]), self._values(move.after[self._joint]), move.calls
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


def _unit(values: Floats) -> Floats:
    return values / (np.linalg.norm(values) + 1e-300)
