import timeit

import numpy as np
import pytest


def standard_job():
    """A fixed mix of interpreter and numpy work. Its time says how fast the machine is just now."""
    values = np.random.default_rng(0).standard_normal(20_000)
    return sum(float(np.exp(np.sort(values[start::50])).sum()) for start in range(50)) + sum(range(20_000))


@pytest.fixture(autouse=True)
def _machine_speed(benchmark):
    before = min(timeit.repeat(standard_job, number=1, repeat=10))
    yield
    after = min(timeit.repeat(standard_job, number=1, repeat=10))
    benchmark.extra_info["standard_seconds"] = (before + after) / 2
