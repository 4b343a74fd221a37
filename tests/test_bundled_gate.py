import json
import subprocess
import sys
from pathlib import Path

from reference import rejection


def test_the_gate_passes_from_an_empty_folder_and_covers_every_sampler(tmp_path):
    run = subprocess.run([sys.executable, "-m", "verify"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    tests = json.loads((tmp_path / "reports" / "results.json").read_text())["tests"]
    checked = {test["sampler"] for test in tests if test["results"]}
    samplers = {path.stem for path in Path(rejection.__file__).parent.glob("[a-z]*.py")}
    # The envelope is a part of adaptive rejection.
    assert samplers - checked == {"envelope"}
    assert (tmp_path / "reports" / "index.html").exists()
