import numpy as np
import pytest
from scipy import special, stats

import verify
from tests.exact.kernels import Gaussian, logistic
from verify import exact
from verify.exact import calculus

LAPLACE = verify.Target(
    lambda rng, n: rng.laplace(size=(n, 2)), lambda x: -abs(x).sum(axis=1), lambda x: -np.sign(x)
)
SMOOTH = {
    "logistic": logistic(3),
    "kinked": LAPLACE,
    "badly scaled": Gaussian(4, scales=np.array([1e-6, 1, 1e6, 30])),
    "near an edge": verify.Target(
        lambda rng, n: rng.gamma(0.5, size=(n, 1)),
        lambda x: (-np.log(x) / 2 - x)[:, 0],
        lambda x: -0.5 / x - 1,
    ),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_gradient_finds_one_part_in_a_million(name):
    target = SMOOTH[name]
    assert "Rules out" in exact.gradient(target.grad, target, seed=0).rules_out
    with pytest.raises(verify.Failure, match=r"derivative in x\[\d\]") as caught:
        exact.gradient(lambda x: target.grad(x) * (1 + 1e-6), target, seed=0)
    assert caught.value.result.figure


@pytest.mark.parametrize("hidden", [False, True])
def test_gradient_allows_for_float32(hidden):
    single = Gaussian(5, dtype=np.float32)
    target = single
    if hidden:
        target = verify.Target(Gaussian(5).sample, lambda x: single.log_density(np.float32(x)).astype(float))
    exact.gradient(lambda x: single.grad(np.float32(x)).astype(x.dtype), target, seed=0)
    with pytest.raises(verify.Failure):
        exact.gradient(lambda x: 1.02 * single.grad(x), target, seed=0)


@pytest.mark.parametrize("wrong", [0.0, np.nan])
def test_gradient_that_is_wrong_only_in_a_tail(wrong):
    with pytest.raises(verify.Failure):
        exact.gradient(lambda x: np.where(x > 2.3, wrong, -x), stats.norm(), seed=0)


@pytest.mark.parametrize(
    ("grad", "target", "limit"),
    [
        (lambda x: -x, stats.norm(), 4.5),
        (lambda x: -x, stats.norm(np.zeros(5)), 20),
        (lambda x: 2 / x - 1, stats.gamma(3), 100),
    ],
)
def test_gradient_that_is_clipped_beyond_all_the_draws(grad, target, limit):
    assert exact.gradient(grad, target, seed=0).passed
    with pytest.raises(verify.Failure):
        exact.gradient(lambda x: np.clip(grad(x), -limit, limit), target, seed=0)


@pytest.mark.parametrize("guard", [0, 1e-15])
def test_a_density_that_loses_its_digits_far_out_is_no_fault(guard):
    def log_density(x):
        return np.log(special.expit(x) * (1 - special.expit(x)) + guard).sum(axis=1)

    target = verify.Target(logistic(2).sample, log_density)
    assert exact.gradient(logistic(2).grad, target, seed=0).passed
    assert exact.integrator(leapfrog(logistic(2).grad), target, seed=0).passed
    assert exact.conditional(lambda x: stats.logistic(), target, 0, seed=0).passed


def test_kinks_in_float32_are_no_fault():
    target = verify.targets.Laplace(dimension=3, correlation=0.5, location=(30.0,), dtype="float32")
    assert exact.gradient(target.grad, target, seed=1).passed  # a kink spoils one point and its first twin
    with pytest.raises(verify.Failure):
        exact.gradient(lambda x: 1.3 * target.grad(x), target, seed=1)


def test_gradient_of_a_discrete_law_is_undecided():
    with pytest.raises(verify.Undecided, match="not continuous"):
        exact.gradient(lambda x: x, stats.poisson(3), seed=0)


def leapfrog(grad, steps=3, first=0.5, friction=0.0, mass=1.0):
    def integrate(x, p, h):
        for _ in range(steps):
            p += first * h * grad(x)
            x += h * p / mass
            p = (1 - friction) * p + (1 - first) * h * grad(x)
        return x, p

    return integrate


def yoshida(grad):
    outer = 1 / (2 - 2 ** (1 / 3))
    step = leapfrog(grad, steps=1)
    return lambda x, p, h: step(*step(*step(x, p, outer * h), (1 - 2 * outer) * h), outer * h)


def warped(integrate):
    """Reversible, since the warp is undone and does not touch the momentum, but it does not keep volume."""

    def conjugate(x, p, h):
        x, p = integrate(np.sinh(x), p, h)
        return np.arcsinh(x), p

    return conjugate


@pytest.mark.parametrize(
    "target", [logistic(3), LAPLACE, Gaussian(3, dtype=np.float32), SMOOTH["badly scaled"]]
)
def test_leapfrog_passes(target):
    assert exact.integrator(leapfrog(target.grad), target, seed=0).passed


def test_integrator_options():
    target = logistic(2)
    exact.integrator(yoshida(target.grad), target, order=4, seed=0)
    exact.integrator(leapfrog(target.grad, mass=4), target, momentum=stats.norm([0, 0], 2), seed=0)
    exact.integrator(leapfrog(target.grad, steps=100), target, step_size=1.0, seed=0)
    with pytest.raises(verify.Failure, match="not accurate to order 4"):
        exact.integrator(leapfrog(target.grad), target, order=4, seed=0)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda grad: leapfrog(grad, first=0.5 + 1e-6), "not reversible"),
        (lambda grad: leapfrog(grad, friction=1e-6), "not reversible"),
        (lambda grad: warped(leapfrog(grad)), "does not keep volume"),
        (lambda grad: leapfrog(lambda x: (1 + 1e-6) * grad(x)), "not accurate to order 2"),
        (lambda grad: leapfrog(lambda x: -grad(x)), "not accurate to order 2"),
        (lambda grad: lambda x, p, h: (x, p), "never moves"),
    ],
)
def test_integrator_faults(fault, message):
    with pytest.raises(verify.Failure, match=message):
        exact.integrator(fault(logistic(2).grad), logistic(2), seed=0)


