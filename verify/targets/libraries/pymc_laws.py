"""PyMC's distributions, as `pm.Normal.dist(...)` gives them."""

import functools
import threading
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import collect_default_updates, find_rng_nodes, reseed_rngs, rvs_in_graph
from pytensor.graph import ancestors, clone_replace, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.tensor.random.op import RandomVariable

from verify.compat.distribution_names import class_names, default_transform
from verify.core import Array, UsageError
from verify.densities.spaces import SPACES
from verify.targets.libraries import charts
from verify.targets.libraries.law import LibraryLaw, call
from verify.targets.libraries.seeds import global_seeds

_SPACES = {
    "SimplexTransform": SPACES["simplex"],
    "CircularTransform": SPACES["angles"],
    "CholeskyCorrTransform": SPACES["correlation_cholesky"],
    "WishartRV": charts.PositiveDefinite(),
}
_RANDOM = RandomVariable | SymbolicRandomVariable
# On a batch, numpy's own loops are about as quick as compiled ones, and take no seconds to build.
_NUMPY = pytensor.compile.Mode("py", "fast_run").excluding(
    "fusion", "inplace", "cxx_only", "BlasOpt", "slogdet_specialization"
)
_OUTSIDE_ERRORS = ArithmeticError, IndexError, ValueError
_LAWS_KEPT = 16  # compiled: a test seldom has more in use


def space_of(variable: Any) -> charts.Space:
    op = variable.owner.op
    if not isinstance(op, _RANDOM):
        return None
    with warnings.catch_warnings(action="ignore"):  # a mixture warns if it has no transform
        names = class_names(default_transform(variable)) + class_names(op)
    if "ZeroSumTransform" in names:
        return charts.zero_sum(op.ndim_supp)
    if {"MultinomialRV", "DirichletMultinomialRV"} & set(names):
        total = _parameters(variable)[0]
        return None if rvs_in_graph(total) else charts.Compositions(total.eval(mode=_NUMPY))
    return next((_SPACES[name] for name in names if name in _SPACES), None)


def _parameters(variable: Any) -> list[Any]:
    op, inputs = variable.owner.op, variable.owner.inputs
    if isinstance(op, RandomVariable) or "[size]" in (op.extended_signature or ""):
        return list(op.dist_params(variable.owner))
    return [each for each in inputs if isinstance(each, pt.TensorVariable)]


def _describe(variable: Any) -> Any:
    if not (variable.owner and isinstance(variable.owner.op, _RANDOM)):
        return "..." if rvs_in_graph(variable) else variable.eval(mode=_NUMPY)
    name = type(variable.owner.op).__name__.strip("_").removesuffix("RV")
    return call(name, {str(index): _describe(each) for index, each in enumerate(_parameters(variable))})


class OverRows:
    """Graphs of one state, with static shapes, evaluated on a batch. A row on which it raises gets NaN."""

    def __init__(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        self._inputs, self._outputs = list(inputs), list(outputs)
        self._lock = threading.Lock()  # a compiled function has one set of buffers

    def __reduce__(self) -> tuple[Any, ...]:
        return OverRows, (self._inputs, self._outputs)

    @cached_property
    @np.errstate(all="ignore")
    def _compiled(self) -> Any:
        # Before the rows are joined, or one that is outside the support would spoil them all.
        checks = in2out(local_check_parameter_to_ninf_switch)
        rows = {each: pt.tensor(dtype=each.dtype, shape=(None, *each.type.shape)) for each in self._inputs}
        copies = clone_replace(self._outputs)  # since a rewrite works in place
        outputs = rewrite_graph(copies, include=("ShapeOpt", "canonicalize"), custom_rewrite=checks)
        if rvs_in_graph(outputs):
            raise UsageError(
                "the distribution has a random parameter, so its density is not known. Give it numbers as "
                "parameters, or pass verify.adapters.density(model)."
            )
        outputs = vectorize_graph(outputs, rows)
        return pytensor.function(list(rows.values()), outputs, mode=_NUMPY, on_unused_input="ignore")

    def __call__(self, *arrays: Array) -> list[Array]:
        with self._lock, np.errstate(all="ignore"):
            compiled = self._compiled
            try:
                # A constant, such as a flat density, comes back without rows.
                pairs = zip(compiled(*arrays), self._outputs, strict=True)
                return [np.broadcast_to(x, (len(arrays[0]), *each.type.shape)).copy() for x, each in pairs]
            except _OUTSIDE_ERRORS:
                if len(arrays[0]) == 1:
                    return [np.full((1, *each.type.shape), np.nan) for each in self._outputs]
        halves = [self(*half) for half in zip(*(np.array_split(each, 2) for each in arrays), strict=True)]
        return list(map(np.concatenate, zip(*halves, strict=True)))


class PyMCLaw(LibraryLaw):
    def __init__(self, variable: Any) -> None:
        if not rvs_in_graph(variable):
            raise UsageError(f"{variable} is not random. Pass a distribution such as pm.Gamma.dist(3, 1).")
        self._variable = variable
        name = _describe(variable).replace(
            "...", "PyMC expression", not isinstance(variable.owner.op, _RANDOM)
        )
        super().__init__(name, space_of(variable), is_discrete=np.dtype(variable.dtype).kind != "f")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sampler"}

    @cached_property
    def _sampler(self) -> tuple[Any, list[Any], bool]:
        """One draw at a time if a parameter is random, since a batch would share it."""
        n, variable = pt.lscalar(), self._variable
        op = variable.owner.op
        is_batched = isinstance(op, _RANDOM) and not (
            isinstance(op, RandomVariable) and rvs_in_graph(_parameters(variable))
        )
        draws = variable[None]
        if is_batched:  # with the whole size, since expand=True loses the batch axes of some distributions
            size = variable.shape.eval(mode=_NUMPY)[: variable.ndim - op.ndim_supp]
            draws = change_dist_size(variable, (n, *size))
        # The user's generators stay as they are.
        own = {each: pytensor.shared(np.random.default_rng()) for each in find_rng_nodes([draws])}
        # Compiling the density can make a constant read-only, on which scipy's samplers then raise.
        constants = [each for each in ancestors([draws]) if isinstance(each, pt.TensorConstant)]
        own |= {each: pt.TensorConstant(each.type, each.data.copy()) for each in constants}
        draws = clone_replace(draws, own)
        generators = list(collect_default_updates([draws], inputs=[n]))
        return pm.compile([n], draws, on_unused_input="ignore"), generators, is_batched

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        with global_seeds(rng):
            function, generators, is_batched = self._sampler
            reseed_rngs(generators, rng.integers(2**63, size=2))
            return np.concatenate([function(n)] if is_batched else [function(1).copy() for _ in range(n)])

    def _feasible(self) -> Array:
        return np.asarray(support_point(self._variable).eval(mode=_NUMPY))

    @cached_property
    def _logp(self) -> OverRows:
        value = pt.tensor(dtype=self._variable.dtype, shape=self._example.shape[1:])
        return OverRows([value], [pm.logp(self._variable, value).sum()])

    def _log_probs(self, x: Array) -> Array:
        return self._logp(x)[0]


adapt = functools.lru_cache(_LAWS_KEPT)(PyMCLaw)
