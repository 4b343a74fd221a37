"""The command that runs one test again."""

import argparse
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pytest

# These choose tests or shape the output. Any other option may be one that the test needs.
_DROPPED_FLAGS = "-q -v -x -s -l --quiet --verbose --exitfirst --pyargs --lf --last-failed --ff --nf --sw"
_DROPPED_WITH_VALUE = (
    "-k -n -r --numprocesses --dist --maxfail --tb --color --durations --junitxml --junit-xml "
    "--benchmark-save --benchmark-json --html --verify-seed --verify-example --verify-report"
)


@dataclass(eq=False)
class Launch:
    """How `sampler-verify` was started. It hands this to pytest among the plugins."""

    arguments: Sequence[str]
    """What the user passed on to pytest."""
    suite: Path | None = None
    """The folder of the bundled tests, if they are what runs."""


class Replay(NamedTuple):
    program: str
    folder: str
    """Test files are named from here."""
    options: str

    def file(self, path: Path) -> str:
        if path.anchor != Path(self.folder).anchor:
            return str(path)
        name = os.path.relpath(path, self.folder)
        return os.path.join(os.curdir, name) if name.startswith(("-", "@")) else name

    def command(self, test: str, seed: int) -> str:
        return f"{self.program} {shlex.quote(test)} {self.options}--verify-seed={seed}"


def plan_replay(config: pytest.Config) -> Replay:
    invocation = config.invocation_params
    launches = (plugin for plugin in invocation.plugins or () if isinstance(plugin, Launch))
    launch = next(launches, Launch([str(argument) for argument in invocation.args]))
    kept = kept_options(launch.arguments, config.getoption("file_or_dir") or ())
    options = "".join(f"{shlex.quote(option)} " for option in kept)
    if launch.suite:
        return Replay(
            shlex.join([*_program("sampler-verify", "verify"), "--only"]), str(launch.suite), options
        )
    return Replay(shlex.join(_program("pytest", "pytest")), str(invocation.dir), options)


def _program(script: str, module: str) -> list[str]:
    """The words that start a program of this environment in the way that this run was started."""
    installed = Path(sysconfig.get_path("scripts"), script)
    # `python -m` makes the current folder importable, and tests may rely on that.
    as_module = Path(sys.argv[0]).name == "__main__.py"
    if not as_module and shutil.which(installed):
        return [_shortest(installed)]
    return [_shortest(Path(sys.executable)), "-m", module]


def _shortest(executable: Path) -> str:
    found = shutil.which(executable.name)
    return executable.name if found and Path(found).parent == executable.parent else str(executable)


def kept_options(arguments: Sequence[str], paths: Sequence[str]) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument(*_DROPPED_FLAGS.split(), action="count")
    parser.add_argument(*_DROPPED_WITH_VALUE.split(), dest="value")
    try:
        kept = parser.parse_known_args(arguments)[1]
    except argparse.ArgumentError:  # letters run together with one that is not listed, as in -xV
        kept = list(arguments)
    for path in paths:
        places = [place for place, word in enumerate(kept) if word == path]
        # The same word may also be an option's value, as in `tests --rootdir tests`.
        alone = [place for place in places if place == 0 or not kept[place - 1].startswith("-")]
        if places:
            del kept[(alone or places)[-1]]
    return [word for word in kept if word != "--"]
