import subprocess
import sys

import numpy as np
import pytest

import verify
from verify import adapters


def test_a_plain_check_imports_no_optional_library():
    script = """
import sys, verify
verify.adapters, verify.posterior
verify.invariance(lambda rng, x: -x, verify.Target(lambda rng, n: rng.normal(size=n)), draws=32)
print(sys.modules.keys() & {"loky", "emcee", "jax", "blackjax", "numpyro", "pymc", "torch", "distributed"})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("library", "module"),
    [
        ("emcee", "emcee_moves"),
        ("blackjax", "blackjax_kernels"),
        ("numpyro", "numpyro_kernels"),
        ("pymc", "pymc_steps"),
    ],
)
def test_a_missing_library_says_how_to_install_it(monkeypatch, library, module):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"verify.adapters.{module}", raising=False)
    monkeypatch.delattr(adapters, module, raising=False)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {library}$"):
        getattr(adapters, library)(None, None)


def test_a_step_without_its_model_is_refused():
    with pytest.raises(verify.UsageError, match="needs `prior` and `simulate`"):
        verify.posterior(lambda rng, theta, data: theta)
    with pytest.raises(verify.UsageError, match="`simulate` is missing"):
        verify.posterior(lambda rng, theta, data: theta, prior=np.random.Generator.normal)
