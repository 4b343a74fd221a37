"""`help()` on every public name gives each argument, and an example that runs."""

import doctest
import inspect
import re

import pytest

import verify
from verify.statistical.driver import Options
from verify.targets import parameters

PUBLIC = {
    f"{module.__name__}.{name}": value
    for module in (verify, verify.exact, verify.targets, parameters, verify.adapters)
    for name in module.__all__
    if not inspect.ismodule(value := getattr(module, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_help_describes_each_argument(name):
    value = PUBLIC[name]
    arguments = set() if value is verify.UsageError else set(inspect.signature(value).parameters)
    if getattr(value, "__module__", "").startswith(("verify.statistical", "verify.consistency")):
        arguments = arguments - {"options"} | set(Options.__annotations__)
    headings = re.findall(r"^([*\w]+(?:, [*\w]+)*)(?: : .*)?$", inspect.getdoc(value), re.MULTILINE)
    assert arguments <= set(re.findall(r"\w+", " ".join(headings)))


@pytest.mark.parametrize("name", [name for name in PUBLIC if ".adapters." not in name])
def test_the_example_in_help_runs(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed
