"""The paired experiment on a direct sampler, with the tests on whole calls beside it."""

import math

import numpy as np

from verify.core import Finding, states
from verify.evalues.eprocess import EProcess
from verify.statistical.dependence.coarseness import Coarseness
from verify.statistical.dependence.eprocess import Call, WithWholeCalls
from verify.statistical.dependence.replacement import Replacement
from verify.statistical.dependence.underdispersion import Underdispersion
from verify.statistical.paired.experiment import NullHypothesis, PairedExperiment
from verify.statistical.paired.independence import independence_statistics
from verify.statistical.paired.transitions import Pairs

_MOST_COORDINATES = 16  # each is sorted in every call, and these faults seldom spare any

FOLLOWS = NullHypothesis(
    holds="the draws are independent and follow the law",
    fails="the draws do not follow the law",
    hint="Often caused by: a variance used as a scale, a transposed factor, or parameters in another order.",
    discrete_hint="Often caused by: a range that is off by one, wrong weights, or states that can be reached in "
    "more ways than others.",
    further=independence_statistics,
    further_fails="the draws are not independent",
    further_hint="Often caused by: a fixed seed in place of rng, one Markov chain, an atom, or coarse rounding.",
    further_sides=("in the sampler's draws", "in the target's"),
    symmetric=True,
)


class DirectExperiment(PairedExperiment):
    """Each batch must be one call of the sampler, beside exact draws."""

    eprocess: WithWholeCalls

    def _start(self, batch: Pairs) -> None:
        super()._start(batch)
        names = states.coordinate_names(batch.end)
        self._chosen = slice(None, None, math.ceil(len(names) / _MOST_COORDINATES))
        own = names[self._chosen]
        # Two draws collide in a sum with unrelated weights only if they are equal throughout.
        self._mixture = np.cos(np.arange(len(names)))
        tested = [*own, "a weighted sum of the coordinates"] if len(names) > 1 else own
        coarseness = Coarseness(own, states.precision(batch.end), self.pilot.tolerance.atom)
        self.eprocess = WithWholeCalls(
            self._on_rows(), Underdispersion(tested), Replacement(tested), coarseness
        )

    def _on_rows(self) -> EProcess:
        return self.comparison

    def observe(self, batch: Pairs) -> None:
        super().observe(batch)
        drawn = states.coordinates(batch.end)
        values = drawn[self._chosen]
        if len(drawn) > 1:
            # A matrix product could round a draw differently in different places.
            values = np.vstack([values, (drawn * self._mixture[:, None]).sum(axis=0)])
        self.eprocess.observe(Call(values, np.sort(values), states.coordinates(batch.start)[self._chosen]))

    def explain_failure(self, alpha: float) -> Finding:
        return self.eprocess.explain() or super().explain_failure(alpha)
