"""The paired experiment on a direct sampler, with the tests on whole calls beside it."""

import math

import numpy as np

from verify.core import Finding, states
from verify.statistical.dependence.coarseness import Coarseness
from verify.statistical.dependence.eprocess import Call, WithWholeCalls
from verify.statistical.dependence.replacement import Replacement
from verify.statistical.dependence.underdispersion import Underdispersion
from verify.statistical.paired.experiment import PairedExperiment
from verify.statistical.paired.transitions import Pairs

_MOST_COORDINATES = 16  # each is sorted in every call, and these faults seldom spare any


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
            self.comparison, Underdispersion(tested), Replacement(tested), coarseness
        )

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
