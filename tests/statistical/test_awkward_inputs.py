"""Each awkward input under each check: the correct sampler passes, and its faulty twin fails."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.special import softmax, xlog1py, xlogy

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure
from verify.core import states
from verify.targets.laws import as_target


@dataclass(frozen=True)
class Case:
    """`draw(rng, n, dial)` is a law for each dial, and `own` draws the same as a user's code would."""

    draw: Callable
    log_density: Callable | None = None
    own: Callable | None = None
    shares_a_choice: bool = False
    space: str | None = None

    def sampler(self, dial):
        return lambda rng, n: (self.own or self.draw)(rng, n, dial)

    def kernel(self, dial):
        def step(rng, x, *data):
            rows = states.length(x)
            kept = np.full(rows, rng.random() < 0.2) if self.shares_a_choice else rng.random(rows) < 0.2
            fresh = states.as_batch_like(self.sampler(dial)(rng, rows), x, "draw")
            return states.map_arrays(lambda old, new: np.where(kept, old.T, new.T).T, x, fresh)

        return step

    @property
    def target(self):
        return verify.Target(lambda rng, n: self.draw(rng, n, 1), self.log_density)

    @cached_property
    def density(self):
        if self.log_density is None or self.space == "a plane":
            pytest.skip("the case has no density on a listed space")
        start = states.take(self.target.sample(np.random.default_rng(0), 2), 0)
        return verify.Density(self.log_density, start=start, space=self.space)


def normal(rng, n, dial):
    return rng.normal(dial, 1, (n, 2))


def normal_density(x):
    return -((x.reshape(len(x), -1) - 1) ** 2).sum(axis=1) / 2


def ratio_of_gammas(rng, n, dial):
    first, second = rng.standard_gamma([[[0.2 * dial**3]], [[0.2]]], (2, n, 2), dtype="f4")
    return first / (first + second)


def last_share_by_difference(rng, n, dial):
    shares = rng.dirichlet([0.3 * dial, 0.3, 0.3], n).astype("f4")
    shares[:, -1] = np.maximum(1 - shares[:, :-1].sum(axis=1), 0)
    return shares


def pinned(rng, n, dial):
    walk = rng.normal(size=(n, 4)).cumsum(axis=1)
    return walk - np.arange(1, 5) / 4 * walk[:, -1:] + [dial, 0, 0, 0]


def centred(rng, n, dial):
    steps = rng.normal(size=(n, 4))
    return (steps - steps.mean(axis=1, keepdims=True)).cumsum(axis=1) + np.array([dial, 0, 0, 0])


def with_total(rng, n, dial):
    shares = rng.dirichlet([2 * dial, 2, 2], n)
    return np.c_[shares, 1 / (shares / 3).sum(axis=1)]


