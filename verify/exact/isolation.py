"""Noticing randomness that does not come from the generator that the step was given."""

import os
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from verify.checks.experiment import Defect
from verify.errors import UsageError
from verify.exact.holdings import generators_of
from verify.exact.tracing import builtin_calls
from verify.exact.verdicts import Obstacle

UNREPEATABLE = (
    "the step gives different results for the same state and the same draws, "
    "so it has a generator of its own or keeps state between calls"
)


@contextmanager
def isolated(step: object) -> Iterator[None]:
    """Overrule whatever the block concludes if it advanced any generator that the step can reach.

    Replaying a step shows most foreign randomness. This also shows the kind that seldom has an effect.
    """
    __tracebackhide__ = True
    generators = generators_of(step)
    before = _snapshot(generators)

    def require_untouched() -> None:
        for (name, old), (_, new) in zip(before, _snapshot(generators), strict=True):
            if old != new:
                raise Obstacle(
                    f"the step draws from {name}, which cannot be scripted, and not only from `rng`"
                )

    try:
        yield
    except (Obstacle, Defect, UsageError):
        require_untouched()
        raise
    require_untouched()


@contextmanager
def without_entropy() -> Iterator[None]:
    """Notice a generator that is seeded by the system inside the block. This slows it, so keep it short."""
    __tracebackhide__ = True
    requests: list[object] = []
    with builtin_calls(lambda function: requests.append(function) if function is os.urandom else None):
        yield
    if requests:
        raise Obstacle("the step makes a generator of its own, which cannot be scripted")


def _snapshot(generators: list[Any]) -> list[tuple[str, object]]:
    return [
        ("the global np.random", pickle.dumps(np.random.get_state(legacy=False))),  # noqa: NPY002
        ("the random module", random.getstate()),
        *(("a generator of its own", pickle.dumps(generator)) for generator in generators),
    ]
