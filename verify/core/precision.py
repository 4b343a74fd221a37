"""The number format that values were made in, which their dtype may not show."""

import itertools
from typing import Any

import numpy as np

from verify.core import states
from verify.core.states import Array, Batch

ULPS = 4
"""A correct number may be off by this many units in the last place."""


def fits_single(values: Array) -> Array:
    return values == values.astype(np.float32)


def number_format(batch: Batch, start: Batch | None = None) -> "np.finfo[np.floating]":
    """The coarsest that any coordinate was made in. Numbers that are as they were in `start` say nothing."""
    formats: list[np.finfo[Any]] = [np.finfo(np.float64)]
    olds = itertools.repeat(np.nan) if start is None else (array for _, array in states.arrays(start))
    for (_, array), old in zip(states.arrays(batch), olds, strict=False):
        if array.dtype.kind == "f" and array.itemsize < 8:
            formats.append(np.finfo(array.dtype))
        elif array.dtype.kind == "f":
            is_new, fits = array != old, fits_single(array)
            made = (fits | ~is_new).all(axis=0)
            # Whole numbers and short fractions fit in any format.
            if made.any() and (made & is_new & (array % 2.0**-8 != 0)).any():
                formats.append(np.finfo(np.float32))
    return max(formats, key=lambda each: each.eps)
