"""Steps on finite states, in the many styles that users write, each with the matrix that it has."""

import bisect
import itertools
import math
from math import log

import numpy as np
from scipy import special, stats

WEIGHTS = np.array([1.0, 2.0, 4.0, 0.5])


def ring_matrix(acceptance):
    matrix = np.zeros((4, 4))
    for i, shift in itertools.product(range(4), (1, -1)):
        j = (i + shift) % 4
        matrix[i, j] = acceptance(WEIGHTS[j] / WEIGHTS[i]) / 2
    return matrix + np.diag(1 - matrix.sum(axis=1))


def ring_walk(accepts):
    def step(rng, i):
        j = (i + rng.choice([-1, 1])) % 4
        return j if accepts(rng, WEIGHTS[j] / WEIGHTS[i]) else i

    return step


def _insists_on_floats(rng, ratio):
    u = rng.random()
    if type(u) is not float:
        raise TypeError(u)
    return u < ratio


METROPOLIS_RULES = {
    "random": lambda rng, r: rng.random() < r,
    "reflected": lambda rng, r: min(1, r) >= rng.uniform(),
    "from the top": lambda rng, r: rng.random() > 1 - r,
    "scaled": lambda rng, r: rng.uniform(0, 7) < 7 * r,
    "numpy log": lambda rng, r: np.log(rng.random()) < np.log(r),
    "math log": lambda rng, r: math.log(rng.random()) < math.log(r),
    "log1p": lambda rng, r: np.log1p(-rng.random()) < np.log(r),
    "float": lambda rng, r: float(rng.random()) < r,
    "exponential": lambda rng, r: -rng.exponential() < np.log(r),
    "standard exponential": lambda rng, r: rng.standard_exponential() > -np.log(r),
    "short circuit": lambda rng, r: r >= 1 or rng.random() < r,
    "array of one": lambda rng, r: (rng.random(1) < r).all(),
    "element": lambda rng, r: rng.random(3)[1] < r,
    "item": lambda rng, r: rng.random(1).item() < r,
    "asarray": lambda rng, r: np.asarray(rng.random(1))[0] < r,
    "binomial": lambda rng, r: rng.binomial(1, min(1, r)),
    "choice": lambda rng, r: rng.choice([False, True], p=[1 - min(1, r), min(1, r)]),
    "multinomial": lambda rng, r: rng.multinomial(1, [min(1, r), 1 - min(1, r)])[0],
    "scipy uniform": lambda rng, r: stats.uniform.rvs(random_state=rng) < r,
    "scipy bernoulli": lambda rng, r: stats.bernoulli.rvs(min(1, r), random_state=rng),
    "normal": lambda rng, r: special.ndtr(rng.normal()) < r,
    "imported log": lambda rng, r: log(1 - rng.random()) <= log(r),
    "float as a type": lambda rng, r: isinstance(u := float(rng.random()), float) and u < np.array(r, float),
    "list": lambda rng, r: np.array([rng.random(), rng.random()]).tolist()[1] < r,
    "in place": lambda rng, r: np.log(u := rng.random(2), out=u)[0] < np.log(r),
    "default_rng": lambda rng, r: np.random.default_rng(rng).random() < r,
}
OUT_OF_SIGHT_RULES = {
    "plain floats only": _insists_on_floats,
    "array of floats": lambda rng, r: np.asarray(rng.random(1), "f8")[0] < r,
    "printed": lambda rng, r: f"{(u := rng.random()):.3f}" and u < r,
}
BARKER_RULES = {
    "ratio": lambda rng, r: rng.random() < r / (1 + r),
    "logistic": lambda rng, r: rng.logistic() < np.log(r),
    "logit": lambda rng, r: np.log((u := rng.random()) / (1 - u)) < np.log(r),
}

ROW = np.array([0.3, 1e-11, 0.0, 0.7 - 1e-11])
_SUMS = np.cumsum(ROW)


def _running_sum(rng):
    u, total = rng.random(), 0.0
    for state, chance in enumerate(ROW):
        total += chance
        if u < total:
            return state
    raise AssertionError("the chances do not sum to 1")


def _used_twice(rng):
    u = rng.random()
    return int(u < 0.5) + 2 * int((4 * u) % 1 < 0.2)


def _escaped_window(rng):
    u = float(rng.random())
    return 1 if 0.3 < u < 0.3 + 1e-9 else 0


def _shuffled(rng):
    order = [0, 1, 2, 3]
    rng.shuffle(order)
    return order[0] if order[0] < order[1] else 3


def _in_window(search):
    """The sums are in no variable, and the state is the same on both sides of the window."""
    return lambda rng: [0, 1, 0][search(rng, np.array([0.4, 1e-9, 0.6 - 1e-9]))]


