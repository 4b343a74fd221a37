"""Is a move as likely as its reverse?"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from verify.core import Result
from verify.core.kernels import AnyKernel, walkers_of
from verify.statistical import driver
from verify.statistical.checks.invariance import INVARIANT
from verify.statistical.paired.kernel_experiment import KernelExperiment
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.reversal import reversal_statistics
from verify.statistical.paired.transitions import ShortAndLong, Transitions
from verify.statistical.summaries.reader import Features
from verify.targets.truncated import as_kernel_target

REVERSIBLE = replace(
    INVARIANT,
    holds="the kernel satisfies detailed balance",
    fails="the kernel does not satisfy detailed balance, and seems not to leave its target invariant",
    further=reversal_statistics,
    further_fails="the kernel does not satisfy detailed balance",
    further_hint="This is normal for a sweep that updates coordinates in a fixed order, and for other kernels "
    "that are not reversible by design: check those with verify.invariance. Otherwise, often caused by: "
    "a proposal that is not symmetric, or a wrong acceptance rule.",
    further_sides=("forwards", "with the moves reversed"),
    symmetric=True,
)


@driver.documented_check
def detailed_balance(
    kernel: AnyKernel,
    target: Any,
    *,
    steps: int | None = None,
    statistics: Statistics = None,
    features: Features = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that (x, x') and (x', x) have one law when x is drawn from `target`.

    Then every g with g(x, x') = -g(x', x) is symmetric about 0, which is the null hypothesis. The
    assumptions are those of `invariance`, which detailed balance implies.

    steps: By default 1. For a `Kernel`, half of the chains take 1 and half take 7.

    >>> import scipy.stats, verify
    >>> step = lambda rng, x: 0.6 * x + 0.8 * rng.standard_normal(x.shape)
    >>> verify.detailed_balance(step, scipy.stats.norm()).passed
    True
    """
    __tracebackhide__ = True
    law = as_kernel_target(target, walkers_of(kernel))
    transitions = (
        ShortAndLong(kernel, law, features)
        if steps is None
        else Transitions(kernel, law, steps, reversible=True, features=features)
    )
    design = partial(KernelExperiment, REVERSIBLE, transitions, Observables(law.log_density, statistics))
    return driver.run("detailed_balance", design, **options)
