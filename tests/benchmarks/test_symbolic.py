"""Time per call with the proof process already running, as it is after a session's first proof."""

import itertools

import pytest
import sympy as sp

import verify

# A new symbol in every round keeps sympy's cache from answering.
_names = (f"x{index}" for index in itertools.count())
y = sp.Symbol("y", real=True)
IDENTITIES = {
    "polynomial": lambda x: ((x + y) ** 3, x**3 + 3 * x * y * (x + y) + y**3),
    "metropolis": lambda x: (sp.exp(-x) * sp.Min(1, sp.exp(x - y)), sp.exp(-y) * sp.Min(1, sp.exp(y - x))),
    "integral": lambda x: (sp.Integral(1 / (1 + x**2), (x, 0, y)), sp.atan(y)),
}


@pytest.fixture(autouse=True)
def _running_process():
    verify.identity(1, 1)


def fresh():
    return sp.Symbol(next(_names), real=True)


@pytest.mark.parametrize("name", IDENTITIES)
def test_identity_proved(benchmark, name):
    assert benchmark(lambda: verify.identity(*IDENTITIES[name](fresh()))).passed


def test_identity_refuted(benchmark):
    def refute():
        x = fresh()
        with pytest.raises(verify.Failure):
            verify.identity(sp.atan(sp.tan(x)), x)

    benchmark(refute)


def test_pushforward_onto_a_simplex(benchmark):
    def prove():
        u, v, x = fresh(), fresh(), fresh()
        total = 1 + sp.exp(u) + sp.exp(v)
        plane, simplex = [(u, -sp.oo, sp.oo), (v, -sp.oo, sp.oo)], [(x, 0, 1), (y, 0, 1 - x)]
        softmax = [sp.exp(u) / total, sp.exp(v) / total]
        return verify.pushforward(softmax, 2 * sp.exp(u + v) / total**3, 2, over=plane, onto=simplex)

    assert benchmark(prove).passed


def test_pushforward(benchmark):
    def prove():
        u = fresh()
        transform, cauchy = sp.tan(sp.pi * (u - sp.S.Half)), 1 / (sp.pi * (1 + y**2))
        return verify.pushforward(transform, 1, cauchy, over=(u, 0, 1), onto=(y, -sp.oo, sp.oo))

    assert benchmark(prove).passed
