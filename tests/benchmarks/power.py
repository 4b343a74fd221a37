"""Draws and time to catch each fault, against the yardstick.

python -m tests.benchmarks.power [part of a fault's name ...]
"""

import itertools
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from functools import partial

import numpy as np
from scipy.stats import gmean, uniform

import verify
from tests.benchmarks import faults_chains, faults_direct, faults_held_out, yardstick
from tests.benchmarks.faults_chains import KernelFault, PosteriorFault, VectorFault

TUNED = [*faults_chains.TUNED, *faults_direct.TUNED]
FAULTS = [*TUNED, *faults_held_out.HELD_OUT]
CEILING = 3e6


@dataclass(frozen=True)
class Cost:
    passing: float
    failing: float
    seconds: float
    """Of one run that catches the fault."""


def group(fault):
    return {KernelFault: "kernel", PosteriorFault: "posterior"}.get(type(fault), "direct")


def ours(check):
    """A check as the metric calls it. Draws are counted at the sampler, so that none are missed."""

    def run(sampler, effort, rng):
        spent = 0

        def counted(rng, x, *data):
            nonlocal spent
            spent += x if isinstance(x, int) else len(x)
            return sampler(rng, x, *data)

        try:
            check(counted, draws=effort, alpha=yardstick.ALPHA, seed=int(rng.integers(2**32)))
        except verify.Failure:
            return True, spent
        except verify.Undecided:  # it neither catches a fault nor passes its twin
            return None, spent
        return False, spent

    return run


def our_runs(fault):
    if isinstance(fault, PosteriorFault):
        return {"posterior": ours(partial(verify.posterior, **fault.model))}
    if group(fault) == "kernel":
        checks = verify.invariance, verify.detailed_balance
        return {check.__name__: ours(partial(check, target=fault.target)) for check in checks}
    law = fault.target if isinstance(fault, VectorFault) else fault.law
    return {"distribution": ours(partial(verify.distribution, law=law))}


def as_chain(fault):
    """What the baseline needs: a way to make a step of a sampler, exact draws, and its statistics."""
    if not isinstance(fault, PosteriorFault):
        direct = isinstance(fault, VectorFault)
        return (
            lambda sampler: (lambda rng, x: sampler(rng, len(x))) if direct else sampler,
            fault.target.sample,
            lambda x: np.c_[x, fault.target.log_density(x)],
        )
    prior, simulate, log_likelihood = fault.model.values()
    theta = prior(rng := np.random.default_rng(0), 2)
    data, size = simulate(rng, theta), theta.shape[1]

    def split(x):
        return x[:, :size], x[:, size:].reshape(len(x), *data.shape[1:]).astype(data.dtype)

    return (
        lambda step: lambda rng, x: np.c_[step(rng, *split(x)), x[:, size:]],
        lambda rng, n: np.c_[(theta := prior(rng, n)), simulate(rng, theta).reshape(n, -1)],
        lambda x: np.c_[x[:, :size], log_likelihood(*split(x))],
    )


def baseline_runs(fault):
    if isinstance(fault, faults_direct.DirectFault):
        law = fault.law
        if hasattr(law, "pmf"):  # Kolmogorov-Smirnov needs a continuous law, so ties are broken at random
            return [lambda sample, n, rng: yardstick.iid(partial(smoothed, sample, law), uniform, rng, n)]
        return [lambda sample, n, rng: yardstick.iid(sample, law, rng, n)]
    as_step, sample, statistics = as_chain(fault)
    return [
        lambda sampler, n, rng, test=test, thin=thin: test(as_step(sampler), sample, statistics, rng, n, thin)
        for thin in ((1,) if isinstance(fault, VectorFault) else (25, 5, 1))
        for test in (yardstick.two_sample, yardstick.rank)
    ]


def smoothed(sample, law, rng, n):
    draws = sample(rng, n)
    values, index = np.unique(draws, return_inverse=True)
    return law.cdf(values)[index] - rng.random(n) * law.pmf(values)[index]


def measure(run, fault, ceiling=CEILING):
    passing, failing, effort = yardstick.cost(run, fault, ceiling)
    if not effort:
        return Cost(np.inf, np.inf, np.inf)
    rng, seconds = np.random.default_rng(1), []
    while len(seconds) < 5:
        started = time.process_time()
        if run(fault.bad, effort, rng)[0]:
            seconds.append(time.process_time() - started)
    return Cost(passing, failing, float(np.mean(seconds)))


def baseline_cost(fault):
    """The baseline's best choice of test and thinning. Past the ceiling it is credited with the ceiling."""
    best = Cost(CEILING, np.nan, np.nan)
    for run in baseline_runs(fault):
        best = min(best, measure(run, fault, best.passing), key=lambda cost: cost.passing)
    return best


@dataclass(frozen=True)
class Row:
    fault: str
    group: str
    held_out: bool
    check: str
    baseline: Cost
    ours: Cost

    @property
    def ratios(self):
        return np.divide(astuple(self.baseline), astuple(self.ours))


def compare(index):
    fault = FAULTS[index]
    baseline = baseline_cost(fault)
    return [
        Row(fault.name, group(fault), index >= len(TUNED), check, baseline, measure(run, fault))
        for check, run in our_runs(fault).items()
    ]


def print_summary(rows):
    # Each fault counts once: a kernel is judged by invariance, and detailed balance is shown beside it.
    main = [row for row in rows if row.check != "detailed_balance"]
    groups = {name: [row for row in main if row.group == name] for name in ("kernel", "direct", "posterior")}
    groups["kernel, detailed_balance"] = [row for row in rows if row.check == "detailed_balance"]
    print("\n| faults | set | count | passing cost | worst | failing cost | time to fail |\n|" + "---|" * 7)
    for name, members in {"all": main, **groups}.items():
        for label, wanted in (("tuned", {False}), ("held out", {True}), ("both", {False, True})):
            if ratios := [row.ratios for row in members if row.held_out in wanted]:
                passing, failing, seconds = gmean(ratios, nan_policy="omit")
                worst = min(ratio[0] for ratio in ratios)
                cells = (f"{ratio:.1f} |" for ratio in (passing, worst, failing, seconds))
                print(f"| {name} | {label} | {len(ratios)} |", *cells)


def main(parts=()):
    chosen = [
        index for index, fault in enumerate(FAULTS) if any(part in fault.name for part in parts or [""])
    ]
    rows = []
    print(
        "| fault | check | baseline draws | ours | passing cost | failing cost | time to fail |\n|"
        + "---|" * 7
    )
    with ProcessPoolExecutor() as pool:
        for row in itertools.chain.from_iterable(pool.map(compare, chosen)):
            rows.append(row)
            cells = [row.fault + " (held out)" * row.held_out, row.check]
            cells += [
                f"{row.baseline.passing:,.0f}",
                f"{row.ours.passing:,.0f}",
                *(f"{r:.1f}" for r in row.ratios),
            ]
            print("|", " | ".join(cells), "|", flush=True)
    print_summary(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