_WINDOW = [1 - 1e-9, 1e-9, 0, 0]
DRAWS = {
    "weighted choice": (lambda rng: rng.choice(4, p=ROW), ROW),
    "searchsorted": (lambda rng: np.searchsorted(_SUMS, rng.random(), side="right"), ROW),
    "searchsorted method": (lambda rng: _SUMS.searchsorted(rng.random()), ROW),
    "bisect": (lambda rng: bisect.bisect(_SUMS.tolist(), rng.random()), ROW),
    "argmax": (lambda rng: np.argmax(rng.random() < _SUMS), ROW),
    "running sum": (_running_sum, ROW),
    "scipy table": (lambda rng: stats.rv_discrete(values=(range(4), ROW)).rvs(random_state=rng), ROW),
    "float32": (lambda rng: int(rng.random(dtype=np.float32) * 4), [0.25] * 4),
    "int": (lambda rng: int(rng.random() * 4), [0.25] * 4),
    "floor": (lambda rng: math.floor(rng.uniform(0, 4)), [0.25] * 4),
    "astype": (lambda rng: (4 * rng.random(1)).astype(int)[0], [0.25] * 4),
    "lookup": (lambda rng: int(int(rng.random() * 200) == 77), [0.995, 0.005, 0, 0]),
    "used twice": (_used_twice, [0.4, 0.4, 0.1, 0.1]),
    "window": (lambda rng: int(0.3 < rng.random() < 0.3 + 1e-9), _WINDOW),
    "window by abs": (lambda rng: int(abs(rng.random() - 0.6) < 5e-10), _WINDOW),
    "window by square": (lambda rng: int((rng.random() - 0.6) ** 2 < 25e-20), _WINDOW),
    "window in an array": (lambda rng: int((((u := rng.random(1)) > 0.3) & (u < 0.3 + 1e-9))[0]), _WINDOW),
    "window after float": (_escaped_window, _WINDOW),
    "window after math": (
        lambda rng: int(math.fabs(math.exp(math.log(rng.random())) - 0.6) < 5e-10),
        _WINDOW,
    ),
    "window by norm": (lambda rng: int(np.linalg.norm(rng.random(1) - 0.6) < 5e-10), _WINDOW),
    "window by isclose": (lambda rng: int(np.isclose(rng.random(), 0.6, rtol=0, atol=5e-10)), _WINDOW),
    "window at a pole": (lambda rng: int(1 / (rng.random() - 0.6) > 1e9), _WINDOW),
    "window beside NaN": (lambda rng: int(np.sqrt(rng.random() - 0.6) < 1e-9**0.5), _WINDOW),
    "window by bisect": (lambda rng: bisect.bisect((0.3, 0.3 + 1e-9), float(rng.random())) % 2, _WINDOW),
    "systematic resampling": (
        lambda rng: np.searchsorted([0.1, 0.35, 1], (rng.random() + np.arange(3)) / 3).sum() - 3,
        [0.05, 0.25, 0.7, 0],
    ),
    "window in a table": (_in_window(lambda rng, p: p.cumsum().searchsorted(rng.random())), _WINDOW),
    "window in a table, from the right": (
        _in_window(lambda rng, p: p.cumsum().searchsorted(rng.random(1), side="right")[0]),
        _WINDOW,
    ),
    "window in a table of weights": (
        _in_window(lambda rng, p: (7 * p).cumsum()[:-1].searchsorted(rng.uniform(0, 7))),
        _WINDOW,
    ),
    "window in a table of logs": (
        _in_window(lambda rng, p: np.log(p.cumsum()).searchsorted(math.log(rng.random()))),
        _WINDOW,
    ),
    "two uniforms": (lambda rng: (rng.random(2) < [0.5, 0.2]) @ [1, 2], [0.4, 0.4, 0.1, 0.1]),
    "binomial": (lambda rng: rng.binomial(3, 0.3), stats.binom(3, 0.3).pmf(range(4))),
    "endpoint": (lambda rng: rng.integers(1, 2, endpoint=True), [0, 0.5, 0.5, 0]),
    "integers": (lambda rng: rng.integers(2, size=3).sum(), [1 / 8, 3 / 8, 3 / 8, 1 / 8]),
    "permutation": (lambda rng: rng.permutation(4)[:2].min(), [1 / 2, 1 / 3, 1 / 6, 0]),
    "shuffle": (_shuffled, [1 / 4, 1 / 6, 1 / 12, 1 / 2]),
    "no replacement": (
        lambda rng: rng.choice(3, 2, replace=False, p=[0.5, 0.25, 0.25])[1],
        [1 / 3, 1 / 3, 1 / 3, 0],
    ),
}


def ising(side, coupling=0.4):
    """The spin arrays of a periodic lattice, and the weight of one."""
    spins = [np.array(s).reshape(side, side) for s in itertools.product((-1, 1), repeat=side * side)]
    return spins, lambda s: np.exp(coupling * np.sum(s * (np.roll(s, 1, 0) + np.roll(s, 1, 1))))


def heat_bath(rng, s, i, j, coupling=0.4):
    n = len(s)
    field = s[(i + 1) % n, j] + s[i - 1, j] + s[i, (j + 1) % n] + s[i, j - 1]
    s[i, j] = 1 if rng.random() < 1 / (1 + np.exp(-2 * coupling * field)) else -1
    return s


def random_scan(rng, s, coupling=0.4):
    i, j = rng.integers(len(s), size=2)
    return heat_bath(rng, s, i, j, coupling)


def sweep(rng, s):
    for i, j in np.ndindex(s.shape):
        heat_bath(rng, s, i, j)
    return s
