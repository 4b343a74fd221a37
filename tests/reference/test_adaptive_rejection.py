"""Envelopes at the limits of floating point. The bundled gate checks the ordinary cases."""

import numpy as np
import pytest
from scipy import integrate, stats

from reference import adaptive_rejection, envelope

pytestmark = pytest.mark.filterwarnings("error")


def normal(z):
    return -(z**2) / 2


def gumbel(z):
    with np.errstate(over="ignore"):
        return z - np.exp(z)


def sample(*arguments, n=20_000):
    return adaptive_rejection.sample(np.random.default_rng(0), n, *arguments)


@pytest.mark.parametrize("rate", [0, 5e-324, 1e-17, 1e-15, 1e-8, 0.7, -0.7, 30])
def test_segments_match_quadrature(rate):
    def mass(end):
        return integrate.quad(lambda t: np.exp(-rate * t), 0, end)[0]

    rate, width = np.float64(rate), np.float64(2)
    assert envelope.segment_log_mass(-3000, rate, width) == pytest.approx(np.log(mass(2)) - 3000, abs=1e-10)
    assert mass(envelope.segment_quantile(0.3, rate, width)) == pytest.approx(0.3 * mass(2), rel=1e-10)


def test_an_infinite_segment_is_exponential():
    u = np.array([0, 0.5, 1 - 2**-53])
    np.testing.assert_allclose(
        envelope.segment_quantile(u, np.float64(4), np.inf), stats.expon(scale=0.25).ppf(u)
    )


@pytest.mark.parametrize(
    ("law", "log_density", "derivative", "knots"),
    [
        pytest.param(stats.norm(), normal, np.negative, [-1e-12, 1e-12], id="nearly flat tails"),
        pytest.param(stats.norm(), normal, np.negative, [-1e6, 1e5], id="far knots"),
        pytest.param(stats.norm(), normal, np.negative, [1, -1, 1, 1 + 2e-16], id="unsorted and repeated"),
        pytest.param(
            stats.norm(1e6, 1e-3),
            lambda z: normal((z - 1e6) * 1e3),
            lambda z: (1e6 - z) * 1e6,
            [0, 2e6],
            id="needle",
        ),
        pytest.param(
            stats.laplace(), lambda z: -abs(z), lambda z: -np.sign(z), [-1e9, 0, 2], id="cancellation"
        ),
        pytest.param(
            stats.gumbel_l(), gumbel, lambda z: -np.expm1(z), [-1e-9, 1e-9], id="overflow in a tail"
        ),
        pytest.param(stats.gumbel_l(), gumbel, lambda z: -np.expm1(z), [-500, 600], id="steep tangent"),
        pytest.param(
            stats.gamma(3), stats.gamma(3).logpdf, lambda z: 2 / z - 1, [1.9, 5], id="undeclared support"
        ),
    ],
)
def test_hard_starts_give_the_right_law(law, log_density, derivative, knots):
    assert stats.kstest(sample(log_density, derivative, knots), law.cdf).pvalue > 1e-4


def test_refinement_ends_when_the_envelope_is_tight():
    sampler = adaptive_rejection.AdaptiveRejection(normal, np.negative, [-1, 1])
    sampler.sample(np.random.default_rng(0), 300_000)
    assert 2 < len(sampler.knots) < 100


def with_gap(z):
    return np.where(abs(z) < 0.3, -np.inf, normal(z))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((normal, np.negative, [1, 2]), "infinite mass"),
        ((normal, np.negative, [-1, 0]), "infinite mass"),
        ((normal, np.negative, []), "one or more points"),
        ((normal, np.negative, [-1, np.nan]), "one or more points"),
        ((normal, np.negative, [-1, 1], (0, 2)), "inside support"),
        ((with_gap, np.negative, [-1, 0, 1]), "must be finite"),
        ((with_gap, np.negative, [-1, 1]), "has a gap"),
        ((normal, lambda z: -3 * z, [-1, 1]), "derivative is wrong"),
        ((np.square, lambda z: 2 * z, [-1, 1], (-2, 2)), "not log-concave between -1.0 and 1.0"),
        ((lambda z: np.where(z > 2, np.nan, normal(z)), np.negative, [-1, 1]), "nan"),
    ],
)
def test_what_cannot_be_sampled_is_an_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        sample(*arguments)
