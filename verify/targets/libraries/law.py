"""What the libraries' laws share: shapes, precision, the support, and the `Density`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from verify.core import Array, UsageError
from verify.densities.coordinates import is_on_space
from verify.densities.density import Density
from verify.densities.spaces import Chart
from verify.targets.libraries.charts import Space, Uncharted
from verify.targets.target import Target

_SINGLE = float(np.finfo(np.float32).eps)
_SHOWN = 12  # numbers of one parameter, in a law's name


class LibraryLaw(Target, ABC):
    """Batch axes are independent coordinates of one state. Whole numbers are integers, as scipy's are."""

    def __init__(self, name: str, space: Space, *, is_discrete: bool) -> None:
        self._name, self._is_discrete = name, is_discrete
        try:
            self._example, self._has_sampler = self._draw(np.random.default_rng(0), 2)[:1], True
        except NotImplementedError:
            self._example, self._has_sampler = self._feasible()[None], False
        self.shape = self._example.shape[1:] or (1,)
        super().__init__(self._sample, self._log_density)
        self._chart = space if isinstance(space, Chart) else None
        if self._chart and self._chart.axes and self.shape[-1] == 1:
            space, self._chart = Uncharted("a single point"), None
        try:
            self._log_probs(self._example)
        except NotImplementedError:
            self.log_density = None
            return
        if isinstance(space, Uncharted):
            self.unknown_space = space.name
            return
        # A distribution without a sampler is often improper, or an energy.
        start = self._as_states(self._example)[0]
        self.density = Density(self._log_density, start=start, space=space, normalized=self._has_sampler)
        self.density.name = name

    @abstractmethod
    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        """As the library gives them."""

    @abstractmethod
    def _feasible(self) -> Array:
        """One point of the support."""

    @abstractmethod
    def _log_probs(self, x: Array) -> Array:
        """Of points laid out as draws, and of their dtype. A row's terms are -inf or NaN outside the support."""

    def as_law(self) -> Target | Density:
        if self._has_sampler:
            return self
        if self.density is None:
            raise UsageError(f"{self} has no sampler, and no density on a known space. Pass a verify.Target.")
        return self.density

    def _as_states(self, x: Array) -> Array:
        with np.errstate(invalid="ignore"):
            if self._is_discrete and ((whole := x.astype(np.int64)) == x).all():
                x = whole
        return x.reshape(len(x), *self.shape)

    def _sample(self, rng: np.random.Generator, n: int) -> Array:
        return self._as_states(self._draw(rng, n))

    @np.errstate(all="ignore")
    def _log_density(self, x: Any) -> Any:
        x = np.asarray(x)
        rows = x.shape[: -len(self.shape)] if x.shape[-len(self.shape) :] == self.shape else x.shape[:1]
        x = x.reshape(-1, *self._example.shape[1:])
        if not len(x):
            return np.zeros(rows)
        own, inside = as_library_points(x, self._example, self._chart)
        terms = self._log_probs(own).reshape(len(x), -1)
        return np.where(inside, np.fmax(terms.sum(axis=1), -np.inf), -np.inf).reshape(rows)[()]

    def __repr__(self) -> str:
        return self._name


@np.errstate(all="ignore")
def as_library_points(x: Array, example: Array, chart: Chart | None) -> tuple[Array, Array]:
    """Rows in the example's dtype, and which of them fit it and are on the space. The example replaces the rest."""
    own = x.astype(example.dtype)
    inside = (np.isfinite(own) if own.dtype.kind == "f" else own == x).reshape(len(x), -1).all(axis=1)
    if chart:
        inside &= is_on_space(chart, x, _SINGLE)
    own[~inside] = example
    return own, inside


def call(name: str, parameters: Mapping[str, Any]) -> str:
    """`Gamma(concentration=3, rate=1)`. A parameter is numbers, or text."""

    def shown(value: Any) -> str:
        if isinstance(value, str):
            return value
        if (array := np.asarray(value)).size > _SHOWN:
            return f"<{'x'.join(map(str, array.shape))} array>"
        return " ".join(np.array2string(array, separator=", ", formatter={"all": "{:.6g}".format}).split())

    parts = [
        f"{key}={shown(value)}" if key.isidentifier() else shown(value) for key, value in parameters.items()
    ]
    return f"{name}({', '.join(parts)})"
