"""The posterior density of a PyMC model."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob import conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import rewrite_pregrad

from verify.adapters.model_density import START_ATTEMPTS, ModelDensity, Values
from verify.core import Array
from verify.densities.density import Density
from verify.targets.libraries.pymc_laws import OverRows, space_of


def adapt(model: Any) -> Density:
    usual = make_initial_point_fn(model=model, return_transformed=False)(0)
    usual = {each.name: np.asarray(usual[each.name], each.dtype) for each in model.free_RVs}

    def starts() -> Any:
        yield usual
        jittered = make_initial_point_fn(
            model=model, jitter_rvs=set(model.free_RVs), return_transformed=False
        )
        yield from map(jittered, range(1, START_ATTEMPTS))

    return PyMCDensity(model, usual).as_density(model.name, starts())


class PyMCDensity(ModelDensity):
    def __init__(self, model: Any, example: Values) -> None:
        super().__init__(example, {each.name: space_of(each) for each in model.free_RVs})
        free = {each: pt.tensor(dtype=each.dtype, shape=example[each.name].shape) for each in model.free_RVs}
        values = free | {each: model.rvs_to_values[each] for each in model.observed_RVs}
        # A transform may be all that states a constraint, as for ordered values.
        transforms = [(each, model.rvs_to_transforms[each]) for each in free]
        moved = [transform.forward(each, *each.owner.inputs) for each, transform in transforms if transform]
        logps = conditional_logp(values)
        terms = [*logps.values(), *replace_rvs_by_values(model.potentials, rvs_to_values=values)]
        total = pt.sum([term.sum() for term in terms])
        outside = pt.any(
            [pt.isnan(each).any() for each in replace_rvs_by_values(moved, rvs_to_values=values)]
        )
        inputs = list(free.values())
        self._total = OverRows(inputs, [pt.switch(outside, -np.inf, total)])
        discrete = [logps[each].sum() for each in inputs if np.dtype(each.dtype).kind != "f"]
        self._discrete = OverRows(inputs, [pt.sum(discrete)]) if discrete else None
        if self.has_grad:
            try:
                slopes = pt.grad(rewrite_pregrad(total.copy()), inputs, disconnected_inputs="ignore")
            except (NotImplementedError, pytensor.gradient.NullTypeGradError):
                self.has_grad = False
            else:
                shaped = [
                    pt.specify_shape(slope, x.type.shape) for slope, x in zip(slopes, inputs, strict=True)
                ]
                self._slopes = OverRows(inputs, shaped)

    def _log_densities(self, x: Values) -> Array:
        if self._discrete is None:
            return self._total(*x.values())[0]
        # An index that is out of range raises, and finding its row that way is slow.
        totals = self._discrete(*x.values())[0]
        if (inside := np.isfinite(totals)).any():
            totals[inside] = self._total(*(each[inside] for each in x.values()))[0]
        return totals

    def _gradients(self, x: Values) -> Values:
        return dict(zip(x, self._slopes(*x.values()), strict=True))
