"""Correct kernels on random targets: badly scaled, far from 0, strongly correlated, and in float32."""

import numpy as np
from scipy import stats

import verify
from tests.exact import kernels, opaque_kernels
from verify import targets


def _located(rng, dtype, families=(targets.Gaussian, targets.Logistic, targets.StudentT, targets.Mixture)):
    dimension = int(rng.choice([1, 1, 2, 2, 3, 5, 10]))
    decades = rng.choice([0, 1, 3, 6])
    scale = 10 ** rng.uniform(-decades, decades, dimension)
    location = scale * rng.standard_normal(dimension) * rng.choice([0, 1, 30 if dtype == "float32" else 1e4])
    correlation = rng.choice([0, 0.5, -0.9, 0.95 if dtype == "float32" else 0.9999])
    family = families[rng.integers(len(families))]
    return family(
        dimension=dimension,
        location=tuple(location),
        scale=tuple(scale),
        correlation=correlation,
        dtype=dtype,
    )


def _sizes(rng, target):
    """A step size for each coordinate, from a thirtieth to three times what would suit."""
    narrowest = np.multiply(target.scale, np.sqrt(1 - abs(target.correlation)) if target.dimension > 1 else 1)
    return (narrowest * 10 ** rng.uniform(-1.5, 0.5) / target.dimension**0.5).astype(target.dtype)


def _rule(rng):
    names = ["log", "exp", "from the top", "exponential", "barker", "short circuit"]
    return kernels.ACCEPTANCE_RULES[rng.choice(names)]


def walk(rng, dtype, error):
    target = _located(rng, dtype)
    sizes = _sizes(rng, target)
    noises = [
        lambda rng, x: rng.standard_normal(x.shape, x.dtype),
        lambda rng, x: 2 * rng.random(x.shape, x.dtype) - 1,
        lambda rng, x: rng.standard_t(3, x.shape),
    ]
    noise = noises[rng.integers(len(noises))]
    return kernels.hastings(target, lambda rng, x: x + sizes * noise(rng, x), error=error, accepts=_rule(rng))


def mala(rng, dtype, error):
    target = _located(rng, dtype)
    return kernels.mala(error, target, _sizes(rng, target))


def log_walk(rng, dtype, error):
    dimension = int(rng.integers(1, 5))
    target = kernels.gamma(dimension, float(rng.uniform(0.3, 20)), 10 ** rng.uniform(-6, 6, dimension), dtype)
    return kernels.log_walk(error, target, float(10 ** rng.uniform(-1.5, 0.3)))


def bounded_walk(rng, dtype, error):
    target = targets.Beta(
        dimension=int(rng.integers(1, 4)), a=rng.uniform(1, 5), b=rng.uniform(1, 5), dtype=dtype
    )
    size = float(10 ** rng.uniform(-2, 0.5))
    return kernels.hastings(target, lambda rng, x: rng.normal(x, size).astype(x.dtype), error=error)


def crank_nicolson(rng, dtype, error):
    dimension = int(rng.integers(1, 6))
    scales = (10 ** rng.uniform(-6, 6, dimension)).astype(dtype)
    beta = float(rng.choice([0.02, 0.3, 0.9, 1.0]))
    return kernels.crank_nicolson(error, kernels.logistic(dimension, scales, dtype), 2 * scales, beta)


def gibbs(rng, dtype, error):
    target = _located(rng, dtype, [targets.Gaussian])
    return kernels.gibbs(error, target, float(rng.choice([0, 0, -0.98, 0.5])))


def scipy_normal(rng, dtype, error):
    """The target and the kernel invert one covariance, each with its own rounding."""
    dimension = int(rng.integers(2, 5))
    turn = stats.ortho_group.rvs(dimension, random_state=rng)
    scales = 10 ** rng.uniform(-1.5, 1.5, dimension)
    covariance = turn * 10 ** rng.uniform(-3 * rng.random(), 0, dimension) @ turn.T * np.outer(scales, scales)
    law = stats.multivariate_normal(np.zeros(dimension), covariance)
    if rng.random() < 0.5:
        return verify.per_chain(
            lambda rng, x: rng.multivariate_normal(0.6 * x, 0.64 * (1 + error) * covariance)
        ), law
    law.precision = np.linalg.inv(covariance)
    return kernels.gibbs(error, law)


def hamiltonian(rng, dtype, error):
    families = [targets.Gaussian, targets.Logistic, targets.StudentT, targets.Mixture, targets.Laplace]
    target = families[rng.integers(len(families))](dimension=int(rng.choice([1, 1, 2, 3])), dtype=dtype)
    return kernels.hamiltonian(target, float(rng.uniform(0.1, 1.5)), int(rng.choice([1, 2, 3, 5, 8, 20])))


def opaque(rng, dtype, error):
    # Slow, or with nothing to compare.
    left_out = {
        "elliptical_slice",
        "state_dependent_mixture",
        "hidden_float32",
        "huge_constant",
        "multinomial_trajectory",
    }
    return opaque_kernels.REVERSIBLE[
        rng.choice([name for name in opaque_kernels.REVERSIBLE if name not in left_out])
    ]()


def finite(rng, dtype, error):
    weights = tuple(10 ** rng.uniform(-3, 3, rng.integers(2, 6)))
    target = targets.Categorical(dimension=int(rng.integers(1, 3)), weights=weights, coupling=rng.normal())
    return kernels.hastings(
        target, lambda rng, x: rng.integers(target.levels, size=x.shape), error=error, accepts=_rule(rng)
    )


KINDS = [walk, mala, log_walk, gibbs, crank_nicolson, hamiltonian, scipy_normal, bounded_walk, opaque, finite]
NO_FAULT = (hamiltonian, opaque)


def run(number, error=0.0, **options):
    """The kind, the precision and the result of one case."""
    rng = np.random.default_rng(number)
    kind = KINDS[number % len(KINDS)]
    dtype = "float32" if rng.random() < 0.4 and kind not in (scipy_normal, opaque, finite) else "float64"
    try:
        return kind, dtype, verify.exact.detailed_balance(*kind(rng, dtype, error), seed=number, **options)
    except (verify.Failure, verify.Undecided) as outcome:
        return kind, dtype, outcome.result
