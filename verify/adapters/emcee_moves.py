"""emcee's moves, run by its own `EnsembleSampler`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import emcee
import numpy as np
from numpy.random import Generator

from verify.adapters.chain_isolation import copier
from verify.adapters.flat_density import VectorTarget
from verify.adapters.stepping import as_kernel
from verify.core import Batch, UsageError, show
from verify.core.kernels import Ensemble, ensemble
from verify.targets.libraries.seeds import global_seeds, random_state

_WALKER_MOVES = 40_000  # a few seconds of emcee
_FEWEST_DRAWS = 1_400  # 200 ensembles of 7 steps, however many walkers each has


def adapt(moves: Any, target: Any, walkers: int | None) -> Ensemble:
    listed = moves if isinstance(moves, list | tuple) else [moves]
    bare = [each[0] if isinstance(each, list | tuple) else each for each in listed]
    if not bare or not all(hasattr(move, "propose") and not isinstance(move, type) for move in bare):
        raise UsageError(f"{show(moves)} is not an emcee move. Pass one such as emcee.moves.StretchMove().")
    density = VectorTarget(target)
    density.require_continuous("Pass a continuous target.")
    run = density.on_states(partial(_run, moves, density))
    name = " + ".join(type(move).__name__ for move in bare)
    size = ensemble(run, walkers=density.walkers(walkers)).walkers
    return Ensemble(as_kernel(run, name, max(_WALKER_MOVES // size, _FEWEST_DRAWS)), size)


def _run(moves: Any, density: VectorTarget, rng: Generator, start: Batch, _: None) -> Iterator[Batch]:
    as_new, chains = copier(moves), []
    for walkers in density.flatten(start):
        # A move may remember its last call, and ensembles must be independent.
        sampler = emcee.EnsembleSampler(*walkers.shape, density.log_density, moves=as_new(), vectorize=True)
        state = emcee.State(walkers, random_state=random_state(rng).get_state())
        chains.append(sampler.sample(state, iterations=None, store=False, skip_initial_state_check=True))
    yield start
    while True:
        with global_seeds(rng):
            ensembles = np.array([next(chain).coords for chain in chains])
        yield density.unflatten(ensembles)
