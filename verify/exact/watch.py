"""Numbers that take note of what they are compared with.

Bisection alone misses a narrow window, because the step acts alike on both sides of it. The answers to
`a < u` and `u < b` differ on the two sides, so with these notes no window can hide.
"""

import math
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_COMPARISONS = {"lt", "le", "gt", "ge", "less", "less_equal", "greater", "greater_equal", "searchsorted"}
_STEPS = {"int", "floor", "ceil", "trunc", "rint", "round", "around", "sign", "floordiv", "floor_divide"}
_FOLDS = {"abs", "absolute", "fabs", "square", "pow", "power"}
_WRAPS = {"mod", "remainder", "fmod"}
_MONOTONE = {
    *("add", "sub", "subtract", "mul", "multiply", "truediv", "divide", "neg", "negative", "astype"),
    *("log", "log1p", "log2", "log10", "exp", "expm1", "sqrt", "minimum", "maximum", "clip"),
    *("reshape", "squeeze", "ravel", "expand_dims", "broadcast_to", "atleast_1d"),
}
_MOST_THRESHOLDS = 64


@dataclass(slots=True)
class Notes:
    """What one run of a step did with its watched numbers."""

    answers: list[Hashable] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    factors: list[float] = field(default_factory=list)
    """What a watched number was multiplied by, as a uniform is by a sum of weights."""
    seen: set[Hashable] = field(default_factory=set)
    """The draws that reached a comparison."""
    tangled: bool = False
    """Whether a watched number went through a function that may not be monotone."""
    single_precision: bool = False


def watched(value: Any, notes: Notes, draws: tuple[Hashable, ...]) -> Any:
    """`value`, a float or an array of floats that came from `draws`, as a number that takes notes."""
    result: Any = value.view(_Array) if isinstance(value, np.ndarray) else _Float(value)
    result.notes, result.draws = notes, draws
    return result


def _plain(value: Any) -> Any:
    if isinstance(value, _Float):
        return value.real
    if isinstance(value, _Array):
        return value.view(np.ndarray)
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


def _apply(source: Any, name: str, function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Call a function on plain numbers. Note a discrete result, and go on watching a continuous one."""
    notes: Notes = source.notes
    values = [_plain(operand) for operand in operands]
    result = function(*values, **{key: _plain(option) for key, option in options.items()})
    others = [value for value, operand in zip(values, operands, strict=True) if value is operand]
    if any(getattr(other, "dtype", None) == np.float32 for other in others):
        notes.single_precision = True
    if not isinstance(result, float | int | np.ndarray | np.generic):
        return result
    is_real = isinstance(result, float) or (not isinstance(result, int) and result.dtype.kind == "f")
    if not is_real or name in _STEPS:
        notes.answers.append(_hashable(result))
        notes.seen.update(source.draws)
        notes.tangled |= name not in _COMPARISONS and name not in _STEPS and name != "astype"
        if name in _COMPARISONS and others:
            notes.thresholds.extend(np.ravel(others[0])[:_MOST_THRESHOLDS].tolist())
        return result
    if name in ("mul", "multiply"):
        notes.factors.extend(float(other) for other in others if isinstance(other, int | float | np.number))
    if name in _FOLDS:
        notes.answers.append(_hashable(values[0] > 0))
    elif name in _WRAPS:
        notes.answers.append(_hashable(values[0] // values[1]))
    elif name not in _MONOTONE or len(values) - len(others) > 1:
        notes.tangled = True
        notes.answers.extend(_hashable(value > 0) for value in values if isinstance(value, float))
    return watched(result, notes, source.draws)


def _hashable(value: Any) -> Hashable:
    return value.tobytes() if isinstance(value, np.ndarray) else value


class _Watched:
    notes: Notes
    draws: tuple[Hashable, ...]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        return _apply(self, ufunc.__name__, getattr(ufunc, method), *operands, **options)

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        return _apply(self, function.__name__, function, *operands, **options)

    def __int__(self) -> int:
        return _apply(self, "int", int, self)

    def __float__(self) -> float:
        self.notes.tangled = True
        return float(_plain(self))

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return _apply(self, "astype", lambda value: np.asarray(value).astype(*arguments, **options)[()], self)

    def item(self, *index: Any) -> Any:
        return watched(np.asarray(_plain(self)).item(*index), self.notes, self.draws)


class _Float(_Watched, float):
    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other


class _Array(_Watched, np.ndarray[Any, Any]):
    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, _Array):
            self.notes, self.draws = parent.notes, parent.draws

    def __getitem__(self, index: Any) -> Any:
        return watched(_plain(self)[index], self.notes, self.draws)

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: _apply(self, function.__name__, function, self, *others)


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: _apply(self, function.__name__, function, other, self)


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(_Float, f"__r{_name}__", _reflected(getattr(operator, _name)))
    setattr(_Float, f"__{_name}__", _forward(getattr(operator, _name)))
for _name in ("lt", "le", "gt", "ge", "neg", "abs"):
    setattr(_Float, f"__{_name}__", _forward(getattr(operator, _name)))
for _function in (math.floor, math.ceil, math.trunc, round):
    setattr(_Float, f"__{_function.__name__}__", _forward(_function))
