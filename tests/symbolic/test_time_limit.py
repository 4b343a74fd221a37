import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

import verify
from verify.execution.processes import stop_idle_processes
from verify.execution.serialization import Serialized
from verify.execution.time_limit import time_limit
from verify.symbolic.statements import judge

x, y = sp.symbols("x y")
# One multiplication of integers, which no signal or trace function can interrupt.
ENDLESS = sp.Pow(3, 10**10, evaluate=False)


@pytest.fixture
def processes():
    """Gives the processes that have started since, and are alive."""
    stop_idle_processes()
    others = set(multiprocessing.active_children())
    return lambda: set(multiprocessing.active_children()) - others


def test_a_proof_is_stopped_from_any_thread_and_its_process_ends(processes):
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(verify.identity, ENDLESS, 1, seconds=0.3)
        with pytest.raises(verify.Undecided, match=r"time limit of 0\.3 s"):
            endless.result()
    assert not processes()
    assert verify.identity(x, x).passed
    (second,) = processes()
    assert verify.identity(y, y).passed
    assert processes() == {second}


class Stub:
    """A statement that runs `decide` in the process of the proof."""

    def __init__(self, decide):
        self.decide = decide

    def title(self):
        return "first"

    def formulas(self):
        return {"Caption": "<math/>"}

    def summary(self, verdict):
        return verdict


def test_a_stopped_proof_keeps_what_it_had_yielded(processes):
    result = judge("stub", Stub(lambda: sp.Integer(3) ** 10**10), 1)
    assert (result.verdict, result.subject, result.formulas) == ("undecided", "first", {"Caption": "<math/>"})


def test_start_up_does_not_count_and_the_hash_seed_is_fixed(processes):
    with time_limit(0.5, Serialized("text", "{}"), lambda: time.sleep(0.6)) as call:
        assert call(lambda _: sys.flags.hash_randomization) == 0


def test_proofs_and_samplers_keep_their_own_processes(processes):
    assert verify.identity(x, x).passed
    prover = processes()
    target = verify.Target(lambda rng, n: rng.normal(size=n))
    assert verify.invariance(lambda rng, state: -state, target, draws=100, workers=2).passed
    assert prover < processes()


def test_a_process_that_dies_is_not_reported_as_a_time_limit(processes):
    class fatal(sp.Function):
        def _sympystr(self, printer):
            import os

            os._exit(3)

    with pytest.raises(verify.Undecided, match="ended with status 3"):
        verify.identity(fatal(x), 1)


def test_a_script_needs_no_main_guard_and_leaves_no_process(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import sympy, verify\nprint(verify.identity(sympy.sqrt(4), 2).verdict)\n")
    # The child shares standard error, so this returns only when it has ended too.
    run = subprocess.run([sys.executable, "-X", "dev", script], capture_output=True, text=True, timeout=120)
    assert (run.stdout, run.stderr) == ("passed\n", "")


def output_of(script):
    """Every process that the script starts shares its output, so this returns only when all have ended."""
    start = "import multiprocessing, os, sys, threading, sympy, verify\nverify.identity(1, 1)\n"
    command = [sys.executable, "-c", start + script]
    return subprocess.run(command, capture_output=True, text=True, timeout=120).stdout


def test_a_proof_does_not_load_scipy_stats():
    assert output_of("print('scipy.stats' in sys.modules)") == "False\n"


@pytest.mark.parametrize("last", ["1", "sympy.Pow(3, 10**10, evaluate=False)"], ids=["idle", "busy"])
def test_the_process_ends_with_a_parent_that_is_killed(last):
    script = f"""
print("started", flush=True)
threading.Timer(0.5, os._exit, [1]).start()
verify.identity({last}, 1, seconds=2)
"""
    assert output_of(script) == "started\n"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_daemon_proves_in_a_process_of_its_own_and_ends():
    script = """
prove = lambda: print(verify.identity(2, 2).verdict, flush=True)
daemon = multiprocessing.get_context("fork").Process(target=prove, daemon=True)
daemon.start()
daemon.join()
prove()
"""
    assert output_of(script) == "passed\npassed\n"
