"""What a kernel's check pays for having a density and no exact draws, and its time on real posteriors.

python -m tests.benchmarks.densities [transitions] [posteriors]
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.stats import gmean

import verify
from tests.benchmarks import power, yardstick
from tests.densities.posteriors import POSTERIORS

KERNEL_FAULTS = [fault for fault in power.FAULTS if power.group(fault) == "kernel"]
CHECKS = verify.invariance, verify.detailed_balance
SEEDS = 5


def cost_ratios(index):
    """For each check, the passing and failing cost with a density over those with exact draws."""
    fault = KERNEL_FAULTS[index]
    start = fault.target.sample(np.random.default_rng(0), 1)[0]
    targets = verify.Density(fault.target.log_density, start=start), fault.target
    costs = [
        [yardstick.cost(power.ours(partial(check, target=target)), fault)[:2] for check in CHECKS]
        for target in targets
    ]
    return np.divide(*costs).ravel()


def transitions():
    print("| fault | invariance: passing | failing | detailed_balance: passing | failing |\n|" + "---|" * 5)
    rows = []
    with ProcessPoolExecutor() as pool:
        for fault, row in zip(KERNEL_FAULTS, pool.map(cost_ratios, range(len(KERNEL_FAULTS))), strict=True):
            rows.append(row)
            print(f"| {fault.name} |", *(f"{ratio:.2f} |" for ratio in row), flush=True)
    for name, summary in {"geometric mean": gmean(rows), "worst": np.max(rows, axis=0)}.items():
        print(f"| {name} |", *(f"{ratio:.2f} |" for ratio in summary))


def transitions_to_fail(posterior, seed):
    try:
        verify.invariance(posterior.faulty_step, posterior.density, seed=seed)
    except verify.Failure as failure:
        return failure.result.draws
    return np.inf


def posteriors():
    print(
        "| posterior | dimension | coverage | seconds to pass | fault | caught | transitions |\n|"
        + "---|" * 7
    )
    for posterior in POSTERIORS:
        started = time.process_time()
        verify.invariance(posterior.step, posterior.density, seed=0)
        seconds, fit = time.process_time() - started, posterior.density.fits[1]
        spent = [transitions_to_fail(posterior, seed) for seed in range(SEEDS)]
        print(
            f"| {posterior.name} | {fit.flat.dimension} | {fit.truncation.coverage:.1%} | {seconds:.1f} |",
            f"{posterior.fault} | {np.isfinite(spent).sum()} of {SEEDS} | {np.median(spent):,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    for table in (transitions, posteriors):
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
