"""Samplers for the tests of workers, local or on a cluster."""

import os

import verify
from tests import toolkit

TARGET = toolkit.normal(2)


def slow_walk(power=1.0):
    """A closure that says it is slow, so that its batches are cut into pieces."""
    step = toolkit.walk(TARGET.log_density, 1.5, power=power)
    step.default_draws = 1000
    return step


def outcome(check, *arguments, **options):
    try:
        return check(*arguments, seed=7, **options)
    except verify.Failure as failure:
        return failure.result


def dying(rng, x):
    os._exit(1)


def raising(rng, x):
    return mistake_in_the_sampler(x)


def mistake_in_the_sampler(x):
    raise ZeroDivisionError("the user's own error")
