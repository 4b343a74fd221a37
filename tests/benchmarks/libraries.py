"""Runs the gate on the kernels of each library: python -m tests.benchmarks.libraries [WORD ...]

A kernel runs if its name contains every word. A name with "control" changes one thing in the failing
kernel above it, to show where the fault lies. docs/libraries.md has the findings.
"""

import sys
import time
from importlib.metadata import version

import verify
from tests.adapters import catalogue

LIBRARIES = ("emcee", "blackjax", "numpyro", "pymc")


def main(words):
    print(", ".join(f"{name} {version(name)}" for name in (*LIBRARIES, "jax")))
    for library in LIBRARIES:
        for name, check in getattr(catalogue, f"{library}_checks")().items():
            if not all(word in f"{library} {name}" for word in words):
                continue
            started = time.process_time()
            try:
                result = check(seed=1)
                outcome = f"passed {result.draws:,}, resolution {result.resolution:.2g}"
            except verify.Failure as failure:
                result = failure.result
                outcome = f"FAILED {result.draws:,}: {result.summary} {result.details[0]}"
            except verify.UsageError as error:
                outcome = f"refused: {error}"
            print(f"{library} {name} ({time.process_time() - started:.1f} s): {outcome}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
