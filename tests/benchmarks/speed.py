"""Speed against peers, default times and scaling: python -m tests.benchmarks.speed"""

import time
import timeit
from functools import partial

import numpy as np
from scipy import stats

import verify
from tests import toolkit as kit
from tests.benchmarks import reference_speed
from tests.benchmarks.test_checks import CHECKS, MILLION, normals


def seconds(job, repeat=5):
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=repeat))


def kernel_check(check, dimension, **options):
    target = kit.normal(dimension)
    return partial(check, kit.walk(target.log_density, 2 / np.sqrt(dimension)), target, **options)


def million_draws_ratio():
    """The mean over seeds, since a run that looks suspicious spends more than its `draws`."""
    seeds = range(20)

    def ours():
        for seed in seeds:
            verify.distribution(normals, stats.norm(), draws=10**6, seed=seed)

    return reference_speed.ratio(ours, lambda: [MILLION["kstest"]() for _ in seeds], rounds=3)


def per_draw(check, draws):
    """Microseconds for each draw that was spent."""
    job = partial(check, draws=draws, seed=0)
    return 1e6 * seconds(job, repeat=2) / job().draws


def main():
    print("| loop | against | ratio |\n|---|---|---|")
    million = (
        "`distribution`, 1e6 normal draws",
        "drawing them and `scipy.stats.kstest`",
        million_draws_ratio(),
    )
    for loop, peer, ratio in [million, *reference_speed.rows()]:
        print(f"| {loop} | {peer} | {ratio:.2f} |")
    print("\n| check at its defaults | seconds |\n|---|---|")
    for name, job in CHECKS.items():
        print(f"| {name} | {seconds(job):.3f} |")
    print("\n| microseconds a draw | dimension | 1e4 draws | 1e5 draws |\n|---|---|---|---|")
    for dimension in (1, 10, 100, 1000):
        checks = {
            "invariance": kernel_check(verify.invariance, dimension),
            "detailed_balance": kernel_check(verify.detailed_balance, dimension),
            "posterior": partial(verify.posterior, kit.normal_update(), **kit.normal_model(2, dimension)),
        }
        for name, check in checks.items():
            print(
                f"| {name} | {dimension} |", *(f"{per_draw(check, draws):.2f} |" for draws in (10**4, 10**5))
            )


if __name__ == "__main__":
    main()
