"""The distributions of torch, NumPyro and PyMC as laws."""

import importlib
import sys

_BASE_CLASSES = {
    "torch_laws": ("torch.distributions", "Distribution"),
    "numpyro_laws": ("numpyro.distributions", "Distribution"),
    "pymc_laws": ("pytensor.tensor", "TensorVariable"),
}


def from_library(law: object) -> object:
    """A library's distribution as a `Target`, or as a `Density` if it has no sampler. Anything else stays."""
    for ours, (theirs, name) in _BASE_CLASSES.items():
        # Whoever holds a distribution has imported its library.
        if isinstance(law, getattr(sys.modules.get(theirs), name, ())):
            return importlib.import_module(f"{__name__}.{ours}").adapt(law).as_law()
    return law
