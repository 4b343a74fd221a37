"""Streams a run to the process that writes its report, which outlives a crash of this one."""

import contextlib
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Generator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from pytest_sampler_verify.redaction import Redaction
from pytest_sampler_verify.replay import Replay
from pytest_sampler_verify.run import Record


class ReportStream:
    def __init__(
        self,
        config: pytest.Config,
        folder: str,
        seed: int,
        replay: Replay | None,
        session: pytest.Session | None = None,
    ) -> None:
        self.folder = config.invocation_params.dir / os.path.expanduser(folder)
        _prepare(self.folder)
        self.redact = Redaction(config, replay)
        self.started = time.monotonic()
        self.session = session
        self.crashed = False
        # -P keeps the user's modules out of the writer, and its own session keeps Ctrl-C out.
        self.writer = subprocess.Popen(
            [sys.executable, "-P", "-m", "verify.report.writer", str(self.folder)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self.send(start={"seed": seed, "started": started, "versions": {"python": platform.python_version()}})

    def send(self, **event: Any) -> None:
        assert self.writer.stdin
        with contextlib.suppress(OSError):  # a writer that died is reported by `finish`
            self.writer.stdin.write(
                json.dumps(event if "start" in event else self.redact(event)).encode() + b"\n"
            )
            self.writer.stdin.flush()

    def finish(self, exit_status: int) -> bool:
        """Wait for the report, and say whether it was written."""
        self.send(end={"exit_status": int(exit_status), "seconds": time.monotonic() - self.started})
        self.writer.communicate()
        return self.writer.returncode == 0

    def pytest_internalerror(self, excrepr: object) -> None:
        self.send(problem=str(excrepr))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self.send(problem=excinfo.exconly())

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_benchmark_group_stats(self, benchmarks: list[Record]) -> None:
        saved = {row["fullname"]: row["median"] for row in benchmarks if row["path"]}
        self.send(benchmarks=[_benchmark(row, saved) for row in benchmarks if not row["path"]])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except Exception as error:  # how --benchmark-compare-fail fails a run
            self.send(problem=f"{type(error).__name__}: {error}")
            self.crashed = True
            raise

    def pytest_unconfigure(self) -> None:
        # Other plugins may change the exit status until now.
        assert self.session
        status = self.session.exitstatus
        if self.finish(status or self.crashed):
            line = f"Report: {self.folder / 'index.html'}"
        else:
            self.session.exitstatus = status or pytest.ExitCode.INTERNAL_ERROR
            line = f"No report could be written into {self.folder}."
            with contextlib.suppress(OSError):
                _clear(self.folder)
        if terminal := self.session.config.pluginmanager.get_plugin("terminalreporter"):
            terminal.line(line)


def _clear(folder: Path) -> None:
    """An earlier report, or part of this one, must not stand for this run."""
    for name in ("results.json", "index.html"):
        if (folder / name).is_file():
            (folder / name).unlink()


def _prepare(folder: Path) -> None:
    """Find out before the tests, not after them, that the report has nowhere to go."""
    remedy = "Name another folder with --verify-report=DIR."
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise pytest.UsageError(f"cannot make the folder {folder}: {error.strerror}. {remedy}") from None
    if not os.access(folder, os.W_OK):
        raise pytest.UsageError(f"cannot write the report into {folder}. {remedy}")
    try:
        _clear(folder)
    except OSError as error:
        raise pytest.UsageError(f"cannot replace {error.filename}: {error.strerror}. {remedy}") from None


def _benchmark(row: Record, saved: dict[str, float]) -> Record:
    return {
        "name": row["name"],
        "group": str(row["group"] or ""),
        "peer": bool(row["extra_info"].get("peer")),
        "seconds": row["median"],
        "saved_seconds": saved.get(row["fullname"]),
    }