def test_integrator_with_a_force_that_is_clipped_beyond_all_the_draws():
    assert exact.integrator(leapfrog(np.negative), stats.norm(), seed=0).passed
    with pytest.raises(verify.Failure, match="not accurate"):
        exact.integrator(leapfrog(lambda x: np.clip(-x, -5, 5)), stats.norm(), seed=0)


def test_jacobians_are_taken_a_few_rows_at_a_time(monkeypatch):
    monkeypatch.setattr(calculus, "_MOST_ENTRIES", 20)
    points, sizes = np.random.default_rng(0).normal(size=(10, 2)), set()
    values, _ = calculus.log_determinants(
        lambda x: sizes.add(len(x)) or np.exp(x), points, 0 * points + 1e-15, 8
    )
    assert values == pytest.approx(points.sum(axis=1))
    assert max(sizes) <= 5


def test_newton_solves_each_row_that_has_a_root():
    # Undamped steps on arctan diverge from 3, and arctan never reaches 2.
    z, goals = np.full((3, 1), 3.0), np.array([[0.0], [1.0], [2.0]])
    with np.errstate(all="ignore"):
        z, y = calculus.newton(
            np.arctan, (z, np.arctan(z), None), goals, np.full(1, 1e-10), np.ones(1), 2e-16
        )
    assert z[:2] == pytest.approx(np.tan(goals[:2]), abs=1e-9)
    assert y == pytest.approx(np.arctan(z))


@pytest.mark.parametrize("bounds", [(-5, 5), (-np.inf, 9)])
def test_conditional_that_is_truncated_beyond_all_the_draws(bounds):
    target = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])
    assert exact.conditional(lambda x: stats.norm(0.6 * x[1], 0.8), target, 0, seed=0).passed
    with pytest.raises(verify.Failure, match="by -inf"):
        exact.conditional(lambda x: stats.truncnorm(*bounds, 0.6 * x[1], 0.8), target, 0, seed=0)


