"""Does a step from the target stay on the target?"""

from functools import partial
from typing import Any, Unpack

from verify.core import Result
from verify.core.kernels import AnyKernel, walkers_of
from verify.statistical import driver
from verify.statistical.paired.experiment import NullHypothesis
from verify.statistical.paired.kernel_experiment import KernelExperiment
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.transitions import Transitions
from verify.statistical.summaries.reader import Features
from verify.targets.truncated import as_kernel_target

INVARIANT = NullHypothesis(
    holds="the kernel leaves its target invariant",
    fails="the kernel does not leave its target invariant",
    hint="Often caused by: a missing Jacobian or Hastings term, a wrong conditional, or a stale cache. "
    "If you wrote the target too, test it with verify.self_consistency(target).",
    discrete_hint="Often caused by: a proposal ratio that miscounts the moves from each state, a move off the "
    "edge that is drawn again, or a wrong conditional.",
)


@driver.documented_check
def invariance(
    kernel: AnyKernel,
    target: Any,
    *,
    steps: int | None = None,
    statistics: Statistics = None,
    features: Features = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that chains which start on `target` are still on it after `steps` steps of `kernel`.

    Then E[f(x') - f(x)] = 0 for every bounded f, which is the null hypothesis. It assumes that the target's
    draws are exact and that rows do not affect each other.

    steps: By default 1, or 7 for a `Kernel`.

    >>> import scipy.stats, verify
    >>> step = lambda rng, x: 0.6 * x + 0.8 * rng.standard_normal(x.shape)
    >>> verify.invariance(step, scipy.stats.norm()).passed
    True
    """
    __tracebackhide__ = True
    law = as_kernel_target(target, walkers_of(kernel))
    transitions = Transitions(kernel, law, steps, features=features)
    design = partial(KernelExperiment, INVARIANT, transitions, Observables(law.log_density, statistics))
    return driver.run("invariance", design, **options)
