"""The pytest plugin. It loads in every pytest run, so it imports nothing heavy.

Nor does it import `verify` or `reference`: a project may have modules of its own with those names.
"""

import argparse
from collections.abc import Generator
from typing import Any

import pytest

from pytest_sampler_verify import terminal
from pytest_sampler_verify.recorder import Recorder
from pytest_sampler_verify.replay import Replay, plan_replay
from pytest_sampler_verify.runtest_hooks import RunTestHooks
from pytest_sampler_verify.scope import fresh_seed

_SHARED = pytest.StashKey[dict[str, Any]]()


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a seed. Pass a whole number from 0 up.")
    return int(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sampler-verify")
    group.addoption("--verify-seed", type=_seed, metavar="N", help="Repeat the run that printed this seed.")
    group.addoption(
        "--verify-example", metavar="TEXT", help="Run only the for_all example that printed this."
    )
    group.addoption("--verify-report", metavar="DIR", help="Write index.html and results.json into DIR.")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    try:
        return (yield)
    except Exception as error:
        # A broken conftest.py ends the run before it starts. The last run's report must not stand for it.
        if (folder := early_config.known_args_namespace.verify_report) is not None:
            from pytest_sampler_verify.report_stream import ReportStream

            reporting = ReportStream(early_config, folder, fresh_seed(), None)
            reporting.send(problem=str(error))
            reporting.finish(pytest.ExitCode.USAGE_ERROR)
        raise


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "sampler(name): the test's row in the sampler-verify report.")
    if hasattr(config, "workerinput"):
        shared = config.workerinput["sampler_verify"]
        recorder = None
    else:
        seed = config.getoption("verify_seed")
        shared = {"seed": fresh_seed() if seed is None else seed, "replay": tuple(plan_replay(config))}
        recorder = Recorder(config, shared["seed"], Replay(*shared["replay"]))
        config.pluginmanager.register(recorder, "sampler-verify-recorder")
        terminal.hold(config.add_cleanup)
    config.stash[_SHARED] = shared
    hooks = RunTestHooks(
        shared["seed"], Replay(*shared["replay"]), config.getoption("verify_example"), recorder
    )
    config.pluginmanager.register(hooks, "sampler-verify-runtest")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Give each xdist worker the run's seed and the way to replay it."""
    node.workerinput["sampler_verify"] = node.config.stash[_SHARED]
