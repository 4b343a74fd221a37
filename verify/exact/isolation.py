"""Noticing randomness that does not come from the generator that the step was given."""

import gc
import pickle
import random
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from verify.checks.experiment import Defect
from verify.errors import UsageError
from verify.exact.script import ScriptedGenerator
from verify.exact.verdicts import Obstacle

UNREPEATABLE = (
    "the step gives different results for the same state and the same draws, "
    "so it has a generator of its own or keeps state between calls"
)
_MOST_OBJECTS = 2_000
_LIBRARIES = ("numpy", "scipy", "builtins")


@contextmanager
def isolated(step: object) -> Iterator[None]:
    """Overrule whatever the block concludes if it advanced any generator that the step can reach.

    Replaying a step shows most foreign randomness. This also shows the kind that seldom has an effect.
    """
    __tracebackhide__ = True
    generators = list(_reachable_generators(step))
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


def _snapshot(generators: list[Any]) -> list[tuple[str, object]]:
    return [
        ("the global np.random", pickle.dumps(np.random.get_state(legacy=False))),  # noqa: NPY002
        ("the random module", random.getstate()),
        *(("a generator of its own", pickle.dumps(generator)) for generator in generators),
    ]


def _reachable_generators(root: object) -> Iterator[object]:
    queue, seen = [root], {id(root)}
    for item in queue:
        # The first has no state, and a step may have kept the second from an earlier check.
        if isinstance(item, random.SystemRandom | ScriptedGenerator):
            continue
        if isinstance(item, np.random.Generator | np.random.RandomState | random.Random):
            yield item
            continue
        for neighbour in _neighbours(item)[: _MOST_OBJECTS - len(queue)]:
            if id(neighbour) not in seen:
                seen.add(id(neighbour))
                queue.append(neighbour)


def _neighbours(item: object) -> list[object]:
    if isinstance(item, types.FunctionType):
        if (item.__module__ or "").partition(".")[0] in _LIBRARIES:
            return []
        named = [item.__globals__[name] for name in _names(item.__code__) if name in item.__globals__]
        return [item.__closure__, item.__defaults__, item.__kwdefaults__, *named]
    if isinstance(item, type | types.ModuleType | types.FrameType):
        return []
    return gc.get_referents(item)


def _names(code: types.CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]
