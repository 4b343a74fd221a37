"""NaN and infinities, which one draw is enough to show."""

import numpy as np

from verify.core import Array, Batch, Defect, Finding, states

_NOT_FINITE = (
    (np.isnan, "NaN", "0/0, inf - inf, or the log or square root of a negative number"),
    (np.isinf, "an infinite value", "overflow, division by 0, or the log of 0"),
)


def require_finite(batch: Batch, culprit: str, name: str = "x", start: Batch | None = None) -> None:
    for path, array in states.arrays(batch, name):
        if array.dtype.kind != "f" or np.isfinite(array).all():
            continue
        for find, what, cause in _NOT_FINITE:
            found: Array = find(array).reshape(len(array), -1)
            if found.any():
                where = states.coordinate_names(array, path)[np.argwhere(found)[0, 1]]
                details = example_rows(found.max(axis=1), batch, start, f"have {what}, first in {where}")
                raise Defect(Finding(f"{culprit} returned {what}.", details, f"Often caused by: {cause}."))


def example_rows(bad: Array, batch: Batch, start: Batch | None, what: str) -> tuple[str, ...]:
    row = int(bad.argmax())
    origin = "" if start is None else f", reached from {states.describe(states.take(start, row))}"
    return (
        f"{bad.sum():,} of a batch of {len(bad):,} {what}.",
        f"For example: {states.describe(states.take(batch, row))}{origin}.",
    )
