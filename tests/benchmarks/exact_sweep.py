"""Verdicts of exact.detailed_balance on generated kernels: python -m tests.benchmarks.exact_sweep

Without --error every kernel is correct, and one failure makes the exit status 1.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict

from tests.exact import cases
from verify.exact.detailed_balance import PAIRS

VERDICTS = ("passed", "undecided", "failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--pairs", type=int, default=PAIRS, help="pairs of points in each case")
    parser.add_argument("--error", type=float, default=0.0, help="a relative error to plant in each kernel")
    parser.add_argument(
        "--verbose", action="store_true", help="list each case with another verdict than expected"
    )
    options = parser.parse_args()
    expected = "failed" if options.error else "passed"
    counts, seconds = defaultdict(Counter), Counter()
    for number in range(options.first, options.first + options.cases):
        if options.error and cases.KINDS[number % len(cases.KINDS)] in cases.NO_FAULT:
            continue
        started = time.process_time()
        kind, dtype, result = cases.run(number, options.error, pairs=options.pairs)
        row = f"{kind.__name__}, {dtype}"
        counts[row][result.verdict] += 1
        seconds[row] += time.process_time() - started
        if result.verdict != expected and (options.verbose or result.verdict == "failed"):
            print(f"case {number} ({row}) {result.verdict}: {result.summary} {result.rules_out}", flush=True)
    print(f"{'':28}", *(f"{verdict:>10}" for verdict in VERDICTS), f"{'s a case':>10}")
    for row, count in sorted(counts.items()):
        print(
            f"{row:28}",
            *(f"{count[verdict]:10}" for verdict in VERDICTS),
            f"{seconds[row] / count.total():10.2f}",
        )
    total = sum(counts.values(), Counter())
    print(f"{'all':28}", *(f"{total[verdict]:10}" for verdict in VERDICTS))
    return int(not options.error and total["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
