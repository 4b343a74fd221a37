import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.checks.helpers import failure
from verify.targets.laws import as_target


def flags(chance):
    return verify.Target(
        lambda rng, n: rng.random((n, 12)) < chance, lambda x: x.sum(-1) * np.log(chance / (1 - chance))
    )


PAIRS = {
    "scale": (kit.normal(10), kit.correlated(1.1 * np.eye(10))),
    "correlation": (kit.correlated(kit.autoregressive(2, 0.9)), kit.correlated(kit.autoregressive(2, 0.88))),
    "shape": (kit.gamma(2), kit.gamma(2.1)),
    "support": (kit.cube(2), verify.Target(kit.cube(2).sample, lambda x: np.zeros(len(x)))),
    "counts": (stats.poisson(4), stats.poisson(4.3)),
    "flags": (flags(0.3), flags(0.33)),
    "simplex": (stats.dirichlet([1, 2, 3]), stats.dirichlet([1, 2.2, 3])),
    "counts with a sum": (stats.multinomial(8, [0.2, 0.3, 0.5]), stats.multinomial(8, [0.23, 0.27, 0.5])),
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_sampler_against_the_density_of_another_law(name):
    right, wrong = map(as_target, PAIRS[name])
    assert verify.self_consistency(right, seed=1).passed
    result = failure(verify.self_consistency, verify.Target(right.sample, wrong.log_density))
    assert "different laws" in result.summary


def test_a_wrong_gradient():
    normal = kit.normal(3)
    wrong = verify.Target(normal.sample, normal.log_density, lambda x: -1.001 * x)
    assert "gradient" in failure(verify.self_consistency, wrong).summary


def test_a_framed_kernel_points_to_this_check():
    framing = verify.Target(kit.gamma(2).sample, kit.gamma(3).log_density)
    assert "self_consistency" in failure(verify.invariance, kit.walk(framing.log_density, 1), framing).hint
