"""Where tests run: seed their checks, and attach the results to pytest's reports."""

import functools
import json
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from verify import scope
from verify.errors import Failure, Undecided
from verify.plugin.recorder import ATTACHMENT, Recorder
from verify.plugin.replay import Replay
from verify.result import Result


class Scopes:
    def __init__(self, seed: int, replay: Replay, example: str | None, recorder: Recorder | None) -> None:
        self.seed = seed
        self.replay = replay
        self.example = example
        self.recorder = recorder
        self.file = functools.cache(replay.file)
        self.key = self.command = ""
        self.results: list[Result] = []

    def _scope(self, key: str) -> scope.Scope:
        return scope.Scope(
            self.seed, key, replay=self.command, example=self.example, record=self.results.append
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        names = _names(item)
        # Node ids change with rootdir and --pyargs. Namesakes in two folders share seeds, which is harmless.
        self.key = f"{item.path.name}::{names}"
        self.command = self.replay.command(f"{self.file(item.path)}::{names}", self.seed)
        try:
            with scope.entered(self._scope(self.key)):
                return (yield)
        finally:
            if self.results and self.recorder:  # an interrupted test gets no report
                self.recorder.add(item.nodeid, self._attachment(item, None))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: Any) -> Generator[None, object, object]:
        # A fixture has seeds of its own, so that no seed depends on which test happened to set it up.
        owner = self.key if request.scope == "function" else request.param_index
        with scope.entered(self._scope(f"{owner}::{request.fixturename}")):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.results or call.excinfo or (call.when == "setup" and item.config.option.verify_report):
            setattr(report, ATTACHMENT, self._attachment(item, call.excinfo.value if call.excinfo else None))
        return report

    def _attachment(self, item: pytest.Item, error: BaseException | None) -> str:
        """What pytest does not know about a test. It is text, because xdist cannot send numpy's numbers."""
        raised = list(_carried(error))
        results = [{**vars(result), "raised": False} for result in self.results]
        self.results.clear()
        for cause in raised:
            # Hypothesis repeats a failing call, and it is the last one that counts.
            for result in reversed(results):
                if (result["summary"], result["seed"]) == (cause.summary, cause.seed):
                    result["raised"] = True
                    break
            else:  # raised in another process, or again by a fixture that failed earlier
                results.append({**vars(cause), "raised": True})
        marker = item.get_closest_marker("sampler")
        attachment = {
            "sampler": str(next(iter([*marker.args, *marker.kwargs.values()]), "")) if marker else "",
            "line": (item.location[1] or 0) + 1,
            "replay": self.command,
            "undecided": bool(raised) and all(cause.verdict == "undecided" for cause in raised),
            "results": results,
        }
        return json.dumps(attachment, default=lambda value: value.tolist())


def _names(item: pytest.Item) -> str:
    """The test's name inside its file."""
    inner = [node.name for node in item.listchain() if not isinstance(node, pytest.Directory | pytest.File)]
    return "::".join(inner[1:])  # the first is the session


def _carried(error: BaseException | None) -> Iterator[Result]:
    if isinstance(error, Failure | Undecided):
        yield error.result
    elif isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _carried(member)
