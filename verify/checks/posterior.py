"""Does a step keep the joint law of a model's parameters and data?"""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from verify import states
from verify.adapters.models import as_fit
from verify.arguments import require_function
from verify.checks import driver
from verify.checks.paired import Claim, PairedExperiment
from verify.checks.transitions import Pairs, Transitions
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
    unit="standard deviations of the prior",
    spread="spread over the prior",
)
_TRIAL_ROWS = 16
_SHARP = 0.3  # a fit whose draws are this close, beside the forecast's error, knows much more than it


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

    def design(rng: np.random.Generator, draws: int | None) -> PairedExperiment:
        experiment = PairedExperiment(_KEEPS_POSTERIOR, model, probe, rng, draws)
        if log_likelihood is not None:
            return experiment
        seed = int(rng.integers(2**63))
        trial = model.refit(seed, *model.start(rng, _TRIAL_ROWS))
        if experiment.typical_move(trial) > _SHARP or not model.ignores_theta(seed, trial):
            return experiment
        guided = _GuidedModel(step, model.target, simulate, steps)
        return PairedExperiment(_KEEPS_POSTERIOR, guided, guided.probe(probe), rng, draws)

    return driver.run("posterior", design, **options)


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

    def refit(self, seed: int, theta: Batch, data: Batch) -> Pairs:
        return Pairs.of(theta, self._move(np.random.default_rng(seed), theta, data), data)

    def ignores_theta(self, seed: int, first: Pairs) -> bool:
        """Whether the same noise and data lead to the same end from another start."""
        if not np.isfinite(ends := states.coordinates(first.end)).all():
            return False
        return bool((states.coordinates(self.refit(seed, first.end, first.data).end) == ends).all())


class _GuidedModel(_Model):
    """Adds a second fit to the data, where summaries say far less about theta than a fit does.

    That fit starts from a new draw of the prior, so it knows nothing of theta beyond the data.
    """

    start_is_costly = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.cost *= 2

    def start(self, rng: np.random.Generator, rows: int) -> tuple[Batch, Batch]:
        theta, data = super().start(rng, rows)
        return theta, {"fit": super()._move(rng, self.exact_draws(rng, rows), data), "data": data}

    def _move(self, rng: np.random.Generator, start: Batch, data: Any) -> Batch:
        return super()._move(rng, start, data["data"])

    @staticmethod
    def probe(plain: Probe) -> Probe:
        statistics = {
            name: lambda theta, both, function=function: function(theta, both["data"])
            for name, function in plain.statistics.items()
        }
        return Probe(None, statistics | {"(theta less a second fit)": _error_of_fit}, "theta")


def _error_of_fit(theta: Batch, both: Batch) -> Batch:
    return states.map_arrays(lambda own, fit: np.nan_to_num(own.astype(float) - fit), theta, both["fit"])