def test_a_density_that_omits_its_bounds_is_not_followed_past_them():
    law = stats.truncnorm(-1, 2)
    target = verify.Target(
        lambda rng, n: law.rvs((n, 2), random_state=rng), lambda x: -(x * x).sum(axis=1) / 2
    )
    assert exact.conditional(lambda x: law, target, 0, seed=0).passed


def test_conditional_variance_to_one_part_in_a_million():
    target = Gaussian(10)

    def law_given(error):
        row = target.precision[3]
        return lambda x: stats.norm(x[3] - (x - target.mean) @ row / row[3], np.sqrt((1 + error) / row[3]))

    exact.conditional(law_given(0), target, 3, seed=0)
    with pytest.raises(verify.Failure, match="joint log density by"):
        exact.conditional(law_given(1e-6), target, 3, seed=0)


def test_conditional_by_name_in_a_mixed_model():
    def sample(rng, n):
        rate = rng.gamma(2, size=n)
        return {"rate": rate, "count": rng.poisson(rate)}

    model = verify.Target(
        sample, lambda x: stats.gamma.logpdf(x["rate"], 2) + stats.poisson.logpmf(x["count"], x["rate"])
    )
    exact.conditional(lambda x: stats.gamma(2 + x["count"], scale=1 / 2), model, "rate", seed=0)
    exact.conditional(lambda x: stats.poisson(x["rate"]), model, "count", seed=0)
    with pytest.raises(verify.Failure):
        exact.conditional(lambda x: stats.gamma(2 + x["count"], scale=2), model, "rate", seed=0)


def test_conditional_of_a_block_and_its_support():
    target = stats.norm([0, 1, 2])
    exact.conditional(lambda x: stats.multivariate_normal([0, 2]), target, [0, 2], seed=0)
    with pytest.raises(verify.Failure):
        exact.conditional(lambda x: stats.truncnorm(-2, 2), target, 0, seed=0)
    with pytest.raises(verify.Failure):
        exact.conditional(lambda x: stats.norm(), stats.truncnorm([-1, -1], 1), 0, seed=0)


@pytest.mark.parametrize(
    ("proposal", "density", "tight"),
    [
        (stats.cauchy(), stats.norm(), np.log(2 * np.pi / np.e) / 2),
        (stats.expon(), lambda x: np.where(x > 0, -(x**2) / 2, -np.inf), 0.5),
        (stats.uniform(), stats.beta(1, 3), np.log(3)),
        (stats.norm(np.zeros(6), 1.5), stats.norm(np.zeros(6)), 6 * np.log(1.5)),
        (stats.randint(0, 11), stats.binom(10, 0.5), np.log(11 * 252 / 1024)),
    ],
)
def test_envelope_is_searched_for_its_worst_point(proposal, density, tight):
    exact.envelope(proposal, density, log_bound=tight, seed=0)
    with pytest.raises(verify.Failure, match="needs log_bound"):
        exact.envelope(proposal, density, log_bound=tight - 1e-6, seed=0)


def test_envelope_with_a_light_tail_or_a_short_support():
    with pytest.raises(verify.Failure):
        exact.envelope(stats.norm(0, 0.99), stats.norm(), log_bound=2, seed=0)
    with pytest.raises(verify.Failure, match="never goes there"):
        exact.envelope(stats.uniform(-6, 12), lambda x: -(x**2) / 2, log_bound=5, seed=0)


def box_muller(u, error=0.0):
    radius, angle = np.sqrt(-2 * np.log(u[:, 0])), 2 * np.pi * (1 - error) * u[:, 1]
    return radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)


