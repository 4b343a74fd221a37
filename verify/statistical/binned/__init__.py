"""`distribution` for one-dimensional scipy laws.

The line is cut into cells whose probabilities the law gives to within a stated tolerance. Counts in
cells are multinomial for continuous, discrete and rounded draws alike, so bets on them are exact.
What cells cannot show is watched apart: repeated values, residues of integers, and dependence.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from verify.statistical import driver
from verify.statistical.binned.experiment import CountedExperiment
from verify.targets.univariate import as_law


def design(sample: Callable[[np.random.Generator, int], Any], law: Any) -> driver.Design:
    """The experiment for a law that `laws.as_target` accepts and for which `laws.is_univariate` holds."""
    return lambda rng, draws: CountedExperiment(sample, as_law(law))
