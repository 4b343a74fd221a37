"""`invariance` and `detailed_balance` against a density, however badly a law is fitted to it."""

import copy
import itertools

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure, failures
from tests.statistical.test_fairness import comparison_of, experiment_of  # noqa: F401
from verify import Density
from verify.densities.fitted import FittedLaw
from verify.statistical.paired.statistic_set import Move
from verify.targets.truncated import Truncated

CHECKS = pytest.mark.parametrize("check", [verify.invariance, verify.detailed_balance])
PAIR = kit.autoregressive(2, 0.8)
NORMAL = Density(kit.correlated(PAIR).log_density, start=np.zeros(2))
GAMMA = Density(kit.gamma(3).log_density, start=[1.0])
COUNTS = Density(lambda k: stats.poisson.logpmf(k, 4), start=0)
FLAGS = Density(lambda x: 0.5 * (x[:, 1:] & x[:, :-1]).sum(-1) - x.sum(-1), start=np.zeros(6, bool))
SCALES = Density(
    lambda x: stats.norm.logpdf(x["m"], 0, x["s"]) + stats.gamma.logpdf(x["s"], 5), start={"m": 0.0, "s": 1.0}
)
SPHERE = Density(lambda x: 3 * x[:, 2], start=[0.0, 0, 1], space="sphere")


def metropolis(density, propose, power=1.0):
    def step(rng, x):
        y = propose(rng, x)
        with np.errstate(all="ignore"):
            accepted = np.log(rng.random(verify.core.states.length(x))) < power * (
                density.log_density(y) - density.log_density(x)
            )
        return verify.core.states.where(accepted, y, x)

    return step


def twins(density, propose):
    return density, metropolis(density, propose), metropolis(density, propose, 0.8)


def cached(stale):
    def step(rng, state):
        y = state[0] + rng.standard_normal(state[0].shape)
        x = kit.accept(rng, state[0], y, NORMAL.log_density(y) - state[1])
        return x, state[1] if stale else NORMAL.log_density(x)

    return verify.Kernel(lambda rng, x: (x, NORMAL.log_density(x)), step, lambda state: state[0])


def on_sphere(rng, x):
    return (y := x + 0.5 * rng.standard_normal(x.shape)) / np.linalg.norm(y, axis=1, keepdims=True)


CASES = {
    "reals": (NORMAL, kit.gibbs(PAIR), kit.gibbs(PAIR, slope=0.9)),
    "a constraint": (GAMMA, *(kit.log_walk(GAMMA.log_density, 0.5, jacobian) for jacobian in (1, 0))),
    "integers": twins(COUNTS, lambda rng, k: k + rng.integers(-3, 4, k.shape)),
    "booleans": twins(FLAGS, lambda rng, x: x ^ (rng.random(x.shape) < 0.2)),
    "a dict": twins(SCALES, lambda rng, x: {key: rng.normal(part, 3) for key, part in x.items()}),
    "a sphere": twins(SPHERE, on_sphere),
    "carried state": (NORMAL, cached(stale=False), cached(stale=True)),
    "one choice a call": twins(
        NORMAL, lambda rng, x: x + np.eye(2)[rng.integers(2)] * rng.normal(size=x.shape)
    ),
}


@CHECKS
@pytest.mark.parametrize("name", CASES)
def test_a_fault_fails_and_its_twin_passes(check, name):
    density, right, wrong = CASES[name]
    assert "of the mass" in str(check(right, density, seed=1, draws=10_000))
    failure(check, wrong, density)


def test_an_ensemble():
    right, wrong = (verify.ensemble(kit.stretch(NORMAL.log_density, error), walkers=8) for error in (0, 1))
    assert verify.invariance(right, NORMAL, seed=1).passed
    failure(verify.invariance, wrong, NORMAL)


def badly_fitted(centre, scale):
    density = Density(NORMAL.log_density, start=np.zeros(2))
    law = FittedLaw(np.random.default_rng(0).normal(centre, scale, (1000, 2)), np.zeros(2, bool))
    density.fits[1] = Truncated(density, law=law)
    return density


