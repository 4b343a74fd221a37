"""The audit of the libraries that are installed. It passes when each class is right outside its known defects."""

from dataclasses import replace
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

import pytest

import verify
from verify.suite.audit.case import Case
from verify.suite.audit.libraries.calls import ConstructorCall
from verify.suite.audit.libraries.library import DistributionDefect, Library, always, constant_only
from verify.targets.laws import as_target
from verify.targets.target import Target

LIBRARIES: dict[str, Library] = {
    name: import_module(f"verify.suite.audit.libraries.{name}_cases").LIBRARY
    for name in ("torch", "numpyro", "pymc")
    if find_spec(name)
}
CASES = {case.name: case for library in LIBRARIES.values() for case in library.cases()}
DEFECTS = [defect for library in LIBRARIES.values() for defect in library.defects]
_ALWAYS_WRONG = {defect.case for defect in DEFECTS if defect.region is always}
_UNNORMALIZED = {defect.case for defect in DEFECTS if defect.region is constant_only}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")


def _without_wrong_constant(case: Case) -> Case:
    def law(call: ConstructorCall) -> Target:
        target = as_target(case.law(call))
        assert target.density
        target.density.normalized = False
        return target

    return replace(case, law=law) if case.name in _UNNORMALIZED else case


@pytest.mark.parametrize("name", [name for name in CASES if name not in _ALWAYS_WRONG])
def test_distribution(name: str) -> None:
    _without_wrong_constant(CASES[name]).sweep(DEFECTS)


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect.case)
def test_known_defect(defect: DistributionDefect) -> None:
    """Quadrature or an exact moment confirms it, and `self_consistency` does not pass it."""
    case = CASES[defect.case]
    seen = float(defect.measure(case.law(*defect.example)))
    found = f"{defect.quantity} is {seen:.4g} and should be {defect.exact:.4g}"
    if defect.region is not constant_only:
        case = _without_wrong_constant(case)
    others = () if defect.region is always else (verify.Undecided,)
    case.expect(defect, not abs(seen - defect.exact) <= defect.error, found, *others)


@pytest.mark.parametrize("library", LIBRARIES.values(), ids=list(LIBRARIES))
def test_coverage(library: Library, capsys: pytest.CaptureFixture[str]) -> None:
    """A class that is wrong at all parameters counts, since `test_known_defect` requires the check to fail on it."""
    names, total = {case.name for case in library.cases()}, len(library.classes)
    with capsys.disabled():
        print(
            f"\n{library.name} {version(library.name)}: {len(names)} of {total} classes are checked, "
            f"{len(names & _ALWAYS_WRONG)} of them only at a known defect."
        )
    assert len(names) >= 0.9 * total, library.left_out
