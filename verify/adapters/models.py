"""Recognises what `verify.posterior` was given in place of a step, a prior and a simulator."""

import inspect
import sys
from typing import Any

from verify.adapters.chains import Fit
from verify.core.arguments import show
from verify.core.errors import UsageError


def as_fit(model: Any) -> Fit:
    """A bare model gets the kernels that its library would choose."""
    if isinstance(model, Fit):
        return model
    # Whoever wrote a model has imported its library.
    if "pymc" in sys.modules and isinstance(model, sys.modules["pymc"].Model):
        from verify.adapters import pymc_steps

        return pymc_steps.fit(model)
    if "numpyro" in sys.modules and callable(model) and "rng" not in inspect.signature(model).parameters:
        from verify.adapters import numpyro_kernels

        return numpyro_kernels.fit(model)
    raise UsageError(
        f"{show(model)} needs `prior` and `simulate`. Only a PyMC or NumPyro model brings its own, "
        "as it is or through verify.adapters.pymc(step, model) or verify.adapters.numpyro(kernel, model)."
    )
