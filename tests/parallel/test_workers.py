import functools
import multiprocessing
import os
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import loky
import numpy as np
import pytest
from scipy import stats

import verify
from tests import toolkit
from tests.parallel.samplers import TARGET, dying, outcome, raising, slow_walk
from verify.execution import batches
from verify.execution.processes import stop_idle_processes
from verify.targets.laws import as_target

CHECKS = {
    "pass": (verify.invariance, slow_walk(), TARGET),
    "failure": (verify.detailed_balance, slow_walk(power=0.5), TARGET),
    "NaN": (verify.invariance, lambda rng, x: x * np.nan, TARGET),
    "per chain": (
        functools.partial(verify.invariance, draws=300),
        verify.per_chain(lambda rng, x: -x),
        TARGET,
    ),
    "one dimension": (verify.distribution, lambda rng, n: rng.gamma(3, size=n), stats.gamma(3)),
    "mixing": (functools.partial(verify.mixing, steps=2), slow_walk(), TARGET),
    "estimator": (functools.partial(verify.estimator, mean=0, variance=1), lambda rng, n: rng.normal(size=n)),
    "posterior": (
        functools.partial(verify.posterior, draws=2000, **toolkit.normal_model(3)),
        toolkit.normal_update(),
    ),
    "resolution": (functools.partial(verify.invariance, resolution=0.1), slow_walk(), TARGET),
}


@pytest.mark.parametrize("name", CHECKS)
def test_the_result_does_not_depend_on_the_workers(name):
    alone = outcome(*CHECKS[name])
    assert alone.passed == (name not in ("failure", "NaN", "mixing"))
    assert outcome(*CHECKS[name], workers=2) == alone
    with ThreadPoolExecutor(3) as threads:
        assert outcome(*CHECKS[name], workers=threads) == alone


def test_the_sampler_runs_in_other_processes():
    here = os.getpid()

    def step(rng, x):
        assert os.getpid() != here
        return -x

    assert verify.invariance(step, TARGET, draws=100, workers=2).passed


def test_pieces_that_finish_out_of_order_are_used_in_order():
    overtaken, calls = threading.Event(), iter(range(10**6))

    class Unfair(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            call = next(calls)

            def run():
                assert call or overtaken.wait(60)
                made = function(*arguments)
                if call == 3:
                    overtaken.set()
                return made

            return super().submit(run)

    with Unfair(2) as executor:
        assert outcome(*CHECKS["pass"], workers=executor) == outcome(*CHECKS["pass"])


def test_workers_do_not_repeat_a_generator_that_the_sampler_holds():
    own, law = np.random.default_rng(1), stats.norm()
    for sample in (lambda rng, n: own.normal(size=n), lambda rng, n: law.rvs(n)):
        assert verify.distribution(sample, law, workers=2).passed


@pytest.mark.parametrize("planned", [16, 33, 300, 5000, 50_000])
def test_only_a_slow_sampler_is_cut_and_it_may_stop_at_the_same_rows(planned):
    whole, cut = (
        list(batches.pieces(0, planned, 4 * planned, most))
        for most in (8192, batches.slow_batch_size(planned))
    )
    assert all(piece.ends_batch for piece in whole if piece.rows < 4096)
    assert [piece.end for piece in cut if piece.ends_batch] == [
        piece.end for piece in whole if piece.ends_batch
    ]
    assert list(np.cumsum([piece.rows for piece in cut])) == [piece.end for piece in cut]
    assert max(piece.rows for piece in cut) <= max(16, planned // 16)


@pytest.mark.parametrize("workers", [0, -1, 2.5, True, "2", 10**6, ThreadPoolExecutor])
def test_bad_workers_are_refused(workers):
    with pytest.raises(verify.UsageError, match="workers="):
        verify.invariance(slow_walk(), TARGET, workers=workers)


def test_a_sampler_that_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(verify.UsageError, match=r"cannot be sent to workers.*lock"):
        verify.invariance(lambda rng, x: lock and -x, TARGET, workers=2)


def test_an_error_in_the_sampler_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError, match="own error") as caught:
        verify.invariance(raising, TARGET, workers=2)
    assert "in mistake_in_the_sampler" in "".join(traceback.format_exception(caught.value))


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_work_left_over_from_a_long_run_is_stopped(monkeypatch):
    monkeypatch.setattr("verify.execution.parallel._LONG_RUN_SECONDS", 0)
    stop_idle_processes()

    def step(rng, x):
        time.sleep(600 * (len(x) > 67))
        return x * np.nan

    assert not outcome(verify.invariance, step, TARGET, workers=2).passed
    assert not multiprocessing.active_children()


def test_the_users_job_on_lokys_shared_executor_survives(tmp_path):
    def job():
        while not (tmp_path / "go").exists():
            time.sleep(0.01)
        return "done"

    with loky.get_reusable_executor(1) as shared:
        future = shared.submit(job)
        try:
            assert verify.invariance(slow_walk(), TARGET, workers=2).passed
            with pytest.raises(ZeroDivisionError):  # an error kills the check's own processes
                verify.invariance(raising, TARGET, workers=2)
        finally:
            (tmp_path / "go").touch()
        assert future.result(60) == "done"
        assert loky.get_reusable_executor(1) is shared


def test_processes_are_kept_for_the_next_check_unless_one_has_died():
    def processes(count):
        assert verify.invariance(lambda rng, x: -x, TARGET, draws=100, workers=count).passed
        return set(multiprocessing.active_children())

    stop_idle_processes()
    first = processes(3)
    second = processes(2)
    assert len(second) == 2
    assert not first & second
    assert processes(2) == second
    second.pop().terminate()
    second.pop().join(60)  # loky stops it on seeing the other die
    assert len(processes(2)) == 2


@pytest.mark.parametrize(
    "law", [stats.Normal(mu=3.0), stats.poisson_binom([0.1, 0.7])], ids=["Normal", "binom"]
)
def test_a_law_that_scipy_pickles_wrongly_reaches_the_workers(law):
    check = functools.partial(verify.distribution, draws=2000), as_target(law).sample, law
    alone = outcome(*check)
    assert alone.passed
    assert outcome(*check, workers=2) == alone


def test_a_check_leaves_pickling_as_it_was():
    script = """
import copyreg, verify
from scipy import stats
verify.invariance(lambda rng, x: -x, stats.Normal(sigma=2.0), draws=100, workers=2)
print([kind for kind in copyreg.dispatch_table if kind.__module__.startswith("scipy.stats")])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_dead_worker_is_an_error_and_the_next_check_works():
    with pytest.raises(BrokenExecutor):
        verify.invariance(dying, TARGET, workers=2)
    assert verify.invariance(slow_walk(), TARGET, workers=2).passed
