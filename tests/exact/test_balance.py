import json

import numpy as np
import pytest
from scipy import special, stats

import verify
from tests.exact import cases, kernels, opaque_kernels
from verify import exact


def verdict(kernel, target, **options):
    try:
        return exact.detailed_balance(kernel, target, seed=0, **options).verdict
    except (verify.Failure, verify.Undecided) as outcome:
        return outcome.result.verdict


@pytest.mark.parametrize("name", kernels.DECIDABLE)
def test_one_part_in_a_million_beside_its_correct_twin(name):
    assert verdict(*kernels.DECIDABLE[name](0), pairs=6) == "passed"
    assert verdict(*kernels.DECIDABLE[name](1e-6)) == "failed"


@pytest.mark.parametrize(
    "build", [kernels.mala, kernels.gibbs, lambda error: kernels.walk(error, dimension=10)]
)
def test_a_failure_in_ten_dimensions_gives_the_points_and_the_ratio(build):
    assert exact.detailed_balance(*build(0), seed=0).rules_out
    with pytest.raises(
        verify.Failure, match=r"x = \[.*\]\n  y = \[.*\]\n.* is 1 [+-] \S+e-0\d times"
    ) as caught:
        exact.detailed_balance(*build(1e-6), seed=0)
    assert caught.value.result.draws < 2_500
    assert json.dumps(caught.value.result.figure, allow_nan=False)


def test_the_ratio_is_the_one_that_the_algebra_gives():
    """Accepting every move of a symmetric walk leaves the ratio p(x) / p(y)."""
    with pytest.raises(verify.Failure) as caught:
        exact.detailed_balance(lambda rng, x: rng.normal(x), stats.norm(), seed=0)
    x, y = (float(line[5:-1]) for line in caught.value.result.details[:2])
    there, back = caught.value.result.figure["series"].values()
    assert there[0] / back[0] == pytest.approx(np.exp((y**2 - x**2) / 2), rel=1e-4)


MUST_PASS = {
    "short trajectories",
    "trajectories on a line",
    "trajectories on a normal",
    "reflection",
    "wrapping",
    "cubic noise",
    "rounded noise",
    "whole steps",
    "fixed direction",
    "delayed_acceptance",
    "barker_proposal",
    "folded_with_summed_density",
    "state_dependent_mixture",
    "multinomial_trajectory",
    "with_the_math_module",
    "one_uniform_for_two_choices",
    "hidden_float32",
    "huge_constant",
}
MUST_FAIL = {"lopsided uniform", "only uphill", "never rejects"}


@pytest.mark.parametrize("name", opaque_kernels.REVERSIBLE)
def test_a_reversible_kernel_passes_unless_it_is_opaque(name):
    allowed = {"passed"} if name in MUST_PASS else {"passed", "undecided"}
    assert verdict(*opaque_kernels.REVERSIBLE[name](), pairs=6) in allowed


@pytest.mark.parametrize("name", opaque_kernels.IRREVERSIBLE)
def test_an_irreversible_kernel_fails_unless_it_is_opaque(name):
    assert verdict(*opaque_kernels.IRREVERSIBLE[name]()) == ("failed" if name in MUST_FAIL else "undecided")


@pytest.mark.parametrize(("high", "expected"), [(1, "passed"), (1.00001, "failed"), (0.999, "failed")])
def test_the_ends_of_bounded_noise(high, expected):
    step = kernels.walk(0, lambda rng, shape: rng.uniform(-1, [1, high], shape))
    assert verdict(*step, pairs=2) == expected


@pytest.mark.parametrize(("bound", "expected"), [(np.inf, "passed"), (5, "failed")])
def test_a_bound_beyond_all_the_draws(bound, expected):
    def step(rng, x):
        y = rng.normal(x)
        return np.where((np.log(rng.random(x.shape)) < (x * x - y * y) / 2) & (abs(y) < bound), y, x)

    def counting(rng, k):
        new = k + rng.choice([-1, 1], k.shape)
        return np.where(
            (rng.random(k.shape) < np.where(new > k, 4 / new, k / 4)) & (new <= 3 * bound), new, k
        )

    assert verdict(step, stats.norm()) == verdict(counting, stats.poisson(4)) == expected


