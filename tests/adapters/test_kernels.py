"""The verdict on each library's main kernels, and on its known faults beside their controls."""

from importlib.metadata import version

import pytest
from packaging.version import Version

import verify
from tests.adapters import catalogue

CORRECT = {
    "emcee": ["StretchMove", "DEMove", "WalkMove", "KDEMove", "GaussianMove sequential", "mixture"],
    "blackjax": ["random walk", "mala", "hmc", "nuts", "barker", "ghmc scaled"],
    "numpyro": ["HMC", "NUTS", "AIES StretchMove", "BarkerMH on a model", "DiscreteHMCGibbs"],
    "pymc": ["Metropolis", "Slice", "NUTS", "Slice on a model", "CategoricalGibbsMetropolis"],
}
FAULTY = {
    "emcee": ["DESnookerMove", "GaussianMove full"],
    "pymc": ["Metropolis dense", "CategoricalGibbsMetropolis proportional"],
}
# A later release may have fixed them, as emcee's main branch has.
LAST_SEEN_IN = {"emcee": "3.1.6", "pymc": "6.5.1"}


def cases(names):
    return [(library, name) for library in names for name in names[library]]


def run(library, name):
    return getattr(catalogue, f"{library}_checks")()[name](seed=1)


@pytest.mark.parametrize(("library", "name"), cases(CORRECT))
def test_a_correct_kernel_passes(library, name):
    assert run(library, name).moves > 0


@pytest.mark.parametrize(("library", "name"), cases(FAULTY))
def test_a_faulty_kernel_fails_and_its_control_passes(library, name):
    assert run(library, f"{name} control").passed
    if Version(version(library)) <= Version(LAST_SEEN_IN[library]):
        with pytest.raises(verify.Failure, match="does not"):
            run(library, name)


def test_unadjusted_langevin_fails():
    with pytest.raises(verify.Failure, match="does not leave its target invariant"):
        run("blackjax", "unadjusted Langevin")
