"""Each fault is caught at the defaults, and its correct twin passes."""

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.benchmarks.faults_chains import KERNELS, POSTERIORS, VECTORS, PosteriorFault, dialled
from tests.statistical.helpers import failure, failures

N2, N3 = kit.normal(2), kit.normal(3)
MASS = np.array([[1, 0.6], [0.6, 1]])
MEAN = np.array([1.0, 2.0])


def named(faults):
    return pytest.mark.parametrize("fault", faults, ids=lambda fault: fault.name)


@pytest.mark.parametrize("check", [verify.invariance, verify.detailed_balance])
@named([*KERNELS, dialled("energy's sign", N2, kit.hamiltonian, N2, 0.7, 3, sign=-1)])
def test_kernels(check, fault):
    assert check(fault.good, fault.target, seed=1).passed
    failure(check, fault.bad, fault.target)


@named(VECTORS)
def test_vector_samplers(fault):
    assert verify.distribution(fault.good, fault.target, seed=1).passed
    failure(verify.distribution, fault.bad, fault.target)


@pytest.mark.parametrize("with_likelihood", [True, False])
@named(
    [
        *POSTERIORS,
        PosteriorFault(
            "rate as scale", kit.poisson_model(3), kit.poisson_update(), kit.poisson_update(as_scale=True)
        ),
        PosteriorFault(
            "dropped observation", kit.normal_model(5), kit.normal_update(), kit.normal_update(dropped=1)
        ),
        PosteriorFault(
            "data ignored",
            kit.normal_model(1),
            kit.normal_update(),
            lambda rng, theta, y: rng.normal(size=theta.shape),
        ),
    ]
)
def test_posteriors(fault, with_likelihood):
    model = fault.model if with_likelihood else fault.model | {"log_likelihood": None}
    assert verify.posterior(fault.good, seed=1, **model).passed
    failure(verify.posterior, fault.bad, **model)


def test_data_that_inform_only_through_their_spread_cannot_be_ignored():
    model = {
        "prior": stats.gamma(3),
        "simulate": lambda rng, precision: rng.standard_normal((len(precision), 300)) / np.sqrt(precision),
    }

    def fit(rng, precision, data):
        return rng.gamma(3 + 150, 1 / (1 + (data**2).sum(1, keepdims=True) / 2))

    assert verify.posterior(fit, seed=1, draws=2000, **model).passed
    result = failure(verify.posterior, lambda rng, theta, data: rng.gamma(3, size=theta.shape), **model)
    assert "given the data" in str(result)


@pytest.mark.parametrize("spread", [0, 1.3])
def test_a_fit_under_a_vague_prior(spread):
    def simulate(rng, slopes):
        design = rng.standard_normal((len(slopes), 30, 3))
        return {"design": design, "y": design @ slopes[..., None] + rng.standard_normal((len(slopes), 30, 1))}

    def fitting(spread):
        def fit(rng, slopes, data):
            transposed = data["design"].swapaxes(1, 2)
            covariance = np.linalg.inv(transposed @ data["design"] + 1e-4 * np.eye(3))
            noise = spread * np.linalg.cholesky(covariance) @ rng.standard_normal((len(slopes), 3, 1))
            return (covariance @ transposed @ data["y"] + noise)[..., 0]

        return fit

    model = {"prior": lambda rng, n: rng.normal(0, 100, (n, 3)), "simulate": simulate}
    assert verify.posterior(fitting(1), seed=1, draws=5000, **model).passed
    failure(verify.posterior, fitting(spread), draws=5000, **model)


