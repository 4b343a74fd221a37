"""The examples of docs/libraries.md, which become this module's tests, and those of docs/audit.md and `help()`."""

import doctest
import inspect
import re
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

from verify import adapters

PAGE = Path(__file__).parents[2] / "docs" / "libraries.md"

EXAMPLES = [
    example
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    if "import torch" not in example or find_spec("torch")
]

# Each example under a heading of the audit, and the versions that have those defects.
DEFECTS = dict(
    re.findall(
        r"### ([^\n]*)\n(?:(?!\n#).)*?```pycon\n(.*?)```", PAGE.with_name("audit.md").read_text(), re.DOTALL
    )
)
AUDITED = {"torch": "2.13.", "numpyro": "0.22.", "pymc": "5.28.", "emcee": "3.1.6"}

exec(compile("\n".join(EXAMPLES), f"<{PAGE.name}>", "exec"))


def test_each_library_has_an_example():
    assert {"test_emcee", "test_blackjax", "test_numpyro", "test_pymc"} <= globals().keys()


def require_doctest(text, name):
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, None))
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("heading", DEFECTS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_defect_shows_as_the_audit_says(heading):
    library = heading.split()[0].lower()
    if not (find_spec(library) and version(library).startswith(AUDITED[library])):
        pytest.skip(f"the audit is of another version of {library}")
    require_doctest(DEFECTS[heading], heading)


def test_every_example_of_the_audit_is_run():
    assert len(DEFECTS) == PAGE.with_name("audit.md").read_text().count("```pycon")


@pytest.mark.parametrize("name", adapters.__all__)
def test_help_gives_every_argument_and_an_example_that_runs(name):
    if name == "torch_generator":
        pytest.importorskip("torch")
    function = getattr(adapters, name)
    text = inspect.getdoc(function)
    for argument in inspect.signature(function).parameters:
        assert re.search(rf"^{argument}( : .*)?$", text, re.MULTILINE)
    require_doctest(text, name)