@pytest.mark.parametrize(("bound", "expected"), [(np.inf, "passed"), (5, "undecided")])
def test_an_inverse_distribution_function_that_stops_short(bound, expected):
    lost = special.ndtr(-bound)
    assert (
        verdict(lambda rng, x: special.ndtri(rng.uniform(lost, 1 - lost, x.shape)), stats.norm()) == expected
    )


def test_a_fixed_order_sweep_is_not_reversible():
    assert verdict(*kernels.gibbs_in_order(0)) == "passed"
    assert verdict(*kernels.gibbs_in_order(0, 1)) == "failed"


def test_every_branch_is_compared_even_if_there_are_more_than_pairs():
    target = kernels.Gaussian(12)
    updates = [kernels.gibbs_update(target, 1e-6 * (i == 11)) for i in range(12)]
    step = verify.per_chain(lambda rng, x: updates[(i := rng.integers(12))](rng, x, i))
    assert verdict(step, target, pairs=2) == "failed"


def test_a_state_that_is_only_rounded_has_stayed():
    step, target = kernels.log_walk(0)
    assert verdict(lambda rng, x: np.exp(np.log(step(rng, x))), target) == "passed"


def test_a_fault_confined_to_a_tail():
    def log_hastings(x, y):
        return 1e-3 * (x[:, 0] > 4)

    step = kernels.hastings(kernels.logistic(2), lambda rng, x: rng.normal(x), log_hastings)
    assert verdict(*step) == "failed"


def _walk_with_a_barrier(log_factor, dimension=1):
    """`log_factor` of the first coordinates of a move scales its acceptance probability."""
    target = kernels.logistic(dimension)

    def step(rng, x):
        y = x + 0.7 * rng.normal(size=x.shape)
        ratio = np.minimum(target.log_density(y) - target.log_density(x), 0) + log_factor(x[:, 0], y[:, 0])
        return np.where((np.log(rng.random(len(x))) < ratio)[:, None], y, x)

    return step, target


@pytest.mark.parametrize(("edge", "dimension"), [(0, 1), (2, 1), (4, 1), (3, 5)])
def test_a_region_that_is_entered_and_never_left(edge, dimension):
    kernel = _walk_with_a_barrier(lambda x, y: np.where(x > edge, -np.inf, 0), dimension)
    with pytest.raises(verify.Failure, match="never leaves"):
        exact.detailed_balance(*kernel, seed=0)


@pytest.mark.parametrize("log_factor", [-25, -600, -1e4, -np.inf])
def test_a_region_that_is_as_hard_to_enter_as_to_leave(log_factor):
    assert verdict(*_walk_with_a_barrier(lambda x, y: np.where((x > 2) | (y > 2), log_factor, 0))) == "passed"


def test_a_region_left_only_through_a_narrow_door_does_not_fail():
    def log_factor(x, y):
        return np.where((np.maximum(x, y) > 1) & (abs(np.minimum(x, y) - 0.9) > 1e-4), -np.inf, 0)

    assert verdict(*_walk_with_a_barrier(log_factor)) != "failed"


def test_float32_is_decided_at_its_own_precision():
    target = kernels.logistic(3, dtype=np.float32)
    assert verdict(*kernels.crank_nicolson(0, target)) == "passed"
    assert verdict(*kernels.crank_nicolson(1e-2, target)) == "failed"


def _langevin(size, error):
    def mean(x):
        return x - size * size / 2 * x

    def step(rng, x):
        y = mean(x) + size * rng.normal(size=x.shape)
        ratio = (x * x - y * y) / 2 + (1 + error) * ((y - mean(x)) ** 2 - (x - mean(y)) ** 2) / (
            2 * size * size
        )
        return np.where(np.log(rng.random(x.shape)) < ratio, y, x)

    return step


def _autoregression(size, error):
    return lambda rng, x: np.sqrt(1 - size * size) * x + size * (rng.normal(size=x.shape) * (1 + error))


