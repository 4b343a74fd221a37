"""Where tests run: seed their checks, and attach the results to pytest's reports."""

import functools
import json
from collections.abc import Generator, Iterator
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

import pytest

from pytest_sampler_verify import scope
from pytest_sampler_verify.recorder import ATTACHMENT, Recorder
from pytest_sampler_verify.replay import Replay
from pytest_sampler_verify.scope import Outcome

if TYPE_CHECKING:
    from verify.core.result import Result

_THREADS = ("threading", "concurrent.futures.thread", "multiprocessing.pool")


class RunTestHooks:
    def __init__(self, seed: int, replay: Replay, example: str | None, recorder: Recorder | None) -> None:
        self.seed = seed
        self.replay = replay
        self.example = example
        self.recorder = recorder
        self.file = functools.cache(replay.file)
        self.key = self.command = ""
        self.results: list[Result] = []
        self.raised: list[Outcome] = []
        self.failed_with: Outcome | None = None
        """What ended an earlier try of this test."""

    def _scope(self, key: str) -> scope.Scope:
        return scope.Scope(
            self.seed,
            key,
            replay=self.command,
            example=self.example,
            record=self.results.append,
            raised=self.raised.append,
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        names, self.failed_with = _names(item), None
        # Node ids change with rootdir and --pyargs. Namesakes in two folders share seeds, which is harmless.
        self.key = f"{item.path.name}::{names}"
        self.command = self.replay.command(f"{self.file(item.path)}::{names}", self.seed)
        try:
            with scope.entered(self._scope(self.key)):
                return (yield)
        finally:
            if self.results and self.recorder:  # an interrupted test gets no report
                self.recorder.add(item.nodeid, self._attachment(item, None))

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # A decorator above `for_all` may have replaced its settings.
        test = getattr(item, "function", None)
        if prepare := getattr(test, "__dict__", {}).get("allow_fixtures"):
            prepare(test)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        __tracebackhide__ = True
        try:
            if self.failed_with:
                raise self.failed_with  # a verdict is not noise, so a retry plugin may not draw another
            returned = yield
            if lost := _lost(self.raised):
                lost.add_note(
                    "It was raised in a thread, and the test never received it. Call result() on each future."
                )
                raise lost
            return returned
        finally:
            self.raised.clear()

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
        if report.failed and call.excinfo:
            self.failed_with = self.failed_with or next(_carried(call.excinfo.value), None)
        return report

    def _attachment(self, item: pytest.Item, error: BaseException | None) -> str:
        """What pytest does not know about a test. It is text, because xdist cannot send numpy's numbers."""
        raised = [outcome.result for outcome in _carried(error)]
        results = [{**vars(result), "raised": False} for result in self.results]
        self.results.clear()
        for cause in raised:
            # Hypothesis repeats a failing call, and it is the last one that counts.
            for result in reversed(results):
                if (result["summary"], result["seed"]) == (cause.summary, cause.seed):
                    result["raised"] = True
                    break
            else:  # raised in another process, or again by a fixture that failed earlier
                if error is not self.failed_with:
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


def _lost(raised: list[Outcome]) -> Outcome | None:
    """One that got no further than its thread. A test that receives one from a pool expects the others too."""
    paths = [[frame.f_globals.get("__name__") for frame, _ in walk_tb(each.__traceback__)] for each in raised]
    threaded = {each: path[0] for each, path in zip(raised, paths, strict=True) if set(path) & set(_THREADS)}
    return next(iter(threaded), None) if set(threaded.values()) <= set(_THREADS) else None


def _carried(error: BaseException | None) -> Iterator[Outcome]:
    if isinstance(error, Outcome):
        yield error
    elif isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _carried(member)
