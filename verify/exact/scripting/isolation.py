"""Noticing randomness that does not come from the generator that the step was given."""

import gc
import pickle
import random
import sys
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from verify.compat.generator_names import SYSTEM_SEEDS, numba_state
from verify.core import Defect, UsageError
from verify.core.seeds import global_states
from verify.exact.scripting.generator import ScriptedGenerator
from verify.exact.scripting.stand_ins import LIBRARIES
from verify.exact.verdicts import Obstacle, OwnBits

_MOST_OBJECTS = 3_000
"""Following more references than this takes about as long as looking at every object in the process."""
_SOURCES = (np.random.BitGenerator, np.random.SeedSequence, random.Random)
_OPAQUE = LIBRARIES | sys.stdlib_module_names


@contextmanager
def isolated(step: object) -> Iterator[None]:
    """Overrule whatever the block concludes if it advanced or made a generator other than `rng`.

    Replaying a step shows most foreign randomness. This also shows the kind that seldom has an effect.
    Run the step once before, since imports and compilers draw random names.
    """
    __tracebackhide__ = True
    reached = reachable(step)
    generators = _generators(reached if len(reached) < _MOST_OBJECTS else gc.get_objects())
    before, seedings, thread = _snapshot(generators), [], threading.get_ident()

    def noting(function: Callable[..., Any]) -> Callable[..., Any]:
        def noted(first: Any, *seed: Any, **options: Any) -> Any:
            if threading.get_ident() == thread and not options and seed in ((), (None,)):
                seedings.append(function)
            return function(first, *seed, **options)

        return noted

    def require_untouched() -> None:
        after = _snapshot(generators)
        if name := next((name for name, state in before.items() if after[name] != state), None):
            raise Obstacle(f"the step draws from {name}, which cannot be scripted, and not only from `rng`")
        if seedings or _generators(reachable(step)).keys() - generators.keys():
            raise Obstacle("the step makes a generator of its own, which cannot be scripted")

    with ExitStack() as stack:
        for owner, name in SYSTEM_SEEDS:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, noting(getattr(owner, name)))
        try:
            yield
        except (Obstacle, Defect, UsageError):
            require_untouched()
            raise
    require_untouched()


def _generators(objects: list[Any]) -> dict[int, Any]:
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, _SOURCES)}
    kinds -= {OwnBits, random.SystemRandom}  # the second has no state
    return {id(item): item for item in objects if type(item) in kinds}


def _snapshot(generators: dict[int, Any]) -> dict[str, object]:
    states = global_states()
    states["a generator of its own"] = [pickle.dumps(generator) for generator in generators.values()]
    try:
        states["numba's generator"] = numba_state()
    except AttributeError as error:
        raise Obstacle(
            f"this version of numba is imported, and its generator cannot be monitored ({error})"
        ) from None
    if torch := sys.modules.get("torch"):
        states["torch's generator"] = torch.get_rng_state().tolist()
    return states


def reachable(step: object) -> list[Any]:
    """What the step holds or names, up to the limit."""
    queue, seen = [step], {id(step)}
    for item in queue:
        for neighbour in _neighbours(item):
            if len(queue) == _MOST_OBJECTS:
                return queue
            if id(neighbour) not in seen and type(neighbour) not in (int, str):
                seen.add(id(neighbour))
                queue.append(neighbour)
    return queue


def _neighbours(item: Any) -> list[Any]:
    kind = type(item)
    if issubclass(kind, (ScriptedGenerator, types.FrameType, *_SOURCES)):
        return []
    if issubclass(kind, type | types.ModuleType | types.FunctionType):
        home = item.__name__ if issubclass(kind, types.ModuleType) else item.__module__
        package = str(home).partition(".")[0]
        if package in _OPAQUE or (package == "verify" and kind is not types.FunctionType):
            return []
    if kind is not types.FunctionType:
        return gc.get_referents(item)
    named = [item.__globals__.get(name, sys.modules.get(name)) for name in _names(item.__code__)]
    return [item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item), *named]


def _names(code: types.CodeType) -> list[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return [*code.co_names, *(name for nested in inner for name in _names(nested))]
