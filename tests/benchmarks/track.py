"""Fail if a benchmark is slower than in the saved run: python -m tests.benchmarks.track [--save] [pytest options]

To hold on a noisy machine, a benchmark counts by its fastest round, in units of a standard job timed just
before and after it, and it must be slow in every one of several runs.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SAVED = Path(".benchmarks/saved.json")
ALLOWED, RETRIES = 1.5, 2


def costs(run):
    return {
        each["fullname"]: each["stats"]["min"] / each["extra_info"]["standard_seconds"]
        for each in run["benchmarks"]
    }


def regressions(saved, current, rerun):
    """The slowdown of each benchmark that stays too slow. `rerun(names)` measures those again."""
    slow = {
        name: cost / saved[name] for name, cost in current.items() if cost > ALLOWED * saved.get(name, cost)
    }
    for _ in range(RETRIES):
        if slow:
            again = {name: cost / saved[name] for name, cost in rerun(list(slow)).items()}
            slow = {name: min(slow[name], ratio) for name, ratio in again.items() if ratio > ALLOWED}
    return slow


def measure(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "run.json")
        # xdist would turn the benchmarks off.
        options = ["-p", "no:xdist", "--benchmark-max-time=0.3", "--benchmark-columns=min,median,rounds"]
        command = [sys.executable, "-m", "pytest", *options, f"--benchmark-json={output}", *arguments]
        if status := subprocess.run(command).returncode:
            sys.exit(status)
        return json.loads(output.read_text())


def main(arguments):
    options = [
        "tests/benchmarks",
        "--verify-report=reports",
        *(each for each in arguments if each != "--save"),
    ]
    if "--save" in arguments or not SAVED.exists():
        run = measure(*options)
        SAVED.parent.mkdir(exist_ok=True)
        SAVED.write_text(json.dumps(run))
        print(f"Saved this run as {SAVED}. Nothing was compared; later runs are compared with it.")
        return 0
    current = costs(measure(*options, f"--benchmark-compare={SAVED}", "--benchmark-autosave"))
    slow = regressions(costs(json.loads(SAVED.read_text())), current, lambda names: costs(measure(*names)))
    for name, ratio in slow.items():
        print(f"{name} takes {ratio:.1f} times as long as in {SAVED}.")
    print(f"{len(slow)} of {len(current)} benchmarks regressed.")
    return int(bool(slow))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
