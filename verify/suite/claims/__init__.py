"""The claims of two study notes, on PRML chapter 11 and on bivariate Gibbs sampling, and their errata."""

from verify.suite.claims import bivariate, chains, dynamics, envelopes, transforms
from verify.suite.claims.claim import Claim

CLAIMS = [
    value
    for module in (transforms, envelopes, chains, dynamics, bivariate)
    for value in vars(module).values()
    if isinstance(value, Claim)
]
