"""How coarsely the code under test rounds, judged from what it computes."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

import numpy as np

from verify.core import Array, Batch, states
from verify.core.arguments import require_between
from verify.core.kernels import PerChain, Step
from verify.core.precision import fits_single

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
ROUNDINGS = 8
"""How many roundings the arithmetic of one probability or log density may add up to."""
_ROUND_BITS = 16
"""A number with no more bits than this, such as 0.375, is exact in any type. One float32 in 256 is as short."""
_GRIDS = 2.0 ** np.arange(-32, -7)
"""The spacings of float32 numbers from 0.002 to 65,536."""
_PERTURBATION = 1.25  # large enough to change whether a move is accepted
_CALLS = 32
"""Enough to take each branch of a modest mixture."""


class Precision:
    """The coarsest rounding that one check has met so far, and the relative error `rtol` that the user allows."""

    def __init__(self, rtol: float | None = None) -> None:
        remedy = "It is the relative error that passes. Leave it out to allow for rounding."
        self.rtol: Final = None if rtol is None else require_between("rtol", rtol, 0, 1, remedy)
        self._rounding = DOUBLE  # the checks themselves compute in doubles

    @property
    def rounding(self) -> float:
        return self._rounding

    def report(self, rounding: float) -> None:
        """Allow for this relative rounding error from now on. A finer one changes nothing."""
        self._rounding = max(self._rounding, rounding)


def is_single(values: Any) -> bool:
    """Whether these numbers were rounded to float32, whatever their type is now."""
    if isinstance(values, float) and float(np.float32(values)) != values:
        return False  # the common case, quickly
    array = np.asarray(values)
    if array.dtype.kind != "f" or not (fits_single(array) | np.isnan(array)).all():
        return False
    return bool(((np.frexp(array)[0] * 2**_ROUND_BITS % 1 > 0) & (array % 1 > 0)).any())


def spacing(values: Array) -> Array:
    """The coarsest binary grid that each value lies on: 0 if none, and infinite for a round number.

    A difference of two large float32 numbers keeps their spacing, and with it the size of their rounding.
    """
    found = np.zeros(values.shape)
    for grid in _GRIDS:
        found[abs(values - grid * np.round(values / grid)) < 32 * DOUBLE * (1 + abs(values))] = grid
    return np.where(found == _GRIDS[-1], np.inf, found)


def computes_in_single(kernel: Step, batch: Batch) -> bool:
    """Whether a float32 enters the arithmetic on the state or the draws, and decides where the kernel goes.

    The kernel runs twice on each seed. The second time, whatever such a number gives is changed.
    """

    class PerturbedArray(np.ndarray[Any, Any]):
        def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
            return call(getattr(ufunc, method), *operands, **options)

        def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
            return call(function, *operands, **options)

        def __getitem__(self, index: Any) -> Any:
            return np.asarray(super().__getitem__(index)).view(PerturbedArray)

    class PerturbingGenerator(np.random.Generator):
        def __getattribute__(self, name: str) -> Any:
            value = getattr(rng, name)
            return partial(call, value) if callable(value) and not name.startswith("_") else value

    def plain(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(plain, value))
        return np.asarray(value) if type(value) is PerturbedArray else value

    def call(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        options = {name: plain(option) for name, option in options.items()}
        result = function(*plain(operands), **options)
        if not isinstance(result, float | np.floating | np.ndarray) or np.result_type(result).kind != "f":
            return result
        given = [
            one for one in (*operands, *options.values()) if isinstance(one, float | np.floating | np.ndarray)
        ]
        if "out" not in options and any(map(is_single, given)):
            result, met[:] = result * factor, [True]
        return np.asarray(result).view(PerturbedArray)

    for seed in range(_CALLS):
        ends: set[bytes] = set()
        met: list[bool] = []
        for factor in (1, _PERTURBATION):
            if factor > 1 and not met:
                break
            rng, step = np.random.default_rng(seed), kernel
            start = states.map_arrays(lambda array: array.copy().view(PerturbedArray), batch)
            if isinstance(kernel, PerChain):
                step, start = kernel.step, states.take(start, seed % states.length(batch))
            try:
                end = step(PerturbingGenerator(rng.bit_generator), start)
                ends.add(b"".join(np.asarray(array).tobytes() for _, array in states.arrays(end)))
            except Exception as error:
                ends.add(repr(type(error)).encode())
        if len(ends) > 1:
            return True
    return False
