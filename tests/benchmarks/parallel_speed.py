"""How much two workers speed up a slow sampler: python -m tests.benchmarks.parallel_speed

It needs two idle cores. The time with workers includes starting them.
"""

import time

import verify
from tests import toolkit
from verify.execution.processes import stop_idle_processes

TARGET = toolkit.normal(2)
WALK = toolkit.walk(TARGET.log_density, 1.5)


def busy(rows):
    """About 4 ms of Python for each row."""
    return sum(index * index for index in range(100_000 * rows))


def one_chain(rng, x):
    busy(1)
    return WALK(rng, x[None])[0]


def whole_batch(rng, x):
    busy(len(x))
    return WALK(rng, x)


def timed(kernel, workers):
    started = time.perf_counter()
    result = verify.invariance(kernel, TARGET, seed=1, draws=5000, workers=workers)
    seconds = time.perf_counter() - started
    stop_idle_processes()
    return result, seconds


def main():
    for name, kernel in (("per_chain", verify.per_chain(one_chain)), ("plain step", whole_batch)):
        (alone, one), (shared, two) = timed(kernel, 1), timed(kernel, 2)
        assert shared == alone
        print(f"{name}: {alone.draws:,} transitions, {one:.1f} s alone, {two:.1f} s on two: {one / two:.2f}x")


if __name__ == "__main__":
    main()
