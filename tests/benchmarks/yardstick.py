"""What power is measured against, and how.

The baseline is Gandy and Scott's (2020) sequential tests, the method of the R package mcunit, written
from the published method. Each test returns (caught, sampler draws spent).
"""

import numpy as np
from scipy import stats

ALPHA = 1e-6


def sequential(p_values, n, rounds=7, growth=4):
    beta = ALPHA / rounds
    gamma, spent = beta ** (1 / rounds), 0
    for i in range(rounds):
        p, cost = p_values(n * growth if i else n)
        q, spent = len(p) * min(p), spent + cost
        if q <= beta or q > gamma + beta:
            return q <= beta, spent
        beta /= gamma
    return False, spent


def advance(step, rng, x, thin):
    for _ in range(thin):
        x = step(rng, x)
    return x


def two_sample(step, sample, statistics, rng, n, thin):
    def p_values(n):
        a = statistics(advance(step, rng, sample(rng, n), thin))
        b = statistics(sample(rng, n))
        gaps = [stats.ks_2samp(u, v, method="asymp").statistic for u, v in zip(a.T, b.T, strict=True)]
        return stats.kstwobign.sf(np.sqrt(n / 2) * np.array(gaps)), n * thin

    return sequential(p_values, n)


def rank(step, sample, statistics, rng, n, thin, length=10):
    def p_values(n):
        start, split = sample(rng, n), rng.integers(length, size=n)
        first, x = statistics(start), start
        below, tied = np.zeros(first.shape, int), np.zeros(first.shape, int)
        for i in range(length - 1):
            x = advance(step, rng, np.where((split == i)[:, None], start, x), thin)
            s = statistics(x)
            below, tied = below + (s < first), tied + (s == first)
        ranks = below + rng.integers(tied + 1)
        counts = np.array([np.bincount(column, minlength=length) for column in ranks.T])
        return stats.chisquare(counts, axis=1).pvalue, n * thin * (length - 1)

    return sequential(p_values, n)


def iid(sample, law, rng, n):
    return sequential(lambda n: ([stats.kstest(sample(rng, n), law.cdf, method="asymp").pvalue], n), n)


def cost(run, pair, ceiling=3e6, start=32, runs=20):
    """At the lowest effort that catches a fault 9 times in 10: (passing cost, failing cost, effort).

    `run(sampler, effort, rng)` returns (caught, draws).
    """
    rng, effort = np.random.default_rng(2027), start
    while True:
        spent, missed = [], 0
        while len(spent) < runs and missed <= runs // 10:
            caught, draws = run(pair.bad, int(effort), rng)
            spent.append(draws)
            missed += not caught
        if missed <= runs // 10:
            passing = [run(pair.good, int(effort), rng) for _ in range(2 * runs)]
            assert not any(caught for caught, _ in passing), "false alarm"
            if all(caught is not None for caught, _ in passing):
                return float(np.mean([d for _, d in passing])), float(np.mean(spent)), int(effort)
        if min(spent) > ceiling:
            return np.inf, np.inf, 0
        effort *= 1.3
