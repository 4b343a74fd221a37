import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

import verify
from verify.symbolic import worker

x, y = sp.symbols("x y")
# One multiplication of integers, which no signal or trace function can interrupt.
ENDLESS = sp.Pow(3, 10**10, evaluate=False)


@pytest.fixture
def processes(monkeypatch):
    started, popen = [], subprocess.Popen

    def spy(*arguments, **options):
        started.append(popen(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(worker, "_idle", [])
    monkeypatch.setattr(subprocess, "Popen", spy)
    yield started
    worker.stop_idle()


def test_a_proof_is_stopped_from_any_thread_and_its_process_ends(processes):
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(verify.identity, ENDLESS, 1, seconds=0.3)
        with pytest.raises(verify.Undecided, match=r"time limit of 0\.3 s"):
            endless.result()
    assert [process.returncode is not None for process in processes] == [True]
    assert verify.identity(x, x).passed
    assert verify.identity(y, y).passed
    assert len(processes) == 2


def test_a_stopped_proof_keeps_what_it_had_yielded(processes):
    def job():
        yield "first"
        sp.Integer(3) ** 10**10
        yield "second"

    assert worker.latest(job, 1, "nothing").value == "first"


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
