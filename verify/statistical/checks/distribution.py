"""Are the draws independent, and do they follow the law?"""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np

from verify.core import Batch, Result, UsageError, name_of, states
from verify.core.arguments import require_function
from verify.densities.density import Density
from verify.statistical import driver
from verify.statistical.binned.experiment import BinnedExperiment
from verify.statistical.combined import Combined
from verify.statistical.density.experiment import FOLLOWS_DENSITY, DensityExperiment
from verify.statistical.experiment import Experiment
from verify.statistical.paired.direct_experiment import FOLLOWS, DirectExperiment
from verify.statistical.paired.experiment import PairedExperiment
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.recorded_normals import NORMALS
from verify.statistical.paired.transitions import Pairs, Transitions
from verify.statistical.recording import RecordingGenerator
from verify.targets.laws import as_target, is_univariate
from verify.targets.target import Target
from verify.targets.univariate import as_law

Sampler = Callable[[np.random.Generator, int], Any]


@driver.documented_check
def distribution(
    sample: Sampler, law: Any, *, statistics: Statistics = None, **options: Unpack[driver.Options]
) -> Result:
    """Check that `sample(rng, n)` gives `n` independent draws from `law`.

    Draws from a one-dimensional scipy law are counted in bins of known probability. Any other draw is
    paired with an exact one, or for a `Density` with its successor under a Metropolis step. The two are
    exchangeable, so the difference of any statistic between them is symmetric about 0.

    sample: It returns an array, or a dict of arrays, with `n` rows.
    law: A `Density`, a `Target`, or a distribution of scipy, torch, NumPyro or PyMC.

    >>> import scipy.stats, verify
    >>> verify.distribution(lambda rng, n: rng.gamma(3, size=n), scipy.stats.gamma(3)).passed
    True
    """
    __tracebackhide__ = True
    require_function("sample", sample, "rng", "n")
    if isinstance(law, Density):
        design = partial(DensityExperiment, FOLLOWS_DENSITY, sample, law, statistics)
        return driver.run("distribution", design, (name_of(sample), repr(law)), **options)
    return driver.run("distribution", design_for(sample, law, statistics), **options)


def design_for(sample: Sampler, law: Any, statistics: Statistics) -> driver.Design:
    target = as_target(law)

    def design(rng: np.random.Generator, draws: int | None) -> Experiment:
        if not is_univariate(law):
            observables = Observables(target.log_density, statistics)
            return DirectExperiment(FOLLOWS, _DirectDraws(sample, target), observables, rng, draws)
        counted = BinnedExperiment(sample, as_law(law))
        if statistics is None:
            return counted
        numbers = _DirectDraws(sample, Target(lambda rng, n: target.sample(rng, n).ravel()))
        paired = PairedExperiment(FOLLOWS, numbers, Observables(None, statistics), rng, draws)
        return Combined(counted, paired, lambda rng, batch: numbers.beside(rng, batch.draws))

    return design


class _DirectDraws(Transitions):
    """A sampler seen as a kernel that ignores where it starts."""

    def __init__(self, sample: Sampler, target: Target) -> None:
        super().__init__(sample, target, steps=1)
        self._sample = sample

    def __call__(self, rng: np.random.Generator, rows: int, call_size: int | None = None) -> Pairs:
        recording = RecordingGenerator(rng.bit_generator, rows, NORMALS)
        return self.beside(
            rng, states.as_batch(self.by_name(self._sample(recording, rows)), rows, "sample"), recording
        )

    def beside(
        self, rng: np.random.Generator, drawn: Batch, recording: RecordingGenerator | None = None
    ) -> Pairs:
        exact = self.exact_draws(rng, states.length(drawn))
        try:
            return Pairs.of(exact, states.as_batch_like(drawn, exact, "sample"), recording=recording)
        except UsageError:
            shapes = [states.map_arrays(np.shape, batch) for batch in (drawn, exact)]
            raise UsageError(
                f"{name_of(self._sample) or 'sample'} returned shape {shapes[0]}, but the law's own draws "
                f"have shape {shapes[1]}. Give the two the same dimension and layout."
            ) from None
