"""A model's joint density at its observed data, as a function of its own variables."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from verify.core import Array, UsageError, states
from verify.densities.density import Density
from verify.densities.spaces import Chart
from verify.targets.libraries.charts import Space, Uncharted
from verify.targets.libraries.law import as_library_points

Values = dict[str, Array]
START_ATTEMPTS = 20  # the library's usual start, and then random ones


class ModelDensity(ABC):
    """`example` has the shape and the dtype of each variable."""

    def __init__(self, example: Values, spaces: Mapping[str, Space]) -> None:
        if not example:
            raise UsageError("the model has no free variable, so it has no posterior. Give it parameters.")
        for name, space in spaces.items():
            if isinstance(space, Uncharted):
                raise UsageError(
                    f"{name!r} is on {space.name}, where the measure of its density is not known. "
                    "Write the model in free coordinates."
                )
        self.example = example
        self._charts = {name: space for name, space in spaces.items() if isinstance(space, Chart)}
        self.has_grad = all(value.dtype.kind == "f" for value in example.values()) and not self._charts

    @abstractmethod
    def _log_densities(self, x: Values) -> Array:
        """NaN or -inf outside the support."""

    @abstractmethod
    def _gradients(self, x: Values) -> Values: ...

    def _read(self, x: Any) -> tuple[Values, Array]:
        if not isinstance(x, Mapping) or x.keys() != self.example.keys():
            raise UsageError(f"a batch of this model's states is a dict with the keys {list(self.example)}.")
        read = {
            name: as_library_points(np.reshape(x[name], (-1, *one.shape)), one, self._charts.get(name))
            for name, one in self.example.items()
        }
        return {name: own for name, (own, _) in read.items()}, np.all([ok for _, ok in read.values()], axis=0)

    def log_density(self, x: Any) -> Any:
        own, inside = self._read(x)
        return np.where(inside, np.fmax(self._log_densities(own), -np.inf), -np.inf)

    def grad(self, x: Any) -> Values:
        return self._gradients(self._read(x)[0])

    def as_density(self, name: str, starts: Iterable[Values]) -> Density:
        for start in starts:
            if np.isfinite(self.log_density(states.stack([start]))).all():
                grad = self.grad if self.has_grad else None
                density = Density(self.log_density, start=start, grad=grad, space=self._charts or None)
                density.name = f"{name or 'model'}({', '.join(self.example)})"
                return density
        raise UsageError(
            f"the model's density is not finite at any of {START_ATTEMPTS} starts. Check that the data are in "
            "the support of their distribution. In PyMC, give a variable an initval."
        )
