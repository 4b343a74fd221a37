"""Numbers that record what they are compared with.

Bisection alone misses a narrow window, because the step acts alike on both sides of it. A traced number is
monotone in its draw while the answers recorded so far stay the same. So if two levels of a draw give the same
answers, every level between them does, and no window can hide.
"""

import math
import operator
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from verify.exact.verdicts import Obstacle

_COMPARISONS = {"lt", "le", "gt", "ge", "less", "less_equal", "greater", "greater_equal"}
_EQUALITIES = {"eq", "ne", "equal", "not_equal"}
_STEPS = {"int", "floor", "ceil", "trunc", "rint", "round", "sign", "floordiv", "floor_divide"}
_STEPS |= {"isnan", "isinf", "isfinite"}
_FOLDS = {"abs", "absolute", "fabs", "square", "pow", "power", "reciprocal"}
_WRAPS = {"mod", "remainder", "fmod"}
_PRODUCTS, _QUOTIENTS = {"mul", "multiply"}, {"truediv", "divide"}
_SLOPES: dict[str, Any] = {
    name: slopes
    for names, slopes in {
        "float float32 _float32 float64 pos positive conjugate": lambda a: (1,),
        "sqrt cbrt exp exp2 expm1 log2 log10 log1p": lambda a: (1,),
        "sinh tanh atan arctan arctanh expit log_expit logit erf erfinv ndtr log_ndtr ndtri": lambda a: (1,),
        "log": lambda a, base=math.e: (base - 1,),
        "neg negative reciprocal erfc": lambda a: (-1,),
        "abs absolute fabs square": lambda a: (a,),
        "add maximum minimum fmax fmin logaddexp clip": lambda *operands: (1, 1, 1),
        "sub subtract": lambda a, b: (1, -1),
        "mul multiply": lambda a, b: (b, a),
        "truediv divide": lambda a, b: (b, -a),
        "pow power": lambda a, b: (b if a > 0 or b % 2 else -b, a - 1),
        "mod remainder fmod": lambda a, b: (1,),
    }.items()
    for name in names.split()
}
"""For each function, numbers with the signs of its partial derivatives."""
_MOST_THRESHOLDS = 64  # kept from one table. They are only first guesses for a bisection
NOT_MONOTONE = (
    "a branch depends on two continuous draws at once, or on a function of one that is not known to be "
    "monotone, so its thresholds cannot be listed"
)


@dataclass(slots=True)
class Trace:
    """What one run of a step did with its traced numbers."""

    answers: list[Hashable] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    compared: set[Hashable] = field(default_factory=set)
    escaped: set[Hashable] = field(default_factory=set)
    """The draws that became plain floats, whose comparisons are out of sight."""
    callers: list[FrameType] = field(default_factory=list)
    """The code that made them so."""
    was_printed: bool = False
    single_precision: bool = False


