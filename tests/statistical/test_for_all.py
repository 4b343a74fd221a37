import re

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

import verify
from tests import toolkit as kit
from verify.core import scope
from verify.for_all_examples import SHRINK_CALLS

N1 = kit.normal(1)


def run(test, seed=1, example=None):
    """The results that a test records, and the failure that it raises, under a fixed run seed."""
    results = []
    with scope.entered(scope.Scope(seed, "test", replay="pytest", example=example, record=results.append)):
        try:
            test()
        except verify.Failure as failure:
            return results, failure
    return results, None


def tempered_above(dimension_limit):
    @verify.for_all(dimension=st.integers(1, 8), size=st.floats(0.5, 1.5))
    def test(dimension, size):
        target = kit.normal(dimension)
        power = 0.5 if dimension > dimension_limit else 1
        verify.invariance(kit.walk(target.log_density, size, power=power), target, draws=3000)

    return test


def test_each_example_is_recorded_with_its_own_seed():
    results, failure = run(tempered_above(8))
    assert failure is None
    assert len(results) == len({result.seed for result in results}) == 20
    assert all(result.example.startswith("dimension=") for result in results)
    assert run(tempered_above(8))[0] == results
    assert run(tempered_above(8), seed=2)[0][0].seed != results[0].seed


def test_a_failure_shrinks_and_replays_without_generation():
    results, failure = run(tempered_above(2))
    assert failure.result.example.startswith("dimension=3, ")
    assert [result for result in results if not result.passed] == [failure.result]
    example = re.search(r"--verify-example=([^' ]+)", failure.result.replay).group(1)
    assert run(tempered_above(2), example=example)[0] == [failure.result]
    (mended,), failure = run(tempered_above(8), example=example)
    assert mended.passed
    with pytest.raises(verify.UsageError, match="not an example of this test"):
        run(tempered_above(2), example="nonsense")


def test_a_replay_survives_another_version_of_hypothesis_if_the_example_does():
    _, failure = run(tempered_above(2))
    _, choices, digest = re.search(r"--verify-example=([^' ]+)", failure.result.replay).group(1).split(":")
    (again,), _ = run(tempered_above(2), example=f"6.1.0:{choices}:{digest}")
    assert (again.seed, again.evidence) == (failure.result.seed, failure.result.evidence)
    with pytest.raises(verify.UsageError, match=r"with Hypothesis 6\.1\.0.*@hypothesis\.example"):
        run(tempered_above(2), example=f"6.1.0:{choices}:0000")


def test_the_notes_of_the_simplest_example_are_shown():
    @verify.for_all(count=st.integers(0, 100))
    def test(count):
        hypothesis.note(f"twice is {2 * count}")
        assert count < 10

    with pytest.raises(AssertionError) as caught:
        run(test)
    assert caught.value.__notes__[0] == "twice is 20"


def test_shrinking_stops_at_a_clear_fault_and_within_its_budget():
    calls = []

    @verify.for_all(shift=st.integers(0, 10**6).map(lambda millionths: millionths / 1e6))
    def test(shift):
        calls.append(shift)
        verify.invariance(lambda rng, x: rng.normal(shift, size=x.shape), N1, draws=2000)

    shift = float(run(test)[1].result.example.removeprefix("shift="))
    assert len(calls) <= 20 + SHRINK_CALLS
    for seed in range(20):
        with pytest.raises(verify.Failure):
            verify.invariance(lambda rng, x: rng.normal(shift, size=x.shape), N1, draws=2000, seed=seed)


def moving_in(dimensions, examples=5):
    @hypothesis.settings(max_examples=examples)
    @verify.for_all(dimension=st.integers(1, 12), size=st.floats(1, 2))
    def test(dimension, size):
        target = kit.normal(dimension)
        verify.invariance(kit.walk(target.log_density, size * (dimension in dimensions)), target, draws=200)

    return test


@pytest.mark.parametrize("seed", range(4))
def test_stuck_examples_are_replaced_however_many_they_are(seed):
    results, failure = run(moving_in({2, 3, 4}), seed)
    stuck = [result for result in results if not result.passed]
    assert failure is None
    assert len(results) - len(stuck) == 5
    assert {result.verdict for result in stuck} == {"undecided"}
    assert stuck[-1].example == "dimension=1, size=1.0"