CASES = {
    "float32": Case(normal, normal_density, lambda *given: normal(*given).astype("f4")),
    "float16": Case(normal, None, lambda *given: normal(*given).astype("f2")),
    "a float32 target": Case(lambda *given: normal(*given).astype("f4"), normal_density, normal),
    "float32 as float64, with an atom": Case(
        lambda *given: np.maximum(normal(*given), 0.3),
        own=lambda *given: np.maximum(normal(*given), 0.3).astype("f4").astype(float),
    ),
    "float32 that underflows": Case(
        lambda rng, n, dial: rng.gamma(0.03 * dial**3, size=(n, 2)),
        own=lambda rng, n, dial: rng.standard_gamma(0.03 * dial**3, (n, 2), dtype="f4"),
    ),
    "one number": Case(lambda *given: normal(*given)[:, 0], normal_density),
    "matrices": Case(lambda rng, n, dial: rng.normal(dial, 1, (n, 2, 2)), normal_density),
    "a nested dict": Case(
        lambda rng, n, dial: {"a": normal(rng, n, dial), "b": {"c": rng.poisson(2, n)}},
        lambda x: normal_density(x["a"]) + stats.poisson.logpmf(x["b"]["c"], 2),
    ),
    "lists": Case(normal, normal_density, lambda *given: normal(*given).tolist()),
    "a shared choice": Case(normal, normal_density, shares_a_choice=True),
    "a shared choice in float32": Case(
        normal, own=lambda *given: normal(*given).astype("f4"), shares_a_choice=True
    ),
    "a child generator": Case(normal, own=lambda rng, n, dial: normal(rng.spawn(1)[0], n, dial)),
    "counts": Case(
        lambda rng, n, dial: rng.poisson(dial, (n, 2)), lambda x: stats.poisson.logpmf(x, 1).sum(1)
    ),
    "booleans": Case(
        lambda rng, n, dial: rng.random((n, 3)) < 0.3 * dial, lambda x: x.sum(axis=1) * np.log(3 / 7)
    ),
    "one-hot floats": Case(
        lambda rng, n, dial: np.eye(3)[rng.choice(3, n, p=[0.3 * dial, 0.6 - 0.3 * dial, 0.4])],
        lambda x: stats.multinomial.logpmf(x, 1, [0.3, 0.3, 0.4]),
        space="one_hot",
    ),
    "poles at both ends in float32": Case(
        lambda rng, n, dial: rng.beta(0.2 * dial**3, 0.2, (n, 2)),
        lambda x: np.where((x >= 0) & (x <= 1), xlogy(-0.8, x) + xlog1py(-0.8, -x), -np.inf).sum(axis=1),
        ratio_of_gammas,
    ),
    "a sparse simplex in float32": Case(
        lambda rng, n, dial: rng.dirichlet([0.3 * dial, 0.3, 0.3], n),
        as_target(stats.dirichlet([0.3] * 3)).log_density,
        last_share_by_difference,
        space="simplex",
    ),
    "vertices that are one unit off in float32": Case(
        lambda rng, n, dial: rng.dirichlet([0.1 * dial**3, 0.2, 3], n),
        own=lambda rng, n, dial: np.minimum(
            rng.dirichlet([0.1 * dial**3, 0.2, 3], n).astype("f4"), 1 - 2**-24
        ),
    ),
    "a sharp softmax in float32": Case(
        lambda rng, n, dial: softmax(rng.normal([8 * dial - 8, 0, 0, 0], 8, (n, 4)), axis=1),
        own=lambda rng, n, dial: softmax(rng.normal([8 * dial - 8, 0, 0, 0], 8, (n, 4)).astype("f4"), axis=1),
    ),
    "1e-16 for 0": Case(pinned, own=centred),
    "0 for 1e-16": Case(centred, own=pinned),
    "a constant with rounding error": Case(
        with_total, own=lambda rng, n, dial: np.c_[with_total(rng, n, dial)[:, :3], np.full(n, 3.0)]
    ),
    "a flat subspace in float32": Case(
        lambda *given: normal(*given) @ [[1, 0, 0.3], [0, 1, 0.7]],
        stats.multivariate_normal([1, 1, 1], [[1, 0, 0.3], [0, 1, 0.7], [0.3, 0.7, 0.58]], True).logpdf,
        lambda *given: normal(*given).astype("f4") @ np.array([[1, 0, 0.3], [0, 1, 0.7]], "f4"),
        space="a plane",
    ),
}


def is_high(case, dial):
    """Estimates a quantile's level, found on a fixed grid of the law's own draws."""
    first = states.coordinates(case.target.sample(np.random.default_rng(0), 400_000))[0]
    threshold = np.quantile(first, 0.55) * (1 + 1e-3)

    def estimate(rng, n):
        x = case.kernel(dial)(rng, case.target.sample(rng, n))
        return states.coordinates(x)[0] > threshold

    return estimate, (first > threshold).mean()


def estimator(case, dial, **options):
    estimate, mean = is_high(case, dial)
    return verify.estimator(estimate, mean=mean, bounds=(0, 1), **options)


def mixing(case, dial, **options):
    return verify.mixing(
        case.kernel(1), case.target, steps=3 if dial == 1 else 1, **options | {"draws": 9000}
    )


def self_consistency(case, dial, **options):
    if case.log_density is None:
        pytest.skip("the case has no density")
    return verify.self_consistency(verify.Target(case.sampler(dial), case.log_density), **options)


def posterior(case, dial, **options):
    return verify.posterior(
        case.kernel(dial),
        prior=case.target,
        simulate=lambda rng, theta: rng.random(states.length(theta)),
        **options,
    )


CHECKS = {
    "distribution": lambda case, dial, **options: verify.distribution(
        case.sampler(dial), case.target, **options
    ),
    "invariance": lambda case, dial, **options: verify.invariance(case.kernel(dial), case.target, **options),
    "detailed_balance": lambda case, dial, **options: verify.detailed_balance(
        case.kernel(dial), case.target, **options
    ),
    "distribution with a density": lambda case, dial, **options: verify.distribution(
        case.sampler(dial), case.density, **options
    ),
    "invariance with a density": lambda case, dial, **options: verify.invariance(
        case.kernel(dial), case.density, **options
    ),
    "mixing": mixing,
    "posterior": posterior,
    "estimator": estimator,
    "self_consistency": self_consistency,
}


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("case", CASES)
def test_every_check_on_every_input(case, check):
    assert CHECKS[check](CASES[case], 1, seed=1, draws=20_000).passed
    failure(CHECKS[check], CASES[case], 1.4, draws=20_000)


@pytest.mark.parametrize("check", CHECKS)
def test_floating_point_errors_set_to_raise(check):
    with np.errstate(all="raise"):
        assert CHECKS[check](CASES["float32"], 1, seed=1, draws=2000).passed
        failure(CHECKS[check], CASES["float32"], 1.4, draws=2000)