class TracedFloat:
    """Passes for a float. It is no subclass of one, since C code would then read it unnoticed."""

    __slots__ = ("key", "slope", "trace", "value")
    __class__ = property(lambda self: type(self.value))

    def __init__(self, value: Any, trace: Trace, key: Hashable, slope: int = 1) -> None:
        self.value, self.trace, self.key = value, trace, key
        self.slope = slope
        """Whether it rises (1) or falls (-1) with its draw, or 0 if that is not known."""

    def __float__(self) -> float:
        if not self.slope:
            raise Obstacle(NOT_MONOTONE)
        self.trace.escaped.add(self.key)
        self.trace.callers.append(sys._getframe(1))
        return float(self.value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # On an array of objects, np.log calls the method `log` of each.
        if isinstance(function := vars(np).get(name), np.ufunc):
            return lambda *others: apply(function, self, *others)
        return getattr(traced_array([self], ()), name)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        is_elementwise = method == "__call__" and not (options or ufunc.signature)
        if is_elementwise and all(map(_is_scalar, operands)):
            return apply(ufunc, *operands)
        arrays = [np.asarray(operand) for operand in operands]
        if not is_elementwise:  # numpy's own loop over objects
            out = options.pop("out", None)
            result = getattr(ufunc, method)(*arrays, **options, out=out and tuple(map(np.asarray, out)))
            return out[0] if out else traced_array(np.ravel(result).tolist(), np.shape(result))[()]
        elements = np.broadcast(*arrays)
        if ufunc.__name__ in _COMPARISONS and sum(one.size for one in arrays if one.dtype == object) == 1:
            # A long table of thresholds is compared in one go.
            result = apply(ufunc, *(one.item() if one.dtype == object else one for one in arrays))
            return np.reshape(result, elements.shape)[()]
        return traced_array([apply(ufunc, *items) for items in elements], elements.shape)[()]

    def __round__(self, digits: int | None = None) -> Any:
        return apply(round, self, digits)

    def __divmod__(self, other: Any) -> Any:
        return apply(operator.floordiv, self, other), apply(operator.mod, self, other)

    def __bool__(self) -> bool:
        return bool(apply(operator.ne, self, 0))

    def __hash__(self) -> int:
        return hash(float(self))

    def __format__(self, spec: str) -> str:
        self.trace.was_printed = True
        return format(float(self), spec)

    def __repr__(self) -> str:
        return format(self)

    def __deepcopy__(self, memo: object) -> "TracedFloat":
        return self


class _TracedArray(np.ndarray[Any, Any]):
    """An array of traced numbers. They are still traced after `np.asarray`, and inside `searchsorted`."""

    __array_ufunc__ = TracedFloat.__array_ufunc__

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        # A search for several numbers would compare them with each other.
        place = {"searchsorted": 1, "digitize": 0}.get(function.__name__, len(operands))
        if place >= len(operands) or operands[place] is not self:
            return super().__array_function__(function, types, operands, options)
        found = [function(*operands[:place], item, *operands[place + 1 :], **options) for item in self.flat]
        return np.reshape(found, self.shape)[()]

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Any:
        if np.dtype(dtype).kind != "f":
            return np.asarray(self).astype(dtype, *arguments, **options)[()]
        return traced_array([apply(np.dtype(dtype).type, item) for item in self.flat], self.shape)[()]


def traced_array(items: list[Any], shape: tuple[int, ...]) -> Any:
    array = np.array(items).reshape(shape)
    return array.view(_TracedArray) if array.dtype == object else array


def _is_scalar(value: object) -> bool:
    return type(value) is TracedFloat or isinstance(value, (float, int, np.generic))


def apply(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Call a function on plain numbers. Record a discrete result, and go on tracing a continuous one."""
    sources = {place: operand for place, operand in enumerate(operands) if type(operand) is TracedFloat}
    values = list(operands)
    for place, source in sources.items():
        values[place] = source.value
    if not sources:
        return function(*values, **options)
    name, trace = function.__name__, source.trace
    try:
        result = function(*values, **options)
    except (ArithmeticError, ValueError):  # the step may catch this, and so branch on the function's domain
        if not (name in _SLOPES and source.slope):
            raise Obstacle(NOT_MONOTONE) from None
        trace.answers.append(bool(source.value > 0))
        raise
    if name in _COMPARISONS or name in _EQUALITIES:
        # A binary search begins by comparing its number with itself.
        if operands[0] is not operands[1]:
            if not _slope((1, -1), sources):
                raise Obstacle(NOT_MONOTONE)
            _record_comparison(source, result, values[1 - place])
            trace.answers += [bool(values[0] < values[1])] if name in _EQUALITIES else []
        return result
    if name in _STEPS and list(sources) == [0] and source.slope:
        trace.answers.append(result)
        return result
    if name in _STEPS or not isinstance(result, (float, np.floating)):
        if name not in _SLOPES:
            raise Obstacle(NOT_MONOTONE)
        return function(
            *(float(one) if type(one) is TracedFloat else one for one in operands)
        )  # into a tensor
    slope = _slope(_SLOPES[name](*values), sources) if name in _SLOPES else 0
    has_pole = (name in _QUOTIENTS and place == 1) or (name in _PRODUCTS and len(sources) == 2)
    if slope and name in _WRAPS:
        trace.answers.append(values[0] // values[1])
    elif slope and (name in _FOLDS or has_pole or result != result):
        trace.answers += [bool(result != result), *(bool(one.value > 0) for one in sources.values())]
    return TracedFloat(result, trace, source.key, slope) if result == result or not slope else result


def _record_comparison(source: TracedFloat, result: Any, other: Any) -> None:
    trace = source.trace
    trace.compared.add(source.key)
    trace.answers.append(result if type(result) is bool else np.asarray(result).tobytes())
    trace.thresholds += [other] if isinstance(other, float) else np.ravel(other)[:_MOST_THRESHOLDS].tolist()
    trace.single_precision |= np.float32 in (type(source.value), np.asarray(other).dtype.type)


def _slope(partials: tuple[Any, ...], sources: dict[int, TracedFloat]) -> int:
    """The chain rule on signs: 0 unless all the traced operands push the result one way, with one draw."""
    pushes = {
        (source.key, (source.slope if partials[place] > 0 else -source.slope) if place < len(partials) else 0)
        for place, source in sources.items()
    }
    return pushes.pop()[1] if len(pushes) == 1 else 0


def _method(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: TracedFloat, *others: Any) -> Any:
        if others and isinstance(others[0], np.ndarray):
            self = traced_array([self], ())
            return function(*others, self) if is_reflected else function(self, *others)
        return apply(function, *others, self) if is_reflected else apply(function, self, *others)

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(TracedFloat, f"__r{_name}__", _method(getattr(operator, _name), is_reflected=True))
    setattr(TracedFloat, f"__{_name}__", _method(getattr(operator, _name)))
for _name in ("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs"):
    setattr(TracedFloat, f"__{_name}__", _method(getattr(operator, _name)))
for _function in (math.floor, math.ceil, math.trunc, int):
    setattr(TracedFloat, f"__{_function.__name__}__", _method(_function))
