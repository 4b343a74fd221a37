"""PyMC and NumPyro models go to `verify.posterior` as they are."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pymc as pm
import pytest
from numpyro import distributions as dist
from numpyro import infer
from numpyro.contrib.control_flow import scan

import verify
from tests.adapters.catalogue import numpyro_scale_model, pymc_scale_model
from verify import adapters

X = np.linspace(-1, 1, 200)


def regression(x, y=None):
    """Its posterior is narrow, one support depends on a parameter, and one site is a simplex."""
    slope = numpyro.sample("slope", dist.Normal(0, 3))
    most = numpyro.sample("most", dist.Gamma(20, 20))
    noise = numpyro.sample("noise", dist.Uniform(0.3, 0.3 + most))
    shares = numpyro.sample("shares", dist.Dirichlet(jnp.ones(3)))
    line = numpyro.deterministic("line", shares[0] + slope * x)
    with numpyro.plate("points", len(x)):
        numpyro.sample("y", dist.Normal(line, noise), obs=y)


def test_a_bare_numpyro_model():
    result = verify.posterior(partial(regression, X, y=0 * X), draws=7000, seed=1)
    assert result.moves > 500


def test_a_bare_pymc_model_is_left_as_it_was():
    with pm.Model() as model:
        observed = pm.Data("observed", 0 * X)
        noise = pm.Uniform("noise", 0.3, 0.3 + pm.Gamma("most", 20, 20))
        line = pm.Dirichlet("shares", np.ones(3))[0] + pm.Normal("slope", 0, 3) * X + pm.Bernoulli("on", 0.3)
        pm.Normal("y", line, noise, observed=observed)
    before = model.point_logps()
    # The data fix "on", so no correct step moves it.
    result = verify.posterior(model, updates=["most", "noise", "shares", "slope"], draws=1400, seed=1)
    assert result.subject == "NUTS + BinaryGibbsMetropolis"
    assert result.moves > 100
    assert model.point_logps() == before


def precision_model():
    precision = numpyro.sample("precision", dist.Gamma(3, 2))
    mean = numpyro.sample("mean", dist.Normal())
    numpyro.deterministic(
        "residuals", numpyro.sample("y", dist.Normal(mean, precision**-0.5), obs=jnp.zeros(4)) - mean
    )


def precision_gibbs(model, share):
    def update(rng_key, gibbs_sites, hmc_sites):
        given = numpyro.handlers.substitute(model, {**gibbs_sites, "mean": hmc_sites["mean"]})
        residuals = numpyro.handlers.trace(given).get_trace()["residuals"]["value"]
        return {"precision": jax.random.gamma(rng_key, 5.0) / (2 + share * residuals @ residuals)}

    return infer.HMCGibbs(infer.HMC(model, step_size=0.3, trajectory_length=1.0), update, ["precision"])


def test_a_custom_numpyro_gibbs_step():
    assert verify.posterior(adapters.numpyro(precision_gibbs, precision_model, share=0.5), seed=1).passed
    with pytest.raises(verify.Failure, match="does not keep the posterior"):
        verify.posterior(adapters.numpyro(precision_gibbs, precision_model, share=0.6), seed=1)


def test_a_pymc_step_that_forgets_the_jacobian_fails():
    def without_jacobian():
        model = pm.modelcontext(None)
        model.logp = partial(model.logp, jacobian=False)
        return pm.Metropolis()

    with pytest.raises(verify.Failure, match="scale"):
        verify.posterior(adapters.pymc(without_jacobian, pymc_scale_model()), seed=1)


def test_a_pymc_step_may_name_the_users_variables_and_replays():
    model = pymc_scale_model()
    fit = adapters.pymc(lambda: [pm.Slice([model["scale"]]), pm.Metropolis([model["mean"]])], model)
    first, again = (verify.posterior(fit, draws=700, seed=1) for _ in range(2))
    assert first == again
    assert first.subject == "Slice + Metropolis"


def observe(mean, name="y"):
    return numpyro.sample(name, dist.Normal(mean), obs=1.0)


def normal(name="mean", law=None):
    return numpyro.sample(name, law or dist.Normal())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (regression, "needs arguments"),
        (partial(regression, X), "no observed site"),
        (lambda: numpyro.factor("tilt", observe(normal())), "factor 'tilt'"),
        (lambda: observe(normal(law=dist.ImproperUniform(dist.constraints.real, (), ()))), "improper"),
        (lambda: observe(normal(law=dist.Normal().mask(False))), "masked"),
        (lambda: observe(normal(law=dist.Beta(0.05, 0.05))), "too extreme for float32"),
        (lambda: observe(normal(law=dist.Normal(1e6))), "float32 cannot resolve"),
        (numpyro.handlers.scale(numpyro_scale_model, 2.0), "scaled"),
        (lambda: normal("later", dist.Normal(observe(normal()))), "depends on an observed site"),
        (lambda: scan(lambda last, _: (observe(last), None), normal(), jnp.zeros(3)), "inside scan"),
    ],
)
def test_a_numpyro_model_that_cannot_be_simulated_is_refused(model, message):
    with pytest.raises(verify.UsageError, match=message):
        verify.posterior(model)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pm.Normal("mean"), "no observed variable"),
        (lambda: pm.Normal("y", pm.Flat("mean"), observed=1.0), "no sampler"),
        (lambda: pm.Normal("y", pm.Gamma("mean", 0.001, 0.001), observed=1.0), "too extreme for float64"),
        (lambda: pm.Potential("tilt", pm.Normal("y", pm.Normal("mean"), observed=1.0)), "potential 'tilt'"),
        (lambda: pm.Normal("y", pm.Normal("mean"), observed=[1.0], total_size=9), "total_size"),
        (
            lambda: pm.Normal("later", pm.Normal("y", pm.Normal("mean"), observed=1.0)),
            "depends on the observed",
        ),
    ],
)
def test_a_pymc_model_that_cannot_be_simulated_is_refused(build, message):
    with pm.Model() as model:
        build()
    with pytest.raises(verify.UsageError, match=message):
        verify.posterior(model)
