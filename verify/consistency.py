"""Do a target's sampler, log density and gradient describe one law?"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from verify import exact
from verify.compat.scipy_names import MULTIVARIATE_FROZEN, multivariate_name
from verify.core import Batch, Result, UsageError, states
from verify.densities.density import Density
from verify.exact.space import MAX_DIMENSION
from verify.statistical import driver
from verify.statistical.checks.distribution import design_for
from verify.statistical.density.experiment import FOLLOWS_DENSITY, DensityExperiment
from verify.statistical.paired.observables import Statistics
from verify.statistical.paired.transitions import Transitions
from verify.targets.laws import as_target, is_univariate
from verify.targets.table import Table
from verify.targets.target import Target
from verify.targets.univariate import as_law

_CONSISTENT = replace(
    FOLLOWS_DENSITY,
    holds="the target's sample agrees with its log_density",
    fails="the target's sample and log_density describe different laws",
)
_ON_SPHERE = ("uniform_direction", "vonmises_fisher")
_DIRECTIONS = 8


@driver.documented_check
def self_consistency(
    target: Any, *, statistics: Statistics = None, **options: Unpack[driver.Options]
) -> Result:
    """Check that `target.sample` draws from `target.log_density`, and that `target.grad` is its gradient.

    A target that disagrees with itself makes a correct kernel fail. This is `distribution` of its sampler
    against its density.

    target: A distribution of scipy, torch, NumPyro or PyMC. Or a `Target` whose density is on whole numbers or on a
        flat space, such as a box or a simplex.

    >>> import verify
    >>> verify.self_consistency(verify.Target(lambda rng, n: rng.normal(size=n), lambda x: -x * x / 2)).passed
    True
    """
    __tracebackhide__ = True
    law = as_target(target)
    if law.log_density is None:
        raise UsageError(
            f"{law!r} has no log_density to compare its draws with. Pass Target(sample, log_density)."
        )
    if law.unknown_space:
        raise UsageError(
            f"{law!r} is on {law.unknown_space}, where the measure of its density is not known. Use "
            "verify.distribution with a verify.Density that has a `space` or free coordinates, or with another sampler."
        )
    if isinstance(law, Table):
        design = design_for(law.sample, law, statistics)
    elif is_univariate(target) and ((line := as_law(target)).is_scipys_own or line.values is not None):
        design = design_for(law.sample, target, statistics)  # which knows of their atoms and angles
    else:
        is_on_sphere = isinstance(target, MULTIVARIATE_FROZEN) and multivariate_name(target) in _ON_SPHERE
        density = law.density or Density(law.log_density, space="sphere" if is_on_sphere else None)
        # A Target has no `space`, and may be on a plane such as the simplex.
        design = partial(
            DensityExperiment,
            _CONSISTENT,
            law.sample,
            density,
            statistics,
            keeps_planes=not law.density,
            batch_size=options.get("batch_size"),
        )
    result = driver.run("self_consistency", design, (repr(law), repr(law)), **options)
    if law.grad is not None:
        with np.errstate(all="ignore"):
            smaller = _in_few_dimensions(law, np.random.default_rng(result.seed))
            exact.gradient(smaller.grad or law.grad, smaller, seed=options.get("seed"))
    return result


def _in_few_dimensions(law: Target, rng: np.random.Generator) -> Target:
    """The target, or if it is too large for an exact check, its part that lies between a few of its draws."""
    draws = Transitions(law.sample, law, steps=1).exact_draws(rng, _DIRECTIONS + 1)
    if states.dimension(draws) <= MAX_DIMENSION:
        return law
    log_density, grad, key = law.log_density, law.grad, "share of the way to a draw"
    assert log_density is not None
    assert grad is not None
    corners = states.coordinates(draws)
    edges = corners[:, 1:] - corners[:, :1]

    def point(shares: Batch) -> Batch:
        return states.from_coordinates(corners[:, :1] + edges @ shares[key].T, draws)

    def slopes(shares: Batch) -> Batch:
        x = point(shares)
        return {key: states.coordinates(states.as_batch_like(grad(states.copy(x)), x, "grad")).T @ edges}

    def sample(rng: np.random.Generator, n: int) -> Batch:
        return {key: rng.dirichlet(np.full(_DIRECTIONS + 1, 0.5), n)[:, 1:]}

    sample.__name__ = repr(law)
    return Target(sample, lambda shares: log_density(point(shares)), slopes)
