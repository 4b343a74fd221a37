import ctypes
import dataclasses
import itertools
import json
import math
import os
import random

import numpy as np
import pytest
from scipy import special, stats

import verify
from tests.exact import finite_steps
from tests.exact.finite_steps import WEIGHTS, ring_matrix, ring_walk
from tests.exact.opaque_kernels import foreign_uniforms
from verify import exact

METROPOLIS = ring_walk(finite_steps.METROPOLIS_RULES["random"])


def assert_matrix(step, states, expected):
    matrix = exact.transition_matrix(step, states)
    assert type(matrix) is np.ndarray
    np.testing.assert_allclose(matrix, np.broadcast_to(expected, matrix.shape), rtol=0, atol=1e-15)


@pytest.mark.parametrize("style", finite_steps.METROPOLIS_RULES)
def test_every_style_of_metropolis_has_one_matrix(style):
    assert_matrix(ring_walk(finite_steps.METROPOLIS_RULES[style]), range(4), ring_matrix(lambda r: min(1, r)))


@pytest.mark.parametrize("style", finite_steps.BARKER_RULES)
def test_every_style_of_barker_has_one_matrix(style):
    assert_matrix(ring_walk(finite_steps.BARKER_RULES[style]), range(4), ring_matrix(lambda r: r / (1 + r)))


@pytest.mark.parametrize("style", finite_steps.DRAWS)
def test_draws(style):
    draw, row = finite_steps.DRAWS[style]
    matrix = exact.transition_matrix(lambda rng, state: draw(rng) if state == 0 else 0, range(4))
    np.testing.assert_allclose(matrix[0], row, rtol=0, atol=1e-15)


@pytest.mark.parametrize("style", ["numpy log", "math log", "exponential", "random"])
def test_a_tiny_probability_keeps_its_digits(style):
    accepts = finite_steps.METROPOLIS_RULES[style]
    matrix = exact.transition_matrix(lambda rng, state: state ^ bool(accepts(rng, 1e-200)), [0, 1])
    assert matrix[0, 1] == pytest.approx(1e-200, rel=1e-12, abs=0)


@dataclasses.dataclass
class Switch:
    on: bool


def _flip_first(rng, state):
    state[0] ^= rng.random() < 0.25
    return state


@pytest.mark.parametrize(
    ("states", "step"),
    [
        (["sun", "rain"], lambda rng, s: rng.choice([s, {"sun": "rain", "rain": "sun"}[s]], p=[0.75, 0.25])),
        ([(0, 5), (1, 5)], lambda rng, s: _flip_first(rng, np.array(s))),
        (np.array([[0, 5], [1, 5]]), _flip_first),
        ([[0, 5], [1, 5]], _flip_first),
        ([{0: False}, {0: True}], _flip_first),
        ([-1.0, 1.0], verify.per_chain(lambda rng, s: np.where(rng.random() < 0.25, -s, s))),
        ([Switch(False), Switch(True)], lambda rng, s: Switch(s.on ^ (rng.random() < 0.25))),
    ],
)
def test_kinds_of_state(states, step):
    before = repr(states)
    assert_matrix(step, states, [[0.75, 0.25], [0.25, 0.75]])
    assert repr(states) == before


@pytest.mark.parametrize("style", finite_steps.OUT_OF_SIGHT_RULES)
def test_a_draw_out_of_sight_gives_no_matrix_and_a_pass_that_says_so(style):
    accepts = finite_steps.OUT_OF_SIGHT_RULES[style]
    with pytest.raises(verify.Undecided, match="out of sight"):
        exact.transition_matrix(ring_walk(accepts), range(4))
    assert "levels only" in exact.finite_chain(ring_walk(accepts), range(4), WEIGHTS).rules_out
    with pytest.raises(verify.Failure):
        exact.finite_chain(ring_walk(accepts), range(4), WEIGHTS**1.1)


@pytest.mark.parametrize("threshold", [0, 0.5])
def test_a_window_out_of_sight_is_undecided(threshold):
    def step(rng, state):
        u = rng.random()
        return 0 if abs(np.float64(u) - 0.7) < 1e-9 else rng.integers(2) ^ (u < threshold)

    with pytest.raises(verify.Undecided, match="out of sight"):
        exact.finite_chain(step, range(2), [1, 1])


