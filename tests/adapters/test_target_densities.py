"""The densities of generated targets under autodiff and compilation."""

import numpy as np
import pytest

from tests.targets.examples import ALL, SMOOTH, name
from verify import targets


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    with jax.enable_x64():
        yield jax


def draws(target):
    return target.sample(np.random.default_rng(0), 8)


@pytest.mark.parametrize("target", ALL, ids=name)
def test_jit_and_vmap_agree_with_numpy(jax, target):
    x = np.concatenate([draws(target), np.full((1, 3), -5)])
    np.testing.assert_allclose(jax.jit(jax.vmap(target.log_density))(x), target.log_density(x), rtol=1e-10)


@pytest.mark.parametrize("target", SMOOTH, ids=name)
def test_jax_grad_agrees_with_the_formula(jax, target):
    x = draws(target)
    both = jax.jit(lambda x: (jax.vmap(jax.grad(target.log_density))(x), target.grad(x)))
    for gradient in both(x):
        np.testing.assert_allclose(gradient, target.grad(x), rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    "target", [targets.Logistic(), targets.Mixture(), targets.Beta(), targets.Gamma()], ids=name
)
def test_jax_grad_is_right_where_a_formula_branches(jax, target):
    np.testing.assert_allclose(
        jax.jit(jax.grad(target.log_density))(np.zeros(1)), target.grad([0.0]), atol=1e-12
    )


def test_one_compilation_serves_a_family(jax):
    traces = []

    @jax.jit
    def log_density(parameters, x):
        traces.append(x)
        return targets.StudentT.log_density_at(parameters, x)

    for df in (1, 4):
        target = targets.StudentT(dimension=2, df=df, location=df, correlation=df / 5)
        x = draws(target)
        np.testing.assert_allclose(log_density(target.parameters, x), target.log_density(x))
    assert len(traces) == 1


def test_jax_in_single_precision(jax):
    target = targets.Gaussian(dimension=2, correlation=0.5, dtype="float32")
    with jax.enable_x64(False):
        values = jax.jit(target.log_density)(draws(target))
    assert values.dtype == np.float32
    np.testing.assert_allclose(values, target.log_density(draws(target)), rtol=1e-5)


@pytest.mark.parametrize("target", SMOOTH, ids=name)
def test_torch_autograd_agrees_with_the_formula(target):
    torch = pytest.importorskip("torch")
    x = torch.tensor(draws(target), requires_grad=True)
    target.log_density(x).sum().backward()
    np.testing.assert_allclose(x.grad, target.grad(draws(target)), rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(target.grad(x).detach(), x.grad, rtol=1e-8, atol=1e-10)
