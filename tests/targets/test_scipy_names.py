"""A change to scipy's private names costs at most one feature, and says so."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import find
from scipy import stats

import verify
from verify.compat import scipy_names
from verify.suite.audit import scipy_cases
from verify.targets.laws import as_target


def test_checks_work_after_scipy_renames_its_private_classes():
    script = """
import sys, types
from scipy import stats
for module, name in [
    (stats._distn_infrastructure, "rv_sample"),
    (stats._distribution_infrastructure, "DiscreteDistribution"),
    (stats._distribution_infrastructure, "_ProbabilityDistribution"),
    (stats._multivariate, "multi_rv_frozen"),
    (stats._multivariate, "multi_rv_generic"),
]:
    # scipy's own code goes on using the old name, which only an import no longer finds.
    hidden = types.ModuleType(module.__name__)
    vars(hidden).update({key: value for key, value in vars(sys.modules[module.__name__]).items() if key != name})
    sys.modules[module.__name__] = hidden
    getattr(module, name).__name__ = "renamed"

import verify
from verify.targets.laws import as_target
table = stats.rv_discrete(values=([1, 4], [0.25, 0.75]))
for law in (stats.gamma(3), table, stats.Binomial(n=5, p=0.3), stats.dirichlet([1, 2])):
    verify.distribution(as_target(law).sample, law, draws=1000, seed=1)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_private_module_of_scipy_is_named():
    for path in Path(verify.__file__).parent.rglob("*.py"):
        assert not re.search(r"\b(scipy[\w.]*|stats)\._[a-z]", path.read_text()), path


def test_a_renamed_multivariate_law_is_refused_alone():
    law = stats.dirichlet([1, 2])
    law.__class__ = type("FrozenDirichlet", (type(law),), {"__module__": type(law).__module__})
    with pytest.raises(verify.UsageError, match=r"scipy \S+ has changed .*FrozenDirichlet.*older scipy"):
        as_target(law)
    as_target(stats.multinomial(3, [0.5, 0.5]))


def test_a_renamed_formula_costs_only_make_distribution(monkeypatch):
    law = stats.make_distribution(stats.gamma)(a=3.0)
    assert scipy_names.is_scipys_own(law)
    for base in type(law).__mro__:
        if "_pdf_formula" in vars(base):
            monkeypatch.delattr(base, "_pdf_formula")
    with pytest.raises(verify.UsageError, match=r"_pdf_formula.*make_distribution"):
        scipy_names.is_scipys_own(law)
    assert scipy_names.is_scipys_own(stats.Normal())


def test_undeclared_domains_cost_only_that_case_of_the_audit(monkeypatch):
    monkeypatch.delattr(type(stats.gamma), "_shape_info")
    case = scipy_cases._case("gamma", stats.gamma)
    with pytest.raises(verify.UsageError, match=r"_shape_info.*audit"):
        find(case.parameters, bool)
