"""A sampler packed so that any executor can send it, lambdas and closures included."""

import io
import pickle
import random
import re
import sys
import threading
import uuid
from typing import Any

import cloudpickle
import numpy as np

from verify.compat.scipy_names import reduce_law
from verify.core.errors import UsageError
from verify.execution import batches

_TEST_MODULE = re.compile(r"(.*\.)?(test_\w*|\w*_test|conftest)")
_lock = threading.Lock()
_opened = threading.local()


class Parcel:
    def __init__(self, produce: batches.Produce) -> None:
        __tracebackhide__ = True
        self._name = uuid.uuid4()
        try:
            self._contents = _pack(produce)
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            raise UsageError(
                f"the sampler or its target cannot be sent to workers: {error}. "
                "Create that object inside the sampler, or leave out `workers`."
            ) from error

    def make(self, seed: int, piece: batches.Piece) -> Any:
        """Runs in a worker. Each thread keeps its own copy, and with it whatever the sampler compiled."""
        if getattr(_opened, "name", None) != self._name:
            with _lock:  # two threads that import one library can each see it half loaded
                _opened.produce, _opened.name = pickle.loads(self._contents), self._name
        return batches.make(_opened.produce, seed, piece)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # Copies of a sampler's own generator would repeat each other's draws, and fail a correct sampler.
        if type(value) is np.random.Generator:
            return np.random.default_rng, ()
        if type(value) in (np.random.RandomState, random.Random):
            return type(value), ()
        reduced = reduce_law(value)
        return super().reducer_override(value) if reduced is NotImplemented else reduced


def _pack(produce: batches.Produce) -> bytes:
    """Code in test files goes by value: pytest found those files, and a worker may not."""
    buffer = io.BytesIO()
    with _lock:
        already = cloudpickle.list_registry_pickle_by_value()
        tests = [
            module
            for name, module in list(sys.modules.items())
            if _TEST_MODULE.fullmatch(name)
            and name not in already
            and getattr(module, "__name__", "") == name
        ]
        for module in tests:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(buffer).dump(produce)
        finally:
            for module in tests:
                cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()
