"""The features of an ensemble of walkers."""

import math

import numpy as np

from verify.core import Array
from verify.statistical.paired.features import Feature, FeatureMap, StateFeatures
from verify.statistical.paired.normal_scores import LIMIT, Standardised
from verify.statistical.paired.observables import Observations
from verify.statistical.priors import ENSEMBLE


class EnsembleFeatures(FeatureMap):
    """Sums over walkers. Their means pool the walkers, and their spreads show walkers moving together.

    Observations hold the walkers of each ensemble in consecutive columns.
    """

    def __init__(self, pilot: Observations, walkers: int) -> None:
        self._walker = walker = StateFeatures(pilot)
        self._walkers = walkers
        self.dimension, self.joint = walker.dimension, walker.joint
        self.magnification, self.varies = walker.magnification * walkers**0.5, walker.varies
        single = ENSEMBLE["single walkers"].times(1 / walkers)
        self.features = [
            *(
                Feature(f"the walkers' average of {each.name}", ENSEMBLE["average"].times(each.prior.weight))
                for each in walker.features
            ),
            *(
                Feature(
                    f"the walkers' spread in {each.name}", ENSEMBLE["spread"].times(math.prod(each.prior))
                )
                for each in walker.features
            ),
            Feature("the likeness of different walkers", ENSEMBLE["likeness"]),
            Feature("the likeness of neighbouring walkers", ENSEMBLE["likeness of neighbours"]),
            Feature("the likeness of matching walkers in the two halves", ENSEMBLE["likeness of halves"]),
            *(Feature(f"the distance of walker {index} from the centre", single) for index in range(walkers)),
            *(Feature(f"the position of walker {index}", single) for index in range(walkers)),
        ]
        self._standardised = Standardised(self._pool(pilot))
        scale = self._standardised.scale
        self.shift_response = walker.shift_response * walkers / scale[: self.dimension]
        self.jumps = np.minimum(walker.jumps / scale[: self.dimension], LIMIT)
        if walker.common:
            self.common = walker.common[0], walker.common[1] * walkers**0.5

    def _pool(self, observations: Observations) -> Array:
        scores = self._walker.scores(observations)
        scores = scores.reshape(len(scores), -1, self._walkers)
        white, half = scores[self.joint], self._walkers // 2
        totals, radii = scores.sum(axis=2), (white**2).sum(axis=0)
        return np.vstack(
            [
                totals,
                (scores**2).sum(axis=2),
                (totals[self.joint] ** 2).sum(axis=0) - radii.sum(axis=1),
                np.einsum("jnw,jnw->n", white[..., 1:], white[..., :-1]),
                np.einsum("jnw,jnw->n", white[..., :half], white[..., -half:]),
                radii.T,
                white.sum(axis=0).T,
            ]
        )

    def scores(self, observations: Observations) -> Array:
        return self._standardised(self._pool(observations))
