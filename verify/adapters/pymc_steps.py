"""PyMC's step methods, on a target or on a model's posterior."""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
from pymc.pytensorf import floatX
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from pymc.step_methods.arraystep import PopulationArrayStepShared
from pymc.step_methods.compound import BlockedStep, CompoundStep
from pytensor.graph import Variable

from verify.adapters.chains import Fit, as_kernel, prior_draws
from verify.adapters.copies import copier
from verify.adapters.density import Density
from verify.adapters.pymc_models import Point, Simulator, model_of
from verify.adapters.seeds import global_seeds, one_thread
from verify.core.arguments import name_of, show
from verify.core.errors import UsageError
from verify.core.kernels import Ensemble, Kernel, ensemble
from verify.core.states import Batch

Factory = Callable[..., Any]
Memory = list[dict[str, Any]]
"""The attributes of each step method, for one chain."""
_DRAWS, _POPULATION_DRAWS = 7_000, 3_500


def adapt(
    step: Factory, target: Any, walkers: int | None, settings: dict[str, Any]
) -> Kernel | Ensemble | Fit:
    if not callable(step):
        raise UsageError(
            f"{show(step)} is not a step class. Pass the class and its settings apart, "
            "as in adapters.pymc(pm.Metropolis, target, scaling=2.0)."
        )
    step = partial(step, **settings)
    if isinstance(target, pm.Model):
        return fit(target, step)
    density = Density(target)
    density.require_continuous("Write it as a pymc.Model, and pass that to verify.posterior.")
    stepper = _Stepper(model_of(density), step)
    if walkers is None and not stepper.needs_population:
        return as_kernel(partial(_run_chains, stepper, density), name_of(step), _DRAWS)
    kernel = as_kernel(partial(_run_populations, stepper, density), name_of(step), _POPULATION_DRAWS)
    return ensemble(kernel, walkers=density.usual_walkers if walkers is None else walkers)


def fit(model: Any, step: Factory | None = None) -> Fit:
    simulator = Simulator(model)
    prior_draws(simulator.prior)
    stepper = _Stepper(simulator.model, step)
    if stepper.needs_population:
        raise UsageError(
            f"{name_of(step)} moves a population, but a model gives only one exact draw for each data set. "
            "Check it on a target with verify.invariance."
        )

    def run(rng: np.random.Generator, theta: Batch, data: Batch, steps: int) -> Batch:
        with global_seeds(rng):
            return simulator.move(theta, data, partial(stepper.chain, rng, steps))

    name = " + ".join(dict.fromkeys(type(method).__name__ for method in stepper.methods))
    return Fit(as_kernel(run, name, _DRAWS), simulator.prior, simulator.simulate, simulator.log_likelihood)


def _run_chains(
    stepper: "_Stepper", density: Density, rng: np.random.Generator, start: Batch, _: None, steps: int
) -> Batch:
    with global_seeds(rng):
        ends = [stepper.chain(rng, steps, {"x": x})["x"] for x in floatX(density.flatten(start))]
    return density.unflatten(np.array(ends))


def _run_populations(
    stepper: "_Stepper", density: Density, rng: np.random.Generator, start: Batch, _: None, steps: int
) -> Batch:
    with global_seeds(rng):
        populations = [[{"x": x} for x in walkers] for walkers in floatX(density.flatten(start))]
        ends = [[point["x"] for point in stepper.population(rng, steps, each)] for each in populations]
    return density.unflatten(np.array(ends))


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
        with one_thread, warnings.catch_warnings():
            # A target's density is Python code by design, and the user can do nothing about it.
            warnings.filterwarnings("ignore", "Numba will use object mode to run _(LogDensity|Gradient)")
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

    def _new_memory(
        self, rng: np.random.Generator, steps: int, population: list[Point], index: int
    ) -> Memory:
        """Each chain has its own, since a method may remember its last point or its order of updates."""
        memory = self._as_new()
        for method, attributes in zip(self.methods, memory, strict=True):
            method.__dict__ = attributes
            if hasattr(BlockedStep, "setup_chain"):
                method.setup_chain(rng, 0, steps)
            else:  # its name in PyMC 5
                method.set_rng(rng)
            if isinstance(method, PopulationArrayStepShared):
                method.link_population(population, index)
        return memory

    def population(self, rng: np.random.Generator, steps: int, points: list[Point]) -> list[Point]:
        """As in `pm.sample`, every chain sees the others as they were before this step."""
        memories = [self._new_memory(rng, steps, points, index) for index in range(len(points))]
        with np.errstate(all="ignore"):  # PyMC's statistics overflow on a proposal that is far better
            for _ in range(steps):
                points[:] = list(map(self._sweep, memories, points))
        return points

    def chain(self, rng: np.random.Generator, steps: int, point: Point) -> Point:
        return self.population(rng, steps, [point])[0]


def _is_shared(part: object) -> bool:
    """Chains copy plain data, and share code and compiled graphs."""
    return callable(part) or isinstance(part, Variable | pm.Model | BlockedStep)


def _leaves(step: Any) -> Iterator[Any]:
    if isinstance(step, list | CompoundStep):
        for part in getattr(step, "methods", step):
            yield from _leaves(part)
    else:
        yield step
