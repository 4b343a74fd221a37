"""Runs every statistical check: from its options to its `Result`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np

from verify.core import CheckRun, Finding, Result, UsageError, Verdict, scope, seeds
from verify.core.arguments import require_between, require_count
from verify.core.docstrings import documented
from verify.core.finding import Conclusion
from verify.execution import batches, progress, workers
from verify.execution.threads import one_thread
from verify.execution.workers import Workers, require_workers
from verify.statistical.experiment import Experiment
from verify.statistical.sequential_test import MAX_DRAWS, Plan, SequentialTest

ALPHA = 1e-9
MIN_DRAWS = 32
_LEAST_BATCH, _MOST_BATCH = 8, 10**7


class Options(TypedDict, total=False):
    """The keywords that every statistical check takes."""

    alpha: float
    seed: int | None
    draws: int | None
    resolution: float | None
    workers: Workers
    batch_size: int | None


documented_check = documented(
    kernel="`kernel(rng, x)` moves a batch of independent chains, one a row. Or a `Kernel`, or an `ensemble`.",
    target="A `Density` with a start, a `Target`, or a distribution of scipy, torch, NumPyro or PyMC.",
    statistics="Functions of a batch, to test beside the default features: one, or a list or dict of them.",
    features="A function of one state that gives a number, an array or a dict of numbers, to compare in its place.",
    alpha="Correct code fails with at most this probability. By default 1e-9.",
    seed="Repeats a check. By default it comes from the run's seed under pytest, and is fresh elsewhere.",
    draws="A run with nothing suspicious passes after this many draws or transitions.",
    resolution="In place of `draws`: the shift to rule out, in standard deviations.",
    workers="Where the sampler runs: a number of processes, an Executor or a Dask client. By default, here.",
    batch_size="The most rows to ask of the sampler at a time. By default it keeps memory flat.",
)
Design = Callable[[np.random.Generator, int | None], Experiment]
"""Builds an experiment from a generator for its pilot and the `draws` that the user asked for."""


def run(
    check: str,
    design: Design,
    names: tuple[str, str] | None = None,
    review: Callable[[Result], Result] | None = None,
    /,
    **options: Unpack[Options],
) -> Result:
    """Feed batches to an experiment until it fails or may pass, and conclude.

    The check fails when the evidence reaches 1/alpha. By Ville's inequality that happens to a correct
    sampler with probability at most alpha, however long the run and whatever ends it. `names` are the
    subject and the target, from a check whose pilot can end it. `review` has the last word on the result.
    """
    __tracebackhide__ = True
    plan = _plan(check, options)
    run = CheckRun(check, *(names or ("", "")), seed=plan.seed, alpha=plan.alpha)
    # The sampler runs under the user's floating-point settings, and the check's own arithmetic does not.
    settings = np.geterr()
    with np.errstate(all="ignore"):
        try:
            with one_thread():
                experiment = design(batches.stream(plan.seed, 0), plan.draws)
        except Conclusion as conclusion:
            experiment, verdict, finding = None, conclusion.verdict, conclusion.finding
    if experiment:
        run.subject, run.target = names or (experiment.subject, experiment.target)
        run.draws = experiment.pilot_draws
        verdict, finding = _decide(experiment, plan, run, settings)
    result = run.result(finding, verdict)
    return scope.conclude(review(result) if review else result)


def _decide(experiment: Experiment, plan: Plan, run: CheckRun, settings: Any) -> tuple[Verdict, Finding]:
    __tracebackhide__ = True
    with np.errstate(all="ignore"):
        test = SequentialTest(experiment, partial(_under, settings, experiment.produce), plan, run)
        try:
            with progress.shown(run.check, test.progress):
                verdict, finding = test.decide()
        except Conclusion as conclusion:
            verdict, finding = conclusion.verdict, conclusion.finding
        except KeyboardInterrupt:
            workers.stop_abandoned(plan.workers)
            scope.record(run.result(Finding(f"interrupted after {test.spent}.")))
            raise
        if verdict != "passed":
            experiment.require_assumptions()
    return verdict, finding


def _under(settings: Any, produce: batches.Produce, *arguments: Any) -> Any:
    __tracebackhide__ = True
    with np.errstate(**settings):
        return produce(*arguments)


def _plan(check: str, options: Options) -> Plan:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise UsageError(f"{check} has no option {min(unknown)!r}. Every check takes: {known}.")
    draws, resolution = options.get("draws"), options.get("resolution")
    if draws is not None and resolution is not None:
        raise UsageError(f"draws={draws!r} and resolution={resolution!r} both set the effort. Pass one.")
    if draws is not None:
        draws = require_count("draws", draws, MIN_DRAWS, MAX_DRAWS)
    if resolution is not None:
        remedy = "It is the shift to rule out in standard deviations, such as 0.01."
        resolution = require_between("resolution", resolution, 0, math.inf, remedy)
    remedy = "It is the chance of a false alarm, such as 1e-9."
    alpha = require_between("alpha", options.get("alpha", ALPHA), 0, 1, remedy)
    if (batch_size := options.get("batch_size")) is not None:
        batch_size = require_count("batch_size", batch_size, _LEAST_BATCH, _MOST_BATCH)
    return Plan(
        alpha,
        seeds.choose_seed(options.get("seed")),
        draws,
        resolution,
        require_workers(options.get("workers")),
        batch_size,
    )
