"""Times 20 generated examples of BlackJAX's NUTS: python -m tests.benchmarks.jax_examples"""

import time

import blackjax
import numpy as np
from hypothesis import strategies as st

import verify


@verify.for_all(target=verify.targets.smooth(dtype="float32"), step_size=st.floats(0.2, 1.0))
def nuts_is_reversible(target, step_size):
    mass = np.ones(target.dimension)
    nuts = verify.adapters.blackjax(blackjax.nuts, target, step_size=step_size, inverse_mass_matrix=mass)
    result = verify.detailed_balance(nuts, target)
    print(f"{time.process_time():.1f} s: {result.draws:,} transitions on {target}", flush=True)


if __name__ == "__main__":
    started = time.perf_counter()
    nuts_is_reversible()
    print(f"{time.perf_counter() - started:.0f} s, and {time.process_time():.0f} s of CPU with imports")
