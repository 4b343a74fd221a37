"""Time and peak memory for ten million stored draws: python -m tests.benchmarks.stored"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CHECK = """
import sys, time
from scipy import stats
from verify import distribution
start = time.process_time()
distribution(sys.argv[1], stats.gamma(3), seed=1)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(f"{time.process_time() - start:.1f} s, {int(peak) // 1024} MB")
"""

if __name__ == "__main__":
    draws = np.random.default_rng(0).gamma(3, size=10**7)
    with tempfile.TemporaryDirectory() as folder:
        for form in (".npy", "%g", "%.4f", "%.17g"):
            path = Path(folder, f"draws{form}")
            if form == ".npy":
                np.save(path, draws)
            else:
                draws.tofile(path, "\n", form)
            print(form, end=": ", flush=True)
            subprocess.run([sys.executable, "-c", CHECK, path], check=True)