@pytest.mark.parametrize("scan", [lambda rng: range(2), lambda rng: [rng.integers(2)]], ids=["sweep", "scan"])
def test_gibbs_updates_under_a_vague_prior(scan):
    def simulate(rng, slopes):
        design = rng.standard_normal((len(slopes), 30, 2))
        return {
            "design": design,
            "y": np.vecdot(design, slopes[:, None]) + rng.standard_normal((len(slopes), 30)),
        }

    def updating(power):
        def step(rng, slopes, data):
            slopes = slopes.astype(np.float32)
            for index in scan(rng):
                own, other = data["design"][..., index], data["design"][..., 1 - index]
                precision, rest = np.vecdot(own, own) + 1e-4, data["y"] - other * slopes[:, [1 - index]]
                slopes[:, index] = rng.normal(np.vecdot(own, rest) / precision, precision**-power)
            return slopes

        return step

    model = {"prior": lambda rng, n: rng.normal(0, 100, (n, 2)), "simulate": simulate}
    assert verify.posterior(updating(0.5), seed=1, **model).passed
    assert "moves of theta" in failure(verify.posterior, updating(1), **model).details[0]


def test_the_wrong_cholesky_triangle_of_a_mass_matrix():
    lower = np.linalg.cholesky(MASS)
    assert verify.invariance(kit.hamiltonian(N2, 0.3, 4, mass=MASS, factor=lower), N2, seed=1).passed
    failure(verify.invariance, kit.hamiltonian(N2, 0.3, 4, mass=MASS, factor=lower.T), N2)


def bivariate_gibbs(conditional_mean, correlation=0.3):
    def step(rng, x):
        for own, other in ((0, 1), (1, 0)):
            noise = np.sqrt(1 - correlation**2) * rng.standard_normal(len(x))
            x[:, own] = (
                MEAN[own] + correlation * conditional_mean(x[:, own], x[:, other], MEAN[other]) + noise
            )
        return x

    return step, stats.multivariate_normal(MEAN, kit.autoregressive(2, correlation))


def test_the_gibbs_means_as_the_notes_print_them():
    assert verify.invariance(*bivariate_gibbs(lambda own, other, mean: other - mean), seed=1).passed
    failure(verify.invariance, *bivariate_gibbs(lambda own, other, mean: -(other - own)))


def test_gibbs_means_with_only_the_sign_wrong():
    failure(verify.invariance, *bivariate_gibbs(lambda own, other, mean: -(other - mean)))


@pytest.mark.parametrize("dimension", [2, 5, 30])
def test_a_sweep_is_invariant_and_not_reversible(dimension):
    covariance = kit.autoregressive(dimension, 0.6)
    sweep, target = kit.gibbs(covariance, sweep=True), kit.correlated(covariance)
    assert verify.invariance(sweep, target, seed=1).passed
    assert "normal for a sweep" in failure(verify.detailed_balance, sweep, target).hint


def test_a_cycle_is_invariant_and_not_reversible():
    def cycle(rng, x):
        return (x + (rng.random(x.shape) < 0.5)) % 3

    assert verify.invariance(cycle, stats.randint(0, 3), seed=1).passed
    assert "normal for" in failure(verify.detailed_balance, cycle, stats.randint(0, 3)).hint


def caching_walk(refresh):
    def step(rng, state):
        x, cached = state
        proposal = x + rng.standard_normal(x.shape)
        proposed = N2.log_density(proposal)
        accepted = np.log(rng.random(len(x))) < proposed - cached
        return np.where(accepted[:, None], proposal, x), refresh(accepted, proposed, cached)

    return verify.Kernel(lambda rng, x: (x, N2.log_density(x)), step, lambda state: state[0])


@pytest.mark.parametrize("check", [verify.invariance, verify.detailed_balance])
@pytest.mark.parametrize("stale", [lambda _, new, old: old, lambda _, new, old: new], ids=["never", "always"])
def test_a_stale_cache_needs_carried_state(check, stale):
    assert check(caching_walk(np.where), N2, seed=1).passed
    assert check(caching_walk(stale), N2, steps=1, seed=1).passed
    failure(check, caching_walk(stale), N2)


def test_carrying_state_does_not_hide_that_a_sweep_is_not_reversible():
    sweep, target = kit.gibbs(MASS, sweep=True), kit.correlated(MASS)
    kernel = verify.Kernel(lambda rng, x: x, sweep, lambda state: state)
    assert verify.detailed_balance(kernel, target, steps=7, seed=1).passed
    assert "sweep" in failure(verify.detailed_balance, kernel, target).hint


