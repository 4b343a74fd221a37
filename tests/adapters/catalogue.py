"""A check of each kernel that the libraries ship, by name. Each takes a check's options."""

from functools import partial

import blackjax
import emcee
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pymc as pm
from numpyro import distributions as dist
from numpyro import infer
from scipy.special import softmax

import verify
from verify import adapters
from verify.targets.location_scale import Gaussian

TARGET = Gaussian(dimension=3, correlation=0.5)
MASS = np.array([0.5, 1.0, 2.0])
DENSE = np.array([[1.0, 0.4, 0.1], [0.4, 0.8, 0.3], [0.1, 0.3, 1.5]])


def on_target(adapter, kernel, check=verify.invariance, **settings):
    return lambda **options: check(adapter(kernel, TARGET, **settings), TARGET, **options)


def on_model(adapter, kernel, build, **settings):
    return lambda **options: verify.posterior(adapter(kernel, build(), **settings), **options)


class NormalisedSnooker(emcee.moves.DESnookerMove):
    """The snooker update of ter Braak and Vrugt: a unit direction, and the whole Jacobian."""

    def get_proposal(self, s, c, random):
        z, first, second = random.permutation([part[random.randint(len(part), size=len(s))] for part in c])
        distance = np.linalg.norm(s - z, axis=1, keepdims=True)
        direction = (s - z) / distance
        q = s + self.gammas * direction * (direction * (first - second)).sum(1, keepdims=True)
        return q, (s.shape[1] - 1) * np.log(np.linalg.norm(q - z, axis=1) / distance[:, 0])


def own_offsets(x, random):
    return x + random.multivariate_normal(np.zeros(3), DENSE, size=len(x)), np.zeros(len(x))


def emcee_checks():
    moves = emcee.moves
    kernels = {
        "StretchMove": moves.StretchMove(),
        "DEMove": moves.DEMove(),
        "WalkMove": moves.WalkMove(),
        "KDEMove": moves.KDEMove(),
        "DESnookerMove": moves.DESnookerMove(),
        "DESnookerMove control": NormalisedSnooker(),
        "GaussianMove full": moves.GaussianMove(DENSE),
        "GaussianMove full control": moves.MHMove(own_offsets),
        "GaussianMove scalar": moves.GaussianMove(1.0),
        "GaussianMove diagonal": moves.GaussianMove(MASS, factor=2.0),
        "GaussianMove random": moves.GaussianMove(MASS, mode="random"),
        "GaussianMove sequential": moves.GaussianMove(MASS, mode="sequential"),
        "mixture": [(moves.DEMove(), 0.8), (moves.StretchMove(), 0.2)],
    }
    return {name: on_target(adapters.emcee, move) for name, move in kernels.items()}


def unadjusted_langevin(log_density, step_size):
    diffusion = blackjax.mcmc.diffusions.overdamped_langevin(jax.value_and_grad(log_density))
    return blackjax.base.SamplingAlgorithm(
        lambda x: blackjax.mcmc.diffusions.DiffusionState(x, *jax.value_and_grad(log_density)(x)),
        lambda key, state: (diffusion(key, state, step_size), None),
    )


def with_gaussian_prior(algorithm, log_density, **settings):
    """For kernels that take a likelihood. Their prior here is N(0, 4 I)."""
    return algorithm(lambda x: log_density(x) + x @ x / 8, mean=jnp.zeros(3), **settings)


