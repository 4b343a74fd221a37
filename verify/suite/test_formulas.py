"""The reference samplers compute the formulas that the claims prove."""

from typing import Any

import numpy as np
import pytest
import sympy as sp
from hypothesis import strategies as st

from reference import (
    box_muller,
    cauchy,
    cholesky,
    envelope,
    gibbs,
    hamiltonian,
    inverse_cdf,
    metropolis_hastings,
    over_relaxation,
    random_walk,
    rejection,
)
from verify.suite.claims import bivariate, chains, dynamics, envelopes, transforms
from verify.suite.claims.comparison import compare

REAL, POSITIVE, UNIT = st.floats(-10, 10), st.floats(0.1, 10), st.floats(0.001, 0.999)
SMALL = st.floats(-1, 1)
SIGNS = st.sampled_from([1, -1])
# Down to slopes at which the formula as printed loses every digit.
SLOPES = st.builds(lambda sign, exponent: sign * 10**exponent, SIGNS, st.floats(-20, 0.5))


@pytest.mark.sampler("inverse_cdf")
def test_exponential_quantile() -> None:
    inputs = {transforms.z: UNIT, transforms.rate: POSITIVE}
    compare(
        "11.2 Exponential quantile", transforms.EXPONENTIAL_QUANTILE, inverse_cdf.exponential_quantile, inputs
    )


@pytest.mark.sampler("cauchy")
def test_cauchy_quantile() -> None:
    inputs = {transforms.z: UNIT, transforms.c: REAL, transforms.b: POSITIVE}
    compare("11.7 Cauchy quantile", transforms.CAUCHY_QUANTILE, cauchy.quantile, inputs)


@pytest.mark.sampler("box_muller")
def test_box_muller() -> None:
    # The notes' transform is the code's at the opposite point of the disc, which is as likely.
    away_from_zero = st.builds(lambda sign, size: sign * size, SIGNS, st.floats(1e-6, 0.7))
    inputs = {transforms.z1: away_from_zero, transforms.z2: st.floats(-0.7, 0.7)}
    compare(
        "11.4 Box-Muller transform",
        transforms.BOX_MULLER,
        lambda z1, z2: box_muller.transform(-z1, -z2),
        inputs,
    )


@pytest.mark.sampler("cholesky")
def test_cholesky() -> None:
    def code(l11: float, l22: float, l21: float, *rest: float) -> Any:
        factor = np.array([[l11, 0], [l21, l22]])
        return cholesky.transform(np.array([rest[:2]]), np.array(rest[2:]), factor @ factor.T)

    inputs = dict.fromkeys([transforms.l11, transforms.l22], POSITIVE)
    inputs |= dict.fromkeys(
        [transforms.l21, transforms.z1, transforms.z2, transforms.mu1, transforms.mu2], SMALL
    )
    compare("11.5 Cholesky transform", transforms.CHOLESKY, code, inputs)


@pytest.mark.sampler("rejection")
def test_cauchy_envelope() -> None:
    shape = sp.Symbol("a", positive=True)
    height = transforms.CAUCHY / transforms.CAUCHY.subs(transforms.y, transforms.c)
    formula = sp.log(height).subs({transforms.c: shape - 1, transforms.b: sp.sqrt(2 * shape - 1)})
    inputs = {shape: st.floats(1, 50), transforms.y: REAL}
    compare("11.7 Cauchy envelope", formula, lambda a, y: rejection.gamma_under_cauchy(a)[2](y), inputs)


def _segment(height: Any, rate: Any, width: Any, x: Any) -> Any:
    return np.exp(envelope.segment_log_mass(np.log(height), rate, width)), envelope.segment_quantile(
        x, rate, width
    )


