"""Other libraries' random state, derived from `rng` so that any sampler replays.

Each takes at least 64 bits. With 32, two batches would share a seed more often than alpha allows.
"""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from verify.core import Array
from verify.targets.docstrings import documented
from verify.targets.libraries.optional_imports import needs

_TWISTER_OFFSET, _TWISTER_WORDS = 3, 624  # in torch's saved state, counted in 64-bit words
global_state_lock = threading.RLock()
"""Held around anything that uses a library's global state, since workers may be threads."""


def _words(rng: np.random.Generator, count: int) -> Array:
    return rng.integers(2**32, size=count, dtype=np.uint32)


@documented()
def random_state(rng: np.random.Generator) -> np.random.RandomState:
    """A legacy numpy generator.

    >>> import numpy as np, verify
    >>> verify.adapters.random_state(np.random.default_rng(0)).randn(3).shape
    (3,)
    """
    return np.random.RandomState(_words(rng, 4))


@documented()
def jax_key(rng: np.random.Generator) -> Any:
    """A JAX key.

    >>> import jax, numpy as np, verify
    >>> jax.random.normal(verify.adapters.jax_key(np.random.default_rng(0)), 3).shape
    (3,)
    """
    with needs("jax"):
        import jax
    return jax.random.wrap_key_data(_words(rng, 2), impl="threefry2x32")


@documented(device="Where the generator lives.")
def torch_generator(rng: np.random.Generator, device: Any = "cpu") -> Any:
    """A `torch.Generator`.

    >>> import numpy as np, torch, verify
    >>> torch.randn(3, generator=verify.adapters.torch_generator(np.random.default_rng(0))).shape
    torch.Size([3])
    """
    with needs("torch"):
        import torch
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    if generator.device.type == "cpu":  # where torch keeps only 32 bits of a seed
        state = generator.get_state()
        state.numpy().view(np.uint64)[_TWISTER_OFFSET:][:_TWISTER_WORDS] = _words(rng, _TWISTER_WORDS)
        generator.set_state(state)
    return generator


@documented()
@contextmanager
def global_seeds(rng: np.random.Generator) -> Iterator[None]:
    """Seed `np.random`, `random` and, if it is imported, torch on the CPU. They are restored afterwards.

    Threads take turns, since they share these generators.

    >>> import numpy as np, verify
    >>> with verify.adapters.global_seeds(np.random.default_rng(0)):
    ...     x = np.random.randn(3)
    """
    # torch's words are drawn in any case, so that `rng` does not depend on what has been imported.
    for_numpy, for_python, for_torch = _words(rng, 12).reshape(3, 4)
    with global_state_lock, ExitStack() as restore:
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        restore.callback(random.setstate, random.getstate())
        np.random.seed(for_numpy)  # noqa: NPY002
        random.seed(for_python.tobytes())
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.set_rng_state(torch_generator(np.random.default_rng(for_torch)).get_state())
        yield
