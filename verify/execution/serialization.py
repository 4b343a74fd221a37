"""An object packed so that any executor can send it, lambdas and closures included."""

import copyreg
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

from verify.core import UsageError

_TEST_MODULE = re.compile(r"(.*\.)?(test_\w*|\w*_test|conftest)")
_lock = threading.Lock()
_opened = threading.local()


class Serialized:
    def __init__(self, value: object, refusal: str) -> None:
        """`refusal` is the message if it cannot be sent, with {} in place of the cause."""
        __tracebackhide__ = True
        self._name = uuid.uuid4()
        try:
            self._contents = _pack(value)
        except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
            raise UsageError(refusal.format(error)) from error

    def load(self) -> Any:
        """Runs in a worker. Each thread keeps its own copy, and with it whatever a sampler compiled."""
        if getattr(_opened, "name", None) != self._name:
            with _lock:  # two threads that import one library can each see it half loaded
                _opened.value, _opened.name = pickle.loads(self._contents), self._name
        return _opened.value


class _ProcessPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # Copies of a sampler's own generator would repeat each other's draws, and fail a correct sampler.
        if type(value) is np.random.Generator:
            return np.random.default_rng, ()
        if type(value) in (np.random.RandomState, random.Random):
            return type(value), ()
        if isinstance(value, type) and type(value) in copyreg.dispatch_table:
            return NotImplemented  # such as sympy.Function("f"), whose own way keeps its assumptions
        if "scipy.stats" in sys.modules:  # slow to import, and without it there are none of its laws
            from verify.compat.scipy_names import reduce_law

            if (reduced := reduce_law(value)) is not NotImplemented:
                return reduced
        return super().reducer_override(value)


def _pack(value: object) -> bytes:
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
            _ProcessPickler(buffer).dump(value)
        finally:
            for module in tests:
                cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()
