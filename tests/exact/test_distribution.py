import itertools
import json
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import verify
from verify import exact

P, Q = np.array([0.5, 0.3, 0.15, 0.05]), np.array([0.2, 0.2, 0.25, 0.35])


def orders(count):
    return dict.fromkeys(itertools.permutations(range(count)), Fraction(1, math.factorial(count)))


def shuffle(reach):
    def draw(rng):
        items = [0, 1, 2, 3]
        for i in (3, 2, 1):
            j = rng.integers(reach(i))
            items[i], items[j] = items[j], items[i]
        return items

    return draw


def alias(error):
    keep, other = len(P) * P, np.arange(len(P))
    left = set(range(len(P)))
    while len(left) > 1:
        small, large = min(left, key=keep.item), max(left, key=keep.item)
        other[small], keep[large] = large, keep[large] - (1 - keep[small]) * (1 + error)
        left.remove(small)

    def draw(rng):
        column, height = divmod(len(P) * rng.random(), 1)
        return int(column) if height < keep[int(column)] else other[int(column)]

    return draw


def speculative(residual):
    def draw(rng):
        token = rng.choice(len(Q), p=Q)
        if rng.random() < P[token] / Q[token]:
            return token
        return rng.choice(len(P), p=residual / residual.sum())

    return draw


@pytest.mark.parametrize(
    ("correct", "wrong", "law", "message"),
    [
        (shuffle(lambda i: i + 1), shuffle(lambda i: i), orders(4), "distance is 0.75"),
        (shuffle(lambda i: i + 1), shuffle(lambda i: 4), orders(4), r"It draws \(\d, \d, \d, \d\)"),
        (alias(0), alias(1e-5), P, r"ratio of 1 [+-] \S+e-0\d"),
        (speculative(np.maximum(P - Q, 0)), speculative(P), P, "distance is 0.1"),
        (
            lambda rng: rng.integers(2),
            lambda rng: rng.choice(3, p=[0.5, 0.5 - 1e-9, 1e-9]),
            [0.5, 0.5],
            "draws 2",
        ),
        (lambda rng: rng.integers(1, 7), lambda rng: rng.integers(1, 6), stats.randint(1, 7), "draws 6"),
    ],
)
def test_a_fault_beside_its_correct_twin(correct, wrong, law, message):
    assert "Rules out" in exact.distribution(correct, law).rules_out
    with pytest.raises(verify.Failure, match=message) as caught:
        exact.distribution(wrong, law)
    assert json.dumps(caught.value.result.figure, allow_nan=False)


@pytest.mark.parametrize(
    ("outcomes", "law"),
    [
        ([0, 1], [0.3, 0.7]),
        ([0.0, 1.0], np.float32([0.3, 0.7])),
        ([False, True], stats.bernoulli(0.7)),
        ([0, 1], stats.Binomial(n=1, p=0.7)),
        ([np.array([2]), np.array([3])], stats.bernoulli(0.7, loc=2)),
        ([-1, 2.5], stats.rv_discrete(values=([-1, 2.5], [0.3, 0.7]))),
        (np.array(["sun", "rain"]), {"rain": 0.7, "sun": 0.3, "snow": 0}),
        ([[0], [0, 1]], {(0,): 0.3, (0, 1): 0.7}),
        ([np.eye(2), np.ones((2, 2))], {((1, 0), (0, 1)): 0.3, ((1, 1), (1, 1)): 0.7}),
    ],
)
def test_kinds_of_outcome_and_law(outcomes, law):
    assert exact.distribution(lambda rng: outcomes[rng.binomial(1, 0.7)], law).passed
    with pytest.raises(verify.Failure):
        exact.distribution(lambda rng: outcomes[rng.binomial(1, 0.7001)], law)


def test_rtol():
    assert exact.distribution(alias(0), P, rtol=1e-12).passed
    assert exact.distribution(alias(1e-9), P).passed
    with pytest.raises(verify.Failure):
        exact.distribution(alias(1e-9), P, rtol=1e-12)


@pytest.mark.parametrize(
    ("draw", "reason"),
    [
        (lambda rng: rng.random(2).argmax(), "two continuous"),
        (lambda rng: stats.bernoulli.rvs(0.5), "np.random"),
    ],
)
def test_undecided(draw, reason):
    with pytest.raises(verify.Undecided, match=rf"(?s){reason}.*verify\.distribution"):
        exact.distribution(draw, [0.5, 0.5])


@pytest.mark.parametrize(
    ("draw", "law", "message"),
    [
        (alias(0), [1, 2, 3, 4], "These sum to 10"),
        (alias(0), {0: 1.5, 1: -0.5}, "must give probabilities"),
        (alias(0), [], "must give probabilities"),
        (alias(0), stats.uniform(), "discrete scipy.stats law"),
        (alias(0), stats.binom, "discrete scipy.stats law"),
        (alias(0), stats.poisson(3), "Use verify.distribution"),
        (alias(0), {"a": 1}, "as the law writes it"),
        (lambda rng: rng.shuffle([0, 1]), orders(2), "returned None"),
        (lambda rng, n: 0, [1], "cannot be called"),
    ],
)
def test_misuse(draw, law, message):
    with pytest.raises(verify.UsageError, match=message):
        exact.distribution(draw, law)
