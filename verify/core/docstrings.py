"""Completes the `help()` of public names, so that what many of them share is written once."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from verify.core.result import Result

_Public = TypeVar("_Public", bound=Callable[..., Any])
_ARGUMENT = re.compile(r"^(\w+): (.*(?:\n    .*)*)\n?", re.MULTILINE)
_OUTCOMES = """Returns
-------
Result
    A pass, with what it shows. Anything else is raised: `Failure`, `Undecided`, or `UsageError` for a wrong call.
"""


def documented(example: str = "", arguments: str = "", /, **shared: str) -> Callable[[_Public], _Public]:
    """Lay a docstring out in numpydoc's sections.

    Each argument is described by a line "name: text" or else by `shared`. A doctest that ends the docstring
    takes the place of the template `example`.
    """

    def complete(public: _Public) -> _Public:
        text, prompt, rest = inspect.cleandoc(public.__doc__ or "").partition(">>>")
        described, signature = shared | dict(_ARGUMENT.findall(text)), inspect.signature(public)
        lines = [_ARGUMENT.sub("", text).strip(), "", "Parameters", "----------"]
        for name, parameter in signature.parameters.items():
            # Unpack[SomeTypedDict] stands for its keys.
            names = get_args(parameter.annotation)[0].__annotations__ if name == "options" else [name]
            lines += [f"{each}\n    {described[each]}" for each in names]
        lines += ["", *[_OUTCOMES] * (signature.return_annotation is Result), "Examples", "--------"]
        public.__doc__ = "\n".join(
            [*lines, prompt + rest or example.format(name=public.__name__, arguments=arguments)]
        )
        return public

    return complete
