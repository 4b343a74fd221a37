"""Every form of target reaches every library, and a seed replays."""

import logging
from collections import namedtuple
from functools import partial

import blackjax
import emcee
import jax
import jax.numpy as jnp
import numpy as np
import pymc as pm
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from numpyro import infer
from scipy import stats

import verify
from tests import toolkit
from tests.adapters.catalogue import TARGET
from verify import adapters
from verify.adapters.flat_density import VectorTarget
from verify.targets.location_scale import Gaussian

KERNELS = {
    "emcee": lambda target: adapters.emcee(emcee.moves.StretchMove(), target),
    "blackjax": lambda target: adapters.blackjax(blackjax.mala, target, step_size=0.3),
    "numpyro": lambda target: adapters.numpyro(infer.BarkerMH, target),
    "pymc": lambda target: adapters.pymc(pm.Metropolis, target),
}


def named_parts(xp):
    """Its keys are out of order, since JAX sorts them."""
    return verify.Target(
        lambda rng, n: {"wide": 3 * rng.normal(size=(n, 2)), "narrow": rng.normal(size=n)},
        lambda x: -xp.square(x["narrow"]) / 2 - xp.square(x["wide"]).sum(-1) / 18,
    )


@pytest.mark.parametrize("library", KERNELS)
@pytest.mark.parametrize("target", [stats.gamma(3), named_parts(np)], ids=["scipy", "dict"])
def test_a_target_written_with_numpy(library, target):
    draws = 700 if library in ("emcee", "pymc") else 20_000
    assert verify.invariance(KERNELS[library](target), target, draws=draws, seed=1).moves


def test_a_target_written_with_jax():
    target = named_parts(jnp)
    assert verify.detailed_balance(KERNELS["blackjax"](target), target, draws=20_000, seed=1).moves


