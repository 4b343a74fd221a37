"""`adapters.density` against a formula, and each library's kernels on a `Density`."""

import pickle
from functools import cache

import blackjax
import cloudpickle
import emcee
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pymc as pm
import pytest
from numpyro.infer import HMC
from scipy import stats

import verify
from verify import adapters

Y = np.array([0.3, 1.9, 1.1, 0.8])
STATES = {
    "mean": np.array([0.5, 1.0, 1.0, 1.0, 1.0]),
    "noise": np.array([0.7, 2.0, -1.0, 1.0, 1.0]),
    "shares": np.array([[0.2, 0.3, 0.5]] * 3 + [[0.5, 0.6, 0.2], [0.2, 0.3, 0.5]]),
    "group": np.array([0, 2, 1, 1, 3]),
}


def mixed(y):
    mean = numpyro.sample("mean", dist.ImproperUniform(dist.constraints.real, (), ()))
    noise = numpyro.sample("noise", dist.HalfNormal())
    group = numpyro.sample(
        "group", dist.Categorical(numpyro.sample("shares", dist.Dirichlet(2 * jnp.ones(3))))
    )
    numpyro.factor("penalty", -(mean**2))
    numpyro.sample("y", dist.Normal(mean + jnp.arange(3)[group] / 2, noise), obs=y)


def smooth(y):
    mean, noise = numpyro.sample("mean", dist.Normal()), numpyro.sample("noise", dist.LogNormal(0, 0.3))
    numpyro.sample("y", dist.Normal(mean, noise), obs=y)


@cache
def density(library, is_mixed):
    if library == "numpyro":
        return adapters.density(mixed if is_mixed else smooth, y=Y)
    with pm.Model() as model:
        if is_mixed:
            mean, noise = pm.Flat("mean"), pm.HalfNormal("noise")
            group = pm.Categorical("group", pm.Dirichlet("shares", np.full(3, 2.0)))
            pm.Potential("penalty", -(mean**2))
            mean = mean + pm.math.constant(np.arange(3))[group] / 2
        else:
            mean, noise = pm.Normal("mean"), pm.LogNormal("noise", 0, 0.3)
        pm.Normal("y", mean, noise, observed=Y)
    return adapters.density(model)


@pytest.mark.parametrize("library", ["numpyro", "pymc"])
def test_it_is_the_joint_density_of_the_constrained_values(library):
    target = pickle.loads(cloudpickle.dumps(density(library, True)))
    mean, noise, shares, group = (part[:2] for part in STATES.values())
    exact = (
        stats.halfnorm.logpdf(noise) + stats.dirichlet([2] * 3).logpdf(shares.T) + np.log(shares[0, group])
    )
    exact += stats.norm(mean + group / 2, noise).logpdf(Y[:, None]).sum(axis=0) - mean**2
    assert target.log_density(STATES) == pytest.approx([*exact, -np.inf, -np.inf, -np.inf], rel=1e-5)
    assert list(target.space) == ["shares"]
    assert target.start["group"].dtype.kind == "i"


@pytest.mark.parametrize("library", ["numpyro", "pymc"])
def test_the_gradient_is_the_models(library):
    slopes = density(library, False).grad({"mean": np.array([0.5]), "noise": np.array([1.0])})
    assert slopes["mean"] == pytest.approx([(Y - 0.5).sum() - 0.5], rel=1e-5)
    assert slopes["noise"] == pytest.approx([((Y - 0.5) ** 2).sum() - 5], rel=1e-5)


def test_a_transform_that_states_a_constraint_counts():
    with pm.Model() as model:
        pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    values = adapters.density(model).log_density({"x": np.array([[0.0, 1.0], [1.0, 0.0]])})
    assert np.isfinite(values).tolist() == [True, False]


def test_misuse_is_named():
    with pytest.raises(verify.UsageError, match="Pass its arguments"):
        adapters.density(smooth)
    with pytest.raises(verify.UsageError, match="is not a model"):
        adapters.density(3)
    with pytest.raises(verify.UsageError, match="not finite at any"):
        adapters.density(lambda: numpyro.factor("never", numpyro.sample("x", dist.Normal()) - jnp.inf))


def emcee_kernel(target, power):
    def propose(walkers, random):
        return walkers + 0.3 * random.normal(size=walkers.shape), np.full(len(walkers), 4 * (1 - power))

    return adapters.emcee(emcee.moves.MHMove(propose), target, walkers=12)


def blackjax_kernel(target, power):
    return adapters.blackjax(lambda f: blackjax.mala(lambda x: power * f(x), 0.05), target)


def numpyro_kernel(target, power):
    def kernel(potential_fn):
        return HMC(potential_fn=lambda x: power * potential_fn(x), step_size=0.2, trajectory_length=0.6)

    return adapters.numpyro(kernel, target)


def pymc_kernel(target, power):
    def step():
        method = pm.Metropolis(scaling=0.5)
        ratio = method.delta_logp
        method.delta_logp = lambda new, old: power * ratio(new, old)
        return method

    return adapters.pymc(step, target)


@pytest.mark.parametrize(
    ("kernel", "library", "is_mixed"),
    [
        (emcee_kernel, "numpyro", True),
        (blackjax_kernel, "numpyro", True),
        (numpyro_kernel, "pymc", False),
        (pymc_kernel, "numpyro", False),
    ],
)
def test_a_kernel_passes_on_a_model_and_fails_if_it_accepts_too_much(kernel, library, is_mixed):
    target = density(library, is_mixed)
    draws = 700 if kernel is emcee_kernel else 1400
    assert verify.invariance(kernel(target, 1.0), target, seed=1, draws=draws).moves
    with pytest.raises(verify.Failure):
        verify.invariance(kernel(target, 0.3), target, seed=1)


def test_a_numpyro_density_is_traced_and_not_called_back():
    state = {"mean": jnp.ones(1), "noise": jnp.ones(1)}
    assert "callback" not in str(jax.make_jaxpr(density("numpyro", False).log_density)(state))
