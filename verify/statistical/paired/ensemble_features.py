"""The quantities watched in an ensemble of walkers."""

import numpy as np

from verify.statistical.paired.features import Quantity, StateView, View
from verify.statistical.paired.normal_scores import LIMIT, Floats, Standardised
from verify.statistical.paired.readings import Readings


class EnsembleView(View):
    """Sums over walkers. Their means pool the walkers, and their spreads show walkers moving together.

    Readings hold the walkers of each ensemble in consecutive columns.
    """

    def __init__(self, pilot: Readings, walkers: int) -> None:
        self._walker = walker = StateView(pilot)
        self._walkers = walkers
        self.dimension, self.joint = walker.dimension, walker.joint
        self.magnification, self.varies = walker.magnification * walkers**0.5, walker.varies
        self.quantities = [
            *(
                Quantity(f"the walkers' average of {each.name}", each.weight, 0.3)
                for each in walker.quantities
            ),
            *(
                Quantity(f"the walkers' spread in {each.name}", each.weight * each.spread_share, 0.1)
                for each in walker.quantities
            ),
            Quantity("the likeness of different walkers", 0.2, 0.05),
            Quantity("the likeness of neighbouring walkers", 0.03, 0.05),
            Quantity("the likeness of matching walkers in the two halves", 0.02, 0.05),
            *(
                Quantity(f"the distance of walker {index} from the centre", 0.04 / walkers)
                for index in range(walkers)
            ),
            *(Quantity(f"the position of walker {index}", 0.04 / walkers) for index in range(walkers)),
        ]
        self._standardised = Standardised(self._pool(pilot))
        scale = self._standardised.scale
        self.shift_response = walker.shift_response * walkers / scale[: self.dimension]
        self.jumps = np.minimum(walker.jumps / scale[: self.dimension], LIMIT)
        if walker.common:
            self.common = walker.common[0], walker.common[1] * walkers**0.5

    def _pool(self, readings: Readings) -> Floats:
        scores = self._walker.scores(readings)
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

    def scores(self, readings: Readings) -> Floats:
        return self._standardised(self._pool(readings))
