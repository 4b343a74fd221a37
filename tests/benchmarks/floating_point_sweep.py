"""Known verdicts on 20 seeds, runs of 1e8 draws, and speed: python -m tests.benchmarks.floating_point_sweep"""

import sys
import time
import timeit
import tracemalloc

import numpy as np
from scipy import stats

import verify
from tests.binned.cases import CORRECT, FAULTS, NORMAL, normal

SEEDS = 20
LONG = {
    "normal": (NORMAL, normal),
    **{
        name: FAULTS[name][:2]
        for name in ("atom beside a pole", "early underflow", "single precision, shifted")
    },
    **{
        name: CORRECT[name]
        for name in (
            "single-precision Box-Muller",
            "single-precision uniforms, inverted",
            "Poisson whose cdf is off",
        )
    },
}


def passes(sample, law, **options):
    try:
        return verify.distribution(sample, law, **options).passed
    except verify.Failure:
        return False


def verdicts():
    cases = [(name, law, sample, True) for name, (law, sample) in CORRECT.items()]
    for name, (law, good, bad, _) in FAULTS.items():
        cases += [(name, law, bad, False), (f"{name}: twin", law, good, True)]
    for name, law, sample, expected in cases:
        right = sum(passes(sample, law, seed=seed) == expected for seed in range(SEEDS))
        print(f"{name:50} {'passes' if expected else 'fails':6} on {right} of {SEEDS} seeds", flush=True)
        yield right == SEEDS


def long_runs():
    for name, (law, sample) in LONG.items():
        peaks = []
        for draws in (1e6, 1e8):
            tracemalloc.start()
            passed = passes(sample, law, draws=draws, seed=0)
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        print(
            f"{name:40} 1e8 draws: passed={passed}, peak {peaks[1]:.1f} MB ({peaks[0]:.1f} at 1e6)",
            flush=True,
        )
        yield passed and peaks[1] < 1.5 * peaks[0]


def speed():
    def seconds(function):
        return np.mean(
            [timeit.timeit(lambda s=s: function(s), timer=time.process_time, number=1) for s in range(SEEDS)]
        )

    verify.distribution(normal, NORMAL)  # the first call imports
    peer = seconds(lambda seed: stats.kstest(normal(np.random.default_rng(seed), 10**6), NORMAL.cdf))
    for draws in (32, None, 10**6):
        ours = seconds(lambda seed, draws=draws: verify.distribution(normal, NORMAL, draws=draws, seed=seed))
        print(f"draws={draws}: {1e3 * ours:.1f} ms")
    print(f"1e6 draws and scipy.stats.kstest: {1e3 * peer:.1f} ms, {peer / ours:.1f} times as long")


if __name__ == "__main__":
    speed()
    sys.exit(not all([*verdicts(), *long_runs()]))
