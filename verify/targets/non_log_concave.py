"""Families on R^d that are not log-concave: several modes, a curved ridge, a narrow neck."""

from typing import Any

import numpy as np

from verify.core import Array
from verify.targets.family import Parameters, public_family, total
from verify.targets.location_scale import Located


@public_family("weights=(1, 3)", centres="Of each mode.", widths="Of each mode.", weights="Their odds.")
class Mixture(Located):
    """Round Gaussians with standard deviations `widths`, at `centres` along the first axis of z."""

    centres: tuple[float, ...] = (-2.0, 2.0)
    widths: tuple[float, ...] = (1.0, 1.0)
    weights: tuple[float, ...] = (1.0, 1.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("widths", "weights"):
            self._require(len(getattr(self, name)) == len(self.centres), name, "as long as centres")

    def _derived(self) -> Parameters:
        log_peaks = np.log(np.divide(self.weights, sum(self.weights))) - self.dimension * np.log(self.widths)
        return super()._derived() | {"precisions": np.power(self.widths, -2), "log_peaks": log_peaks}

    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array:
        component = rng.choice(len(self.weights), n, p=np.divide(self.weights, sum(self.weights)))
        z = rng.standard_normal((n, self.dimension)) * np.take(self.widths, component)[:, None]
        z[:, 0] += np.take(self.centres, component)
        return z

    @staticmethod
    def _components(xp: Any, p: Parameters, z: Any) -> tuple[Any, Any]:
        """The largest log term, and every term divided by the largest, along a new first axis."""
        column = (-1,) + (1,) * (z.ndim - 1)
        centres, precisions, log_peaks = (
            xp.reshape(p[k], column) for k in ("centres", "precisions", "log_peaks")
        )
        terms = log_peaks - precisions / 2 * ((z[..., 0] - centres) ** 2 + total(xp, z[..., 1:] ** 2))
        largest = xp.max(terms, axis=0)
        largest = xp.where(xp.isfinite(largest), largest, 0.0)
        return largest, xp.exp(terms - largest)

    @staticmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any:
        largest, terms = Mixture._components(xp, p, z)
        return -largest - xp.log(xp.sum(terms, axis=0))

    @staticmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any:
        _, terms = Mixture._components(xp, p, z)
        shares = xp.moveaxis(terms / xp.sum(terms, axis=0), 0, -1)
        pull = (shares @ (p["precisions"] * p["centres"]))[..., None]
        slope = z * (shares @ p["precisions"])[..., None]
        return xp.concat([slope[..., :1] - pull, slope[..., 1:]], axis=-1)


@public_family("bend=2", straightening="0 keeps the ridge a parabola.")
class Banana(Located):
    """Standard normal, with z[1] shifted by bend * z[0]^2 / sqrt(1 + (straightening * z[0])^2).

    Straightening turns the arms of the parabola into lines, which keeps the gradient from exploding.
    """

    bend: float = 1.0
    straightening: float = 0.0

    least_dimension = 2

    @staticmethod
    def _ridge(xp: Any, p: Parameters, along: Any) -> Any:
        return p["bend"] * along**2 / xp.sqrt(1 + (p["straightening"] * along) ** 2)

    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array:
        z = rng.standard_normal((n, self.dimension))
        z[:, 1] += self._ridge(np, self.parameters, z[:, 0])
        return z

    @staticmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any:
        along, across = z[..., 0], z[..., 1] - Banana._ridge(xp, p, z[..., 0])
        return (along**2 + across**2 + total(xp, z[..., 2:] ** 2)) / 2

    @staticmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any:
        along, across = z[..., :1], z[..., 1:2] - Banana._ridge(xp, p, z[..., :1])
        easing = 1 + (p["straightening"] * along) ** 2
        ridge_slope = p["bend"] * along * (1 + 1 / easing) / xp.sqrt(easing)
        return xp.concat([along - across * ridge_slope, across, z[..., 2:]], axis=-1)


@public_family("spread=2")
class Funnel(Located):
    """z[0] is N(0, spread^2), and the other coordinates N(0, exp(z[0])). Neal's funnel has spread 3."""

    spread: float = 3.0

    least_dimension = 2

    def _log_constant(self) -> float:
        return super()._log_constant() - np.log(self.spread)

    def _draw_standard(self, rng: np.random.Generator, n: int) -> Array:
        z = rng.standard_normal((n, self.dimension))
        z[:, 0] *= self.spread
        z[:, 1:] *= np.exp(z[:, :1] / 2)
        return z

    @staticmethod
    def _energy(xp: Any, p: Parameters, z: Any) -> Any:
        v, rest = z[..., 0], z[..., 1:]
        return ((v / p["spread"]) ** 2 + rest.shape[-1] * v + xp.exp(-v) * total(xp, rest**2)) / 2

    @staticmethod
    def _energy_grad(xp: Any, p: Parameters, z: Any) -> Any:
        v, rest = z[..., :1], z[..., 1:]
        pull = rest * xp.exp(-v)
        first = v / p["spread"] ** 2 + (rest.shape[-1] - total(xp, rest * pull)[..., None]) / 2
        return xp.concat([first, pull], axis=-1)