@pytest.mark.sampler("adaptive_rejection")
def test_segments() -> None:
    def from_zero(*formulas: sp.Expr) -> sp.Tuple:
        return sp.Tuple(*formulas).subs(envelopes.z0, 0)

    inputs = {envelopes.height: POSITIVE, envelopes.x: UNIT}
    compare(
        "11.9 Sloping segment",
        from_zero(envelopes.MASS, envelopes.QUANTILE),
        lambda height, x, rate, width: _segment(height, rate, width, x),
        inputs | {envelopes.slope: SLOPES, envelopes.w: POSITIVE},
    )
    compare(
        "11.9 Flat segment",
        from_zero(envelopes.FLAT_MASS, envelopes.FLAT_QUANTILE),
        lambda height, x, width: _segment(height, 0.0, width, x),
        inputs | {envelopes.w: POSITIVE},
    )
    compare(
        "11.9 Infinite segment",
        from_zero(envelopes.TAIL_MASS, envelopes.TAIL_QUANTILE),
        lambda height, x, rate: _segment(height, rate, np.inf, x),
        inputs | {envelopes.falling: POSITIVE},
    )


@pytest.mark.sampler("random_walk")
def test_random_walk() -> None:
    def code(z: float) -> Any:
        return np.dot(random_walk.PROBABILITIES, np.add(z, random_walk.MOVES) ** 2)

    compare("11.10 Expected square after a step", chains.next_square(chains.z), code, {chains.z: REAL})


@pytest.mark.sampler("gibbs")
def test_normal_gamma_conditionals() -> None:
    inputs = {chains.tau: POSITIVE, chains.x: REAL, chains.mu0: REAL, chains.s0: POSITIVE}
    compare("11.13 Conditional of the mean", chains.MEAN_CONDITIONAL, gibbs.mean_conditional, inputs)
    inputs = {chains.mu: REAL, chains.x: REAL, chains.a: POSITIVE, chains.b: POSITIVE}
    compare(
        "11.13 Conditional of the precision",
        chains.PRECISION_CONDITIONAL,
        gibbs.precision_conditional,
        inputs,
    )


@pytest.mark.sampler("gibbs")
def test_bivariate_conditionals() -> None:
    def code(v1: float, v2: float, s12: float, x1: Any, x2: Any, *mean: float) -> Any:
        parameters = np.array(mean), np.array([[v1, s12], [s12, v2]])
        return gibbs.normal_conditional(0, x2, *parameters), gibbs.normal_conditional(1, x1, *parameters)

    inputs = {bivariate.v1: st.floats(1.01, 10), bivariate.v2: st.floats(1.01, 10), bivariate.s12: SMALL}
    inputs |= dict.fromkeys([bivariate.x1, bivariate.x2, bivariate.mu1, bivariate.mu2], REAL)
    compare("Bivariate conditionals", sp.flatten(bivariate.CONDITIONALS), code, inputs)


@pytest.mark.sampler("over_relaxation")
def test_over_relaxation() -> None:
    inputs = {
        chains.z: REAL,
        chains.mu: REAL,
        chains.sigma: POSITIVE,
        chains.alpha: st.floats(-0.999, 0.999),
        chains.nu: REAL,
    }
    compare("11.14 Over-relaxation", chains.RELAXED, over_relaxation.update, inputs)


@pytest.mark.sampler("hamiltonian")
@pytest.mark.parametrize("steps", [1, 2])
def test_leapfrog(steps: int) -> None:
    # The force of the energy cos(z1 z2), which is nonlinear and couples the coordinates.
    position, momentum = dynamics.POSITION, dynamics.MOMENTUM
    for _ in range(steps):
        position, momentum = dynamics.leapfrog(position, momentum, lambda z: sp.sin(z[0] * z[1]) * z[::-1, :])

    def code(step_size: float, *state: float) -> Any:
        z, r = np.reshape(state, (2, 2))
        return hamiltonian.leapfrog(z, r, lambda z: np.sin(z[0] * z[1]) * z[::-1], step_size, steps)

    inputs = dict.fromkeys([dynamics.step_size, *dynamics.POSITION, *dynamics.MOMENTUM], SMALL)
    compare(f"11.17 Leapfrog, {steps} of its steps", position.col_join(momentum), code, inputs)


@pytest.mark.sampler("metropolis_hastings")
def test_acceptance_probability() -> None:
    compare(
        "11.17 Acceptance probability",
        dynamics.ACCEPTANCE,
        lambda before, after: metropolis_hastings.acceptance_probability(before - after),
        {dynamics.before: REAL, dynamics.after: REAL},
    )
