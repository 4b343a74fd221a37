"""States and laws as users hold them, and the faults that need no statistics."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure

N2 = kit.normal(2)
WALK = kit.walk(N2.log_density, 1.0)
KERNEL_CHECKS = pytest.mark.parametrize("check", [verify.invariance, verify.detailed_balance])


def refreshing(sample):
    """Replaces half of the chains by fresh draws."""

    def step(rng, x):
        return kit.accept(rng, x, np.reshape(sample(rng, len(x)), x.shape), np.full(len(x), np.log(0.5)))

    return step


def rvs(law):
    return lambda rng, n: law.rvs(n, random_state=rng) if hasattr(law, "rvs") else law.sample(n, rng=rng)


def sampled(sample, wrong):
    return verify.Target(sample), sample, wrong


def scipy_law(law, wrong):
    return law, rvs(law), rvs(wrong)


FORMS = {
    "scalars": sampled(lambda rng, n: rng.normal(size=n), lambda rng, n: rng.normal(0.1, size=n)),
    "integers": sampled(
        lambda rng, n: rng.poisson(3, (n, 4)), lambda rng, n: rng.poisson([3, 3, 3.2, 3], (n, 4))
    ),
    "booleans": sampled(lambda rng, n: rng.random((n, 6)) < 0.2, lambda rng, n: rng.random((n, 6)) < 0.22),
    "rare flags": sampled(lambda rng, n: rng.random((n, 2)) < 5e-4, lambda rng, n: rng.random((n, 2)) < 5e-3),
    "matrices": sampled(lambda rng, n: rng.random((n, 2, 3)), lambda rng, n: rng.random((n, 2, 3)) ** 1.1),
    "a constant part": sampled(
        lambda rng, n: rng.random((n, 2)) * [1, 0], lambda rng, n: rng.random((n, 2)) * [1, 0.5]
    ),
    "tiny scale": sampled(
        lambda rng, n: rng.normal(0, 1e-30, (n, 2)), lambda rng, n: rng.normal(0, 1.1e-30, (n, 2))
    ),
    "far location": sampled(
        lambda rng, n: rng.normal(1e10, 1, (n, 2)), lambda rng, n: rng.normal(1e10, 1.1, (n, 2))
    ),
    "underflow": sampled(
        lambda rng, n: rng.gamma(0.002, size=(n, 2)), lambda rng, n: rng.gamma(0.003, size=(n, 2))
    ),
    "narrow ridge": sampled(
        *(kit.correlated(kit.autoregressive(2, 1 - gap)).sample for gap in (1e-9, 1.2e-9))
    ),
    "Dirichlet": scipy_law(stats.dirichlet([0.3, 2, 5]), stats.dirichlet([0.35, 2, 5])),
    "multinomial": scipy_law(stats.multinomial(9, [0.2, 0.3, 0.5]), stats.multinomial(9, [0.22, 0.28, 0.5])),
    "Wishart": scipy_law(stats.wishart(4, np.eye(2)), stats.wishart(4.5, np.eye(2))),
    "Student": scipy_law(stats.multivariate_t([0, 0], df=2), stats.multivariate_t([0, 0], df=2.5)),
    "frozen": scipy_law(stats.gamma(2), stats.gamma(2.1)),
    "new style": scipy_law(stats.Normal(mu=1, sigma=2), stats.Normal(mu=1.2, sigma=2)),
}


@KERNEL_CHECKS
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.filterwarnings("error")
def test_forms_of_state(check, form):
    target, good, bad = FORMS[form]
    assert check(refreshing(good), target, seed=1, draws=10_000).passed
    failure(check, refreshing(bad), target, draws=10_000)


def test_a_dict_failure_names_its_key():
    def sample(rng, n, shape=2.0):
        return {"mean": rng.normal(size=(n, 3)), "noise": {"scale": rng.gamma(shape, size=n)}}

    target = verify.Target(sample)
    assert verify.invariance(lambda rng, x: sample(rng, len(x["mean"])), target, seed=1).passed
    result = failure(verify.invariance, lambda rng, x: sample(rng, len(x["mean"]), 2.2), target)
    assert "x['noise']['scale']" in str(result)
    with pytest.raises(verify.UsageError, match="keys"):
        verify.invariance(lambda rng, x: {"mean": x["mean"]}, target)


@KERNEL_CHECKS
def test_single_precision(check):
    def single(power):
        def step(rng, x):
            x = x.astype(np.float32)
            proposal = x + rng.standard_normal(x.shape, dtype=np.float32)
            return kit.accept(
                rng, x, proposal, power * (N2.log_density(proposal - 1000) - N2.log_density(x - 1000))
            )

        return step

    target = stats.multivariate_normal([1000, 1000])
    assert check(single(1), target, seed=1).passed
    failure(check, single(0.8), target)
    assert "never moves" in failure(check, lambda rng, x: x.astype(np.float32), target, draws=100).summary


def test_rounding_to_single_precision_and_back_is_not_a_move():
    assert (
        failure(verify.invariance, lambda rng, x: x.astype(np.float32).astype(float), N2, draws=100).moves
        == 0
    )


def test_correct_sparse_dirichlet_samplers_agree():
    def normalised_gammas(concentration):
        return lambda rng, n: (
            (gammas := rng.gamma(concentration, size=(n, 5))) / gammas.sum(axis=1, keepdims=True)
        )

    law = stats.dirichlet([0.05] * 5)
    assert verify.distribution(normalised_gammas(0.05), law, seed=1).passed
    assert verify.distribution(lambda rng, n: rng.dirichlet(law.alpha, n), law, seed=1).passed
    failure(verify.distribution, normalised_gammas(0.055), law)


def test_a_coarse_dtype_does_not_hide_a_fault():
    def drawing(scale):
        return lambda rng, x: rng.normal(1e6, scale, x.shape).astype(np.float32)

    assert verify.invariance(drawing(1), stats.norm(1e6), seed=1).passed
    assert "Rounding" in failure(verify.invariance, drawing(1.1), stats.norm(1e6)).hint


def test_rounding_in_a_round_trip_is_neither_a_move_nor_a_drift():
    def rounded(step):
        return lambda rng, x: np.nextafter(step(rng, x), np.inf)

    assert verify.detailed_balance(rounded(WALK), N2, seed=1).passed
    assert "never moves" in failure(verify.invariance, rounded(lambda rng, x: x), N2, draws=100).summary


def test_a_statistic_that_is_constant_up_to_rounding():
    def sample(rng, n):
        return (x := rng.standard_normal((n, 3))) / np.linalg.norm(x, axis=1, keepdims=True)

    def off_sphere(x):
        return (x * x).sum(axis=1) - 1

    rotation = stats.special_ortho_group.rvs(3, random_state=0)
    assert verify.invariance(
        lambda rng, x: x @ rotation, verify.Target(sample), statistics=off_sphere, seed=1
    ).passed


@KERNEL_CHECKS
def test_a_step_that_writes_to_its_input(check):
    def in_place(step):
        def moved(rng, x):
            x[:] = step(rng, x)
            return x

        return moved

    assert check(in_place(WALK), N2, seed=1).evidence == check(WALK, N2, seed=1).evidence
    failure(check, in_place(kit.walk(N2.log_density, 1.0, power=0.8)), N2)


def test_one_chain_at_a_time():
    def metropolis(power):
        def step(rng, x):
            proposal = x + 2 * rng.normal()
            return (
                float(proposal[0]) if rng.random() < np.exp(power * (x @ x - proposal @ proposal) / 2) else x
            )

        return verify.per_chain(step)

    assert 5000 <= verify.invariance(metropolis(1), stats.norm(), seed=1).draws < 20_000
    failure(verify.invariance, metropolis(0.6), stats.norm())


def test_a_posterior_one_chain_at_a_time_with_dicts():
    def fit(spread):
        def step(rng, theta, data):
            precision = 1 + data["x"] @ data["x"]
            return {"slope": rng.normal(data["x"] @ data["y"] / precision, spread / np.sqrt(precision))}

        return verify.per_chain(step)

    def simulate(rng, theta):
        x = rng.normal(size=(len(theta["slope"]), 8))
        return {"x": x, "y": theta["slope"][:, None] * x + rng.normal(size=x.shape)}

    model = {"prior": lambda rng, n: {"slope": rng.normal(size=n)}, "simulate": simulate}
    assert verify.posterior(fit(1), seed=1, **model).passed
    assert "theta['slope']" in str(failure(verify.posterior, fit(1.15), **model))


@pytest.mark.parametrize("convert", [np.ndarray.tolist, pd.DataFrame, np.asfortranarray])
def test_containers(convert):
    plain = verify.distribution(N2.sample, N2, seed=1, draws=500)
    assert verify.distribution(lambda rng, n: convert(N2.sample(rng, n)), N2, seed=1, draws=500) == plain


def spoiling(step, value):
    def spoiled(rng, x):
        moved = step(rng, x)
        moved[rng.random(len(moved)) < 0.001, 1] = value
        return moved

    return spoiled


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (np.inf, "infinite"), (-1e-3, "outside the support")]
)
def test_each_gross_fault_has_its_own_message(value, message):
    target = kit.gamma(2, 2)
    assert (
        message
        in failure(verify.invariance, spoiling(kit.walk(target.log_density, 1), value), target).summary
    )
    assert message in failure(verify.distribution, spoiling(target.sample, value), target).summary


def test_a_draw_that_rounds_onto_the_boundary_is_inside():
    target = kit.gamma(0.005, 2)
    assert (target.sample(np.random.default_rng(0), 1000) == 0).any()
    assert verify.distribution(target.sample, target, seed=1).passed


@KERNEL_CHECKS
def test_never_moving_fails_and_rarely_moving_passes(check):
    result = failure(check, lambda rng, x: x, N2, draws=1000)
    assert (result.summary, result.moves) == ("the kernel never moves.", 0)

    def rare(rng, x):
        return np.where(rng.random((len(x), 1)) < 1e-3, rng.standard_normal(x.shape), x)

    assert check(rare, N2, draws=1000, seed=1).passed
    assert check(rare, N2, resolution=0.1, seed=1).moves > 16


@pytest.mark.parametrize("draws", [32, 33, 100, 257])
def test_any_small_number_of_draws_works(draws):
    assert draws <= verify.invariance(WALK, N2, draws=draws, seed=1).draws <= 64 * draws
    failure(verify.invariance, lambda rng, x: x + 1, N2, draws=draws)
