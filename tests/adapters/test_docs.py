"""The examples of docs/libraries.md, which become this module's tests, and those of `help()`."""

import doctest
import inspect
import re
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

exec(compile("\n".join(EXAMPLES), f"<{PAGE.name}>", "exec"))


def test_each_library_has_an_example():
    assert {"test_emcee", "test_blackjax", "test_numpyro", "test_pymc"} <= globals().keys()


@pytest.mark.parametrize("name", adapters.__all__)
def test_help_gives_every_argument_and_an_example_that_runs(name):
    if name == "torch_generator":
        pytest.importorskip("torch")
    function = getattr(adapters, name)
    text = inspect.getdoc(function)
    for argument in inspect.signature(function).parameters:
        assert re.search(rf"^{argument}( : .*)?$", text, re.MULTILINE)
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, None))
    assert outcome.attempted
    assert not outcome.failed
