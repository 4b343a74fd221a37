"""The pictures that a `Result` can carry, as JSON data. The report draws them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Figure = dict[str, Any]


def band(
    labels: Sequence[str],
    observed: ArrayLike,
    expected: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    x_label: str,
    y_label: str,
) -> Figure:
    """Observed against expected values in ordered bins, with the band that noise stays in."""
    series = {"observed": observed, "expected": expected, "low": low, "high": high}
    return _figure("band", x_label, y_label, labels=list(labels), series=_plain(series))


def bars(labels: Sequence[str], series: Mapping[str, ArrayLike], *, x_label: str, y_label: str) -> Figure:
    """Quantities side by side that should be equal, such as the fluxes each way between two states."""
    return _figure("bars", x_label, y_label, labels=list(labels), series=_plain(series))


def curves(x: ArrayLike, series: Mapping[str, ArrayLike], *, x_label: str, y_label: str) -> Figure:
    """Named curves over one axis."""
    return _figure("curves", x_label, y_label, x=_numbers(x), series=_plain(series))


def _figure(kind: str, x_label: str, y_label: str, **data: object) -> Figure:
    return {"kind": kind, "x_label": x_label, "y_label": y_label, **data}


def _plain(series: Mapping[str, ArrayLike]) -> dict[str, list[float | None]]:
    return {name: _numbers(values) for name, values in series.items()}


def _numbers(values: ArrayLike) -> list[float | None]:
    # JSON has no NaN or infinity.
    return [value if math.isfinite(value) else None for value in np.asarray(values, dtype=float).tolist()]
