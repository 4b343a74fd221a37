"""The Monte Carlo estimator: PRML (11.2) and exercise 11.1."""

from numpy.random import Generator

from reference._common import Array, Function, Sampler, require_count


def estimate(rng: Generator, n: int, f: Function, sample: Sampler, size: int) -> Array:
    """`n` independent estimates of E[f], each the mean of f over `size` draws.

    Each is unbiased, with variance var[f] / size (11.3).
    """
    require_count(1, size=size)
    return f(sample(rng, n * size)).reshape(n, size).mean(axis=1)
