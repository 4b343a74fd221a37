"""Shows the libraries' faults in their own long chains: python -m tests.benchmarks.library_chains

Nothing of the gate or its adapters runs here, so what shows is the library's. Errors are one standard
error, from the means of 20 stretches of the chain.
"""

import emcee
import numpy as np
import pymc as pm

from tests.adapters import catalogue


def report(name, series, expected):
    means = [stretch.mean() for stretch in np.array_split(series, 20)]
    error = np.std(means, ddof=1) / np.sqrt(20)
    print(f"{name}: {np.mean(means):.3f} ± {error:.3f}, expected {expected}", flush=True)


def emcee_chain(move):
    sampler = emcee.EnsembleSampler(16, 3, lambda x: -(x * x).sum(1) / 2, moves=move, vectorize=True)
    random = np.random.RandomState(1)
    sampler.run_mcmc(emcee.State(random.normal(size=(16, 3)), random_state=random.get_state()), 5000)
    return sampler.get_chain(discard=500)


def pymc_chain(step, law, chains=1, **settings):
    with pm.Model():
        x = law()
        trace = pm.sample(
            10_000,
            tune=0,
            step=step([x], **settings),
            chains=chains,
            cores=1,
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
        )
    return trace.posterior["x"].to_numpy()


def main():
    for move in (emcee.moves.DESnookerMove(), catalogue.NormalisedSnooker()):
        report(f"{type(move).__name__}, variance", emcee_chain(move) ** 2, 1)
    for move in (emcee.moves.GaussianMove(catalogue.DENSE), emcee.moves.MHMove(catalogue.own_offsets)):
        chain = emcee_chain(move)
        report(f"{type(move).__name__}, covariance of two walkers", chain[:, :8] * chain[:, 8:], 0)
    for step in (pm.Metropolis, catalogue.BlockMetropolis):
        (x,) = pymc_chain(step, lambda: pm.Normal("x", shape=2), S=np.array([[1, 0.9], [0.9, 1]]))
        report(f"{step.__name__}, covariance of independent normals", x[:, 0] * x[:, 1], 0)
    for step in (pm.CategoricalGibbsMetropolis, catalogue.MetropolisedGibbs):
        (x,) = pymc_chain(step, lambda: pm.Categorical("x", [0.1, 0.2, 0.7]), proposal="proportional")
        report(f"{step.__name__}, share of the likeliest level", x == 2, 0.7)
    for step in (pm.DEMetropolis, catalogue.InTurn):
        x = pymc_chain(step, lambda: pm.Normal("x"), chains=3, scaling=0.1)
        report(f"{step.__name__}, variance with 3 chains", x.T**2, 1)


if __name__ == "__main__":
    main()
