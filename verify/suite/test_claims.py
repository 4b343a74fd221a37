"""Every claim of the notes is proved, and every erratum refuted beside its proved correction."""

from typing import Any

import pytest

from verify.core import scope
from verify.suite.claims import CLAIMS
from verify.suite.claims.claim import Claim


def _cases(check: str) -> list[Any]:
    chosen = (claim for claim in CLAIMS if claim.check == check)
    return [pytest.param(c, id=c.steps.__name__, marks=pytest.mark.sampler(c.sampler)) for c in chosen]


@pytest.mark.parametrize("claim", _cases("claim"))
def test_claim(claim: Claim) -> None:
    scope.conclude(claim.judge())


@pytest.mark.parametrize("erratum", _cases("erratum"))
def test_erratum(erratum: Claim) -> None:
    scope.conclude(erratum.judge())
