"""What every family of generated targets shares."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias, dataclass_transform

import numpy as np
from array_api_compat import array_namespace, is_array_api_obj

from verify.core import Array, UsageError, show
from verify.core.arguments import require_count
from verify.targets.docstrings import documented, documented_family
from verify.targets.target import Target

MAX_DIMENSION = 1_000
Values: TypeAlias = float | tuple[float, ...]
"""One value for all coordinates, or a few that the coordinates take in turn."""
Parameters: TypeAlias = dict[str, Any]
_FORMS: dict[Any, tuple[set[int], str]] = {
    float: ({0}, "a finite number"),
    tuple[float, ...]: ({1}, "a tuple of finite numbers"),
    Values: ({0, 1}, "a finite number or a tuple of them"),
}
_SIGNED = {"bend", "centres", "correlation", "coupling", "high", "location", "low", "straightening"}
"""Every other field must be above 0."""


@dataclass_transform(frozen_default=True, kw_only_default=True)
def family(cls: type) -> Any:
    return dataclass(frozen=True, kw_only=True, repr=False)(cls)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def public_family(example: str, **own: str) -> Callable[[type], Any]:
    return lambda cls: documented_family(example, **own)(family(cls))


@documented()
@family
class Family(Target, ABC):
    """A target with numeric parameters, an exact sampler and a normalised density.

    `log_density` and `grad` take `(d,)` or `(..., d)` from numpy, JAX or torch, and keep its float type.
    They equal `type(target).log_density_at(target.parameters, x)` and `grad_at`, which are pure functions:
    pass `parameters` as an argument, and one compiled function serves a whole family in one dimension.

    >>> from verify import targets
    >>> isinstance(targets.Gamma(shape=3), targets.Family)
    True
    """

    dimension: int = 1
    dtype: str = "float64"

    support: ClassVar[str] = "real"
    least_dimension: ClassVar[int] = 1

    def __post_init__(self) -> None:
        fields = vars(self)  # the way to tidy a frozen dataclass
        fields["dimension"] = require_count("dimension", self.dimension, self.least_dimension, MAX_DIMENSION)
        fields["dtype"] = float_name(self.dtype)
        for field in dataclasses.fields(self)[2:]:
            fields[field.name] = self._tidy(field, fields[field.name])

    def _tidy(self, field: dataclasses.Field[Any], value: Any) -> Any:
        if field.type is int:
            return require_count(field.name, value, 1, 10_000)
        numbers = np.asarray(value)
        ranks, form = _FORMS[field.type]
        usable = numbers.dtype.kind in "iuf" and numbers.ndim in ranks and numbers.size > 0
        self._require(usable and bool(np.isfinite(numbers).all()), field.name, form)
        self._require(field.name in _SIGNED or bool((numbers > 0).all()), field.name, "above 0")
        if field.type == Values:
            self._require(numbers.size <= self.dimension, field.name, f"at most {self.dimension} values")
            numbers = numbers.flat[0] if np.ptp(numbers) == 0 else numbers
        return tuple(map(float, numbers)) if numbers.ndim else float(numbers)

    def _require(self, condition: bool, name: str, rule: str) -> None:
        if not condition:
            raise UsageError(f"{name}={show(getattr(self, name))} of {type(self).__name__} must be {rule}.")

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)
            if field.name == "dimension" or getattr(self, field.name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of every coordinate."""
        return -math.inf, math.inf

    @cached_property
    def parameters(self) -> dict[str, Array]:
        """What the density depends on, as arrays: the real-valued fields, and what follows from them."""
        fields = {field.name: field.type for field in dataclasses.fields(self) if field.type in _FORMS}
        given = {name: vars(self)[name] for name in fields}
        given |= {name: self._each(given[name]) for name in fields if fields[name] == Values}
        return {name: np.asarray(value, dtype=float) for name, value in (given | self._derived()).items()}

    @abstractmethod
    def _derived(self) -> Parameters: ...

    @abstractmethod
    def _draw(self, rng: np.random.Generator, n: int) -> Array: ...

    @classmethod
    @abstractmethod
    def _log_density(cls, xp: Any, p: Parameters, x: Any) -> Any: ...

    @classmethod
    def _grad(cls, xp: Any, p: Parameters, x: Any) -> Any:
        raise UsageError(f"{cls.__name__} has no gradient. Select targets with matching(gradient=True).")

    @classmethod
    def log_density_at(cls, parameters: Parameters, x: Any) -> Any:
        return _evaluate(cls._log_density, parameters, x)

    @classmethod
    def grad_at(cls, parameters: Parameters, x: Any) -> Any:
        return _evaluate(cls._grad, parameters, x)

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        return self._draw(rng, n).astype(self.dtype, copy=False)

    def log_density(self, x: Any) -> Any:
        return self.log_density_at(self.parameters, self._points(x))

    def grad(self, x: Any) -> Any:
        points = self._points(x)
        gradient = self.grad_at(self.parameters, points)
        return gradient if points.ndim == np.ndim(x) else gradient[..., 0]

    def _points(self, x: Any) -> Any:
        points = x if isinstance(x, np.ndarray) or is_array_api_obj(x) else np.asarray(x)
        if points.shape[-1:] == (self.dimension,):
            return points
        if self.dimension == 1 and points.ndim < 2:
            return points[..., None]
        raise UsageError(
            f"{self} got x of shape {tuple(points.shape)}. Pass (n, {self.dimension}) or ({self.dimension},)."
        )

    def _each(self, values: Values) -> Array:
        return np.resize(values, self.dimension)


def _evaluate(formula: Callable[..., Any], parameters: Parameters, x: Any) -> Any:
    xp = np if isinstance(x, np.ndarray) else array_namespace(x)
    if x.dtype not in (xp.float64, xp.float32):
        x = xp.asarray(x, dtype=xp.asarray(0.0).dtype)
    cast = {name: xp.asarray(value, dtype=x.dtype) for name, value in parameters.items()}
    with np.errstate(all="ignore"):  # far out, -inf is the right answer and no cause for a warning
        return formula(xp, cast, x)


def total(xp: Any, terms: Any) -> Any:
    """The sum over the last axis. On short rows numpy's `sum` takes several times as long."""
    return terms @ xp.ones(terms.shape[-1], dtype=terms.dtype)


def float_name(dtype: Any) -> str:
    for name in ("float64", "float32"):
        if str(getattr(dtype, "__name__", dtype)).removeprefix("torch.") == name:
            return name
    raise UsageError(f"dtype={show(dtype)} must be 'float64' or 'float32'.")
