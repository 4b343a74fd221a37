import json
import pickle
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failure

N2 = kit.normal(2)
WALK = kit.walk(N2.log_density, 1.0)
MODEL = kit.normal_model(3)


class Graph:
    """numpy would read it as the list of its nodes."""

    def __len__(self):
        return 2

    def __getitem__(self, node):
        return range(2)[node]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: verify.invariance(N2, WALK), "order of the arguments"),
        (lambda: verify.distribution(stats.norm(), N2.sample), "order of the arguments"),
        (lambda: verify.distribution(stats.norm().rvs, stats.norm()), "takes no generator"),
        (lambda: verify.distribution(np.random.default_rng().normal, stats.norm()), "takes no generator"),
        (lambda: verify.distribution(lambda n, rng: rng.normal(size=n), stats.norm()), "rng first"),
        (lambda: verify.invariance(WALK, stats.norm), "no parameters"),
        (lambda: verify.invariance(lambda x: x, N2), r"kernel\(rng, x\)"),
        (lambda: verify.invariance(verify.per_chain(lambda x: x), N2), r"step\(rng, x\)"),
        (lambda: verify.invariance(lambda rng, x: x[:, 0], N2), r"shape \(67,\) where shape \(67, 2\)"),
        (lambda: verify.invariance(lambda rng, x: x.T, N2), r"shape \(2, 67\)"),
        (lambda: verify.invariance(lambda rng, x: None, N2), "returned None"),
        (lambda: verify.invariance(lambda rng, x: (x, x[:, 0]), N2), "differ in shape"),
        (lambda: verify.invariance(lambda rng, x: x + 0j, N2), "complex"),
        (lambda: verify.distribution(kit.normal(3).sample, N2), "same dimension"),
        (lambda: verify.invariance(WALK, verify.Target(N2.sample, lambda x: -x * x)), "one number a row"),
        (
            lambda: verify.invariance(WALK, verify.Target(N2.sample, kit.gamma(2).log_density)),
            "at the exact draw",
        ),
        (
            lambda: verify.invariance(WALK, verify.Target(lambda rng, n: np.full((n, 2), np.nan))),
            "exact draws",
        ),
        (lambda: verify.invariance(WALK, kit.normal(10_001)), "limit of 10,000"),
        (lambda: verify.invariance(WALK, N2, alpha=0), "alpha=0"),
        (lambda: verify.invariance(WALK, N2, alpha="small"), "alpha='small'"),
        (lambda: verify.invariance(WALK, N2, draws=31), "draws=31"),
        (lambda: verify.invariance(WALK, N2, draws=100, resolution=0.1), "Pass one"),
        (lambda: verify.invariance(WALK, N2, seed=-1), "seed=-1"),
        (lambda: verify.invariance(WALK, N2, n=100), "no option 'n'"),
        (lambda: verify.invariance(WALK, N2, statistics=3), "statistics=3"),
        (lambda: verify.invariance(WALK, N2, statistics=np.mean), "the statistic mean"),
        (lambda: verify.invariance(WALK, N2, statistics=lambda x: x * np.nan), "Make it finite"),
        (lambda: verify.mixing(WALK, N2, steps=0), "steps=0"),
        (lambda: verify.mixing(WALK, N2, steps=5, tolerance=1), "tolerance=1"),
        (lambda: verify.ensemble(WALK, walkers=1), "walkers=1"),
        (lambda: verify.posterior(WALK, **MODEL), r"step\(rng, theta, data\)"),
        (lambda: verify.posterior(verify.ensemble(WALK, walkers=4), **MODEL), "ensemble"),
        (
            lambda: verify.posterior(kit.normal_update(), **MODEL | {"simulate": lambda rng, theta: 1.0}),
            "simulate",
        ),
        (
            lambda: verify.posterior(kit.normal_update(), updates=[1], **MODEL),
            "columns of theta, from 0 to 0",
        ),
        (lambda: verify.posterior(kit.normal_update(), updates="mu", **MODEL), "updates='mu'"),
        (lambda: verify.invariance(lambda rng, x: np.ma.masked_less(x, 0), N2), "masked"),
        (
            lambda: verify.distribution(lambda rng, n: list(np.ma.masked_less(N2.sample(rng, n), 0)), N2),
            "masked",
        ),
        (lambda: verify.distribution(lambda rng, n: [Graph()] * n, N2), "Graph objects"),
        (lambda: verify.estimator(lambda rng, n: [[Graph()]] * n, mean=0, variance=1), "Graph objects"),
        (lambda: verify.invariance(WALK, verify.Target(lambda rng, n: {})), "empty dict"),
        (lambda: verify.distribution(lambda rng, n: {}, stats.norm()), "empty dict"),
        (lambda: verify.self_consistency(verify.Target(N2.sample)), "no log_density"),
    ],
)
def test_misuse_names_the_value_and_the_remedy(call, message):
    with pytest.raises(verify.UsageError, match=message):
        call()


def test_an_error_in_the_sampler_keeps_its_traceback():
    def broken(rng, x):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine") as caught:
        verify.invariance(broken, N2)
    assert caught.traceback[-1].name == "broken"


def test_a_seed_replays_and_no_seed_does_not():
    first, second = (verify.invariance(WALK, N2, draws=500) for _ in range(2))
    assert first.seed != second.seed
    assert verify.invariance(WALK, N2, draws=500, seed=first.seed) == first


def test_results_are_json_and_failures_pickle():
    result = failure(verify.invariance, kit.walk(N2.log_density, 1.0, power=0.5), N2)
    assert json.loads(json.dumps(asdict(result), allow_nan=False))["figure"]["kind"] == "band"
    error = pickle.loads(pickle.dumps(verify.Failure(result)))
    assert isinstance(error, AssertionError)
    assert (error.result, str(error)) == (result, str(result))
