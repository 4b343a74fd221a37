"""Samplers whose verdict at the defaults is known, above all at the limits of floating point."""

import numpy as np
from scipy import stats
from scipy.special import ndtri

NORMAL = stats.norm()


def method(name, *parameters, **keywords):
    return lambda rng, n: getattr(rng, name)(*parameters, size=n, **keywords)


def legacy(sample):
    """The same call on numpy's frozen RandomState."""
    return lambda rng, n: sample(np.random.RandomState(rng.integers(2**32)), n)


def first_of_dirichlet(rng, n):
    return rng.dirichlet([0.003, 0.003], n)[:, 0]


def with_atom(sample, value, mass):
    return lambda rng, n: np.where(rng.random(n) < mass, value, sample(rng, n))


def correlated(correlation, lag=1):
    carry = np.tan(np.arcsin(2 * correlation) / 2)

    def sample(rng, n):
        z = rng.normal(size=n + lag)
        return (z[lag:] + carry * z[:-lag]) / np.hypot(1, carry)

    return sample


def box_muller(second, dtype=float):
    def sample(rng, n):
        u, v = rng.random((2, (n + 1) // 2), dtype)
        radius = np.sqrt(-2 * np.log1p(-u))
        return np.r_[radius * np.cos(2 * np.pi * v), radius * second(2 * np.pi * v)][:n]

    return sample


def shared_radius(rng, n):
    """Neighbours are uncorrelated, but large together."""
    z = rng.normal(size=(n + 1) // 2)
    return np.repeat(z, 2)[:n] * rng.choice([-1, 1], n)


def symmetric_gamma(shape):
    return lambda rng, n: rng.gamma(shape, size=n) * rng.choice([-1, 1], n)


normal = method("normal")
vonmises, wald = method("vonmises", 0, 1e14), method("wald", 1e7, 1)
poisson = method("poisson", 1e6)

# name: (law, correct twin, faulty sampler, words in the failure)
FAULTS = {
    "legacy vonmises": (stats.norm(0, 1e-7), vonmises, legacy(vonmises), "ties|The value"),
    "legacy wald": (stats.invgauss(1e7), wald, legacy(wald), "ties|The value"),
    "legacy dirichlet": (stats.beta(0.003, 0.003), first_of_dirichlet, legacy(first_of_dirichlet), "NaN"),
    "byte modulo 100": (
        stats.randint(0, 100),
        method("integers", 100),
        lambda rng, n: rng.integers(256, size=n) % 100,
        "too (few|many) with x [<>]=",
    ),
    "32 bits modulo 1e9": (
        stats.randint(0, 10**9),
        method("integers", 10**9),
        lambda rng, n: rng.integers(2**32, size=n) % 10**9,
        "too (few|many) with",
    ),
    "15 bits scaled to 20,000": (
        stats.randint(0, 20_000),
        method("integers", 20_000),
        lambda rng, n: rng.integers(2**15, size=n) * 20_000 >> 15,
        "scattered",
    ),
    "integers through a double": (
        stats.randint(0, 2**62),
        method("integers", 2**62),
        lambda rng, n: (rng.random(n) * 2**62).astype(int),
        "x % 16 = 0",
    ),
    "always even": (stats.poisson(1e6), poisson, lambda rng, n: poisson(rng, n) // 2 * 2, "Even|Odd"),
    "always even, new-style law": (
        stats.make_distribution(stats.randint)(low=0, high=10**7),
        method("integers", 10**7),
        lambda rng, n: rng.integers(10**7, size=n) & ~1,
        "Even|Odd",
    ),
    "always even, few values": (
        stats.poisson(30),
        method("poisson", 30),
        lambda rng, n: (rng.poisson(30, n) + rng.integers(2, size=n)) // 2 * 2,
        "too (few|many) with x = ",
    ),
    "upper tail cut": (NORMAL, normal, lambda rng, n: ndtri(rng.random(n) * (1 - 1e-4)), "too few"),
    "both tails cut": (NORMAL, normal, lambda rng, n: ndtri(rng.uniform(5e-5, 1 - 5e-5, n)), "too few"),
    "atom": (NORMAL, normal, with_atom(normal, 0.3, 1e-3), "The value 0.3 is"),
    "atom beside a pole": (
        stats.beta(0.1, 0.1),
        method("beta", 0.1, 0.1),
        with_atom(method("beta", 0.1, 0.1), 0.5, 1e-3),
        "The value 0.5 is",
    ),
    "four decimals": (NORMAL, normal, lambda rng, n: normal(rng, n).round(4), "Values repeat"),
    "early underflow": (
        stats.gamma(0.001),
        method("gamma", 0.001),
        lambda rng, n: (x := rng.gamma(0.001, size=n)) * (x > 1e-290),
        "too (few|many)|The value 0",
    ),
    "correlated neighbours": (NORMAL, correlated(0), correlated(0.02), "not independent"),
    "correlated lanes": (
        NORMAL,
        correlated(0, 8),
        correlated(0.1, 8),
        "the one 8 later have correlation 0.[01]",
    ),
    "stratified": (
        stats.uniform(),
        method("random"),
        lambda rng, n: (rng.permutation(n) + rng.random(n)) / n,
        "too evenly",
    ),
    "a shuffled list of dice": (
        stats.randint(0, 6),
        method("integers", 6),
        lambda rng, n: rng.permutation(n) % 6,
        "too evenly",
    ),
    "neighbours large together": (NORMAL, normal, shared_radius, "not independent|Values repeat"),
    "halves alike": (NORMAL, box_muller(np.sin), box_muller(lambda a: np.sin(a + 0.05)), "half a call later"),
    "same draws": (NORMAL, normal, lambda rng, n: normal(np.random.default_rng(1), n), "the same draws"),
    "same coin flips": (
        stats.bernoulli(0.5),
        lambda rng, n: rng.random(n) < 0.5,
        lambda rng, n: np.random.default_rng(1).random(n) < 0.5,
        "the same draws",
    ),
    "tan(z - C) as Cauchy": (
        stats.cauchy(),
        lambda rng, n: np.tan(np.pi * (rng.random(n) - 0.5)),
        lambda rng, n: np.tan(rng.random(n) - 0.5),
        "spread too narrowly|too (few|many)",
    ),
    "last value never drawn": (
        stats.randint(0, 5000),
        method("integers", 5000),
        method("integers", 4999),
        "too few with x = 4999",
    ),
    "table with small errors": (
        stats.randint(0, 400),
        method("integers", 400),
        method("choice", 400, p=np.random.default_rng(0).dirichlet(np.full(400, 2000))),
        "do not follow",
    ),
    "single precision, shifted": (
        stats.norm(1e6, 1),
        lambda rng, n: rng.normal(1e6, 1, n).astype(np.float32),
        lambda rng, n: rng.normal(1e6 + 0.4, 1, n).astype(np.float32),
        "too high|too (few|many)",
    ),
    "constant that fits a float32": (
        stats.norm(1e9, 1),
        method("normal", 1e9, 1),
        lambda rng, n: np.full(n, 1e9),
        "The value 1000000000 is",
    ),
}

# name: (law, sampler). Besides these, every twin above must pass.
CORRECT = {
    "single-precision uniforms, inverted": (
        stats.expon(),
        lambda rng, n: -np.log1p(-rng.random(n, np.float32)),
    ),
    "single-precision uniforms, as doubles": (
        stats.uniform(),
        lambda rng, n: rng.random(n, np.float32).astype(float),
    ),
    "single-precision uniforms, then doubles": (
        NORMAL,
        lambda rng, n: ndtri(rng.random(n, np.float32).astype(float) + 2**-25),
    ),
    "overflow before a small scale": (
        stats.invgamma(0.001, scale=0.001),
        np.errstate(all="ignore")(
            lambda rng, n: stats.invgamma.rvs(0.001, scale=0.001, size=n, random_state=rng)
        ),
    ),
    "single-precision counts in a list": (
        stats.poisson(1e8),
        lambda rng, n: rng.poisson(1e8, n).astype(np.float32).tolist(),
    ),
    "single-precision Box-Muller": (NORMAL, box_muller(np.sin, np.float32)),
    "single precision in a list": (
        stats.norm(1000, 1),
        lambda rng, n: rng.normal(1000, 1, n).astype(np.float32).tolist(),
    ),
    "single-precision underflow": (stats.gamma(0.001), method("standard_gamma", 0.001, dtype=np.float32)),
    "half precision": (NORMAL, lambda rng, n: normal(rng, n).astype(np.float16)),
    "underflow, then scaled": (stats.gamma(0.001, scale=1e30), method("gamma", 0.001, 1e30)),
    "underflow from both sides": (stats.dgamma(0.007), symmetric_gamma(0.007)),
    "rounding to a shifted end": (stats.gamma(0.01, loc=-1), lambda rng, n: rng.gamma(0.01, size=n) - 1),
    "overflow that the law predicts": (stats.lomax(0.005), method("pareto", 0.005)),
    "integer overflow that the law predicts": (stats.geom(1e-24), method("geometric", 1e-24)),
    "narrower than an ulp": (stats.uniform(1e7, 1e-12), lambda rng, n: 1e7 + 1e-12 * rng.random(n)),
    "one value": (stats.binom(5, 1), method("binomial", 5, 1)),
    "rare event": (stats.bernoulli(1e-5), lambda rng, n: rng.random(n) < 1e-5),
    "Poisson whose cdf is off": (stats.poisson(1e8), method("poisson", 1e8)),
    "hypergeometric of 2**48 items": (stats.hypergeom(2**48, 2**47, 1000), method("binomial", 1000, 0.5)),
    "heavy discrete tail": (stats.zipf(1.5), method("zipf", 1.5)),
    "discrete, shifted by a fraction": (stats.poisson(3, loc=0.1), lambda rng, n: rng.poisson(3, n) + 0.1),
    "table": (
        stats.rv_discrete(values=([0.1, 2.5, 7], [0.2, 0.3, 0.5])),
        method("choice", np.float32([0.1, 2.5, 7]), p=[0.2, 0.3, 0.5]),
    ),
    "angles": (stats.vonmises(1, loc=2), method("vonmises", 2, 1)),
    "new-style continuous": (stats.exp(stats.Normal(mu=1, sigma=2)), method("lognormal", 1, 2)),
    "new-style discrete": (stats.Binomial(n=10, p=0.2), method("binomial", 10, 0.2)),
}