@pytest.mark.parametrize(
    ("build", "size"), [(_langevin, 0.7), (_autoregression, 0.3), (_autoregression, 0.01)]
)
def test_a_float32_step_size_on_float64_states(build, size):
    assert verdict(build(np.float32(size), 0), stats.norm()) == "passed"
    assert verdict(lambda rng, x: build(np.float32(size), 0)(rng, x), stats.norm()) == "passed"
    assert verdict(build(np.float32(size), 0.05), stats.norm()) == "failed"
    assert verdict(build(size, 1e-6), stats.norm()) == "failed"


@pytest.mark.parametrize(("error", "expected"), [(0, "passed"), (1e-6, "failed")])
def test_a_float32_that_decides_nothing_changes_no_verdict(error, expected):
    step, held, trace = _langevin(0.7, error), np.float32(0.3), []

    def logging(rng, x):
        y = step(rng, x)
        trace.append((held * y).astype(np.float32))
        return y

    assert verdict(logging, stats.norm(), pairs=8) == expected


def test_rtol_settles_an_imbalance_that_a_float32_out_of_sight_could_cause():
    coarse = stats.logistic(0, np.float32(0.3))

    def step(rng, x):
        y = x + 0.3 * rng.normal(size=x.shape)
        return np.where(np.log(rng.random(x.shape)) < np.diff(coarse.logpdf([x, y]), axis=0)[0], y, x)

    verdicts = [verdict(step, stats.logistic(0, 0.3), pairs=2, rtol=rtol) for rtol in (None, 1e-6, 1e-12)]
    assert verdicts == ["undecided", "passed", "failed"]


@pytest.mark.parametrize("source", opaque_kernels.foreign_uniforms())
def test_foreign_randomness_is_undecided(source):
    uniform, reason = opaque_kernels.foreign_uniforms()[source]
    step = kernels.walk(
        0, accepts=lambda rng, ratios: np.array([np.log(uniform(rng)) < one for one in ratios])
    )
    with pytest.raises(verify.Undecided, match=reason) as caught:
        exact.detailed_balance(*step, seed=0, pairs=4)
    assert "verify.detailed_balance" in caught.value.result.hint


@pytest.mark.parametrize("first", range(0, 100, 10))
def test_generated_kernels_never_fail(first):
    for number in range(first, first + 10):
        kind, _, result = cases.run(number, pairs=4)
        assert result.verdict == "passed" or (result.verdict == "undecided" and kind in cases.NO_FAULT), (
            number
        )


def test_a_sampler_may_keep_the_generator_that_it_is_given():
    step, target = kernels.walk(0)
    kept = {}

    def keeping(rng, x):
        kept["rng"] = rng
        return step(kept["rng"], x)

    assert [verdict(keeping, target, pairs=2) for _ in range(2)] == ["passed", "passed"]


def test_a_seed_repeats_the_check():
    first, second = (exact.detailed_balance(*kernels.log_walk(0), seed=7, pairs=4) for _ in range(2))
    assert first == second


def test_forms_with_more_state_are_undecided():
    step, target = kernels.walk(0)
    assert verdict(verify.Kernel(lambda rng, x: x, step, lambda x: x), target) == "undecided"
    assert verdict(verify.ensemble(step, walkers=4), target) == "undecided"


@pytest.mark.parametrize(
    ("kernel", "target", "options", "message"),
    [
        (lambda rng, x: x, verify.Target(lambda rng, n: rng.random((n, 1))), {}, "no log density"),
        (lambda rng, x: x[:, :1], kernels.logistic(2), {}, "returned shape"),
        (lambda x: x, stats.norm(), {}, "cannot be called"),
        (lambda rng, x: x, stats.norm(), {"pairs": 0}, "pairs=0"),
        (lambda rng, x: x, kernels.logistic(301), {}, "limit of 300"),
    ],
)
def test_misuse(kernel, target, options, message):
    with pytest.raises(verify.UsageError, match=message):
        exact.detailed_balance(kernel, target, **options)
