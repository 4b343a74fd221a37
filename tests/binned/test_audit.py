"""The audit is complete and can run. Running it is `tox -e audit`."""

import numpy as np
import pytest
from hypothesis import find, given, settings

import verify
from verify.suite.audit import numpy_cases, sweep
from verify.suite.audit.defects import DEFECTS
from verify.targets import parameters

SEEDED = settings(derandomize=True, database=None, max_examples=500)


def test_every_method_of_the_generator_has_a_case():
    methods = {name for name in dir(np.random.Generator) if not name.startswith("_")}
    assert {case.name for case in numpy_cases.CASES} == {
        f"numpy.{name}" for name in methods - {"bit_generator", "spawn"}
    }


def test_each_known_defect_lies_in_its_own_region():
    assert all(defect.case in sweep.CASES and defect.region(*defect.example) for defect in DEFECTS)


def test_a_case_passes_at_ordinary_parameters_and_fails_at_its_defect():
    sweep.CASES["scipy.gennorm"].check((3,), seed=1)
    with pytest.raises(verify.Failure, match="The value 0 is"):
        sweep.CASES["scipy.gennorm"].check((200,), seed=1)


@settings(SEEDED, max_examples=100)
@given(
    parameters.magnitudes(3e-5, 700), parameters.probabilities(1e-9, ends=False), parameters.counts(3, 2**62)
)
def test_parameters_stay_within_bounds(magnitude, probability, count):
    assert 3e-5 <= magnitude <= 700
    assert 1e-9 <= probability <= 1 - 1e-9
    assert 3 <= count <= 2**62


@pytest.mark.parametrize(
    ("strategy", "wanted"),
    [
        (parameters.magnitudes(), lambda x: 1e-12 < x < 1e-9),
        (parameters.magnitudes(), lambda x: x == 1e12),
        (parameters.reals(), lambda x: x < -1e9),
        (parameters.probabilities(), lambda p: 1 - 1e-9 < p < 1),
        (parameters.probabilities(), lambda p: p == 1),
        (parameters.counts(), lambda count: count > 1e9),
    ],
)
def test_parameters_reach_the_extremes(strategy, wanted):
    assert wanted(find(strategy, wanted, settings=SEEDED))


def test_parameters_shrink_to_ordinary_values():
    strategies = parameters.magnitudes(), parameters.probabilities(), parameters.counts()
    assert [find(strategy, lambda _: True, settings=SEEDED) for strategy in strategies] == [1, 0.5, 1]


@pytest.mark.parametrize("bounds", [(0, 1), (2, 1), (1, np.inf)])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(verify.UsageError):
        parameters.magnitudes(*bounds)
