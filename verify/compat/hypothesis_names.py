"""What `for_all` needs of Hypothesis and cannot get by a public name. Nothing else depends on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

import hypothesis
from hypothesis import Verbosity, settings

try:
    from hypothesis._settings import local_settings
    from hypothesis.control import current_build_context
    from hypothesis.core import encode_failure
    from hypothesis.internal.conjecture import providers
    from hypothesis.internal.conjecture.providers import CONSTANTS_CACHE, _get_local_constants  # noqa: F401
    from hypothesis.internal.constants_ast import Constants
    from hypothesis.reporting import with_reporter
except ImportError as error:
    raise ImportError(
        f"verify.for_all does not work with Hypothesis {hypothesis.__version__}: {error}. Upgrade sampler-verify "
        "or install an earlier Hypothesis. The checks themselves still work, also under a plain @given."
    ) from error

_SETTINGS, _EXAMPLES = "_hypothesis_internal_use_settings", "hypothesis_explicit_examples"
Test = Callable[..., None]


def settings_of(test: Test) -> settings | None:
    return getattr(test, _SETTINGS, None)


def replace_settings(test: Test, new: settings) -> None:
    setattr(test, _SETTINGS, new)


def copy_examples(source: Test, test: Test) -> None:
    setattr(test, _EXAMPLES, getattr(source, _EXAMPLES, []))


def mark_as_given(test: Test) -> None:
    """Hypothesis's pytest plugin refuses @settings and @example on any other test."""
    vars(test).update(is_hypothesis_test=True, hypothesis=SimpleNamespace(inner_test=test))


def current_choices() -> tuple[int, str]:
    """How many choices built this example, and their text for `reproduce_failure`. An explicit one has none."""
    choices = current_build_context().data.choices
    return len(choices), encode_failure(choices).decode() if choices else ""


@contextmanager
def collecting_notes(notes: list[str]) -> Iterator[None]:
    """`hypothesis.note` speaks only when the final example is run again, which `for_all` does not do."""
    speaking = settings(verbosity=Verbosity.normal)
    with (
        mock.patch.object(current_build_context(), "is_final", True),
        local_settings(speaking),
        with_reporter(lambda note: notes.append(str(note))),
    ):
        yield


def without_local_constants() -> Any:
    """Hypothesis also draws the numbers in every imported module, so a seed would depend on what was collected."""
    return mock.patch.multiple(providers, _get_local_constants=Constants, CONSTANTS_CACHE={})
