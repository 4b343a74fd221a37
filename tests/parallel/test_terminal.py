"""The progress bar and Ctrl-C, through the real command on a real terminal."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

import verify
from pytest_sampler_verify.terminal import descriptor, hold
from tests.parallel.samplers import TARGET
from verify.execution import progress

pty = pytest.importorskip("pty")

STALLING = """
import time
import verify

target = verify.Target(lambda rng, n: rng.normal(size=(n, 1)))

def test_quick():
    verify.invariance(lambda rng, x: -x, target, draws=100)

def test_stalling():
    def step(rng, x):
        time.sleep(600 * (len(x) > 67))
        return -x

    verify.invariance(step, target, draws=5000, workers=2)
"""


def read_until(terminal, pattern, seen=b""):
    while not re.search(pattern, seen):
        assert select.select([terminal], [], [], 120)[0], seen
        seen += os.read(terminal, 4096)
    return seen


def test_the_bar_shows_under_capture_and_ctrl_c_keeps_the_results(tmp_path):
    (tmp_path / "test_slow.py").write_text(STALLING)
    terminal, other_end = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "verify", "test_slow.py"],
        cwd=tmp_path,
        env={**os.environ, "TERM": "xterm"},
        stdin=subprocess.DEVNULL,
        stdout=other_end,
        stderr=other_end,
        start_new_session=True,
        # A run in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        seen = read_until(terminal, rb"invariance \[#-+\] 268/5,000 transitions")
        os.killpg(process.pid, signal.SIGINT)  # a terminal sends it to the workers too
        seen = read_until(terminal, rb"1 passed.* in \d", seen)
        assert process.wait(60) == pytest.ExitCode.INTERRUPTED
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        os.close(terminal)
        os.close(other_end)
    assert b"Traceback" not in seen
    tests = json.loads((tmp_path / "reports" / "results.json").read_text())["tests"]
    results = [(result["verdict"], result["draws"]) for test in tests for result in test["results"]]
    assert [verdict for verdict, _ in results] == ["passed", "undecided"]
    assert results[1][1] == 268
    assert "nterrupted after 268 transitions" in (tmp_path / "reports" / "index.html").read_text()


def test_nothing_is_drawn_without_a_terminal(capfd, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with ExitStack() as run:
        hold(run.callback)
        verify.invariance(lambda rng, x: -x, TARGET)
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def screen(monkeypatch):
    """The reading end of a terminal on which bars are drawn."""
    monkeypatch.setenv("TERM", "xterm")
    terminal, other_end = pty.openpty()
    token = descriptor.set(other_end)
    yield terminal
    descriptor.reset(token)
    os.close(terminal)
    os.close(other_end)


def test_nothing_is_drawn_before_the_delay(screen, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 600)
    with progress.shown("quick", lambda: (1, 2, "draws")):
        assert not select.select([screen], [], [], 0.3)[0]
    assert not select.select([screen], [], [], 0)[0]


@pytest.mark.parametrize(
    ("done", "text"), [(0, rb"\[-{20}\] 0/2,000 draws"), (3000, b"3,000 draws, looking closer")]
)
def test_the_bar_ticks_in_one_long_call_below_the_cursor_and_is_erased(screen, monkeypatch, done, text):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    with progress.shown("slow", lambda: (done, 2000, "draws")):
        seen = read_until(screen, text + rb" \[00:(?!00)\d\d")
    seen = read_until(screen, rb"\r\x1b\[K\x1b8$", seen)
    # Each frame makes room, saves the cursor, writes one line below it and restores it.
    assert re.fullmatch(rb"(\x1bD\x1bM\x1b7\x1bD\r[ -~]*\x1b\[K\x1b8)+", seen)
