"""The guarantee itself. Failures are too rare to count, so the mean of each e-process is summed exactly."""

import copy
import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import verify
from tests import toolkit as kit
from tests.statistical.helpers import failures
from verify.core.finding import Finding
from verify.evalues.eprocess import EProcess
from verify.evalues.means import MeanEProcess
from verify.statistical import driver
from verify.statistical.binned.experiment import Drawn
from verify.statistical.checks.estimator import Estimates
from verify.statistical.confirmation import Confirmation
from verify.statistical.experiment import Experiment, LeadingStatistics
from verify.statistical.paired.drift import Witnesses
from verify.statistical.paired.normal_scores import LIMIT
from verify.statistical.paired.statistic_set import Move
from verify.statistical.paired.transitions import Pairs

ROWS = 500


@pytest.fixture
def experiment_of(monkeypatch):
    """The experiment that a check would hand to the driver."""

    def build(check, *arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(driver, "run", lambda name, design, *_, **__: design(np.random.default_rng(0), 100))
            return check(*arguments, **options)

    return build


def bits(dimension, chance=0.5):
    return verify.Target(lambda rng, n: np.repeat(rng.random((n, 1)) < chance, dimension, axis=1))


def ones(count, dimension=1):
    return np.repeat(np.arange(ROWS)[:, None] < count, dimension, axis=1)


def flips(dimension):
    return lambda count: Pairs(ones(count, dimension), ~ones(count, dimension), calls=1)


def remembering(count):
    """Two chains that start apart, and end apart the same way in `count` rows and the other way in the rest."""
    return Pairs(np.r_[ones(ROWS), ones(0)], np.r_[ones(count), ~ones(count)], calls=2)


def rare(count):
    return Estimates(ones(count)[:, 0] * 1.0, ROWS, may_share=False)


def stay(rng, x):
    return x


# A check, and a batch of a correct sampler as a function of one binomial count with this chance.
E_PROCESSES = {
    "invariance": (verify.invariance, (stay, bits(1)), {}, flips(1), 0.5),
    "detailed balance": (verify.detailed_balance, (stay, bits(1)), {}, flips(1), 0.5),
    "detailed balance in 6 dimensions": (verify.detailed_balance, (stay, bits(6)), {}, flips(6), 0.5),
    "mixing": (verify.mixing, (stay, bits(1)), {"steps": 1, "tolerance": 0.1}, remembering, 0.55),
    "bounds": (verify.estimator, (stay,), {"mean": 0.1, "bounds": (0, 1)}, rare, 0.1),
    "variance": (verify.estimator, (stay,), {"mean": 0.3, "variance": 0.21}, rare, 0.3),
}


def mean_evidence(log_evidence_of, chance):
    """Over every count, and the same if the log evidence were doubled."""
    counts = np.arange(ROWS + 1)
    with np.errstate(all="ignore"):
        log_evidence = np.array([log_evidence_of(count) for count in counts])
        return np.exp(
            logsumexp(stats.binom.logpmf(counts, ROWS, chance) + np.outer([1, 2], log_evidence), axis=1)
        )


@pytest.mark.parametrize("name", E_PROCESSES)
def test_the_mean_evidence_is_at_most_one_and_would_not_be_if_its_log_were_doubled(name, experiment_of):
    def log_evidence(count):
        fresh = copy.deepcopy(experiment)
        fresh.observe(batch_of(count))
        return fresh.eprocess.log_evidence()

    check, arguments, options, batch_of, chance = E_PROCESSES[name]
    experiment = experiment_of(check, *arguments, **options)
    if hasattr(experiment, "pilot"):
        with np.errstate(all="ignore"):
            experiment.pilot.feature_map_for(batch_of(0))
    honest, doubled = mean_evidence(log_evidence, chance)
    assert honest <= 1 < doubled


def test_the_mean_evidence_of_counts_is_at_most_one(experiment_of):
    def log_evidence(count):
        experiment = experiment_of(verify.distribution, stay, stats.bernoulli(0.3))
        experiment.observe(Drawn(np.random.default_rng(count).permutation(ones(count)[:, 0]), []))
        return experiment.eprocess.log_evidence()

    honest, doubled = mean_evidence(log_evidence, 0.3)
    assert honest <= 1 < doubled


@pytest.mark.parametrize(("chance", "symmetric"), [(0.01, False), (0.5, False), (0.95, False), (0.5, True)])
def test_an_e_process_of_means_spends_most_of_its_weights_and_no_more(chance, symmetric):
    def log_evidence(count):
        eprocess = MeanEProcess(np.ones(3), np.ones(3), symmetric=symmetric)
        terms = np.tile(ones(count).T - chance, (3, 1))
        eprocess.add(slice(None), ROWS, 0, terms, np.vecdot(terms, terms), by_call=False)
        return eprocess.log_evidence()

    assert 0.3 < mean_evidence(log_evidence, chance)[0] <= 1


@pytest.mark.parametrize("chance", [0.01, 0.5, 0.95])
@pytest.mark.parametrize(("attempt", "share"), [(1, 1 / 2), (2, 1 / 6), (3, 1 / 12)])
def test_each_confirmation_spends_exactly_its_share(chance, attempt, share):
    def log_evidence(count):
        confirmation = Confirmation(LeadingStatistics(lambda means: means, 2, 0.1, 0.1), attempt, 1e-9, 67)
        confirmation.observe(np.tile(ones(count).T / chance - 1, (2, 1)))
        return confirmation.log_evidence()

    assert mean_evidence(log_evidence, chance)[0] == pytest.approx(share)


class DoubleOrNothing(Experiment, EProcess):
    """Ville's inequality is an equality for it."""

    default_draws, batch_size = 10**4, 256

    def __init__(self, rng, draws):
        self.produce, self.wealth, self.eprocess = lambda rng, rows: rng.integers(2), 1, self

    def observe(self, batch):
        self.wealth *= 2 * batch

    def log_evidence(self):
        return np.log(self.wealth) + 1e-12

    def is_suspicious(self, progress):
        return False

    def resolution(self, rows, alpha):
        return 1

    def explain_failure(self, alpha):
        return Finding("lucky.")

    def explain_pass(self, rows, alpha):
        return Finding("unlucky")


def test_the_driver_fails_a_sharp_e_process_at_the_rate_alpha():
    count = failures(driver.run, "game", DoubleOrNothing, alpha=1 / 16, runs=800)
    assert stats.binomtest(count, 800, 1 / 16).pvalue > 0.001


def comparison_of(experiment_of, check, dimension):
    """One that has learned from two batches, and scores for a third that reach every extreme."""
    rng, target = np.random.default_rng(1), kit.correlated(kit.autoregressive(dimension, 0.5))
    experiment = experiment_of(check, kit.walk(target.log_density, 1), target)
    for _ in range(2):
        experiment.observe(experiment.produce(rng, 64, 8))
    view = experiment.pilot.feature_map
    scores = rng.choice([-LIMIT, -1, 0, 0.01, LIMIT], (2, len(view.features), 400))
    scores[..., :25] = np.array([*itertools.product([-LIMIT, -1, 0, 1, LIMIT], repeat=2)]).T[:, None]
    return experiment.comparison, *scores, view.joint


DIMENSIONS = pytest.mark.parametrize("dimension", [1, 3, 6, 20])
CHECKS = pytest.mark.parametrize("check", [verify.invariance, verify.detailed_balance])


def settled(comparison, move):
    """What a batch adds to the totals and to the squares."""
    fresh = copy.deepcopy(comparison)
    fresh.observe(move, None, by_call=False, may_share=True)
    return (
        fresh.total - comparison.total,
        fresh.row_squares - comparison.row_squares,
    )


def assert_nothing_is_fitted_on_its_batch(comparison, before, after, joint):
    """A row's term changes sign with the row, and depends on no other row."""
    total, _ = settled(comparison, Move(before, after, joint))
    halves = (settled(comparison, Move(before[:, part::2], after[:, part::2], joint))[0] for part in (0, 1))
    assert np.allclose(total, sum(halves))
    assert np.allclose(total, -settled(comparison, Move(after, before, joint))[0])


@CHECKS
@DIMENSIONS
def test_each_term_is_within_its_span_and_is_what_the_e_process_sums(experiment_of, check, dimension):
    comparison, before, after, joint = comparison_of(experiment_of, check, dimension)
    spans = comparison.spans
    terms = comparison.call_means(np.arange(len(spans)), Move(before, after, joint, calls=before.shape[1]))
    assert (abs(terms) <= spans[:, None] + 1e-9).all()
    total, squares = settled(comparison, Move(before, after, joint, calls=4))
    assert np.allclose(total, terms.sum(axis=1))
    assert np.allclose(squares, np.vecdot(terms, terms))


@CHECKS
@DIMENSIONS
def test_nothing_is_fitted_on_the_batch_that_it_judges(experiment_of, check, dimension):
    assert_nothing_is_fitted_on_its_batch(*comparison_of(experiment_of, check, dimension))


def test_a_witness_fitted_on_its_own_batch_is_noticed(experiment_of, monkeypatch):
    honest = Witnesses.sums
    monkeypatch.setattr(Witnesses, "sums", lambda self, move: self.learn(move) or honest(self, move))
    with pytest.raises(AssertionError):
        assert_nothing_is_fitted_on_its_batch(*comparison_of(experiment_of, verify.invariance, 6))


def wild(rng, x, *data):
    return rng.standard_cauchy(x.shape) ** 9


@pytest.mark.parametrize(
    ("check", "arguments", "options"),
    [
        (verify.invariance, (wild, kit.normal(6)), {"statistics": np.exp}),
        (verify.invariance, (verify.ensemble(wild, walkers=4), kit.normal(6)), {}),
        (verify.posterior, (wild,), kit.normal_model(3, 6)),
    ],
)
@np.errstate(all="ignore")
def test_scores_are_bounded_whatever_the_sampler_returns(experiment_of, check, arguments, options):
    experiment = experiment_of(check, *arguments, **options)
    for scores in experiment.pilot.score(experiment.produce(np.random.default_rng(1), 500), "the kernel"):
        assert abs(scores).max() <= LIMIT


def test_the_direction_that_mixing_learns_is_fixed_before_its_batch(experiment_of):
    def products(*parts):
        fresh = copy.deepcopy(experiment)
        rows = np.concatenate([np.arange(100)[part] + half for half in (0, 100) for part in parts])
        fresh.observe(Pairs(batch.start[rows], batch.end[rows], calls=2))
        return fresh._products - experiment._products

    rng, experiment = np.random.default_rng(1), experiment_of(verify.mixing, wild, kit.normal(6), steps=1)
    experiment.observe(experiment.produce(rng, 100, 10))
    batch, first, second = experiment.produce(rng, 100, 10), slice(50), slice(50, None)
    assert np.allclose(products(first, second), products(first) + products(second))


@pytest.mark.parametrize("claim", [{"bounds": (-1, 3)}, {"variance": 3}, {"variance": 3, "bounds": (-1, 3)}])
@pytest.mark.parametrize("seen", [-1.0, 3.0])
def test_the_terms_that_confirm_a_bias_have_mean_at_most_zero(experiment_of, claim, seen):
    experiment = experiment_of(verify.estimator, stay, mean=0, **claim)
    experiment.observe(Estimates(np.full(64, seen), 32, may_share=True))
    terms = experiment.leading_statistics().call_means(
        Estimates(np.array([-1.0, -1, -1, 3]), 4, may_share=True)
    )
    assert terms.min() >= -1
    assert terms.mean(axis=1).max() <= 0