@pytest.mark.parametrize(
    ("check", "kernel"),
    [
        (verify.invariance, kit.gibbs(PAIR, sweep=True)),
        (verify.invariance, lambda rng, x: kit.correlated(PAIR).sample(rng, len(x))),
        (verify.invariance, CASES["one choice a call"][1]),
        (verify.detailed_balance, kit.walk(NORMAL.log_density, 1)),
    ],
)
@pytest.mark.parametrize(("centre", "scale"), [(0.5, 0.2), (2, 0.1)])
def test_a_bad_fit_raises_no_false_alarm(check, kernel, centre, scale):
    density = badly_fitted(centre, scale)
    # These starts are far from the target: taken for exact draws, they fail a correct kernel at once.
    failure(check, kernel, verify.Target(density.fits[1].sample))
    assert failures(check, kernel, density, alpha=0.05, draws=500, runs=10) <= 2


def test_too_little_coverage_is_undecided():
    with pytest.raises(verify.Undecided, match="covered about"):
        verify.detailed_balance(kit.walk(NORMAL.log_density, 0.1), badly_fitted(3, 0.01), seed=1, draws=2000)


def on_its_density(kernel, target):
    start = target.sample(np.random.default_rng(0), 1)[0]
    return verify.invariance(kernel, Density(target.log_density, start=start))


@pytest.mark.parametrize("dimension", [1, 3, 6])
def test_a_weighted_term_is_at_least_minus_one_and_within_the_sums(experiment_of, dimension):  # noqa: F811
    comparison, before, after, joint = comparison_of(experiment_of, on_its_density, dimension)
    rows, columns = before.shape[1], np.arange(len(comparison.spans))
    ratios = np.resize([0, 0.3, 1, 4], rows)
    fresh = copy.deepcopy(comparison)
    for sums in (fresh.total, fresh.row_squares, fresh._excess, fresh._excess_squares):
        sums[:] = 0
    fresh.squares = fresh.row_squares
    frozen = copy.deepcopy(fresh)
    fresh.observe(Move(before, after, joint, ratios=ratios), None, by_call=False, may_share=True)
    frozen.total = fresh.total
    terms = frozen.call_means(columns, Move(before, after, joint, calls=rows, ratios=ratios))
    terms *= np.sign(fresh.total)[:, None]
    size, squares = (each[fresh.total != 0] for each in fresh._leaning_sums(columns))
    assert (terms >= -fresh.spans[:, None] - 1e-9).all()
    assert np.allclose(size, terms.sum(axis=1)[fresh.total != 0])
    assert (squares >= np.vecdot(terms, terms)[fresh.total != 0] - 1e-6).all()


def test_the_mean_evidence_of_a_weighted_cycle_is_at_most_one(experiment_of):  # noqa: F811
    """Three equally likely states that a kernel cycles through, from starts with weights 1, 2 and 4."""
    comparison, before, _, joint = comparison_of(experiment_of, on_its_density, 1)
    weights, scores, rows = np.array([1, 2, 4]), np.tile([-3.0, 0, 3], (len(before), 1)), 30
    comparison.squares = comparison.row_squares  # its earlier batches came in calls, and these rows do not
    honest = naive = 0
    for counts in (each for each in itertools.product(range(rows + 1), repeat=2) if sum(each) <= rows):
        counts = (*counts, rows - sum(counts))
        x = np.repeat(range(3), counts)
        chance, y = stats.multinomial.pmf(counts, rows, 4 / 7 / weights), (x + 1) % 3
        values = []
        for ratios in (weights[x] / weights[y], np.ones(rows)):
            fresh = copy.deepcopy(comparison)
            move = Move(scores[:, x], scores[:, y], joint, ratios=ratios)
            fresh.observe(move, None, by_call=False, may_share=True)
            values.append(np.exp(fresh.log_evidence()))
        honest, naive = honest + chance * values[0], naive + chance * values[1]
    assert honest <= 1
    assert naive > honest


def test_mixing_refuses_a_density():
    with pytest.raises(verify.UsageError, match="miss the very modes"):
        verify.mixing(kit.gibbs(PAIR), NORMAL, steps=10)


def spike_and_slab(rng, x):
    return rng.normal(size=x.shape) * (rng.random(x.shape) < 0.5)


