import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

import verify
from tests.benchmarks.faults_direct import TUNED
from tests.binned.cases import CORRECT, FAULTS, NORMAL, method, normal, with_atom


def assert_reportable(result):
    json.dumps(asdict(result), allow_nan=False)
    assert result.figure["kind"] == "band"


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_and_its_twin_passes(name):
    law, good, bad, words = FAULTS[name]
    if name == "legacy wald" and np.lib.NumpyVersion(np.__version__) < "2.4.0":
        pytest.skip("Generator.wald has the same fault in older versions of numpy")
    assert_reportable(verify.distribution(good, law, seed=1))
    with pytest.raises(verify.Failure, match=words) as failure:
        verify.distribution(bad, law, seed=1)
    assert_reportable(failure.value.result)


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_sampler_passes(name):
    law, sample = CORRECT[name]
    assert_reportable(verify.distribution(sample, law, seed=1))


@pytest.mark.parametrize("fault", TUNED, ids=lambda fault: fault.name)
def test_a_subtle_fault_is_caught_at_an_eighth_of_the_default(fault):
    assert verify.distribution(fault.good, fault.law, draws=30_000, seed=1).passed
    with pytest.raises(verify.Failure):
        verify.distribution(fault.bad, fault.law, draws=30_000, seed=1)


@pytest.mark.parametrize(
    ("law", "sample", "words"),
    [
        (NORMAL, with_atom(normal, np.nan, 1e-4), "returned NaN"),
        (NORMAL, with_atom(normal, -np.inf, 1e-4), "returned an infinite value"),
        (stats.poisson(3), with_atom(method("poisson", 3), np.nan, 1e-4), "returned NaN"),
        (stats.lomax(0.05), with_atom(method("pareto", 0.05), np.inf, 0.1), "returned an infinite value"),
        (
            stats.expon(),
            with_atom(method("exponential"), -1e-200, 1e-4),
            r"outside \[0, inf\], as far as -1e-200",
        ),
        (stats.randint(0, 6), method("integers", 7), r"outside \[0, 5\], as far as 6"),
        (
            stats.poisson(3),
            with_atom(method("poisson", 3), 2.5, 1e-4),
            "not among the law's values, such as 2.5",
        ),
        (stats.rv_discrete(values=([1, 2, 3], [0.5, 0, 0.5])), method("integers", 1, 4), "such as 2"),
    ],
)
def test_one_impossible_draw_is_enough(law, sample, words):
    with pytest.raises(verify.Failure, match=words):
        verify.distribution(sample, law, seed=1)


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        (method("normal", 0.05), "They lie too high: their mean quantile is 0.51"),
        (method("normal", -0.05), "They lie too low: their mean quantile is 0.48"),
        (method("normal", 0, 1.05), "They are spread too widely"),
        (method("normal", 0, 0.95), "They are spread too narrowly"),
    ],
)
def test_a_failure_says_which_way(sample, words):
    with pytest.raises(verify.Failure, match=words):
        verify.distribution(sample, NORMAL, seed=1)
