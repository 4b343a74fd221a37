"""The distributions of torch, NumPyro and PyMC as laws."""

import pickle
from importlib.util import find_spec

import cloudpickle
import jax
import numpy as np
import numpyro.distributions as dist
import pymc as pm
import pytest
from scipy import stats

import verify
from verify.suite.audit.libraries import sweep
from verify.suite.audit.libraries.library import constant_only
from verify.targets.laws import as_target

if find_spec("torch"):
    import torch
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
each_library = pytest.mark.parametrize(
    "library", [pytest.param("torch", marks=needs_torch), "numpyro", "pymc"]
)
QUICK = {"seed": 1, "draws": 5000}


def build(library, name, *values):
    found = sweep.LIBRARIES[library]
    return found.constructor(name)(*map(found.as_array, values))


@each_library
def test_a_batch_is_independent_coordinates_in_the_librarys_precision(library):
    law = as_target(build(library, "Exponential", [1.0, 3.0]))
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    x = law.sample(np.random.default_rng(0), 5)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    assert (x.shape, x.dtype) == ((5, 2), np.float64 if library == "pymc" else np.float32)
    assert law.log_density(x) == pytest.approx(stats.expon(0, [1, 1 / 3]).logpdf(x).sum(axis=1), abs=1e-5)
    assert law.log_density([[-1, 1], [np.nan, 1]]).tolist() == [-np.inf] * 2
    assert repr(law) == repr(law.density)
    assert repr(law).startswith("Exponential(")
    sent = pickle.loads(cloudpickle.dumps(law))
    assert (sent.sample(np.random.default_rng(0), 5) == x).all()
    assert (sent.sample(np.random.default_rng(1), 5) != x).all()
    assert (sent.density.log_density(x) == law.log_density(x)).all()


@each_library
def test_only_whole_numbers_are_in_a_discrete_support(library):
    law = as_target(build(library, "Poisson", 2.0))
    x = law.sample(np.random.default_rng(0), 3)
    assert (x.shape, x.dtype) == ((3, 1), np.int64)
    assert law.log_density([1, 1.5, -1]) == pytest.approx([np.log(2) - 2, -np.inf, -np.inf], rel=1e-5)


@each_library
def test_a_law_on_the_simplex_passes_and_another_sampler_fails(library):
    law = as_target(build(library, "Dirichlet", [2.0, 3.0, 4.0]))
    assert np.isfinite(law.log_density([[0.2, 0.3, 0.500003], [0.2, 0.3, 0.6]])).tolist() == [True, False]
    assert verify.self_consistency(law, **QUICK).passed
    with pytest.raises(verify.Failure):
        verify.distribution(lambda rng, n: rng.dirichlet([2, 3, 5], n), law.density, seed=1)


@needs_torch
@pytest.mark.parametrize("concentration", [1.0, 0.3])
def test_lkj_passes_and_fails_when_scored_at_concentration_5(concentration):
    law = torch.distributions.LKJCholesky(2, concentration)
    before = torch.get_rng_state()
    assert verify.self_consistency(law, seed=1).passed
    assert (torch.get_rng_state() == before).all()
    law.log_prob = torch.distributions.LKJCholesky(2, 5.0).log_prob
    with pytest.raises(verify.Failure):
        verify.self_consistency(law, seed=1)


@needs_torch
def test_supports_that_torch_states_too_widely():
    d = torch.distributions
    negated = d.TransformedDistribution(d.Exponential(1.0), d.AffineTransform(0, -1))
    assert as_target(negated).log_density([-1, 1]).tolist() == [-1, -np.inf]
    assert as_target(d.VonMises(0.0, 1.0)).log_density([4.0]) == -np.inf
    assert as_target(d.Multinomial(3, torch.ones(2))).log_density([1, 1]) == -np.inf


@needs_torch
@pytest.mark.filterwarnings("ignore:Singular sample")
def test_a_large_wishart_law_passes_and_fails_with_other_freedom():
    law, other = (torch.distributions.Wishart(torch.tensor(df), 1e4 * torch.eye(2)) for df in (3.0, 4.0))
    assert verify.self_consistency(law, **QUICK).passed
    with pytest.raises(verify.Failure):
        verify.distribution(as_target(other).sample, as_target(law).density, seed=1)


def test_correlations_that_round_to_singular_pass():
    assert verify.self_consistency(dist.LKJ(3, 0.3), seed=1, draws=20_000).passed


def test_a_support_with_no_known_measure_is_refused():
    law = as_target(dist.ZeroSumNormal(1.0, (2, 3)))
    assert law.density is None
    with pytest.raises(verify.UsageError, match="along several axes"):
        verify.self_consistency(law)


def test_a_random_parameter_is_refused():
    with pytest.raises(verify.UsageError, match="random parameter"):
        as_target(pm.Normal.dist(pm.Normal.dist()))


class OnlyScored(dist.Distribution):
    support = dist.constraints.real

    def log_prob(self, value):
        return -value * value / 2


class OnlyDrawn(dist.Distribution):
    def sample(self, key, sample_shape=()):
        return np.asarray(jax.random.normal(key, sample_shape))  # which cannot be compiled


def test_a_distribution_may_lack_a_sampler_or_a_density():
    assert as_target(OnlyDrawn()).log_density is None
    assert verify.distribution(
        as_target(OnlyDrawn()).sample, verify.adapters.density(OnlyScored()), **QUICK
    ).passed
    assert verify.invariance(lambda rng, x: rng.normal(0.6 * x, 0.8), OnlyScored(), **QUICK).passed
    with pytest.raises(verify.Failure):
        verify.invariance(lambda rng, x: rng.normal(0.6 * x, 1), OnlyScored(), seed=1)


@each_library
def test_the_audit_covers_nine_tenths_of_the_classes(library, capsys):
    sweep.test_coverage(found := sweep.LIBRARIES[library], capsys)
    for defect in found.defects:
        assert defect.case in sweep.CASES
        assert defect.region is constant_only or defect.region(*defect.example)
    for name in set(found.classes) - found.left_out.keys():
        found.calls(name).validate()