def test_a_kernel_that_is_stuck_on_every_example_fails():
    results, failure = run(moving_in(set()))
    assert "never moves" in str(failure)
    assert failure.result.example == "dimension=1, size=1.0"
    assert failure.__notes__ == [f"It is stuck on every example, of {len(results)} tried."]


def test_an_example_with_tiny_steps_is_set_aside_too():
    @verify.for_all(size=st.sampled_from([1e-6, 1.0]))
    def test(size):
        verify.invariance(kit.walk(N1.log_density, size), N1, draws=200)

    results, failure = run(test)
    assert (failure, [result.verdict for result in results]) == (None, ["passed", "undecided"])
    assert "moves too little" in results[1].summary


def test_a_suspicious_example_is_not_set_aside():
    @verify.for_all(mean=st.sampled_from([0.0, 1e-9]))
    def test(mean):
        verify.estimator(lambda rng, n: np.zeros(n), mean=mean, bounds=(0, 1), draws=100)

    with pytest.raises(verify.Undecided, match="mean=1e-09"):
        run(test)


def test_a_failure_of_pytest_itself_names_its_example():
    with pytest.raises(pytest.fail.Exception) as caught:
        run(verify.for_all(count=st.integers(3, 9))(lambda count: pytest.fail("no")))
    assert "count=3" in caught.value.__notes__[0]


def test_an_async_test_is_refused():
    async def test(count): ...

    with pytest.raises(verify.UsageError, match="never run"):
        verify.for_all(count=st.integers())(test)


def test_other_errors_pass_through_shrunk():
    @verify.for_all(count=st.integers(0, 100))
    def test(count):
        assert count < 10, f"count is {count}"

    with pytest.raises(AssertionError, match="count is 10"):
        run(test)


@pytest.mark.parametrize("above", [True, False])
def test_hypothesis_decorators_apply_in_either_order(above):
    seen = []

    def test(count):
        hypothesis.assume(count != 1)
        seen.append(count)

    decorators = [
        verify.for_all(count=st.integers(0)),
        hypothesis.example(count=-1),
        hypothesis.settings(max_examples=5),
    ]
    for decorate in decorators if above else decorators[::-1]:
        test = decorate(test)
    test()
    assert (len(seen), seen[0]) == (6, -1)


@pytest.mark.parametrize("scale", [1, 2])
@verify.for_all(count=st.integers(1, 3))
def test_fixtures_and_parameters_pass_through(tmp_path, scale, count):
    assert tmp_path.is_dir()
    assert scale * count in {1, 2, 3, 4, 6}


def test_a_plain_given_fails_with_the_failure_itself():
    @hypothesis.settings(deadline=None, database=None, max_examples=10)
    @hypothesis.given(shift=st.sampled_from([0.0, 0.05, 0.5]))
    def test(shift):
        verify.invariance(lambda rng, x: rng.normal(shift, size=x.shape), N1, draws=2000)

    assert run(test)[1] is not None


def test_a_fault_on_correlated_targets_only_is_found_and_shrunk():
    @verify.for_all(target=verify.targets.gaussians())
    def test(target):
        factor = np.linalg.cholesky(target.covariance)
        verify.distribution(
            lambda rng, n: target.mean + rng.standard_normal((n, len(factor))) @ factor, target
        )

    target = eval(run(test)[1].result.example.removeprefix("target="), vars(verify.targets))
    assert target.dimension == 2
    assert target.covariance[0, 1] != 0


def test_a_fault_on_bounded_targets_only_is_found_and_shrunk():
    @verify.for_all(target=verify.targets.smooth() | verify.targets.bounded())
    def test(target):
        verify.invariance(kit.redrawing(target.log_density, 0.3, redraws=5), target)

    target = eval(run(test)[1].result.example.removeprefix("target="), vars(verify.targets))
    assert target.dimension == 1
    assert target.log_density(np.array([[1e3]])) == -np.inf


@pytest.mark.parametrize(
    ("strategies", "message"),
    [
        ({}, "no strategies"),
        ({"size": st.floats}, "Call it"),
        ({"size": 1}, "just"),
        ({"other": st.none()}, "'other'"),
    ],
)
def test_misuse(strategies, message):
    with pytest.raises(verify.UsageError, match=message):
        verify.for_all(**strategies)(lambda size: None)
