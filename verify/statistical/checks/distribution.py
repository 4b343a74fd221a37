"""Are the draws independent, and do they follow the law?"""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from verify.core import Batch, Result, UsageError, name_of, states
from verify.core.arguments import require_function
from verify.core.decimals import Grid
from verify.densities.density import Density
from verify.statistical import driver
from verify.statistical.binned.categorical import CategoricalExperiment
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
from verify.statistical.stored.draws import is_stored
from verify.statistical.stored.reduction import Reduction
from verify.statistical.summaries.reader import Features
from verify.targets.laws import as_target, is_univariate
from verify.targets.table import Table
from verify.targets.target import Target
from verify.targets.univariate import as_law, unordered

Sampler = Callable[[np.random.Generator, int], Any]


@driver.documented_check
def distribution(
    sample: Sampler | ArrayLike | PathLike[str],
    law: Any,
    *,
    statistics: Statistics = None,
    features: Features = None,
    digits: int | str | None = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that `sample(rng, n)` gives `n` independent draws from `law`.

    Draws from a dict or a one-dimensional scipy law are counted in bins of known probability. Any other draw
    is paired with an exact one, or for a `Density` with its successor under a Metropolis step. The two are
    exchangeable, so the difference of any statistic between them is symmetric about 0.

    sample: It returns an array or a dict of arrays with `n` rows, or a list of `n` objects. Or stored draws:
        an array, a data frame, or the path of a `.npy` or text file. Each row is used once.
    law: A `Density`, a `Target`, a dict from outcome to probability, stored draws, or a distribution of scipy,
        torch, NumPyro or PyMC.
    digits: The draws were rounded: to a format such as "%.4f" or "%g", or to this many decimals, or to this
        many significant digits if that is what they keep to. A text file shows its own.

    >>> import scipy.stats, verify
    >>> verify.distribution(lambda rng, n: rng.gamma(3, size=n), scipy.stats.gamma(3)).passed
    True
    """
    __tracebackhide__ = True
    if not is_stored(sample):
        require_function("sample", sample, "rng", "n")  # type: ignore[arg-type]
    if not (is_stored(law) or isinstance(law, Density)):
        target = as_target(law)
        law = law if is_univariate(law) else target

    def design(
        sample: Sampler, law: Any, grid: Grid | None, rng: np.random.Generator, draws: int | None
    ) -> Experiment:
        if isinstance(law, Density):
            return DensityExperiment(
                FOLLOWS_DENSITY,
                sample,
                law,
                statistics,
                rng,
                draws,
                features=features,
                batch_size=options.get("batch_size"),
            )
        return design_for(sample, law, statistics, features, grid)(rng, draws)

    reduction = Reduction(sample, law, digits, design, options.get("batch_size"))
    if reduction.stored:
        options["workers"] = None  # rows are handed out in order
    return driver.run("distribution", reduction.design, reduction.names, reduction.review, **options)


def design_for(
    sample: Sampler, law: Any, statistics: Statistics, features: Features = None, grid: Grid | None = None
) -> driver.Design:
    target = as_target(unordered(law) or law) if features is None else as_target(law)

    def exact(rng: np.random.Generator, n: int) -> Batch:
        drawn = target.sample(rng, n).ravel()
        with np.errstate(all="ignore"):
            return grid.round(drawn) if grid else drawn

    def design(rng: np.random.Generator, draws: int | None) -> Experiment:
        if features is not None and grid:
            return design_for(sample, Target(exact), statistics, features)(rng, draws)
        table = target if isinstance(target, Table) else None
        if features is not None or not (table or is_univariate(law)):
            observables = Observables(target.log_density, statistics)
            return DirectExperiment(FOLLOWS, _DirectDraws(sample, target, features), observables, rng, draws)
        counted = (
            CategoricalExperiment(sample, table)
            if table
            else BinnedExperiment(sample, replace(as_law(law), grid=grid))
        )
        if statistics is None:
            return counted
        numbers = _DirectDraws(sample, table or Target(exact))
        paired = PairedExperiment(FOLLOWS, numbers, Observables(None, statistics), rng, draws)
        return Combined(
            counted, paired, lambda rng, batch: numbers.beside(rng, batch.draws, len(batch.draws))
        )

    return design


class _DirectDraws(Transitions):
    """A sampler seen as a kernel that ignores where it starts."""

    def __init__(self, sample: Sampler, target: Target, features: Features = None) -> None:
        super().__init__(sample, target, steps=1, features=features)
        self._sample = sample
        # With no density, the law is most likely another sampler, and as slow as this one.
        self.start_is_costly = target.log_density is None

    def __call__(self, rng: np.random.Generator, rows: int, call_size: int | None = None) -> Pairs:
        recording = RecordingGenerator(rng.bit_generator, rows, NORMALS)
        return self.beside(rng, self._sample(recording, rows), rows, recording)

    def _path(self, rng: np.random.Generator, start: Batch, *given: Batch) -> list[Batch]:
        return [self._laid_out(self._sample(rng, states.length(start)), start)]

    def beside(
        self, rng: np.random.Generator, drawn: Any, rows: int, recording: RecordingGenerator | None = None
    ) -> Pairs:
        drawn = self.reader.read(lambda _: self.by_name(drawn), rows, "sample")
        exact = self.exact_draws(rng, rows)
        return Pairs.of(
            exact, self._summarised(self._laid_out(drawn, states.original(exact))), None, recording
        )

    def _laid_out(self, drawn: Any, exact: Batch) -> Batch:
        try:
            return states.as_batch_like(self.by_name(drawn), exact, "sample")
        except UsageError:
            shapes = [
                states.map_arrays(lambda part: getattr(part, "shape", "a list"), batch)
                for batch in (drawn, exact)
            ]
            raise UsageError(
                f"{name_of(self._sample) or 'sample'} returned shape {shapes[0]}, but the law's own draws "
                f"have shape {shapes[1]}. Give the two the same dimension and layout."
            ) from None
