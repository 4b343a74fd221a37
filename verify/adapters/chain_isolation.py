"""Fresh copies of a library's sampler, so that no chain sees what another left in it."""

import io
import pickle
import random
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from verify.compat.scipy_names import reduce_law

_CODE = (type, FunctionType, BuiltinFunctionType)
# Copies of one would give every chain the same noise.
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def copier(original: object, is_shared: Callable[[object], bool] = lambda part: False) -> Callable[[], Any]:
    """Gives deep copies, which share code, generators and any part for which `is_shared` holds."""
    shared: list[object] = []

    class SharingPickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not (isinstance(value, _CODE + _GENERATORS) or is_shared(value)):
                return None
            shared.append(value)
            return len(shared) - 1

        def reducer_override(self, value: object) -> Any:
            return reduce_law(value)

    class SharingUnpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> object:
            return shared[index]

    buffer = io.BytesIO()
    SharingPickler(buffer).dump(original)
    return lambda: SharingUnpickler(io.BytesIO(buffer.getvalue())).load()
