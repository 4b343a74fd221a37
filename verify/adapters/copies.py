"""Fresh copies of a library's sampler, so that no chain sees what another left in it."""

import io
import pickle
from collections.abc import Callable
from typing import Any

from verify.compat.scipy_names import reduce_law


def copier(original: object, is_shared: Callable[[object], bool]) -> Callable[[], Any]:
    """Gives deep copies, which share with the original any part for which `is_shared` holds."""
    shared: list[object] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not is_shared(value):
                return None
            shared.append(value)
            return len(shared) - 1

        def reducer_override(self, value: object) -> Any:
            return reduce_law(value)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> object:
            return shared[index]

    buffer = io.BytesIO()
    Pickler(buffer).dump(original)
    return lambda: Unpickler(io.BytesIO(buffer.getvalue())).load()