def test_a_check_leaves_the_names_that_it_replaced_as_they_were():
    before = dict(vars(finite_steps)), os.urandom, random.Random.seed
    for style in ("math log", "imported log", "float"):
        exact.transition_matrix(ring_walk(finite_steps.METROPOLIS_RULES[style]), range(4))
    assert (vars(finite_steps), os.urandom, random.Random.seed) == before


def test_a_check_may_run_under_a_profiler():
    pyinstrument = pytest.importorskip("pyinstrument")
    draw, row = finite_steps.DRAWS["window in a table of logs"]
    with pyinstrument.Profiler():
        assert_matrix(lambda rng, state: draw(rng), range(2), row[:2])


def test_numba_may_compute_and_may_not_draw():
    numba = pytest.importorskip("numba")
    height = numba.njit(lambda i: math.log(float(i + 1)))
    coin = numba.njit(lambda: np.random.random() < 1e-9)  # noqa: NPY002

    def step(rng, i):
        j = rng.integers(2)
        return j if math.log(rng.random()) < height(j) - height(i) else i

    assert_matrix(step, range(2), [[0.5, 0.5], [0.25, 0.75]])
    with pytest.raises(verify.Undecided, match="numba's generator"):
        exact.finite_chain(lambda rng, i: 0 if coin() else step(rng, i), range(2), [1, 2])


@pytest.mark.skipif(os.name != "posix", reason="needs drand48")
@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize(
    ("chance", "reason"), [(1e-3, "generator of its own"), (1e-7, "seems to be missing")]
)
def test_a_move_that_only_an_unseen_generator_makes_is_no_failure(chance, reason, reversible):
    library = ctypes.CDLL(None)
    library.drand48.restype = ctypes.c_double
    library.srand48(1)

    def step(rng, state):
        return rng.integers(2) if state or library.drand48() < chance else 0

    with pytest.raises(verify.Undecided, match=reason):
        exact.finite_chain(step, range(2), [1, chance], reversible=reversible)


@pytest.mark.parametrize("reversible", [True, False])
def test_a_move_that_is_never_made_is_a_failure(reversible):
    with pytest.raises(verify.Failure):
        exact.finite_chain(
            lambda rng, state: state and rng.integers(2), range(2), [1, 0.1], reversible=reversible
        )


def test_a_rounded_cumulative_sum_is_no_branch():
    sums = np.cumsum([0.1] * 10)
    assert sums[-1] < 1
    assert_matrix(lambda rng, state: np.searchsorted(sums, rng.random()), range(10), 0.1)


@pytest.mark.parametrize("source", foreign_uniforms())
def test_foreign_randomness_is_undecided(source):
    uniform, reason = foreign_uniforms()[source]
    with pytest.raises(verify.Undecided, match=reason) as caught:
        exact.transition_matrix(ring_walk(lambda rng, ratio: uniform(rng) < ratio), range(4))
    assert "verify.invariance" in caught.value.result.hint


def test_the_given_generator_may_pass_through_default_rng():
    assert_matrix(lambda rng, state: np.random.default_rng(rng).integers(2), range(2), 0.5)


def _has_angle(cosine):
    try:
        return math.acos(cosine) >= 0
    except ValueError:
        return False


def _any_other(rng, state):
    try:
        while (other := rng.integers(3)) == state:
            pass
    except Exception:
        return state
    return other


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (_any_other, "without bound"),
        (lambda rng, s: min(rng.poisson(1), 2), "rng.poisson"),
        (lambda rng, s: int(rng.random() + rng.random() < 1), "two continuous draws"),
        (lambda rng, s: int(rng.random() * 1e20) % 3, "more than fixed thresholds"),
        (lambda rng, s: rng.permutation(12)[0] % 3, "limit of 100,000"),
        (lambda rng, s: int(math.sin(20 * rng.random()) > 0), "not known to be monotone"),
        (lambda rng, s: int(math.isclose(rng.random(), 0.3, abs_tol=1e-9)), "not known to be monotone"),
        (lambda rng, s: int((u := rng.random()) * u - u + 0.25 < 1e-12), "not known to be monotone"),
        (lambda rng, s: int(_has_angle((rng.random() - 0.3) * 1e9)), "not known to be monotone"),
        (lambda rng, s: int(0.3 < np.float64(rng.random()) < 0.4), "separate intervals"),
    ],
)
def test_branches_that_cannot_be_listed_are_undecided(step, reason):
    with pytest.raises(verify.Undecided, match=reason):
        exact.transition_matrix(step, range(3))