@pytest.mark.parametrize(
    ("function", "law"),
    [
        (lambda u, error: -np.log1p(-u) / (2 + 2 * error), stats.expon(scale=0.5)),
        (lambda u, error: -np.log(u) * (1 + error), stats.expon()),
        (lambda u, error: special.ndtri(u) + error, stats.Normal()),
        (lambda u, error: np.tan(np.pi * u) * (1 + error), stats.cauchy()),
        (lambda u, error: np.ceil(np.log(u) / np.log(0.7 + error)), stats.geom(0.3)),
        (box_muller, stats.multivariate_normal([0, 0])),
    ],
)
def test_transform_to_one_part_in_a_million(function, law):
    exact.transform(lambda u: function(u, 0), law, seed=0)
    with pytest.raises(verify.Failure, match="does not follow its law"):
        exact.transform(lambda u: function(u, 3e-6), law, seed=0)


@pytest.mark.parametrize(
    ("function", "law"),
    [(lambda u: -np.log(abs(2 * u - 1)), stats.expon()), (lambda u: abs(special.ndtri(u)), stats.norm())],
)
def test_a_folded_transform_is_undecided_whether_right_or_wrong(function, law):
    with pytest.raises(verify.Undecided, match=r"verify\.distribution"):
        exact.transform(function, law, seed=0)


def test_a_transform_that_is_clipped_beyond_all_the_draws():
    with pytest.raises(verify.Undecided, match="clipped"):
        exact.transform(lambda u: box_muller(u).clip(-5, 5), stats.multivariate_normal([0, 0]), seed=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exact.gradient(lambda x: x.sum(axis=1), logistic(2)), "grad returned shape"),
        (lambda: exact.gradient(logistic(2), lambda x: x), "not a function"),
        (lambda: exact.integrator(lambda x, p, h: x, logistic(2)), "position and the momentum"),
        (lambda: exact.integrator(leapfrog(abs), logistic(2), step_size=-1), "step_size=-1"),
        (lambda: exact.integrator(leapfrog(abs), logistic(2), momentum=stats.norm()), "same dimension"),
        (lambda: exact.conditional(lambda x: stats.norm(), logistic(2), 2), "index=2"),
        (lambda: exact.conditional(lambda x: stats.norm(), logistic(2), [0, 1]), "2 coordinates"),
        (lambda: exact.envelope(stats.norm(), stats.norm(), log_bound=np.nan), "log_bound=nan"),
        (lambda: exact.transform(np.log, logistic(1)), "normalised"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(verify.UsageError, match=message):
        call()


def three_leaps(grad):
    def integrate(x, p, step_size):
        for _ in range(3):
            x = x + step_size * (p := p + step_size / 2 * grad(x))
            p = p + step_size / 2 * grad(x)
        return x, p

    return integrate


LOCATED = {
    "gradient": lambda mean, seed: exact.gradient(lambda x: mean - x, stats.norm(5.3), seed=seed),
    "transform": lambda mean, seed: exact.transform(
        lambda u: mean + stats.norm.ppf(u), stats.norm(5.3), seed=seed
    ),
    "integrator": lambda mean, seed: exact.integrator(
        three_leaps(lambda x: mean - x), stats.norm(5.3), seed=seed
    ),
    "conditional": lambda mean, seed: exact.conditional(
        lambda x: stats.norm(mean + np.float32(0.6) * x[1], 0.8),
        stats.multivariate_normal([5.3, 0], [[1, 0.6], [0.6, 1]]),
        index=0,
        seed=seed,
    ),
}


@pytest.mark.parametrize("check", LOCATED)
def test_a_location_in_float32_is_no_fault(check):
    for seed in range(3):
        LOCATED[check](np.float32(5.3), seed)
    with pytest.raises(verify.Failure):
        LOCATED[check](5.3001, 0)


def test_guards_against_underflow_are_no_fault():
    def step(rng, x):
        y = x + 0.8 * rng.standard_normal(x.shape)
        return np.where(rng.random(x.shape) < (stats.norm.pdf(y) + 1e-12) / (stats.norm.pdf(x) + 1e-12), y, x)

    for seed in range(3):
        exact.gradient(lambda x: 2 / (x + 1e-8) - 1, stats.gamma(3), seed=seed)
        exact.gradient(lambda x: -x / (1 + 1e-12 / stats.norm.pdf(x)), stats.norm(), seed=seed)
    assert exact.detailed_balance(step, stats.norm(), seed=0).passed
