"""One way to call scipy's multivariate laws, which differ in their axes, their names and what they refuse."""

import inspect
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from verify.compat.scipy_names import multivariate_name, packed_parameters
from verify.core import Array

ROUNDING = 1e-5
"""How far a state may lie from a simplex, a sphere or the symmetric matrices. It allows for float32."""


def parameters(law: Any) -> dict[str, Any]:
    """The arguments that define the law, as far as it keeps them."""
    names = [key for key in inspect.signature(type(law)).parameters if key != "seed"]
    if packed := packed_parameters(law):
        return dict(zip(names, packed, strict=False))
    options = ("allow_singular", "maxpts", "abseps", "releps", "tol", "diag_tol")
    return {key: getattr(law, key) for key in names if key not in options and hasattr(law, key)}


def draw(law: Any, rng: np.random.Generator, n: int) -> Array:
    match multivariate_name(law):
        case "dirichlet_multinomial":
            return rng.multinomial(law.n, rng.dirichlet(law.alpha, n))
        case "multinomial" | "multivariate_hypergeom":
            return law.rvs(size=(n, *np.shape(law.n)), random_state=rng)
        case "normal_inverse_gamma":
            return np.stack(law.rvs(size=n, random_state=rng), axis=-1)
        case "random_correlation":
            return np.stack([law.rvs(random_state=rng) for _ in range(n)])
    return law.rvs(size=n, random_state=rng)


def state_shape(law: Any, draws: Array) -> tuple[int, ...]:
    """The shape of one state, given two or more draws from which scipy may have squeezed an axis."""
    if multivariate_name(law) in ("wishart", "invwishart"):
        return (law.dim, law.dim)
    return tuple(getattr(law, "dims", draws.shape[1:] or (1,)))


def has_density(law: Any) -> bool:
    return hasattr(law, "logpdf") or hasattr(law, "logpmf") or multivariate_name(law) == "uniform_direction"


def log_densities(law: Any, x: Array) -> Array:
    """The log density of each row, with -inf where scipy would raise."""
    inside: Array = np.all(np.isfinite(x).reshape(len(x), -1), axis=1)
    inside[inside] = _in_support(law, x[inside])
    values = np.full(len(x), -np.inf)
    if inside.any():
        values[inside] = np.reshape(_on_support(law, x[inside]), (inside.sum(), -1)).sum(axis=1)
    return values


def _in_support(law: Any, x: Array) -> Array | bool:
    match multivariate_name(law):
        case "dirichlet":
            return (x >= 0).all(axis=1) & (abs(x.sum(axis=1) - 1) <= ROUNDING)
        case "uniform_direction" | "vonmises_fisher":
            return abs(np.linalg.norm(x, axis=1) - 1) <= ROUNDING
        case "wishart" | "invwishart":
            slack = ROUNDING * abs(x).max(axis=(1, 2))
            return (abs(x - x.mT).max(axis=(1, 2)) <= slack) & (np.linalg.eigvalsh(x)[:, 0] > -slack)
        case "multivariate_hypergeom" | "dirichlet_multinomial" | "random_table" | "multinomial":
            return ((x >= 0) & (x == np.round(x))).all(axis=tuple(range(1, x.ndim)))
    return True


def _on_support(law: Any, x: Array) -> Array:
    match multivariate_name(law):
        case "dirichlet":  # scipy's refuses float32 sums, and the exact zeros that its own sampler gives
            return xlogy(law.alpha - 1, x).sum(axis=1) + gammaln(law.alpha.sum()) - gammaln(law.alpha).sum()
        case "wishart" | "invwishart":  # scipy's loops in Python
            scale = np.atleast_2d(law.scale)
            return _wishart_exponent(law, x) - _wishart_exponent(law, scale) + law.logpdf(scale)
        case "uniform_direction":
            return np.full(len(x), gammaln(law.dim / 2) - np.log(2 * np.pi ** (law.dim / 2)))
        case "vonmises_fisher":
            return law.logpdf(x / np.linalg.norm(x, axis=1, keepdims=True))
        case "normal_inverse_gamma":
            return np.where(x[:, 1] > 0, law.logpdf(x[:, 0], x[:, 1]), -np.inf)
    return law.logpmf(x.astype(np.int64)) if hasattr(law, "logpmf") else law.logpdf(x)


def _wishart_exponent(law: Any, x: Array) -> Array:
    # Exact draws can be singular to rounding, and must not look as if they were outside the support.
    eigenvalues, vectors = np.linalg.eigh(x)
    eigenvalues = np.maximum(eigenvalues, np.finfo(float).eps * eigenvalues[..., -1:])
    log_determinant = np.log(eigenvalues).sum(axis=-1)
    sign = 1 if multivariate_name(law) == "wishart" else -1
    weights = (vectors * (np.linalg.matrix_power(law.scale, -sign) @ vectors)).sum(axis=-2)
    trace = (weights * eigenvalues**sign).sum(axis=-1)
    return np.where(
        eigenvalues[..., 0] > 0, ((sign * law.df - law.dim - 1) * log_determinant - trace) / 2, -np.inf
    )
