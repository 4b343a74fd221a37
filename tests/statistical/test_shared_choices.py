"""A choice that is drawn once for a whole call changes no verdict, however it is written."""

import random

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure, failures
from verify.statistical.recording import in_calls

N2, PAIR = kit.normal(2), kit.correlated(kit.autoregressive(2, 0.8))


@pytest.fixture(autouse=True)
def seeded_globals():
    with verify.adapters.global_seeds(np.random.default_rng(0)):
        yield


def own_generator():
    own = np.random.default_rng(0)
    return lambda rng, n: own.random()


# Each makes a function that gives one uniform number for a call of n rows.
SPELLINGS = {
    "a number": lambda: lambda rng, n: rng.random(),
    "a short array": lambda: lambda rng, n: rng.random(2)[0],
    "another law": lambda: lambda rng, n: stats.norm.cdf(rng.normal()),
    "a permutation": lambda: lambda rng, n: rng.permutation(100)[0] / 100,
    "a child": lambda: lambda rng, n: rng.spawn(1)[0].random(),
    "a seed": lambda: lambda rng, n: np.random.default_rng(rng.integers(2**63)).random(),
    "raw bits": lambda: lambda rng, n: rng.bit_generator.random_raw() / 2**64,
    "the first row's draw": lambda: lambda rng, n: rng.random(n)[0],
    "the random module": lambda: lambda rng, n: random.random(),
    "a generator of its own": own_generator,
}
spellings = pytest.mark.parametrize("spelling", SPELLINGS)


@spellings
def test_gibbs_in_random_order(spelling):
    def scanning(forwards):
        def step(rng, x):
            for index in (0, 1) if choose(rng, len(x)) < forwards else (1, 0):
                x[:, index] = 0.8 * x[:, 1 - index] + 0.6 * rng.standard_normal(len(x))
            return x

        return step

    choose = SPELLINGS[spelling]()
    for seed in range(3):
        assert verify.detailed_balance(scanning(0.5), PAIR, seed=seed, draws=3000).passed
    assert "sweep" in failure(verify.detailed_balance, scanning(0.8), PAIR, draws=3000).hint


@spellings
def test_one_wrong_conditional_in_fifty(spelling):
    def scanning(error):
        def step(rng, x):
            index = int(50 * choose(rng, len(x)))
            x[:, index] = rng.standard_normal(len(x)) + error * (index == 49)
            return x

        return step

    choose, target = SPELLINGS[spelling](), kit.normal(50)
    assert "x[49]" in str(failure(verify.invariance, scanning(3), target))
    if spelling in ("a number", "a generator of its own"):
        assert verify.invariance(scanning(0), target, seed=1).passed


def test_a_rare_branch_without_an_accept_step():
    def mixture(scale):
        walk = kit.walk(N2.log_density, 1)
        return lambda rng, x: scale * rng.standard_normal(x.shape) if rng.random() < 0.02 else walk(rng, x)

    assert "1 call in" in str(verify.invariance(mixture(1), N2, seed=1))
    assert failures(verify.invariance, mixture(3), N2, runs=4) == 4


def test_branches_that_are_wrong_alone_and_right_together():
    def step(rng, x):
        return (x + (0.45 if rng.random() < 0.1 else -0.05) * rng.random()) % 1

    def shared_proposal(rng, x):
        proposal = x + rng.normal(size=2)
        return kit.accept(rng, x, proposal, N2.log_density(proposal) - N2.log_density(x))

    for seed in range(5):
        assert verify.invariance(step, kit.cube(1), seed=seed, draws=3000).passed
        assert verify.detailed_balance(shared_proposal, N2, seed=seed, draws=3000).passed


def test_a_fault_that_small_calls_do_not_show_is_not_acquitted():
    def step(rng, x):
        index = rng.integers(2)
        x[:, index] = rng.standard_normal(len(x)) + 0.3 * (len(x) > 40)
        return x

    failure(verify.invariance, step, N2)


def test_mixing_with_one_duration_or_one_noise_for_all_rows():
    def flow(rng, x):
        time = rng.exponential(2)
        return x * np.cos(time) + rng.standard_normal(x.shape) * np.sin(time)

    for seed in range(5):
        assert verify.mixing(flow, N2, steps=5, seed=seed).passed
        assert verify.mixing(lambda rng, x: 0.05 * x + rng.normal(size=2), N2, steps=1, seed=seed).passed
    failure(verify.mixing, flow, N2, steps=1)


@pytest.mark.parametrize("claim", [{"bounds": (0, 1)}, {"variance": 0.25}])
def test_estimates_that_share_a_random_shift(claim):
    def lattice(rng, n):
        return (rng.random() + np.arange(n) / (4 * n)) % 1

    for seed in range(5):
        assert verify.estimator(lattice, mean=0.5, seed=seed, draws=5000, **claim).passed
    failure(verify.estimator, lattice, mean=0.45, draws=5000, **claim)


def test_calls_have_one_size_when_the_sampler_takes_a_seed():
    sizes = []

    def step(rng, x):
        sizes.append(len(x))
        return np.random.default_rng(rng.integers(2**63)).standard_normal(x.shape)

    verify.invariance(step, N2, seed=1)
    assert len(sizes) > 500
    assert len(set(sizes)) == 1


@pytest.mark.parametrize("size", [5, 20])
@pytest.mark.parametrize("draw", [random.random, np.random.random])
@pytest.mark.parametrize("every_call", [True, False])
def test_a_global_generator_counts_unless_another_thread_could_have_used_it(size, draw, every_call):
    calls = []

    def call(rng, part):
        if every_call or not calls:
            draw()
        calls.append(part)
        return rng.random(size)

    made, noting = in_calls(call, np.random.default_rng(0), 20, size)
    assert noting.may_share == every_call
    assert (np.concatenate(made) == np.random.default_rng(0).random(20)).all()