def test_an_error_in_a_rare_branch_is_raised_with_its_probability():
    with pytest.raises(ZeroDivisionError, match="probability 1e-09"):
        exact.transition_matrix(lambda rng, s: s // (rng.random() > 1e-9), [0])


@pytest.mark.parametrize(
    ("step", "states", "message"),
    [
        (METROPOLIS, itertools.count(), "limit of 4,096"),
        (METROPOLIS, [], "empty"),
        (METROPOLIS, 4, "not a list"),
        (METROPOLIS, [0, 1, 1.0], "twice"),
        (METROPOLIS, range(3), "from 0 to 3 with probability 0.25"),
        (lambda rng, s: s.reverse(), [[0, 1], [1, 0]], "returned None"),
        (range(4), METROPOLIS, "not a list"),
        (verify.ensemble(METROPOLIS, walkers=2), range(4), "one chain"),
    ],
)
def test_misuse(step, states, message):
    with pytest.raises(verify.UsageError, match=message):
        exact.transition_matrix(step, states)


@pytest.mark.parametrize("weights", [WEIGHTS, dict(enumerate(WEIGHTS)), WEIGHTS.__getitem__])
def test_a_pass_reports_the_spectral_gap(weights):
    moduli = np.sort(abs(np.linalg.eigvals(ring_matrix(lambda r: min(1, r)))))
    result = exact.finite_chain(METROPOLIS, range(4), weights)
    assert result.details[0] == f"Spectral gap: {1 - moduli[-2]:.6g}."
    assert "4e-07" in result.rules_out


@pytest.mark.parametrize("weights", [[1, 2], [1, 2, -1, 1], [0, 0, 0, 0], [1, np.nan, 1, 1], {0: 1}])
def test_bad_weights(weights):
    with pytest.raises(verify.UsageError, match="finite weight"):
        exact.finite_chain(METROPOLIS, range(4), weights)


@pytest.mark.parametrize(("reversible", "message"), [(True, "flux from 2 to 3"), (False, "flux into it")])
@pytest.mark.parametrize(("error", "rtol"), [(1e-6, None), (1e-9, 1e-12)])
def test_one_part_in_a_million_or_a_billion(reversible, message, error, rtol):
    assert exact.finite_chain(METROPOLIS, range(4), WEIGHTS, reversible=reversible, rtol=rtol).passed
    step = ring_walk(lambda rng, ratio: rng.random() < ratio ** (1 + error))
    with pytest.raises(verify.Failure, match=message) as caught:
        exact.finite_chain(step, range(4), WEIGHTS, reversible=reversible, rtol=rtol)
    assert json.dumps(caught.value.result.figure)


def test_a_pass_states_the_imbalance_that_it_allowed():
    step = ring_walk(lambda rng, ratio: rng.random() < ratio ** (1 + 1e-9))
    assert "difference is 2e-09" in exact.finite_chain(step, range(4), WEIGHTS).details[1]


@pytest.mark.parametrize("rtol", [0, -1e-9, 1, "tight", np.nan])
def test_bad_rtol(rtol):
    with pytest.raises(verify.UsageError, match="rtol="):
        exact.finite_chain(METROPOLIS, range(4), WEIGHTS, rtol=rtol)


def _independent(log_ratio):
    return lambda rng, i: j if math.log(rng.random()) < log_ratio(i, j := rng.integers(4)) else i


@pytest.mark.parametrize("count", [500, 500_000])
def test_rounding_in_a_log_likelihood(count):
    y = np.random.default_rng(0).poisson(20, count)
    rates, total = y.mean() + np.array([-1, 0, 1, 2]) * (20 / count) ** 0.5, y.sum()
    heights = np.array([stats.poisson.logpmf(y, rate).sum() for rate in rates])
    step = _independent(lambda i, j: total * np.log(rates[j] / rates[i]) - count * (rates[j] - rates[i]))
    assert exact.finite_chain(step, range(4), np.exp(heights - heights.max())).passed
    with pytest.raises(verify.Failure):
        exact.finite_chain(step, range(4), np.exp((1 + 1e-6) * (heights - heights.max())))


@pytest.mark.parametrize("offset", [0, 30, 3_000])
def test_a_float32_table_that_became_floats(offset):
    heights = np.array([0.31, -1.72, 2.23, 0.94])
    table = np.float32(heights - offset).tolist()
    step = _independent(lambda i, j: table[j] - table[i])
    assert exact.finite_chain(step, range(4), np.exp(heights)).passed
    with pytest.raises(verify.Failure):
        exact.finite_chain(step, range(4), np.exp(heights * (1 + 1e-5 * (1 + offset))))


def test_float32_gets_its_own_tolerance():
    weights = np.float32([0.3, 0.7, 1.1, 0.9])

    def step(rng, i):
        j = rng.integers(4)
        return j if rng.random() < weights[j] / weights[i] else i

    assert exact.finite_chain(step, range(4), weights.tolist()).passed
    with pytest.raises(verify.Failure):
        exact.finite_chain(step, range(4), weights ** np.float32(1.001))


def test_ising_random_scan():
    assert exact.finite_chain(finite_steps.random_scan, *finite_steps.ising(3)).passed
    with pytest.raises(verify.Failure):
        exact.finite_chain(finite_steps.random_scan, *finite_steps.ising(2, coupling=0.4 + 1e-6))


def test_a_sweep_is_invariant_and_not_reversible():
    assert exact.finite_chain(finite_steps.sweep, *finite_steps.ising(2), reversible=False).passed
    with pytest.raises(verify.Failure, match="It does keep its target"):
        exact.finite_chain(finite_steps.sweep, *finite_steps.ising(2))


@pytest.mark.parametrize(
    ("shifts", "message"),
    [([0, 2], r"Closed classes.*\{0, 2\}, \{1, 3\}"), ([1, -1], r"(?s)period 2.*\{0, 2\}, \{1, 3\}")],
)
def test_ergodicity(shifts, message):
    def step(rng, state):
        return (state + rng.choice(shifts)) % 4

    assert exact.finite_chain(step, range(4), np.ones(4), ergodic=False).passed
    with pytest.raises(verify.Failure, match=message):
        exact.finite_chain(step, range(4), np.ones(4))


def test_states_with_no_weight_may_be_listed_but_not_entered():
    assert exact.finite_chain(lambda rng, state: rng.integers(2), range(3), [1, 1, 0]).passed
    with pytest.raises(verify.Failure, match="from 0 to 2"):
        exact.finite_chain(lambda rng, state: rng.integers(3), range(3), [1, 1, 0])


@pytest.mark.parametrize("offset", [-30, -3000])
def test_a_large_float32_table_counts_only_if_the_step_reads_it(offset):
    exact_logs = np.log([1.1, 2.3, 4.7, 0.3]) + offset
    table, law = exact_logs.astype(np.float32), special.softmax(0.7 * exact_logs)

    def tempered(logs, error=0.0):
        def step(rng, i):
            j = rng.integers(len(table))
            return j if rng.random() < math.exp(0.7 * logs[j] - 0.7 * logs[i]) * (1 + error * j) else i

        return step

    exact.finite_chain(tempered(table), range(4), law)
    exact.distribution(lambda rng: rng.choice(4, p=special.softmax(0.7 * table.astype(float))), law)
    assert (table == exact_logs.astype(np.float32)).all()
    for step in (tempered(table, 0.01), tempered(exact_logs, 2e-6)):
        with pytest.raises(verify.Failure):
            exact.finite_chain(step, range(4), law)


def test_a_float32_table_too_coarse_to_judge():
    heights = np.log([1.1, 2.3, 4.7, 0.3])
    table = np.float32(heights - 1e6)
    step = _independent(lambda i, j: 0.9 * float(table[j]) - 0.9 * float(table[i]))
    with pytest.raises(verify.Undecided, match="Keep the table in float64"):
        exact.finite_chain(step, range(4), np.exp(heights))


def test_a_branch_on_a_t_draw_is_followed():
    assert exact.distribution(lambda rng: rng.standard_t(5) > 0, [0.5, 0.5]).passed
    with pytest.raises(verify.Failure):
        exact.distribution(lambda rng: rng.standard_t(5) > 0.001, [0.5, 0.5])