@pytest.mark.parametrize("error", [1, -1])
def test_a_wrong_stretch_exponent(error):
    assert verify.invariance(verify.ensemble(kit.stretch(N3.log_density), walkers=8), N3, seed=1).passed
    failure(verify.invariance, verify.ensemble(kit.stretch(N3.log_density, error), walkers=8), N3)


@pytest.mark.parametrize("walkers", [2, 32])
def test_an_offset_shared_by_all_walkers(walkers):
    def moving(shared):
        def step(rng, x):
            proposal = x + 0.5 * rng.standard_normal((len(x), 1, 3) if shared else x.shape)
            return kit.accept(rng, x, proposal, N3.log_density(proposal) - N3.log_density(x))

        return verify.ensemble(step, walkers=walkers)

    assert verify.invariance(moving(shared=False), N3, seed=1).passed
    assert "walkers" in failure(verify.invariance, moving(shared=True), N3).details[0]


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng, n: np.random.default_rng(5).standard_normal((n, 3)),
        lambda rng, n: np.repeat(N3.sample(rng, n), 2, axis=0)[:n],
        lambda rng, n: np.concatenate([half := N3.sample(rng, n - n // 2), -half])[:n],
        lambda rng, n: np.diff(N3.sample(rng, n + 1), axis=0) / np.sqrt(2),
    ],
    ids=["fixed seed", "doubled", "antithetic", "moving average"],
)
def test_dependent_vector_draws(sample):
    assert "not independent" in failure(verify.distribution, sample, N3).summary


def test_rare_far_outliers():
    def diverging(rng, x):
        return rng.standard_normal(x.shape) * np.where(rng.random((len(x), 1)) < 4e-4, 1e6, 1)

    assert "far outliers" in failure(verify.invariance, diverging, N2, draws=200_000).details[0]
    assert failures(verify.invariance, diverging, N2, runs=20) >= 14


def test_an_atom_among_vector_draws():
    def sample(rng, n):
        return np.where(rng.random((n, 1)) < 3e-3, 0.3, N2.sample(rng, n))

    assert "repeat" in failure(verify.distribution, sample, N2).details[0]


def test_mass_moved_between_neighbouring_integers():
    target = verify.Target(lambda rng, n: rng.integers(60, size=n))

    def moving(chance):
        return lambda rng, x: (
            (y := rng.integers(60, size=len(x))) + 2 * (y == 20) * (rng.random(len(x)) < chance)
        )

    assert verify.invariance(moving(0), target, seed=1).passed
    failure(verify.invariance, moving(0.7), target)


def test_a_small_shift_in_an_unknown_direction():
    target, direction = kit.normal(100), np.random.default_rng(0).choice([-1, 1], 100)
    result = failure(verify.distribution, lambda rng, n: target.sample(rng, n) + 0.008 * direction, target)
    assert "many coordinates" in result.details[0]


def test_a_fault_that_only_the_users_statistic_sees():
    def parity(x):
        return np.floor(1e4 * x).sum(axis=1) % 2

    def even(rng, n):
        x = rng.standard_normal((n, 8))
        x[:, 0] += 1e-4 * parity(x)
        return x

    assert verify.distribution(even, kit.normal(8), seed=1).passed
    assert "parity" in failure(verify.distribution, even, kit.normal(8), statistics=[parity]).details[0]


def test_the_users_statistic_on_a_one_dimensional_law():
    def fraction(x):
        return x * 1e4 % 1

    def skewed(rng, n):
        return (np.floor(rng.normal(size=n) * 1e4) + rng.random(n) ** 1.2) / 1e4

    assert verify.distribution(
        lambda rng, n: rng.normal(size=n), stats.norm(), statistics=fraction, seed=1
    ).passed
    assert "fraction" in failure(verify.distribution, skewed, stats.norm(), statistics=fraction).details[0]
