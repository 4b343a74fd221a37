"""Where the run is controlled: gather every test's results for the summary and the report."""

import json
import re
from typing import TYPE_CHECKING, Any

import pytest

from pytest_sampler_verify import run
from pytest_sampler_verify.replay import Replay

if TYPE_CHECKING:
    from pytest_sampler_verify.report_stream import ReportStream

ATTACHMENT = "sampler_verify"
"""The attribute of a pytest report that carries our part of it."""
# Options that run no tests, and so leave the last report alone.
_LISTINGS = ("collectonly", "showfixtures", "show_fixtures_per_test", "setuponly", "cacheshow")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Recorder:
    def __init__(self, config: pytest.Config, seed: int, replay: Replay) -> None:
        self.config = config
        self.seed = seed
        self.replay = replay
        self.tests: dict[str, run.Record] = {}
        self.reporting: ReportStream | None = None

    def add(self, nodeid: str, attachment: str = "{}", **fields: Any) -> None:
        # Strict JSON has no NaN or infinity.
        change = {"id": nodeid, **json.loads(attachment, parse_constant=lambda name: None), **fields}
        if change.pop("undecided", False) and change.get("outcome") in run.BAD:
            change["outcome"] = "undecided"
        run.update(self.tests, change)
        if self.reporting:
            self.reporting.send(test=change)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        options = self.config.option
        if options.verify_report is not None and not any(getattr(options, name, 0) for name in _LISTINGS):
            from pytest_sampler_verify.report_stream import ReportStream

            self.reporting = ReportStream(self.config, options.verify_report, self.seed, self.replay, session)
            self.config.pluginmanager.register(self.reporting, "sampler-verify-reporting")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if self.reporting and not report.passed and report.nodeid not in self.tests:
            self.add(report.nodeid, outcome="error" if report.failed else "skipped", **_explanation(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self.reporting:
            self.add(nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (hasattr(report, ATTACHMENT) or self.reporting or report.nodeid in self.tests):
            return
        fields: run.Record = {"seconds": report.duration}
        if outcome := _outcome(report):
            fields["outcome"] = outcome
        if self.reporting and not report.passed:
            fields |= _explanation(report)
        self.add(report.nodeid, getattr(report, ATTACHMENT, "{}"), **fields)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        if report.failed and json.loads(getattr(report, ATTACHMENT, "{}")).get("undecided"):
            return "failed" if report.when == "call" else "error", "U", "UNDECIDED"
        return None

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        tests = self.tests.values()
        if not (self.reporting or any(test["results"] for test in tests)):
            return
        terminalreporter.section("sampler-verify")
        terminalreporter.line(f"{run.tally(tests).capitalize()}.")
        for test in tests:
            if aside := run.set_aside(test, test["results"]):
                stuck = f"{run.count(len(aside), 'example')} set aside in {test['id']}"
                terminalreporter.line(f"{stuck}, the simplest: {aside[-1]['example']}")
        bound = run.show_bound(run.false_alarm_bound(tests))
        terminalreporter.line(f"False-alarm bound: {bound} for the whole run.")
        terminalreporter.line(f"Seed: {self.seed} (repeat with --verify-seed={self.seed})")


def _outcome(report: pytest.TestReport) -> str | None:
    if report.failed:
        return "failed" if report.when == "call" else "error"
    if hasattr(report, "context"):  # a subtest, which does not end its test
        return None
    if report.skipped:
        return "xfailed" if hasattr(report, "wasxfail") else "skipped"
    return "passed" if report.passed and report.when == "call" else None


def _explanation(report: pytest.TestReport | pytest.CollectReport) -> run.Record:
    if isinstance(report.longrepr, tuple | list):
        return {"message": report.longrepr[2].removeprefix("Skipped: ")}
    if report.skipped:
        return {"message": getattr(report, "wasxfail", "")}
    traceback = _COLOURS.sub("", report.longreprtext)
    crash = getattr(report.longrepr, "reprcrash", None)
    message = _COLOURS.sub("", crash.message) if crash else traceback.rpartition("\n")[2].removeprefix("E ")
    return {"message": message, "traceback": traceback}
