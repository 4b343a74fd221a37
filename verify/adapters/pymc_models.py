"""PyMC models seen as batches: one made from a target, or the user's with data that can be swapped."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.logprob import conditional_logp
from pymc.pytensorf import collect_default_updates, reseed_rngs
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph import Op, ancestors, clone_replace

from verify.adapters.flat_density import VectorTarget
from verify.adapters.models import cannot_simulate
from verify.core import Array, Batch, UsageError, states
from verify.targets.libraries.seeds import global_state_lock

Point = dict[str, Array]
"""A state as step methods hold it, with transformed values under names such as `scale_log__`."""


def model_of(density: VectorTarget) -> Any:
    """A model with one vector `x`, whose density is the target's."""
    with pm.Model(model=None) as model:
        x = pm.Flat("x", shape=density.dimension, initval=density.flatten(density.example))
        pm.Potential("target", _DensityOp(density)(pt.cast(x, "float64")))
    return model


class _DensityOp(Op):  # type: ignore[misc]
    """The target's log density, or else its gradient."""

    def __init__(self, density: VectorTarget, is_gradient: bool = False) -> None:
        self.density, self.function = density, density.grad if is_gradient else density.log_density
        self.itypes, self.otypes = [pt.dvector], [pt.dvector if is_gradient else pt.dscalar]

    def perform(self, node: Any, inputs: list[Array], outputs: list[list[Array]]) -> None:
        outputs[0][0] = self.function(inputs[0][None])[0, ...]

    def pullback(self, inputs: list[Any], outputs: list[Any], weights: list[Any]) -> list[Any]:
        if outputs[0].ndim:
            raise NotImplementedError("a target has no second derivatives")
        return [weights[0] * _DensityOp(self.density, is_gradient=True)(inputs[0])]

    L_op = pullback  # its name under PyMC 5


class PyMCSimulator:
    """The observed values that the model came with give only the shape of the data."""

    def __init__(self, model: Any) -> None:
        _require_generative(model)
        # A shallow copy shares the user's variables, so `vars=[mu]` still names them. Model.copy does not.
        self.model = object.__new__(type(model))
        vars(self.model).update(
            vars(model), rvs_to_values=dict(model.rvs_to_values), values_to_rvs=dict(model.values_to_rvs)
        )
        self._data = {}
        for variable in model.observed_RVs:
            observed = model.rvs_to_values[variable]
            shared = pytensor.shared(observed.eval(), f"{variable.name}_data", shape=observed.type.shape)
            self._data[variable.name] = self.model.rvs_to_values[variable] = shared
            self.model.values_to_rvs[shared] = variable
        self._free, self._observed = list(model.free_RVs), list(model.observed_RVs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not isinstance(value, _CompiledGraph)}

    @cached_property
    def _prior(self) -> "_CompiledGraph":
        return _CompiledGraph([], self._free, self._free)

    @cached_property
    def _simulate(self) -> "_CompiledGraph":
        return _CompiledGraph(self._free, self._observed, self._observed)

    @cached_property
    def _log_likelihood(self) -> "_CompiledGraph":
        values = {variable: variable.type(variable.name) for variable in self._free + self._observed}
        terms = conditional_logp(values)
        total = pt.sum([terms[values[variable]].sum() for variable in self._observed])
        total.name = "total"
        return _CompiledGraph(list(values.values()), [total], [total])

    @cached_property
    def forward(self) -> "_CompiledGraph":
        transforms = self.model.rvs_to_transforms
        moved = [transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv for rv in self._free]
        return _CompiledGraph(self._free, moved, self.model.value_vars)

    @cached_property
    def backward(self) -> "_CompiledGraph":
        return _CompiledGraph(self.model.value_vars, self.model.replace_rvs_by_values(self._free), self._free)

    def prior(self, rng: np.random.Generator, n: int) -> Batch:
        return self._prior.draw(rng, [{}] * n)

    def simulate(self, rng: np.random.Generator, theta: Batch) -> Batch:
        return self._simulate.draw(rng, rows_of(theta))

    def log_likelihood(self, theta: Batch, data: Batch) -> Array:
        return np.array([self._log_likelihood(row)["total"] for row in rows_of({**theta, **data})])

    def observe(self, data: Point) -> None:
        """Make the model hold one chain's data."""
        for name, shared in self._data.items():
            shared.set_value(np.asarray(data[name], shared.dtype))


class _CompiledGraph:
    """Named values in and out. Inputs may be random variables, and then stand for their values."""

    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any], named_as: Sequence[Any]) -> None:
        self._inputs, self._outputs = [each.name for each in inputs], [each.name for each in named_as]
        cut = {each: each.type() for each in inputs}
        outputs = clone_replace(list(outputs), cut)
        self._generators = list(collect_default_updates(outputs))
        with global_state_lock:
            self._compiled = pm.compile(list(cut.values()), outputs, on_unused_input="ignore")

    def __call__(self, values: Point) -> Point:
        with np.errstate(all="ignore"):
            results = self._compiled(*(values[name] for name in self._inputs))
        return dict(zip(self._outputs, map(np.array, results), strict=True))

    def draw(self, rng: np.random.Generator, rows: list[Point]) -> Batch:
        reseed_rngs(self._generators, rng.integers(2**63, size=2))
        try:
            return states.stack([self(row) for row in rows])
        except NotImplementedError as error:
            raise cannot_simulate(f"a variable has no sampler ({str(error).splitlines()[0]})") from None


def rows_of(batch: Batch) -> list[Point]:
    return [states.take(batch, (row, ...)) for row in range(states.length(batch))]


def _require_generative(model: Any) -> None:
    if not (model.observed_RVs and model.free_RVs):
        raise UsageError(
            f"the model has no {'free' if model.observed_RVs else 'observed'} variable. "
            "Give it parameters, and observations of the right shape. Their values are not used."
        )
    if model.potentials:
        raise cannot_simulate(
            f"the potential {model.potentials[0].name!r} changes its density and not its draws"
        )
    upstream = {each.owner for each in ancestors(model.free_RVs)}
    for variable in model.observed_RVs:
        if isinstance(variable.owner.op, MinibatchRandomVariable):
            raise cannot_simulate(f"{variable.name!r} is scaled by total_size")
        if variable.owner in upstream:
            raise cannot_simulate(f"a prior depends on the observed variable {variable.name!r}")
