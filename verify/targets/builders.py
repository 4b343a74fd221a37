"""Turns strategies for parameters into a strategy for one family of targets."""

import math
from typing import Any, TypeAlias, TypeVar

import numpy as np
from hypothesis import strategies as st

from verify.targets.family import Family, float_name
from verify.targets.ranges import Range, dimensions, per_coordinate, positives, reals
from verify.targets.real import Located

T = TypeVar("T")
F = TypeVar("F", bound=Family)
L = TypeVar("L", bound=Located)
Of: TypeAlias = st.SearchStrategy[T]

LOCATION = (-3, 3)
CORRELATION = (-0.8, 0.8)


def fields(**strategies: Of[Any]) -> Of[dict[str, Any]]:
    # fixed_dictionaries would spend choices on shuffling the keys.
    return st.builds(dict, **strategies)


_NO_FIELDS = fields()


def independent(
    kind: type[F], dimension: Range, dtype: Any, shared: Of[dict[str, Any]] = _NO_FIELDS, **values: Of[float]
) -> Of[F]:
    """Targets with the `shared` fields, whose coordinates each take their own `values`."""
    sizes, dtype = dimensions(dimension, kind.least_dimension), float_name(dtype)

    @st.composite
    def targets(draw: st.DrawFn) -> F:
        d = draw(sizes)
        varied = {name: draw(per_coordinate(strategy, d)) for name, strategy in values.items()}
        return kind(dimension=d, dtype=dtype, **varied, **draw(shared))

    return targets()


def located(
    kind: type[L],
    dimension: Range,
    dtype: Any,
    shape: Of[dict[str, Any]] = _NO_FIELDS,
    *,
    location: Range = LOCATION,
    scale: Range | None = None,
    correlation: Range = CORRELATION,
) -> Of[L]:
    sizes, dtype = dimensions(dimension, kind.least_dimension), float_name(dtype)
    locations, correlations = reals("location", location), reals("correlation", correlation, size=1)
    scales = st.sampled_from([1.0, 1.5, 2.0]) if scale is None else positives("scale", scale)
    # Rounding must stay far below the narrowest width, or it shows as a fault of the kernel.
    reach = 1e-4 / np.finfo(dtype).eps.item()
    strongest = 0.999 if dtype == "float32" else 1

    @st.composite
    def targets(draw: st.DrawFn) -> L:
        d = draw(sizes)
        rho = float(np.clip(draw(correlations), -strongest, strongest)) if d > 1 else 0.0
        narrowest = math.sqrt((1 - abs(rho)) / (1 + abs(rho) * (d > 2)))
        widths = np.array(draw(per_coordinate(scales, d)))
        if scale is None:
            widths *= math.ceil(1.8 / narrowest) / 2
        farthest = 10.0 ** math.floor(math.log10(reach * narrowest * widths.min()))
        centre = np.clip(draw(per_coordinate(locations, d)), -farthest, farthest)
        return kind(
            dimension=d,
            dtype=dtype,
            location=tuple(centre),
            scale=tuple(widths),
            correlation=rho,
            **draw(shape),
        )

    return targets()