def test_the_sampler_keeps_the_users_floating_point_settings():
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        verify.invariance(lambda rng, x: x / 0, stats.norm())


def test_a_step_may_write_a_number_into_its_dict():
    def step(rng, theta, y):
        theta["mu"] = rng.normal(y.sum() / 6, 6**-0.5)
        return theta

    assert verify.posterior(
        verify.per_chain(step),
        prior=lambda rng, n: {"mu": rng.normal(size=n)},
        simulate=lambda rng, theta: rng.normal(theta["mu"][:, None], 1, (len(theta["mu"]), 5)),
        seed=1,
        draws=500,
    ).passed


def test_data_frames_are_read_by_name():
    def frames(*names):
        return lambda rng, n: pd.DataFrame({"size": rng.normal(size=n), "flag": rng.random(n) < 0.3})[
            list(names)
        ]

    target = verify.Target(frames("size", "flag"))
    assert verify.distribution(frames("flag", "size"), target, seed=1, draws=2000).passed
    assert verify.invariance(
        lambda rng, x: frames("flag", "size")(rng, len(x)), target, seed=1, draws=2000
    ).passed
    failure(
        verify.distribution, lambda rng, n: target.sample(rng, n).set_axis(["flag", "size"], axis=1), target
    )


def test_a_density_that_refuses_rounding_errors_is_no_judge_of_the_support():
    def centred(rng, n):
        return (z := rng.standard_normal((n, 5), dtype="f4")) - z.mean(axis=1, keepdims=True)

    law = stats.multivariate_normal(np.zeros(5), np.eye(5) - 0.2, allow_singular=True)
    assert verify.distribution(centred, law, seed=1).passed
    failure(verify.distribution, lambda rng, n: centred(rng, n) + 0.001, law)


def test_a_floor_under_the_shares_of_a_simplex_is_a_fault():
    def floored(rng, n):
        shares = np.maximum(rng.dirichlet([0.1] * 4, n), 1e-9)
        return shares / shares.sum(axis=1, keepdims=True)

    failure(verify.distribution, floored, stats.dirichlet([0.1] * 4))


def test_a_small_unit_beside_a_large_one_is_not_rounding():
    def drawing(scale):
        return lambda rng, n: rng.normal(0, [1e4, scale], (n, 2)).astype("f4")

    failure(verify.distribution, drawing(1.1e-5), verify.Target(drawing(1e-5)))


@pytest.mark.parametrize("log_likelihood", [None, lambda tau, y: stats.norm.logpdf(y, 0, tau**-0.5)])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_prior_that_underflows_is_not_the_steps_fault(log_likelihood):
    with pytest.raises(verify.UsageError, match="too extreme"):
        verify.posterior(
            lambda rng, tau, y: rng.gamma(0.505, 1 / (0.005 + y * y / 2)) + 0 * y,
            prior=lambda rng, n: rng.gamma(0.005, 200, n),
            simulate=lambda rng, tau: rng.normal(size=len(tau)) / np.sqrt(tau),
            log_likelihood=log_likelihood,
            seed=1,
        )


def test_data_that_round_onto_their_mean_are_not_the_steps_fault():
    def model(shape):
        return {
            "prior": lambda rng, n: np.c_[rng.normal(5, 1, n), 1 / rng.gamma(shape, 1, n)],
            "simulate": lambda rng, t: rng.normal(t[:, :1], t[:, 1:] ** -0.5, (len(t), 6)),
            "updates": 1,
        }

    def stepping(shape, error=0):
        def step(rng, theta, y):
            # A Metropolis step on the log precision.
            def height(precision):
                squares = ((y - theta[:, :1]) ** 2).sum(axis=1)
                return (3 + error - shape) * np.log(precision) - 1 / precision - precision * squares / 2

            proposal = theta * np.exp(rng.standard_normal(theta.shape) * [0, 1])
            return kit.accept(rng, theta, proposal, height(proposal[:, 1]) - height(theta[:, 1]))

        return step

    assert verify.posterior(stepping(2), seed=1, **model(2)).passed
    failure(verify.posterior, stepping(2, error=0.5), **model(2))
    with pytest.raises(verify.UsageError, match="round onto each other"):
        verify.posterior(stepping(0.03), seed=1, **model(0.03))


def test_a_float32_sigmoid_that_skips_values_near_one_does_not_repeat_itself():
    def logits(rng, n):
        return ((rng.logistic(size=n) + 2.1) / 0.3).clip(-80, 15)

    target = verify.Target(lambda rng, n: special.expit(logits(rng, n)).astype("f4"))
    result = verify.distribution(
        lambda rng, n: 1 / (1 + np.exp(-logits(rng, n).astype("f4"))), target, seed=1, draws=100_000
    )
    assert result.passed
