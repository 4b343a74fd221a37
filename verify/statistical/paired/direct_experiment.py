"""The paired experiment on a direct sampler, with the tests on whole calls beside it."""

import math

import numpy as np

from verify.core import states
from verify.core.finding import Finding
from verify.statistical.binned.tolerance import ATOM
from verify.statistical.dependence import Call, Dependence
from verify.statistical.dependence.coarseness import Coarseness
from verify.statistical.dependence.replacement import Replacement
from verify.statistical.dependence.underdispersion import Underdispersion
from verify.statistical.paired.experiment import PairedExperiment
from verify.statistical.paired.transitions import Pairs

_MOST_COORDINATES = 16  # each is sorted in every call, and these faults seldom spare any


class DirectExperiment(PairedExperiment):
    """Each batch must be one call of the sampler, beside exact draws."""

    _dependence: Dependence

    def _start(self, batch: Pairs) -> None:
        names = states.coordinate_names(batch.end)
        self._watched = slice(None, None, math.ceil(len(names) / _MOST_COORDINATES))
        own = names[self._watched]
        # Two draws collide in a sum with unrelated weights only if they are equal throughout.
        self._mixture = np.cos(np.arange(len(names)))
        watched = [*own, "a weighted sum of the coordinates"] if len(names) > 1 else own
        coarseness = Coarseness(own, states.precision(batch.end), ATOM)
        self._dependence = Dependence(Underdispersion(watched), Replacement(watched), coarseness)

    def observe(self, batch: Pairs) -> None:
        super().observe(batch)
        if not hasattr(self, "_dependence"):
            self._start(batch)
        drawn = states.coordinates(batch.end)
        values = drawn[self._watched]
        if len(drawn) > 1:
            # A matrix product could round a draw differently in different places.
            with np.errstate(all="ignore"):
                values = np.vstack([values, (drawn * self._mixture[:, None]).sum(axis=0)])
        self._dependence.observe(
            Call(values, np.sort(values), states.coordinates(batch.start)[self._watched])
        )

    def log_evidence(self) -> float:
        return self._dependence.log_evidence(super().log_evidence())

    def is_suspicious(self, progress: float) -> bool:
        return super().is_suspicious(progress) or self._dependence.is_suspicious(progress)

    def has_fault_in_sight(self) -> bool:
        return super().has_fault_in_sight() or self._dependence.has_fault_in_sight()

    def explain_failure(self, alpha: float) -> Finding:
        return self._dependence.explain(super().log_evidence()) or super().explain_failure(alpha)
