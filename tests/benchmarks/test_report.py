"""What the report and the plugin cost: pytest tests/benchmarks/test_report.py -n0"""

import subprocess
import sys

import pytest

from tests.gate.fakes import large
from verify.report.page import render

WAYS = {
    "pytest without the plugin": ["pytest", "-p", "no:sampler-verify"],
    "pytest": ["pytest"],
    "sampler-verify": ["verify"],
}


@pytest.mark.benchmark(group="rendering 5,000 results")
@pytest.mark.parametrize("failing", [0, 5000])
def test_rendering(benchmark, failing):
    page = benchmark.pedantic(render, [large(5000, failing)], rounds=3)
    benchmark.extra_info["bytes"] = len(page.encode())
    assert benchmark.extra_info["bytes"] < 5e6


@pytest.mark.benchmark(group="start-up")
@pytest.mark.parametrize("way", WAYS)
def test_start_up(benchmark, tmp_path, way):
    (tmp_path / "test_it.py").write_text("def test_it(): ...")
    benchmark.extra_info["peer"] = way == "pytest without the plugin"
    command = [sys.executable, "-m", *WAYS[way], "test_it.py"]
    options = {"cwd": tmp_path, "capture_output": True}
    done = benchmark.pedantic(subprocess.run, [command], options, rounds=15, warmup_rounds=1)
    assert done.returncode == 0
