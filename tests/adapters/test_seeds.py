import random
from importlib import import_module
from importlib.util import find_spec

import jax
import numpy as np
import pytest
from scipy import stats

import verify
from verify import adapters

torch = find_spec("torch") and import_module("torch")
needs_torch = pytest.mark.skipif(not torch, reason="torch is not installed")


def seeded_globally(draw):
    def sample(rng, n):
        with adapters.global_seeds(rng):
            return draw(n)

    return sample


SAMPLERS = {
    "RandomState": lambda rng, n: adapters.random_state(rng).normal(size=n),
    "JAX": lambda rng, n: np.asarray(jax.random.normal(adapters.jax_key(rng), (2**14,)))[:n],
    "torch": lambda rng, n: torch.randn(n, generator=adapters.torch_generator(rng), dtype=torch.float64),
    "global numpy": seeded_globally(lambda n: np.random.normal(size=n)),  # noqa: NPY002
    "global random": seeded_globally(lambda n: [random.gauss() for _ in range(n)]),
    "global torch": seeded_globally(lambda n: torch.randn(n, dtype=torch.float64)),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=needs_torch) if "torch" in name else name for name in SAMPLERS]
)
def test_draws_are_right_and_follow_from_rng(name):
    first, again, other = (np.asarray(SAMPLERS[name](np.random.default_rng(seed), 5)) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()
    assert verify.distribution(SAMPLERS[name], stats.norm(), draws=10_000, seed=1).passed


def test_global_generators_are_restored_after_an_error():
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return list(legacy[1]), legacy[2:], random.getstate(), torch and torch.get_rng_state().tolist()

    before = states()
    with pytest.raises(ZeroDivisionError):
        seeded_globally(lambda n: n / 0)(np.random.default_rng(1), 1)
    assert states() == before


@needs_torch
def test_torch_gets_a_whole_twister_state():
    """Its draws are then those of numpy's twister from the same words."""
    generator = adapters.torch_generator(np.random.default_rng(1))
    rng = np.random.default_rng(1)
    rng.integers(2**63)
    twister = np.random.MT19937()
    twister.state = {
        "bit_generator": "MT19937",
        "state": {"key": rng.integers(2**32, size=624, dtype=np.uint32), "pos": 624},
    }
    assert torch.randint(2**16, (700,), generator=generator).tolist() == list(twister.random_raw(700) % 2**16)