@pytest.mark.parametrize(
    ("kernel", "density", "said"),
    [
        (kit.gibbs(PAIR), Density(NORMAL.log_density), "has no start"),
        (kit.gibbs(PAIR), Density(NORMAL.log_density, start=[0, 0]), "0.0 and not 0"),
        (CASES["a constraint"][1], Density(GAMMA.log_density, start=[-1.0]), "Start where it is finite"),
        (kit.gibbs(PAIR), Density(lambda x: -np.sum(x * x), start=np.zeros(2)), "one number a row"),
        (on_sphere, Density(SPHERE.log_density, start=[0.0, 0, 2], space="sphere"), "not on its space"),
        (on_sphere, Density(kit.normal(3).log_density, start=[0.0, 0, 1]), "space='sphere'"),
        (
            spike_and_slab,
            Density(lambda x: np.where(x == 0, 0, stats.norm.logpdf(x)), start=0.5),
            "atom at 0",
        ),
    ],
)
def test_misuse_is_not_a_failure(kernel, density, said):
    with pytest.raises(verify.UsageError, match=said):
        verify.invariance(kernel, density, seed=1)


def test_exact_checks_take_a_density():
    assert verify.exact.detailed_balance(kit.walk(NORMAL.log_density, 1), NORMAL, seed=1).passed
    failure(verify.exact.detailed_balance, kit.walk(NORMAL.log_density, 1, power=1 - 1e-5), NORMAL)
    assert verify.exact.gradient(kit.correlated(PAIR).grad, NORMAL, seed=1).passed
    failure(verify.exact.gradient, lambda x: -x, NORMAL)


def von_mises(turn, concentration=2):
    def step(rng, x):
        return turn(rng.vonmises(3, concentration, x.shape), rng)

    return step


@pytest.mark.parametrize("is_guarded", [False, True])
@pytest.mark.parametrize(
    "turn", [lambda x, rng: x % (2 * np.pi), lambda x, rng: x + 2 * np.pi * rng.integers(5)]
)
def test_angles_may_be_in_any_turn(turn, is_guarded):
    def log_density(x):
        return np.where(is_guarded & ((x < 0) | (x > 2 * np.pi)), -np.inf, 2 * np.cos(x - 3))

    density = Density(log_density, start=1.0, space="angles")
    assert verify.invariance(von_mises(turn), density, seed=1, draws=5000).passed
    failure(verify.invariance, von_mises(turn, 2.5), density)


@CHECKS
def test_a_spike_that_the_pilot_cannot_reach_is_refused(check):
    def log_density(x):
        return np.where(x["on"], stats.norm.logpdf(x["b"]), np.where(x["b"] == 0, 0, -np.inf))

    def step(rng, x):
        return {"on": (on := rng.random(len(x["b"])) < 0.9), "b": on * rng.normal(size=len(on))}

    with pytest.raises(verify.UsageError, match="atom at 0"):
        check(step, Density(log_density, start={"on": True, "b": 1.0}), seed=1, draws=5000)


@CHECKS
def test_a_mode_that_only_the_kernel_finds_is_undecided(check):
    def log_density(x):
        return np.logaddexp(-(x**2).sum(axis=1) / 2, -((x - 40) ** 2).sum(axis=1) / 2)

    def step(rng, x):
        return rng.normal(40 * (rng.random((len(x), 1)) < 0.2), size=x.shape)

    with pytest.raises(verify.Undecided, match="next to never reach"):
        check(step, Density(log_density, start=np.zeros(20)), seed=1, draws=2000)


def test_a_whole_number_among_floats_is_refused():
    density = Density(lambda x: stats.poisson.logpmf(np.floor(x), 4), start=2.0)
    with pytest.raises(verify.UsageError, match="are whole numbers"):
        verify.invariance(lambda rng, x: 1.0 * rng.poisson(4, x.shape), density, seed=1)


def test_a_start_far_up_a_funnel():
    rng = np.random.default_rng(0)
    data = rng.normal(rng.normal(0, 3000, (5, 1)), size=(5, 12))

    def step(rng, x, degrees=60):
        means = rng.normal(data.mean(axis=1), np.sqrt(x[:, :1] / 12))
        return np.c_[
            ((data - means[..., None]) ** 2).sum(axis=(1, 2)) / rng.chisquare(degrees, len(x)), means
        ]

    def log_density(x):
        return -31 * np.log(x[:, 0]) - ((data - x[:, 1:, None]) ** 2).sum(axis=(1, 2)) / 2 / x[:, 0]

    density = Density(log_density, start=np.eye(6)[0])
    assert verify.invariance(step, density, seed=1, draws=5000).passed
    failure(verify.invariance, lambda rng, x: step(rng, x, 55), density)