def blackjax_checks():
    reversible = partial(on_target, adapters.blackjax, check=verify.detailed_balance)
    invariant = partial(on_target, adapters.blackjax)
    hamiltonian = {"step_size": 0.6, "inverse_mass_matrix": MASS}
    return {
        "random walk": reversible(blackjax.additive_step_random_walk.normal_random_walk, sigma=np.ones(3)),
        "mala": reversible(blackjax.mala, step_size=0.3),
        "hmc": reversible(blackjax.hmc, num_integration_steps=4, **hamiltonian),
        "nuts": reversible(blackjax.nuts, **hamiltonian),
        "barker": reversible(blackjax.barker, step_size=1.0),
        "unadjusted Langevin": invariant(unadjusted_langevin, step_size=0.1),
        "nuts dense": reversible(blackjax.nuts, step_size=0.6, inverse_mass_matrix=DENSE),
        "barker diagonal": reversible(blackjax.barker, step_size=1.0, inverse_mass_matrix=MASS),
        "barker dense": reversible(blackjax.barker, step_size=1.0, inverse_mass_matrix=DENSE),
        "rmh": reversible(
            blackjax.rmh,
            proposal_generator=lambda key, x: x / 2 + jax.random.normal(key, x.shape),
            proposal_logdensity_fn=lambda old, new: -((new.position - old.position / 2) ** 2).sum() / 2,
        ),
        "irmh": reversible(
            blackjax.irmh,
            proposal_distribution=lambda key: 1.5 * jax.random.normal(key, (3,)),
            proposal_logdensity_fn=lambda old, new: -((new.position / 1.5) ** 2).sum() / 2,
        ),
        "dynamic_hmc": invariant(blackjax.dynamic_hmc, **hamiltonian),
        "multinomial_hmc": invariant(blackjax.multinomial_hmc, num_integration_steps=4, **hamiltonian),
        "dmhmc": invariant(blackjax.dmhmc, **hamiltonian),
        "rmhmc": invariant(
            blackjax.rmhmc, step_size=0.2, mass_matrix=lambda x: 1 + x**2 / 4, num_integration_steps=4
        ),
        "ghmc": invariant(
            blackjax.ghmc, step_size=0.5, momentum_inverse_scale=np.ones(3), alpha=0.3, delta=0.2
        ),
        "ghmc scaled": invariant(
            blackjax.ghmc, step_size=0.3, momentum_inverse_scale=MASS, alpha=0.3, delta=0.2
        ),
        "mclmc": invariant(blackjax.mclmc, L=2.0, step_size=2.0),
        "adjusted_mclmc": invariant(blackjax.adjusted_mclmc, step_size=1.5, num_integration_steps=3),
        "adjusted_mclmc refreshed": invariant(
            blackjax.adjusted_mclmc, step_size=1.5, num_integration_steps=3, L_proposal_factor=1.25
        ),
        "adjusted_mclmc_dynamic": invariant(blackjax.adjusted_mclmc_dynamic, step_size=1.5),
        "elliptical_slice": invariant(
            partial(with_gaussian_prior, blackjax.elliptical_slice), cov=4 * np.eye(3)
        ),
        "mgrad_gaussian": invariant(
            partial(with_gaussian_prior, blackjax.mgrad_gaussian), covariance=4 * np.eye(3), step_size=0.5
        ),
        "slice_sampling": invariant(blackjax.slice_sampling),
        "slice_sampling stepping out": invariant(
            blackjax.slice_sampling, interval=blackjax.mcmc.slice.stepping_out
        ),
        "coordinate_slice": invariant(blackjax.coordinate_slice),
        "gist_step_size": invariant(blackjax.gist_step_size, inverse_mass_matrix=MASS, initial_step_size=0.6),
        "gist_trajectory_length": invariant(blackjax.gist_trajectory_length, **hamiltonian),
        "orbital_hmc": invariant(blackjax.orbital_hmc, period=4, **hamiltonian),
    }


def numpyro_scale_model():
    mean = numpyro.sample("mean", dist.Normal())
    scale = numpyro.sample("scale", dist.LogNormal(0, 0.5))
    numpyro.sample("y", dist.Normal(mean, scale), obs=jnp.zeros(4))


def numpyro_switch_model():
    mean = numpyro.sample("mean", dist.Normal())
    level = numpyro.sample("level", dist.Categorical(jnp.array([0.2, 0.3, 0.5])))
    numpyro.sample("y", dist.Normal(mean + level), obs=jnp.zeros(3))


def numpyro_checks():
    reversible = partial(on_target, adapters.numpyro, check=verify.detailed_balance)
    invariant = partial(on_target, adapters.numpyro)
    continuous = partial(on_model, adapters.numpyro, build=lambda: numpyro_scale_model)
    mixed = partial(on_model, adapters.numpyro, build=lambda: numpyro_switch_model)

    def discrete_gibbs(model, **settings):
        return infer.DiscreteHMCGibbs(infer.NUTS(model, step_size=0.4), **settings)

    def mixed_hmc(model, **settings):
        return infer.MixedHMC(infer.HMC(model, step_size=0.3, trajectory_length=1.2), **settings)

    checks = {
        "HMC": reversible(infer.HMC, step_size=0.6, trajectory_length=2.0),
        "NUTS": reversible(infer.NUTS, step_size=0.6),
        "NUTS dense": reversible(infer.NUTS, step_size=0.6, dense_mass=True, inverse_mass_matrix=DENSE),
        "BarkerMH": reversible(infer.BarkerMH),
        "SA": invariant(infer.SA),
        "AIES DEMove": invariant(infer.AIES),
        "AIES StretchMove": invariant(infer.AIES, moves={infer.AIES.StretchMove(): 1.0}),
        "ESS tuned": invariant(infer.ESS),
        "NUTS on a model": continuous(infer.NUTS, step_size=0.3),
        "BarkerMH on a model": continuous(infer.BarkerMH, step_size=0.5),
        "DiscreteHMCGibbs": mixed(discrete_gibbs),
        "DiscreteHMCGibbs random walk": mixed(discrete_gibbs, random_walk=True),
        "DiscreteHMCGibbs modified": mixed(discrete_gibbs, modified=True),
        "MixedHMC": mixed(mixed_hmc, num_discrete_updates=3),
    }
    for move in ("DifferentialMove", "GaussianMove", "KDEMove", "RandomMove"):
        checks[f"ESS {move}"] = invariant(infer.ESS, tune_mu=False, moves={getattr(infer.ESS, move)(): 1.0})
    return checks


