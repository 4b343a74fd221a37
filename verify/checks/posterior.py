"""Does a step keep the joint law of a model's parameters and data?"""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np

from verify import states
from verify.adapters.models import as_fit
from verify.arguments import require_function
from verify.checks import driver
from verify.checks.paired import Claim, PairedExperiment
from verify.checks.transitions import Transitions
from verify.checks.watch.readings import Probe, Statistics
from verify.errors import UsageError
from verify.kernels import Ensemble, Kernel, Step
from verify.result import Result
from verify.states import Batch
from verify.targets.laws import as_target
from verify.targets.target import Target

_KEEPS_POSTERIOR = Claim(
    holds="the step keeps the posterior",
    fails="the step does not keep the posterior",
    hint="Often caused by: a wrong conjugate update, a rate used as a scale, a dropped prior or likelihood "
    "term, or `prior` and `simulate` that describe another model than the step does.",
)


def posterior(
    step: Any,
    *,
    prior: Any = None,
    simulate: Callable[[np.random.Generator, Any], Any] | None = None,
    log_likelihood: Callable[[Any, Any], Any] | None = None,
    steps: int | None = None,
    statistics: Statistics = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that `step(rng, theta, data)` leaves the posterior of a model invariant.

    If theta comes from `prior(rng, n)` and data from `simulate(rng, theta)`, theta is an exact draw
    from the posterior given those data. So f(theta', data) - f(theta, data) has mean 0 for every bounded
    f. The step may ignore theta and run a whole fit. `log_likelihood` and `statistics` take
    `(theta, data)` and are watched beside the defaults. A `Kernel`'s `init` takes `(rng, theta, data)`.

    `step` may instead be a PyMC or NumPyro model, bare or from `verify.adapters`, which brings the rest.
    """
    __tracebackhide__ = True
    if prior is None and simulate is None:
        fit = as_fit(step)
        step, prior, simulate = fit.step, fit.prior, fit.simulate
        log_likelihood = log_likelihood or fit.log_likelihood
    elif prior is None or simulate is None:
        raise UsageError(f"`{'prior' if prior is None else 'simulate'}` is missing. Pass both or neither.")
    if isinstance(step, Ensemble):
        raise UsageError(
            "step is an ensemble, but a model gives only one exact draw for each data set. "
            "Check the move with verify.invariance, or pass a step that runs a whole fit."
        )
    require_function("simulate", simulate, "rng", "theta")
    if log_likelihood is not None:
        require_function("log_likelihood", log_likelihood, "theta", "data")
    if callable(prior) and not hasattr(prior, "rvs"):
        require_function("prior", prior, "rng", "n")
        prior = Target(prior)
    model = _Model(step, as_target(prior), simulate, steps)
    probe = Probe(log_likelihood, statistics, "theta")
    return driver.run("posterior", partial(PairedExperiment, _KEEPS_POSTERIOR, model, probe), **options)


class _Model(Transitions):
    source = "prior"

    def __init__(
        self, step: Step | Kernel, prior: Target, simulate: Callable[..., Any], steps: int | None
    ) -> None:
        super().__init__(step, prior, steps, given=("theta", "data"))
        self._simulate = simulate

    def start(self, rng: np.random.Generator, rows: int) -> tuple[Batch, Batch]:
        theta = self.exact_draws(rng, rows)
        return theta, states.as_batch(self._simulate(rng, states.copy(theta)), rows, "simulate")
