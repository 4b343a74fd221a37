"""emcee's moves, run by its own `EnsembleSampler`."""

from functools import partial
from typing import Any

import emcee
import numpy as np

from verify.adapters.chains import as_kernel
from verify.adapters.copies import copier
from verify.adapters.density import Density
from verify.adapters.seeds import global_seeds, random_state
from verify.core.arguments import show
from verify.core.errors import UsageError
from verify.core.kernels import Ensemble, ensemble
from verify.core.states import Batch

_WALKER_MOVES = 40_000
_FEWEST_DRAWS = 1_400


def adapt(moves: Any, target: Any, walkers: int | None) -> Ensemble:
    listed = moves if isinstance(moves, list | tuple) else [moves]
    bare = [each[0] if isinstance(each, list | tuple) else each for each in listed]
    if not bare or not all(hasattr(move, "propose") and not isinstance(move, type) for move in bare):
        raise UsageError(f"{show(moves)} is not an emcee move. Pass one such as emcee.moves.StretchMove().")
    density = Density(target)
    density.require_continuous("Pass a continuous target.")
    run = partial(_run, moves, density)
    name = " + ".join(type(move).__name__ for move in bare)
    size = ensemble(run, walkers=density.usual_walkers if walkers is None else walkers).walkers
    return Ensemble(as_kernel(run, name, max(_WALKER_MOVES // size, _FEWEST_DRAWS)), size)


def _run(moves: Any, density: Density, rng: np.random.Generator, start: Batch, _: None, steps: int) -> Batch:
    ensembles, random = density.flatten(start), random_state(rng).get_state()
    as_new = copier(moves)
    with global_seeds(rng):
        for walkers in ensembles:
            # A move may remember its last call, and ensembles must be independent.
            sampler = emcee.EnsembleSampler(
                *walkers.shape, density.log_density, moves=as_new(), vectorize=True
            )
            state = emcee.State(walkers, random_state=random)
            end = sampler.run_mcmc(state, steps, store=False, skip_initial_state_check=True)
            walkers[:], random = end.coords, end.random_state
    return density.unflatten(ensembles)