def pymc_scale_model():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mean"), pm.LogNormal("scale", 0, 0.5), observed=np.zeros(4))
    return model


def pymc_discrete_model(law=pm.Bernoulli, p=0.3):
    with pm.Model() as model:
        levels = law("levels", p, shape=2)
        pm.Normal("y", levels[0] + 0.5 * levels[1], observed=np.zeros(3))
    return model


def on_levels(step, **settings):
    return lambda: step([pm.modelcontext(None)["levels"]], **settings)


class BlockMetropolis(pm.Metropolis):
    """Accepts or rejects the whole proposal, and not one coordinate of it at a time."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.elemwise_update = False


class InTurn(pm.DEMetropolis):
    """Later chains see this chain's move at once, and not after the whole population has moved."""

    def step(self, point):
        self.population[self.this_chain], statistics = super().step(point)
        return self.population[self.this_chain], statistics


class MetropolisedGibbs(pm.CategoricalGibbsMetropolis):
    """Liu's acceptance ratio, from the probabilities before they are renormalised."""

    def metropolis_proportional(self, q, logp, logp_curr, dim, k):
        old, log_weights = q.data[dim], np.empty(k)
        for level in range(k):
            q.data[dim] = level
            log_weights[level] = logp(q)
        weights = softmax(log_weights)
        others = weights * (np.arange(k) != old)
        new = self.rng.choice(k, p=others / others.sum())
        q.data[dim] = new if self.rng.random() * (1 - weights[new]) < 1 - weights[old] else old
        return log_weights[q.data[dim]]


def pymc_checks():
    reversible = partial(on_target, adapters.pymc, check=verify.detailed_balance)
    invariant = partial(on_target, adapters.pymc)
    binary = partial(on_model, adapters.pymc, build=pymc_discrete_model)
    categorical = partial(
        on_model, adapters.pymc, build=partial(pymc_discrete_model, pm.Categorical, [0.2, 0.3, 0.5])
    )
    return {
        "Metropolis": reversible(pm.Metropolis),
        "Slice": invariant(pm.Slice),
        "NUTS": reversible(pm.NUTS, step_scale=0.8),
        "HamiltonianMC": reversible(pm.HamiltonianMC, step_scale=0.8),
        "Metropolis dense": reversible(pm.Metropolis, S=DENSE),
        "Metropolis dense control": reversible(BlockMetropolis, S=DENSE),
        "DEMetropolis": invariant(pm.DEMetropolis),
        "DEMetropolis 4 chains": partial(invariant(pm.DEMetropolis, walkers=4, scaling=0.1), draws=30_000),
        "DEMetropolis 4 chains control": partial(invariant(InTurn, walkers=4, scaling=0.1), draws=30_000),
        "DEMetropolisZ": invariant(pm.DEMetropolisZ, scaling=1.0),
        "Metropolis on a model": on_model(adapters.pymc, pm.Metropolis, pymc_scale_model),
        "Slice on a model": on_model(adapters.pymc, pm.Slice, pymc_scale_model),
        "NUTS on a model": on_model(adapters.pymc, pm.NUTS, pymc_scale_model),
        "Metropolis discrete": categorical(pm.Metropolis),
        "BinaryMetropolis": binary(on_levels(pm.BinaryMetropolis)),
        "BinaryGibbsMetropolis": binary(on_levels(pm.BinaryGibbsMetropolis)),
        "CategoricalGibbsMetropolis": categorical(on_levels(pm.CategoricalGibbsMetropolis)),
        "CategoricalGibbsMetropolis proportional": categorical(
            on_levels(pm.CategoricalGibbsMetropolis, proposal="proportional")
        ),
        "CategoricalGibbsMetropolis proportional control": categorical(
            on_levels(MetropolisedGibbs, proposal="proportional")
        ),
    }
