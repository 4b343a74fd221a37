"""Are the draws independent, and do they follow the law?"""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from verify.core import Batch, Result, UsageError, name_of, states
from verify.core.arguments import require_function
from verify.statistical import driver
from verify.statistical.binned.experiment import BinnedExperiment
from verify.statistical.combined import Combined
from verify.statistical.experiment import Experiment
from verify.statistical.paired.direct_experiment import DirectExperiment
from verify.statistical.paired.experiment import NullHypothesis, PairedExperiment
from verify.statistical.paired.independence import independence_statistics
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.recorded_normals import NORMALS
from verify.statistical.paired.transitions import Pairs, Transitions
from verify.statistical.recording import RecordingGenerator
from verify.targets.laws import as_target, is_univariate
from verify.targets.target import Target
from verify.targets.univariate import as_law

Sampler = Callable[[np.random.Generator, int], Any]

_FOLLOWS = NullHypothesis(
    holds="the draws are independent and follow the law",
    fails="the draws do not follow the law",
    hint="Often caused by: a variance used as a scale, a transposed factor, or parameters in another order.",
    further=independence_statistics,
    further_fails="the draws are not independent",
    further_hint="Often caused by: a fixed seed in place of rng, one Markov chain, an atom, or coarse rounding.",
    further_sides=("in the sampler's draws", "in the target's"),
    symmetric=True,
)


@driver.documented_check
def distribution(
    sample: Sampler, law: Any, *, statistics: Statistics = None, **options: Unpack[driver.Options]
) -> Result:
    """Check that `sample(rng, n)` gives `n` independent draws from `law`.

    Draws from a one-dimensional scipy law are counted in bins of known probability. Any other draw is
    paired with an exact one: the two are exchangeable, so the difference of any statistic between them
    is symmetric about 0.

    sample: It returns an array, or a dict of arrays, with `n` rows.
    law: Target, or a scipy law.

    >>> import scipy.stats, verify
    >>> verify.distribution(lambda rng, n: rng.gamma(3, size=n), scipy.stats.gamma(3)).passed
    True
    """
    __tracebackhide__ = True
    require_function("sample", sample, "rng", "n")
    return driver.run("distribution", design_for(sample, law, statistics), **options)


def design_for(sample: Sampler, law: Any, statistics: Statistics) -> driver.Design:
    target = as_target(law)

    def design(rng: np.random.Generator, draws: int | None) -> Experiment:
        if not is_univariate(law):
            observables = Observables(target.log_density, statistics)
            return DirectExperiment(_FOLLOWS, _DirectDraws(sample, target), observables, rng, draws)
        counted = BinnedExperiment(sample, as_law(law))
        if statistics is None:
            return counted
        numbers = _DirectDraws(sample, Target(lambda rng, n: target.sample(rng, n).ravel()))
        paired = PairedExperiment(_FOLLOWS, numbers, Observables(None, statistics), rng, draws)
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
