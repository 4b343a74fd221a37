"""Does a step from the target stay on the target?"""

from functools import partial
from typing import Any, Unpack

from verify.core.kernels import AnyKernel
from verify.core.result import Result
from verify.statistical import driver
from verify.statistical.paired.experiment import Claim
from verify.statistical.paired.kernel_experiment import KernelExperiment
from verify.statistical.paired.readings import Probe, Statistics
from verify.statistical.paired.transitions import Transitions
from verify.targets.laws import as_target

INVARIANT = Claim(
    holds="the kernel leaves its target invariant",
    fails="the kernel does not leave its target invariant",
    hint="Often caused by: a missing Jacobian or Hastings term, a wrong conditional, or a stale cache. "
    "If you wrote the target too, test it with verify.self_consistency(target).",
)


def invariance(
    kernel: AnyKernel,
    target: Any,
    *,
    steps: int | None = None,
    statistics: Statistics = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that chains which start on `target` are still on it after `steps` steps of `kernel`.

    Then E[f(x') - f(x)] = 0 for every bounded f, and the check bets against that. It assumes that the
    target's draws are exact and that rows do not affect each other. `steps` defaults to 1, or 7 for a `Kernel`.
    `statistics` are functions of a batch to watch beside the default ones.
    """
    __tracebackhide__ = True
    law = as_target(target)
    design = partial(
        KernelExperiment, INVARIANT, Transitions(kernel, law, steps), Probe(law.log_density, statistics)
    )
    return driver.run("invariance", design, **options)
