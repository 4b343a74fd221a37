"""Do a target's sampler, log density and gradient describe one law?"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from verify import exact
from verify.compat.scipy_names import MULTIVARIATE_FROZEN, multivariate_name
from verify.core import Array, Batch, Finding, Inconclusive, Result, UsageError, states
from verify.exact.space import MAX_DIMENSION
from verify.statistical import driver, flatness
from verify.statistical.checks.detailed_balance import REVERSIBLE
from verify.statistical.checks.distribution import design_for
from verify.statistical.paired.kernel_experiment import KernelExperiment
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.transitions import Transitions
from verify.targets.laws import as_target, is_univariate
from verify.targets.target import Target
from verify.targets.univariate import as_law

_DISAGREE = "the target's sample and log_density describe different laws"
_HINT = (
    "Each draw from sample was given a Metropolis step under log_density, which keeps draws that follow it. Often "
    "caused by: a variance used as a scale, a missing Jacobian, or a density that is not -inf outside the support."
)
_CONSISTENT = replace(
    REVERSIBLE,
    holds="the target's sample agrees with its log_density",
    fails=_DISAGREE,
    hint=_HINT,
    further_fails=_DISAGREE,
    further_hint=_HINT,
)
_ON_SPHERE = ("uniform_direction", "vonmises_fisher")
_INSPECTED_ROWS, _INSPECTED_NUMBERS = 2**16, 2**21
_BETWEEN_MODES = 0.125  # of steps are a whole difference, which leads from one mode to another
_DIRECTIONS = 8


@driver.documented_check
def self_consistency(
    target: Any, *, statistics: Statistics = None, **options: Unpack[driver.Options]
) -> Result:
    """Check that `target.sample` draws from `target.log_density`, and that `target.grad` is its gradient.

    A target that disagrees with itself makes a correct kernel fail. A Metropolis kernel built here on
    the log density satisfies detailed balance with the draws only if they follow it.

    target: Target, or a scipy law. Unless it is scipy's, its density must be on whole numbers or on a flat space,
        such as a box or a simplex.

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
    if is_univariate(target) and ((line := as_law(target)).is_scipys_own or line.values is not None):
        design = design_for(law.sample, target, statistics)  # which knows of their atoms and angles
    else:
        is_on_sphere = isinstance(target, MULTIVARIATE_FROZEN) and multivariate_name(target) in _ON_SPHERE
        design = partial(_Consistency, law, Observables(law.log_density, statistics), is_on_sphere)
    result = driver.run("self_consistency", design, **options)
    if law.grad is not None:
        with np.errstate(all="ignore"):
            smaller = _in_few_dimensions(law, np.random.default_rng(result.seed))
            exact.gradient(smaller.grad or law.grad, smaller, seed=options.get("seed"))
    return result


class _Consistency(KernelExperiment):
    unit = "draws"
    culprit = "a Metropolis step under log_density"

    def __init__(
        self,
        law: Target,
        observables: Observables,
        is_on_sphere: bool,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        self._plain = Transitions(law.sample, law, steps=1)
        self._observables, self._rng, self._is_on_sphere = observables, rng, is_on_sphere
        pilot = self._plain.exact_draws(rng, 256)
        propose = (
            _on_sphere if is_on_sphere else partial(_along_difference, states.map_arrays(_is_whole, pilot))
        )
        transitions = Transitions(partial(_metropolis, self._plain, observables, propose), law, steps=1)
        transitions.name, transitions.has_independent_rows = repr(law), True
        super().__init__(_CONSISTENT, transitions, observables, rng, draws)

    def require_movement(self) -> None:
        if not self.moves:
            summary = "log_density rejects every step between draws, so the two could not be compared."
            raise Inconclusive(Finding(summary, hint="Check the sampler with verify.distribution.", moves=0))

    def require_assumptions(self) -> None:
        if self._is_on_sphere:
            return
        draws = self._plain.exact_draws(
            self._rng, min(_INSPECTED_ROWS, _INSPECTED_NUMBERS // self.pilot.width)
        )
        if found := flatness.obstacle(draws, partial(self._observables.log_density, data=None)):
            raise UsageError(
                f"the draws {found}. self_consistency compares draws only with a density on flat space or on "
                "whole numbers. Write the target in free coordinates with -inf outside their range, or compare "
                "its sampler with another by verify.distribution(sample, verify.Target(other))."
            )


@np.errstate(all="ignore")
def _metropolis(
    plain: Transitions, observables: Observables, propose: Any, rng: np.random.Generator, x: Batch
) -> Batch:
    """Steps are as long as the difference of two more draws, times a factor that suits the dimension."""
    rows = states.length(x)
    length = 1.7 / np.sqrt(states.dimension(x)) * rng.choice([1, 1, 0.3, 0.03], rows)
    length[rng.random(rows) < _BETWEEN_MODES] = 1
    proposal = propose(rng, length, x, plain.exact_draws(rng, rows), plain.exact_draws(rng, rows))
    old = observables.log_density(x, None)
    try:
        new = observables.log_density(proposal, None)
    except Exception as error:
        error.add_note(
            "self_consistency also tries points outside the support, where log_density must give -inf."
        )
        raise
    accepted = -rng.standard_exponential(rows) < new - old
    return states.map_arrays(lambda yes, no: np.where(accepted, yes.T, no.T).T, proposal, x)


def _is_whole(draws: Array) -> Array:
    return (draws == np.round(draws.astype(float))).all(axis=0)


def _on_sphere(rng: np.random.Generator, length: Array, x: Array, first: Array, second: Array) -> Array:
    """Its density depends only on the angle between the two points."""
    size = length * np.linalg.norm(first - second, axis=1) / np.sqrt(x.shape[1])
    moved = x + size[:, None] * rng.standard_normal(x.shape)
    return moved / np.linalg.norm(moved, axis=1, keepdims=True)


def _along_difference(whole: Batch, rng: np.random.Generator, length: Array, *batches: Batch) -> Batch:
    """The difference of two draws is symmetric whatever their law."""

    def propose(is_whole: Array, x: Array, first: Array, second: Array) -> Array:
        gap = first.astype(float) - second
        share = length.reshape(-1, *[1] * (x.ndim - 1))
        if is_whole.any():
            # Whole numbers cannot take part of a step, so some take all of it. If the draws share a sum, all must.
            shares_sum = (
                x.ndim > 1
                and (is_whole.sum() > 1)
                and not (gap * is_whole).reshape(len(x), -1).sum(axis=1).any()
            )
            share = np.where(is_whole, shares_sum | (share**2 > rng.random(x.shape)), share)
        if x.dtype == bool:
            return x ^ (share * gap != 0)
        return (
            x + (share * gap).astype(x.dtype)
            if x.dtype.kind == "f"
            else x + np.where(share, first - second, 0).astype(x.dtype)
        )

    return states.map_arrays(propose, whole, *batches)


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
