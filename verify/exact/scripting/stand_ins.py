"""Stand-ins for `float` and `math` that hand a traced number on, where the real ones return a plain float."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any

import numpy as np

from verify.exact.scripting.tracing import apply

LIBRARIES = {"numpy", "scipy", "numba", "builtins"}
"""Their code is left as it is."""
Names = dict[tuple[int, str], dict[str, Any]]
"""Each name, with the identity of its namespace, and that namespace."""


class _FloatStandIn:
    """Also serves in `isinstance` and as a dtype."""

    dtype = np.dtype(float)
    __call__ = staticmethod(partial(apply, float))
    __instancecheck__ = staticmethod(float.__instancecheck__)


_FUNCTIONS = {name: partial(apply, value) for name, value in vars(math).items() if callable(value)}
_STAND_INS: dict[int, object] = {
    id(float): _FloatStandIn(),
    id(math): SimpleNamespace(**vars(math) | _FUNCTIONS),
    **{id(getattr(math, name)): function for name, function in _FUNCTIONS.items()},
}


def replaceable(callers: list[FrameType]) -> Names:
    """The global names by which this code calls `float` or `math`."""
    return {
        (id(frame.f_globals), name): frame.f_globals
        for frame in callers
        if frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES
        and frame.f_globals is not apply.__globals__
        for name in frame.f_code.co_names
        if id(frame.f_globals.get(name, frame.f_builtins.get(name))) in _STAND_INS
    }


@contextmanager
def substituted(names: Names) -> Iterator[None]:
    """Bind the names to their stand-ins, for one run of the step."""
    saved = []
    try:
        for (_, name), namespace in names.items():
            if stand_in := _STAND_INS.get(id(namespace.get(name, float))):
                saved.append((namespace, name, namespace.get(name)))
                namespace[name] = stand_in
        yield
    finally:
        for namespace, name, value in saved:
            namespace[name] = value
            if value is None:
                del namespace[name]
