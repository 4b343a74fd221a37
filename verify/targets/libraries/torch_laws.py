"""torch's distributions."""

import numpy as np
import torch

from verify.compat.distribution_names import without_validation
from verify.core import Array, states
from verify.targets.libraries import constraints
from verify.targets.libraries.law import LibraryLaw
from verify.targets.libraries.seeds import global_seeds


class TorchLaw(LibraryLaw):
    def __init__(self, law: torch.distributions.Distribution) -> None:
        self._law = without_validation(law, torch.distributions.Distribution)
        super().__init__(
            constraints.describe(law), constraints.space_of(law), is_discrete=constraints.is_discrete(law)
        )

    def _draw(self, rng: np.random.Generator, n: int) -> Array:
        with global_seeds(rng):
            return states.as_array(self._law.sample((n,)), self._name)

    def _feasible(self) -> Array:
        zeros = torch.zeros(self._law.batch_shape + self._law.event_shape)
        try:
            onto = torch.distributions.transform_to(self._law.support)
        except NotImplementedError:  # it is discrete, or states no support
            return (zeros + getattr(constraints.support_of(self._law), "lower_bound", 0)).numpy()
        return onto(torch.zeros(onto.inverse_shape(zeros.shape))).numpy()

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def _log_probs(self, x: Array) -> Array:
        points = torch.tensor(x)
        outside = ~constraints.is_in_support(self._law, points)
        points[outside] = torch.tensor(self._example)  # some laws index a table with the point
        terms = self._law.log_prob(points).reshape(len(x), -1)
        return terms.masked_fill(outside[:, None], -np.inf).numpy()


adapt = TorchLaw
