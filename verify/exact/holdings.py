"""The objects that a step holds: in its closure, its defaults, its attributes and the globals that it names."""

import gc
import random
import types
from collections.abc import Iterator

import numpy as np

from verify.exact.script import ScriptedGenerator

_MOST_OBJECTS = 2_000
_LIBRARIES = ("numpy", "scipy", "builtins")
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random


def generators_of(step: object) -> list[object]:
    # The first has no state, and a step may have kept the second from an earlier check.
    left_out = random.SystemRandom | ScriptedGenerator
    return [
        item for item in _reachable(step) if isinstance(item, _GENERATORS) and not isinstance(item, left_out)
    ]


def holds_float32(step: object) -> bool:
    """Whether the step holds a float32, or its code names that type."""
    return any(map(_is_float32, _reachable(step)))


def _is_float32(item: object) -> bool:
    if isinstance(item, types.FunctionType):
        return _package(item) not in (*_LIBRARIES, "verify") and "float32" in _names(item.__code__)
    return item is np.float32 or (isinstance(item, np.ndarray | np.generic) and item.dtype == np.float32)


def _reachable(root: object) -> Iterator[object]:
    queue, seen = [root], {id(root)}
    for item in queue:
        yield item
        for neighbour in _neighbours(item)[: _MOST_OBJECTS - len(queue)]:
            if id(neighbour) not in seen:
                seen.add(id(neighbour))
                queue.append(neighbour)


def _package(function: types.FunctionType) -> str:
    return (function.__module__ or "").partition(".")[0]


def _neighbours(item: object) -> list[object]:
    if isinstance(item, types.FunctionType):
        if _package(item) in _LIBRARIES:
            return []
        named = [item.__globals__[name] for name in _names(item.__code__) if name in item.__globals__]
        return [item.__closure__, item.__defaults__, item.__kwdefaults__, *named]
    if isinstance(item, type | types.ModuleType | types.FrameType | _GENERATORS):
        return []
    return gc.get_referents(item)


def _names(code: types.CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]
