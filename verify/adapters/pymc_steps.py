"""PyMC's step methods, on a target or on a model's posterior."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
from numpy.random import Generator
from pymc.pytensorf import floatX
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from pymc.step_methods.arraystep import PopulationArrayStepShared
from pymc.step_methods.compound import BlockedStep, CompoundStep
from pytensor.graph import Variable

from verify.adapters.chain_isolation import copier
from verify.adapters.flat_density import VectorTarget
from verify.adapters.models import Fit, needs_many_draws, prior_draws
from verify.adapters.pymc_models import Point, PyMCSimulator, model_of, rows_of
from verify.adapters.stepping import as_kernel, require_factory
from verify.core import Batch, name_of, states
from verify.core.kernels import Ensemble, Kernel, ensemble
from verify.targets.libraries.seeds import global_seeds, global_state_lock

Factory = Callable[..., Any]
Memory = list[dict[str, Any]]
"""The attributes of each step method, for one chain."""
_DRAWS, _POPULATION_DRAWS = 7_000, 3_500  # PyMC steps one chain at a time, in Python
_ANNOUNCED_STEPS = 1_000  # `pm.sample`'s default: a kernel does not know how many steps it will take


def adapt(
    step: Factory, target: Any, walkers: int | None, settings: dict[str, Any]
) -> Kernel | Ensemble | Fit:
    require_factory(step, "pymc(pm.Metropolis, target, scaling=2.0)")
    step = partial(step, **settings)
    if isinstance(target, pm.Model):
        return fit(target, step)
    density = VectorTarget(target)
    density.require_continuous("Write it as a pymc.Model, and pass that to verify.posterior.")
    stepper = _Stepper(model_of(density), step)
    run = density.on_states(partial(_run, stepper, density))
    if walkers is None and not stepper.needs_population:
        return as_kernel(run, name_of(step), _DRAWS)
    return ensemble(as_kernel(run, name_of(step), _POPULATION_DRAWS), walkers=density.walkers(walkers))


def fit(model: Any, step: Factory | None = None) -> Fit:
    simulator = PyMCSimulator(model)
    prior_draws(simulator.prior)
    stepper = _Stepper(simulator.model, step)
    if stepper.needs_population:
        raise needs_many_draws(name_of(step))
    run = partial(_run_on_model, stepper, simulator)
    name = " + ".join(dict.fromkeys(type(method).__name__ for method in stepper.methods))
    return Fit(as_kernel(run, name, _DRAWS), simulator.prior, simulator.simulate, simulator.log_likelihood)


def _run(
    stepper: "_Stepper", density: VectorTarget, rng: Generator, start: Batch, _: None
) -> Iterator[Batch]:
    x = floatX(density.flatten(start))
    rows = x.reshape(len(x), -1, density.dimension)  # a single chain is a population of one
    populations = [stepper.chains(rng, [{"x": walker} for walker in row]) for row in rows]
    yield start
    while True:
        with global_seeds(rng):
            moved = [[point["x"] for point in next(population)] for population in populations]
        yield density.unflatten(np.reshape(moved, x.shape))


def _run_on_model(
    stepper: "_Stepper", simulator: PyMCSimulator, rng: Generator, theta: Batch, data: Batch
) -> Iterator[Batch]:
    positions, data_sets, chains = rows_of(theta), rows_of(data), {}
    for row, point in enumerate(map(simulator.forward, positions)):
        # A draw that rounded onto the edge of its support has no transformed value, and stays there.
        if all(np.isfinite(value).all() for value in point.values()):
            chains[row] = stepper.chains(rng, [point])
    while True:
        yield states.stack(positions)
        with global_seeds(rng):
            for row, chain in chains.items():
                simulator.observe(data_sets[row])
                positions[row] = simulator.backward(*next(chain))


class _Stepper:
    """The step methods that `pm.sample` would run, compiled once in each process."""

    def __init__(self, model: Any, step: Factory | None) -> None:
        self._model, self._step = model, step

    def __reduce__(self) -> tuple[Any, ...]:
        return _Stepper, (self._model, self._step)

    @cached_property
    def methods(self) -> list[Any]:
        # Nothing is tuned, so NUTS that nobody configured draws a step size: some will suit the posterior.
        nuts = {"step_rand": lambda size, rng: size * 10 ** rng.uniform(-2, 0.5), "max_treedepth": 4}
        with global_state_lock, warnings.catch_warnings():
            # A target's density is Python code by design, and the user can do nothing about it.
            warnings.filterwarnings("ignore", "Numba will use object mode to run _DensityOp")
            with self._model:
                given, chosen = assign_step_methods(self._model, self._step() if self._step else None)
            settings = {"nuts": nuts} if pm.NUTS in chosen else {}
            methods = list(_leaves(instantiate_steppers(self._model, given, chosen, step_kwargs=settings)))
        for method in methods:
            method.stop_tuning()
        return methods

    @property
    def needs_population(self) -> bool:
        return any(isinstance(method, PopulationArrayStepShared) for method in self.methods)

    @cached_property
    def _as_new(self) -> Callable[[], Memory]:
        return copier([vars(method) for method in self.methods], _is_shared)

    def _sweep(self, memory: Memory, point: Point) -> Point:
        for method, attributes in zip(self.methods, memory, strict=True):
            method.__dict__ = attributes
            point, _ = method.step(point)
        return point

    def _new_memory(self, rng: Generator, population: list[Point], index: int) -> Memory:
        """Each chain has its own, since a method may remember its last point or its order of updates."""
        memory = self._as_new()
        for method, attributes in zip(self.methods, memory, strict=True):
            method.__dict__ = attributes
            if hasattr(BlockedStep, "setup_chain"):
                method.setup_chain(rng, 0, _ANNOUNCED_STEPS)
            else:  # its name in PyMC 5
                method.set_rng(rng)
            if isinstance(method, PopulationArrayStepShared):
                method.link_population(population, index)
        return memory

    def chains(self, rng: Generator, points: list[Point]) -> Iterator[list[Point]]:
        """A population after each step. As in `pm.sample`, every chain sees the others as they were before it."""
        memories = [self._new_memory(rng, points, index) for index in range(len(points))]
        while True:
            with np.errstate(all="ignore"):  # PyMC's statistics overflow on a proposal that is far better
                points[:] = list(map(self._sweep, memories, points))
            yield points


def _is_shared(part: object) -> bool:
    """JaxChains copy plain data, and share code and compiled graphs."""
    return callable(part) or isinstance(part, Variable | pm.Model | BlockedStep)


def _leaves(step: Any) -> Iterator[Any]:
    if isinstance(step, list | CompoundStep):
        for part in getattr(step, "methods", step):
            yield from _leaves(part)
    else:
        yield step
