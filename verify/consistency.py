"""Do a target's sampler, log density and gradient describe one law?"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from verify import exact, states
from verify.checks import driver
from verify.checks.detailed_balance import REVERSIBLE
from verify.checks.paired import PairedExperiment
from verify.checks.transitions import Transitions
from verify.checks.watch.readings import Probe, Statistics
from verify.errors import UsageError
from verify.result import Result
from verify.states import Array, Batch
from verify.targets.laws import as_target
from verify.targets.target import Target

_DISAGREE = "the target's sample and log_density describe different laws"
_HINT = (
    "The steps are those of a correct Metropolis kernel on log_density, started from sample. Often caused by: "
    "a variance used as a scale, a missing Jacobian, or a density that is not -inf outside the support."
)
_CONSISTENT = replace(
    REVERSIBLE,
    holds="the target's sample agrees with its log_density",
    fails=_DISAGREE,
    hint=_HINT,
    further_fails=_DISAGREE,
    further_hint=_HINT,
)


def self_consistency(
    target: Any, *, statistics: Statistics = None, **options: Unpack[driver.Options]
) -> Result:
    """Check that `target.sample` draws from `target.log_density`, and that `target.grad` is its gradient.

    A target that disagrees with itself makes a correct kernel fail. A Metropolis kernel built here on
    the log density satisfies detailed balance with the draws only if they follow it. The density must be
    that of whole numbers, or of real ones in a flat space such as a box or a simplex.
    """
    __tracebackhide__ = True
    law = as_target(target)
    if law.log_density is None:
        raise UsageError(
            f"{law!r} has no log_density to compare its draws with. Pass Target(sample, log_density)."
        )
    if law.grad is not None:
        exact.gradient(law.grad, law, seed=options.get("seed"))
    probe = Probe(law.log_density, statistics)
    transitions = Transitions(partial(_metropolis, law, probe), law, steps=1)
    transitions.name = repr(law)
    return driver.run(
        "self_consistency", partial(PairedExperiment, _CONSISTENT, transitions, probe), **options
    )


def _metropolis(target: Target, probe: Probe, rng: np.random.Generator, x: Batch) -> Batch:
    """Steps along the difference of two more draws: a proposal that is symmetric whatever their law."""
    rows, dimension = states.length(x), states.dimension(x)
    first, second = (
        states.as_batch_like(target.sample(rng, rows), x, "the target's sample") for _ in range(2)
    )
    length = 1.7 / np.sqrt(dimension) * rng.choice([1, 1, 0.3, 0.03], rows)
    proposal = states.map_arrays(partial(_propose, rng, length), x, first, second)
    new, old = (np.asarray(probe.log_density(batch, None)) for batch in (proposal, x))
    with np.errstate(invalid="ignore"):
        accepted = -rng.standard_exponential(rows) < new - old
    return states.map_arrays(lambda yes, no: np.where(accepted, yes.T, no.T).T, proposal, x)


def _propose(rng: np.random.Generator, length: Array, x: Array, first: Array, second: Array) -> Array:
    gap = first.astype(float) - second
    if (gap != gap.round()).any():
        return (x + (length * gap.T).T).astype(x.dtype)
    # Whole numbers cannot take part of a step, so some coordinates take all of it. If the draws share
    # a sum, all must.
    shares_sum = x.ndim > 1 and not gap.reshape(len(x), -1).sum(axis=1).any()
    chosen = shares_sum | (length**2 > rng.random(x.shape).T).T
    if x.dtype == bool:
        return x ^ (chosen & (gap != 0))
    return x + np.where(chosen, first - second, 0).astype(x.dtype)
