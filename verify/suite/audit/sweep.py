"""The audit. It passes when every sampler is right outside the regions of its known defects."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import verify
from verify.suite.audit import numpy_cases, scipy_cases
from verify.suite.audit.case import Case
from verify.suite.audit.defects import DEFECTS, KnownDefect

CASES = {case.name: case for case in numpy_cases.CASES + scipy_cases.CASES}
_PROOF_DRAWS = 200_000

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_sampler(case: Case) -> None:
    case.sweep(DEFECTS)


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect.case)
def test_known_defect(defect: KnownDefect) -> None:
    """mpmath confirms it, and `distribution` does not pass it."""
    case = CASES[defect.case]
    assert case.sample
    seen = defect.event(case.sample(np.random.default_rng(0), _PROOF_DRAWS, *defect.example))
    with mp.workdps(50):
        exact = float(defect.probability())
    found = f"an event of probability {exact:.3g} has frequency {seen.mean():.3g}"
    is_confirmed = stats.binomtest(int(seen.sum()), len(seen), exact).pvalue <= 1e-12
    # Where the same fault spoils the law itself, the check says that instead.
    case.expect(defect, is_confirmed, found, verify.Undecided, verify.UsageError)
