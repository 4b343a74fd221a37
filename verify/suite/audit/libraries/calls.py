"""Strategies for calls of a distribution's constructor, with parameters such as people use."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from verify.compat.distribution_names import class_names
from verify.targets.parameters import magnitudes, reals

Strategy = st.SearchStrategy[Any]


@dataclass(frozen=True)
class ConstructorCall:
    """A constructor's name and arguments. An argument may be another call, or a tuple of them."""

    name: str
    arguments: dict[str, Any]

    def __getitem__(self, argument: str) -> Any:
        return self.arguments[argument]

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.arguments.items())})"

    def build(self, constructor: Callable[[str], Any], as_array: Callable[[Any], Any]) -> Any:
        def built(value: Any) -> Any:
            if isinstance(value, ConstructorCall):
                return value.build(constructor, as_array)
            if isinstance(value, tuple) and isinstance(value[0], ConstructorCall):
                return list(map(built, value))
            return as_array(value) if isinstance(value, float | list) else value

        return constructor(self.name)(**{key: built(value) for key, value in self.arguments.items()})


def calls(name: str, /, **arguments: Any) -> st.SearchStrategy[ConstructorCall]:
    """Each argument is a strategy or a value."""
    drawn = {
        key: value if isinstance(value, st.SearchStrategy) else st.just(value)
        for key, value in arguments.items()
    }
    return st.fixed_dictionaries(drawn).map(
        lambda values: ConstructorCall(name, {key: values[key] for key in drawn})
    )


def alone_or_batched(single: st.SearchStrategy[ConstructorCall]) -> st.SearchStrategy[ConstructorCall]:
    def stacked(first: ConstructorCall, second: ConstructorCall) -> ConstructorCall:
        return ConstructorCall(first.name, {key: [first[key], second[key]] for key in first.arguments})

    return st.one_of(single, st.builds(stacked, single, single))


def _through(function: Callable[[Any], Any], strategy: Strategy) -> Strategy:
    return strategy.map(lambda value: np.round(function(np.array(value)), 8).tolist())


def vectors(entries: Strategy) -> Strategy:
    return SIZE.flatmap(lambda size: st.lists(entries, min_size=size, max_size=size))


def above(bound: float) -> Strategy:
    return _through(lambda excess: bound + excess, POSITIVE)


def _factor(x: Any) -> Any:
    return np.tril(x, -1) / 2 + np.diag(0.5 + abs(x.diagonal()))


def _unit_rows(x: Any) -> Any:
    return _factor(x) / np.linalg.norm(_factor(x), axis=1, keepdims=True)


# The simplest example always runs, so it is kept from 0, 1 and 1/2, at which wrong formulas are often right.
SIZE = st.shared(st.sampled_from([3, 2, 4]), key="size")
POSITIVE = _through(lambda x: 2 * x, magnitudes(0.15, 5))
REAL = _through(lambda x: x - 0.4, reals(0.1, 2.5))
PROBABILITY = st.sampled_from([*range(30, 96), *range(5, 30)]).map(lambda percent: percent / 100)
COUNT = st.sampled_from([*range(5, 41), *range(1, 5)])
LOW, HIGH = _through(lambda x: -x / 4, POSITIVE), POSITIVE
VECTOR, MATRIX = vectors(REAL), vectors(vectors(REAL))
SHARES = _through(lambda x: x / x.sum(), vectors(PROBABILITY))
ORDERED = _through(lambda x: x.cumsum() - 1, vectors(PROBABILITY))
CHOLESKY = _through(_factor, MATRIX)
COVARIANCE = _through(lambda x: _factor(x) @ _factor(x).T, MATRIX)
CORRELATION_CHOLESKY = _through(_unit_rows, MATRIX)
FREEDOM = above(4)  # of a Wishart law, which needs more than its size less 1
RING = SIZE.map(lambda size: np.sign(np.roll(np.eye(size), 1, 0) + np.roll(np.eye(size), -1, 0)).tolist())

_BY_CONSTRAINT = {
    "Real": REAL,
    "Circular": REAL,
    "GreaterThan": POSITIVE,
    "GreaterThanEq": POSITIVE,
    "Interval": PROBABILITY,
    "HalfOpenInterval": PROBABILITY,
    "IntegerGreaterThan": COUNT,
    "Simplex": SHARES,
    "OrderedVector": ORDERED,
    "LowerCholesky": CHOLESKY,
    "PositiveDefinite": COVARIANCE,
    "CorrCholesky": CORRELATION_CHOLESKY,
}


def _within(constraint: Any) -> Strategy:
    if hasattr(constraint, "base_constraint"):
        entries = vectors(_within(constraint.base_constraint))
        return entries if constraint.event_dim == 1 else vectors(entries)
    return next(_BY_CONSTRAINT[name] for name in class_names(constraint) if name in _BY_CONSTRAINT)


def from_constraints(family: type, **given: Any) -> st.SearchStrategy[ConstructorCall]:
    """A class of torch or NumPyro. Of the arguments that default to None, which are alternatives, one is passed."""
    stated = family.arg_constraints if isinstance(family.arg_constraints, dict) else {}  # type: ignore[attr-defined]
    parameters = inspect.signature(family).parameters
    derived = [name for name in parameters if name in stated and name not in given]
    optional = [name for name in derived if parameters[name].default is None]
    needed = {name: _within(stated[name]) for name in derived if name not in optional}
    needed |= {name: value for name, value in given.items() if value is not None}
    choices = [{name: _within(stated[name])} for name in optional] or [{}]
    each = [calls(family.__name__, **needed, **choice) for choice in choices]
    return st.one_of(each if given else list(map(alone_or_batched, each)))
