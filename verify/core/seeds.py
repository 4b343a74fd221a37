"""Where a check's randomness comes from."""

import hashlib
import numbers
import pickle
import random
import sys

import numpy as np

from pytest_sampler_verify.scope import current, fresh_seed
from verify.core.errors import UsageError

_PROCESS_SEED = fresh_seed()


def derive_seed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=6).digest())


def choose_seed(seed: int | None) -> int:
    """The seed of one check: the caller's, or one that the run's seed determines, or a fresh one."""
    if seed is not None:
        if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or seed < 0:
            raise UsageError(f"seed={seed!r} is not a seed. Pass an integer from 0 up, or leave it out.")
        return int(seed)
    scope = current()
    # A plain @given runs a failing example twice and must see it fail twice, so calls are not counted there.
    given = "hypothesis" in sys.modules and sys.modules["hypothesis"].currently_in_test_context()
    if given and not (scope and scope.case):
        return derive_seed(scope.seed, scope.key) if scope else _PROCESS_SEED
    return derive_seed(scope.seed, scope.key, next(scope.calls)) if scope else fresh_seed()


def global_states() -> dict[str, object]:
    return {
        "the global np.random": pickle.dumps(np.random.get_state(legacy=False)),  # noqa: NPY002
        "the random module": random.getstate(),
    }
