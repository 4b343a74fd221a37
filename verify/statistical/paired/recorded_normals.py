"""A sampler's own normal draws, standardised and sorted by row, for control variates."""

from typing import Any

import numpy as np

from verify.core import Array
from verify.statistical.recording import Recipe, RecordingGenerator

_LARGEST = 8  # no standard normal draw is beyond this, but rounding can make one look so


@np.errstate(all="ignore")
def _standardised(drawn: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
    return (drawn - np.asarray(loc)) / np.asarray(scale, dtype=float)


NORMALS = Recipe(
    {"standard_normal": lambda drawn, *_, **__: np.array(drawn, dtype=float), "normal": _standardised},
    most_per_row=256,
)


def normals_by_row(recording: RecordingGenerator) -> Array | None:
    """The draws that seem to belong to each row, `(draws, rows)`. A wrong guess costs only power."""
    calls = [_by_row(records, recording.rows) for records in recording.records]
    width = min(call.shape[1] for call in calls)
    if not width:
        return None
    normals = np.concatenate([call[:, :width] for call in calls]).T.copy()
    # A scale of 0, or one that rounding swallows, hides the draw. One that moved nothing stands in.
    hidden = ~np.isfinite(normals) | (normals == 0)
    normals[hidden] = np.random.Generator.standard_normal(recording, np.count_nonzero(hidden))
    return normals.clip(-_LARGEST, _LARGEST, out=normals)


def _by_row(records: list[Array], rows: int) -> Array:
    if columns := [array.reshape(rows, -1) for array in records if array.shape[:1] == (rows,) and array.size]:
        return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)
    # A loop over rows makes the same calls for each.
    flat = np.concatenate(records, axis=None) if records and len(records) % rows == 0 else np.empty(0)
    return flat.reshape(rows, -1) if len(flat) and len(flat) % rows == 0 else np.empty((rows, 0))
