"""The examples of docs/libraries.md, which become this module's tests."""

import re
from importlib.util import find_spec
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "libraries.md"

EXAMPLES = [
    example
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    if "import torch" not in example or find_spec("torch")
]

exec(compile("\n".join(EXAMPLES), f"<{PAGE.name}>", "exec"))


def test_each_library_has_an_example():
    assert {"test_emcee", "test_blackjax", "test_numpyro", "test_pymc"} <= globals().keys()
