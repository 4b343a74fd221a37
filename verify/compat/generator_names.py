"""Private names by which the exact checks notice a step that draws from another library's generator."""

import os
import random
import sys
from typing import Any

SYSTEM_SEEDS: list[tuple[Any, str]] = [
    (owner, name)
    for owner, name in ((os, "urandom"), (random, "_urandom"), (random.Random, "seed"))
    if hasattr(owner, name)
]
"""The ways to a seed from the system. numpy's is the second."""


def numba_state() -> list[object]:
    """Empty unless numba is in use. Raises AttributeError if it has changed."""
    if "numba" not in sys.modules:
        return []
    helpers = sys.modules["numba"]._helperlib
    pointers = helpers.rnd_get_np_state_ptr(), helpers.rnd_get_py_state_ptr()
    return [helpers.rnd_get_state(pointer) for pointer in pointers]
