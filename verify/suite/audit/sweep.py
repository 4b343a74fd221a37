"""The audit. It passes when every sampler is right outside the regions of its known defects."""

from typing import Any

import mpmath as mp
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from scipy import stats

import verify
from verify.suite.audit import numpy_cases, scipy_cases
from verify.suite.audit.case import Case
from verify.suite.audit.defects import DEFECTS, KnownDefect, is_known

CASES = {case.name: case for case in numpy_cases.CASES + scipy_cases.CASES}
_EXAMPLES = 40
_PROOF_DRAWS = 200_000

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_sampler(case: Case) -> None:
    @settings(max_examples=_EXAMPLES, suppress_health_check=[HealthCheck.filter_too_much])
    @verify.for_all(parameters=case.parameters.filter(lambda parameters: not is_known(case.name, parameters)))
    def sweep(parameters: tuple[Any, ...]) -> None:
        case.check(parameters)

    sweep()


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect.case)
def test_known_defect(defect: KnownDefect) -> None:
    """mpmath confirms it, and `distribution` does not pass it."""
    case = CASES[defect.case]
    seen = defect.event(case.sample(np.random.default_rng(0), _PROOF_DRAWS, *defect.example))
    with mp.workdps(50):
        exact = float(defect.probability())
    found = f"an event of probability {exact:.3g} has frequency {seen.mean():.3g}"
    if stats.binomtest(int(seen.sum()), len(seen), exact).pvalue > 1e-12:
        case.check(defect.example)
        pytest.skip(f"not in this version: {found}")
    # Where the same underflow spoils the law's cdf, the check says that instead.
    with pytest.raises((verify.Failure, verify.UsageError)):
        case.check(defect.example)
    pytest.xfail(f"{defect.cause}: at {defect.example}, {found}")
