"""Raw numbers read from a batch: its coordinates, its log density and the user's statistics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from verify.core import Array, Batch, UsageError, name_of, show, states
from verify.core.arguments import require_function

Statistic: TypeAlias = Callable[..., Any]
Statistics: TypeAlias = Statistic | Sequence[Statistic] | Mapping[str, Statistic] | None


@dataclass(frozen=True)
class Observations:
    """Each array has one column for each row of the batch."""

    state: Batch
    data: Batch | None
    coordinates: Array
    log_density: Array | None
    statistics: dict[str, Array]
    grain: float
    """The relative distance within which coordinates may be taken for one."""


class Observables:
    """Reads states, or with `name="theta"` the parameters of a model beside their data."""

    def __init__(self, log_density: Statistic | None, statistics: Statistics, name: str = "x") -> None:
        self.name = name
        self.density_name = "log_density" if name == "x" else "log_likelihood"
        self._log_density, self.has_density = log_density, log_density is not None
        self.statistics = _by_name(statistics)
        for function in self.statistics.values():
            require_function("statistics", function, *(["x"] if name == "x" else [name, "data"]))

    def read_statistics(self, state: Batch, data: Batch | None) -> dict[str, Array]:
        rows, given = states.length(state), [] if data is None else [states.original(data)]
        statistics: dict[str, Array] = {}
        for name, function in self.statistics.items():
            values = states.as_batch(function(states.copy(state), *given), rows, f"the statistic {name}")
            statistics |= zip(states.coordinate_names(values, name), states.coordinates(values), strict=True)
        return statistics

    def log_density(self, state: Batch, data: Batch | None) -> Array:
        assert self._log_density is not None
        given = [] if data is None else [states.original(data)]
        return states.one_for_each_row(
            self._log_density, self.density_name, states.copy(state), *given
        ).astype(float)


def _by_name(statistics: Statistics) -> dict[str, Statistic]:
    if statistics is None:
        return {}
    if isinstance(statistics, Mapping):
        return {str(name): function for name, function in statistics.items()}
    if callable(statistics):
        statistics = [statistics]
    if not isinstance(statistics, list | tuple):
        raise UsageError(f"statistics={show(statistics)} must be a function, or a list or dict of functions.")
    names = [name_of(function) for function in statistics]
    return {
        name if name and names.count(name) == 1 else f"statistics[{index}]": function
        for index, (name, function) in enumerate(zip(names, statistics, strict=True))
    }
