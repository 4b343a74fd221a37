"""A failure of a sweep names its first wrong update, and a sampler that reseeds itself is told so."""

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure, failures

COVARIANCE = kit.autoregressive(3, 0.7)
PRECISION, TARGET = np.linalg.inv(COVARIANCE), kit.correlated(COVARIANCE)


def update(j, spread=1.0, read=lambda x: x):
    """Of a batch, or of one chain."""

    def step(rng, x):
        seen = read(x)
        mean = seen[..., j] - seen @ PRECISION[j] / PRECISION[j, j]
        x[..., j] = rng.normal(mean, spread / PRECISION[j, j] ** 0.5)
        return x

    return step


def gibbs(wrong=None, lift=lambda step: step):
    return verify.sweep(
        **{name: lift(update(j, 1.15 if name == wrong else 1)) for j, name in enumerate("abc")}
    )


FORMS = {
    "batches": gibbs,
    "updates of one chain": lambda wrong=None: gibbs(wrong, verify.per_chain),
    "a sweep of one chain": lambda wrong=None: verify.per_chain(gibbs(wrong)),
    "carried": lambda wrong=None: verify.Kernel(lambda rng, x: x, gibbs(wrong), lambda x: x),
    "an ensemble": lambda wrong=None: verify.ensemble(gibbs(wrong), walkers=3),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_wrong_update_is_named(form):
    assert verify.invariance(FORMS[form](), TARGET, seed=1, draws=2000).passed
    for wrong in "abc":
        assert (
            failure(verify.invariance, FORMS[form](wrong), TARGET).details[0].endswith(f"wrong is {wrong!r}.")
        )


def test_calibration():
    assert failures(verify.invariance, gibbs(), TARGET, alpha=0.05, draws=500, runs=20) <= 3


def test_other_checks():
    density = verify.Density(TARGET.log_density, start=np.zeros(3))
    assert "'b'" in failure(verify.invariance, gibbs("b"), density).details[0]
    assert "'b'" in failure(verify.detailed_balance, gibbs("b"), TARGET).details[0]
    assert "Each update alone looks right." in failure(verify.detailed_balance, gibbs(), TARGET).details
    assert verify.mixing(gibbs(), TARGET, steps=20, seed=1).passed


def test_the_same_transitions_name_it():
    rows = []
    kernel = verify.sweep(count=lambda rng, x: rows.append(len(x)) or x, wrong=update(1, 1.05))
    result = failure(verify.invariance, kernel, TARGET)
    assert "'wrong'" in result.details[0]
    assert sum(rows) <= result.draws + 128  # two small calls look for reseeding


def test_a_stale_value_between_updates_that_pass_alone():
    def with_cache(x):
        return {"x": x, "cache": x.copy()}

    def first(is_stale):
        def step(rng, state):
            x = update(0)(rng, state["x"])
            return state | {"x": x} if is_stale else with_cache(x)

        return step

    def second(rng, state):
        return with_cache(update(1, read=lambda x: state["cache"])(rng, state["x"]))

    def carried(**updates):
        return verify.Kernel(lambda rng, x: with_cache(x), verify.sweep(**updates), lambda state: state["x"])

    for kernel in (
        carried(first=first(True)),
        carried(second=second),
        carried(first=first(False), second=second),
    ):
        assert verify.invariance(kernel, TARGET, seed=1, draws=10_000).passed
    assert (
        failure(verify.invariance, carried(first=first(True), second=second), TARGET)
        .details[0]
        .endswith("'second'.")
    )

    def lazy(rng, state):
        x = state["x"]
        return state | {"x": np.where(rng.random((len(x), 1)) < 0.5, x, update(0)(rng, x.copy()))}

    result = failure(verify.invariance, carried(second=second, lazy=lazy), TARGET)
    assert result.details[0].endswith("'second', in the second sweep.")


def test_an_update_may_leave_the_law_if_a_later_one_restores_it():
    kernel = verify.sweep(forget=lambda rng, x: 0 * x, draw=lambda rng, x: rng.normal(size=x.shape))
    assert verify.invariance(kernel, stats.norm(), seed=1).passed


def test_the_first_to_return_nan_is_named():
    kernel = verify.sweep(a=update(0), b=lambda rng, x: np.where(x > 2, np.nan, x), c=update(2))
    assert failure(verify.invariance, kernel, TARGET).details[0] == "The first update to return one is 'b'."


MODEL = {"prior": stats.norm(np.zeros(2)), "simulate": lambda rng, theta: rng.normal(theta)}


def conjugate(j, variance=0.5, generator=lambda rng: rng):
    def step(rng, theta, data):
        theta[..., j] = generator(rng).normal(data[..., j] / 2, variance**0.5)
        return theta

    return step


def test_a_posterior():
    assert verify.posterior(verify.sweep(a=conjugate(0), b=conjugate(1)), **MODEL, seed=1).passed
    assert (
        "'b'"
        in failure(verify.posterior, verify.sweep(a=conjugate(0), b=conjugate(1, 0.6)), **MODEL).details[0]
    )


def reseeded(rng):
    return np.random.default_rng(42)


@pytest.mark.parametrize(
    ("check", "arguments", "options"),
    [
        (
            verify.posterior,
            [verify.per_chain(verify.sweep(a=conjugate(0), b=conjugate(1, 0.5, reseeded)))],
            MODEL,
        ),
        (verify.invariance, [lambda rng, x: reseeded(rng).normal(0.6 * x, 0.8), stats.norm()], {}),
        (verify.distribution, [lambda rng, n: TARGET.sample(reseeded(rng), n), TARGET], {}),
        (verify.distribution, [verify.per_draw(lambda rng: reseeded(rng).normal()), stats.norm()], {}),
        (verify.distribution, [lambda rng, n: reseeded(rng).normal(size=n), stats.norm()], {}),
    ],
)
def test_a_sampler_that_reseeds_itself(check, arguments, options):
    assert "reseeds itself" in failure(check, *arguments, **options).hint


def test_another_fault_is_not_blamed_on_reseeding():
    assert (
        "reseeds" not in failure(verify.invariance, kit.walk(TARGET.log_density, 1, power=0.5), TARGET).hint
    )


@pytest.mark.parametrize("updates", [{}, {"a": 3}, {"a": lambda rng, x: None}])
def test_misuse(updates):
    with pytest.raises(verify.UsageError, match=r"by name|whole state"):
        verify.invariance(verify.sweep(**updates), TARGET)


def test_a_collapsed_update_is_not_blamed_for_a_later_one():
    def marginal(rng, x):
        x[:, :2] = TARGET.sample(rng, len(x))[:, :2]
        return x

    kernel = verify.sweep(collapsed=marginal, redraw=update(2), wrong=update(0, 1.1))
    assert "'wrong'" in failure(verify.invariance, kernel, TARGET).details[0]
