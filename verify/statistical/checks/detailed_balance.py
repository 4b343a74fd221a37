"""Is a move as likely as its reverse?"""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from verify.core.kernels import AnyKernel
from verify.core.result import Result
from verify.statistical import driver
from verify.statistical.checks.invariance import INVARIANT
from verify.statistical.paired.kernel_experiment import KernelExperiment
from verify.statistical.paired.readings import Probe, Statistics
from verify.statistical.paired.reversal import reversal_families
from verify.statistical.paired.transitions import ShortAndLong, Transitions
from verify.targets.laws import as_target

REVERSIBLE = replace(
    INVARIANT,
    holds="the kernel satisfies detailed balance",
    fails="the kernel does not satisfy detailed balance, and seems not to leave its target invariant",
    further=reversal_families,
    further_fails="the kernel does not satisfy detailed balance",
    further_hint="This is normal for a sweep that updates coordinates in a fixed order, and for other kernels "
    "that are not reversible by design: check those with verify.invariance. Otherwise, often caused by: "
    "a proposal that is not symmetric, or a wrong acceptance rule.",
    further_sides=("forwards", "with the moves reversed"),
    symmetric=True,
)


def detailed_balance(
    kernel: AnyKernel,
    target: Any,
    *,
    steps: int | None = None,
    statistics: Statistics = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that (x, x') and (x', x) have one law when x is drawn from `target`.

    Then every g with g(x, x') = -g(x', x) is symmetric about 0, and the check bets on its sign. The
    assumptions and arguments are those of `invariance`, which detailed balance implies. For a `Kernel`,
    half of the chains take one step and half take 7, unless `steps` is given.
    """
    __tracebackhide__ = True
    law = as_target(target)
    transitions = ShortAndLong(kernel, law) if steps is None else Transitions(kernel, law, steps)
    design = partial(KernelExperiment, REVERSIBLE, transitions, Probe(law.log_density, statistics))
    return driver.run("detailed_balance", design, **options)
