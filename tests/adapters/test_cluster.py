"""Checks on a real Dask cluster, and the adapters in other processes."""

import traceback

import blackjax
import emcee
import jax
import pymc as pm
import pytest
from distributed import Client, KilledWorker, LocalCluster
from numpyro import infer
from scipy import stats

import verify
from tests.adapters.catalogue import numpyro_scale_model, pymc_scale_model
from tests.parallel.samplers import TARGET, dying, outcome, raising, slow_walk
from verify import adapters


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False, "allowed_failures": 0},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("power", [1.0, 0.5])
def test_the_result_is_the_same_on_a_cluster(client, power):
    check = verify.invariance, slow_walk(power), TARGET
    alone = outcome(*check)
    assert alone.passed == (power == 1)
    assert outcome(*check, workers=client) == alone
    assert outcome(*check, workers=client.get_executor()) == alone


def in_float64():
    with jax.enable_x64(True):
        return verify.invariance, adapters.blackjax(blackjax.mala, stats.norm(), step_size=0.5), stats.norm()


@pytest.mark.parametrize(
    "build",
    [
        lambda: (verify.invariance, adapters.emcee(emcee.moves.DEMove(), TARGET), TARGET),
        in_float64,
        lambda: (verify.posterior, adapters.numpyro(infer.HMC, numpyro_scale_model, step_size=0.3)),
        lambda: (verify.posterior, adapters.pymc(pm.Metropolis, pymc_scale_model())),
        lambda: (verify.invariance, adapters.pymc(pm.Slice, TARGET), TARGET),
    ],
    ids=["emcee", "blackjax", "numpyro model", "pymc model", "pymc"],
)
def test_an_adapter_gives_the_same_result_on_a_cluster(client, build):
    check = build()
    alone = outcome(*check, draws=350)
    assert alone.passed
    assert outcome(*check, draws=350, workers=client) == alone


def test_an_error_in_the_sampler_keeps_its_traceback(client):
    with pytest.raises(ZeroDivisionError) as caught:
        verify.invariance(raising, TARGET, workers=client)
    assert "in mistake_in_the_sampler" in "".join(traceback.format_exception(caught.value))


def test_a_dead_worker_is_an_error(client):
    with pytest.raises(KilledWorker):
        verify.invariance(dying, TARGET, draws=100, workers=client)