@pytest.mark.parametrize("library", KERNELS)
def test_a_reused_kernel_replays_and_fails_on_another_target(library):
    kernel = KERNELS[library](TARGET)
    first, again, other = (verify.invariance(kernel, TARGET, draws=700, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.evidence != other.evidence
    with pytest.raises(verify.Failure):
        verify.invariance(kernel, Gaussian(dimension=3, correlation=0.5, location=1.0), seed=1)


@pytest.mark.parametrize("library", KERNELS)
def test_step_moves_the_chains_and_position_only_reads_them(library):
    calls = []

    def log_density(x):
        calls.append(x)
        return TARGET.log_density(np.asarray(x))

    kernel, rng = KERNELS[library](verify.Target(TARGET.sample, log_density)), np.random.default_rng(0)
    start = TARGET.sample(rng, 96)
    if library == "emcee":
        kernel, start = kernel.step, start.reshape(6, 16, 3)
    state = kernel.init(rng, start.copy())
    assert kernel.position(state) == pytest.approx(start, rel=1e-6)
    before = len(calls)
    state = kernel.step(rng, state)
    after = len(calls)
    assert kernel.position(state) != pytest.approx(start, rel=1e-6)
    assert before < after == len(calls)


def test_a_jax_state_may_start_with_a_whole_number_for_a_float():
    def counting(log_density):
        """Each step adds the count so far, which grows by halves."""
        state = namedtuple("State", "position count")
        return blackjax.base.SamplingAlgorithm(
            lambda x: state(x, 0), lambda key, old: (state(old.position + old.count, old.count + 0.5), None)
        )

    kernel, rng = adapters.blackjax(counting, TARGET), np.random.default_rng(0)
    state = kernel.init(rng, np.zeros((2, 3)))
    for _ in range(3):
        state = kernel.step(rng, state)
    assert (kernel.position(state) == 1.5).all()


def test_differences_stand_in_for_a_missing_gradient():
    assert VectorTarget(stats.norm(5, 2)).grad(np.array([[1.0], [7.0]])) == pytest.approx(
        np.array([[1.0], [-0.5]])
    )


def test_the_examples_of_a_for_all_are_compiled_once(caplog):
    compilations = []

    @settings(max_examples=5)
    @verify.for_all(
        target=verify.targets.gaussians(4, dtype="float32"),
        step_size=st.floats(0.1, 0.5),
        steps=st.integers(1, 9),
    )
    def check(target, step_size, steps):
        kernel = adapters.blackjax(blackjax.mala, target, step_size=step_size)
        verify.invariance(kernel, target, draws=1000, steps=steps, seed=1)
        compilations.append(sum("Compiling" in message for message in caplog.messages))

    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        check()
    assert compilations[0] > 0
    assert compilations == compilations[:1] * 5


def test_a_patched_library_is_compiled_again(monkeypatch):
    assert verify.invariance(KERNELS["blackjax"](TARGET), TARGET, draws=20_000, seed=1).passed
    monkeypatch.setattr(jax.random, "bernoulli", lambda key, chance: chance >= 0)
    with pytest.raises(verify.Failure):
        verify.invariance(KERNELS["blackjax"](TARGET), TARGET, seed=1)


@pytest.mark.parametrize("far", [Gaussian(location=1e6), stats.norm(1e6)], ids=["traced", "numpy"])
def test_a_target_too_far_for_float32_needs_float64(far):
    with pytest.raises(verify.UsageError, match="float32 cannot resolve"):
        KERNELS["blackjax"](far)
    with jax.enable_x64(True):
        kernel = KERNELS["blackjax"](far)
    assert verify.detailed_balance(kernel, far, draws=20_000, seed=1).moves


class Caching(pm.Slice):
    """A random walk that remembers its log density, and draws from the global generator."""

    def __init__(self, *args, stale=False, **kwargs):
        super().__init__(*args, **kwargs)
        self.stale, self.known = stale, None

    def astep(self, point):
        self.known = self.logp(point.data) if self.known is None else self.known
        proposal = point.data + np.random.normal(size=point.data.shape)  # noqa: NPY002
        if np.log(self.rng.random()) > self.logp(proposal) - self.known:
            return point, [{}]
        self.known = self.known if self.stale else self.logp(proposal)
        return proposal, [{}]


def test_a_pymc_step_keeps_its_memory_within_a_chain_and_not_between_chains():
    target = toolkit.normal(2)
    kernel = adapters.pymc(Caching, target)
    assert verify.invariance(kernel, target, seed=1) == verify.invariance(kernel, target, seed=1)
    with pytest.raises(verify.Failure):
        verify.invariance(adapters.pymc(Caching, target, stale=True), target, draws=20_000, seed=1)


def test_pymc_slice_is_not_reversible():
    target = Gaussian(dimension=2, correlation=0.9)
    with pytest.raises(verify.Failure, match="detailed balance"):
        verify.detailed_balance(adapters.pymc(pm.Slice, target), target, seed=1)


@pytest.mark.filterwarnings("error")
def test_the_pymc_adapter_uses_nothing_deprecated_and_warns_of_nothing():
    kernel = adapters.pymc(pm.HamiltonianMC, TARGET, step_scale=0.8)
    assert verify.invariance(kernel, TARGET, draws=350, seed=1).moves


class Independent(emcee.moves.Move):
    """Exact draws from the law that it holds."""

    def __init__(self, law):
        self.law = law

    def propose(self, model, state):
        state.coords = self.law.sample(state.coords.shape, rng=model.random.randint(2**62))
        return state, np.ones(len(state.coords), bool)


def test_a_move_keeps_a_law_that_scipy_copies_wrongly():
    law = stats.Normal(mu=3.0)
    assert verify.invariance(adapters.emcee(Independent(law), law), law, draws=350, steps=1, seed=1).passed


def test_ensembles_do_not_repeat_a_generator_that_the_move_holds():
    def propose(draw, walkers, random):
        return walkers + draw(size=walkers.shape), np.zeros(len(walkers))

    move = emcee.moves.MHMove(partial(propose, np.random.default_rng(1).normal))
    assert verify.invariance(adapters.emcee(move, TARGET), TARGET, seed=1).passed


def test_a_pymc_population():
    result = verify.invariance(adapters.pymc(pm.DEMetropolis, TARGET), TARGET, draws=700, seed=1)
    assert result.moves


def branching(log_density, step_size):
    return blackjax.mala(log_density, step_size if step_size > 0 else 1.0)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda: adapters.emcee(emcee.moves.DEMove, TARGET), "not an emcee move"),
        (lambda: adapters.emcee(emcee.moves.DEMove(), TARGET, walkers=0), "walkers=0"),
        (lambda: adapters.emcee(emcee.moves.DEMove(), stats.poisson(3)), "integer states"),
        (lambda: adapters.pymc(pm.Slice, verify.Target(TARGET.sample)), "no log density"),
        (lambda: adapters.blackjax(blackjax.mala(TARGET.log_density, 0.1), TARGET), "settings apart"),
        (lambda: adapters.blackjax(branching, TARGET, step_size=0.1), r"functools\.partial"),
        (lambda: adapters.numpyro(infer.NUTS(potential_fn=jnp.sum), TARGET), "settings apart"),
        (lambda: adapters.numpyro(infer.SA, TARGET), "does not start chains where it is told"),
    ],
)
def test_misuse_is_refused(kernel, message):
    with pytest.raises(verify.UsageError, match=message):
        verify.invariance(kernel(), TARGET)
