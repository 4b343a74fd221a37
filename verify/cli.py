"""The `sampler-verify` command."""

import argparse
import os
import sys
from collections.abc import Generator, Sequence
from importlib.metadata import version
from pathlib import Path

import pytest

from pytest_sampler_verify.replay import Launch
from verify.core import UsageError

_SUITE = Path(__file__).parent / "suite"
# Without a cache and rewritten asserts, pytest writes nothing into the installed package.
_BUNDLED = ("-c", str(_SUITE / "pytest.ini"), "-p", "no:cacheprovider", "--assert=plain")
# Load the plugin even where autoloading is off. This command has imported it before pytest looks at it.
_PLUGIN = ("-p", "sampler-verify", "-W", "ignore:Module already imported:pytest.PytestAssertRewriteWarning")
_STORED = "stored.py"
_STORED_OPTIONS = {
    "draws": ("FILE", "check stored draws against --law: a .npy file, or text with one draw a line"),
    "law": ("LAW", 'a scipy.stats law such as "gamma(3, scale=0.5)", or a second file of draws'),
    "digits": ("N", "the draws were rounded to N digits, or to a format such as %%.4f (default: as printed)"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, passed_on = parser.parse_known_args(argv)
    if options.rebuild:
        if passed_on := passed_on + [f"--{name}" for name in _STORED_OPTIONS if getattr(options, name)]:
            parser.error(f"--rebuild runs no tests, so it cannot take {' '.join(passed_on)}")
        return _rebuild(options.rebuild, options.verify_report)
    if (options.draws is None) != (options.law is None) or (options.digits and options.draws is None):
        parser.error('--draws and --law go together, as in --draws draws.csv --law "gamma(3)"')
    if options.draws is not None and (options.demo or options.only not in (None, f"{_STORED}::test_draws")):
        parser.error("--draws checks a file, so it cannot take --demo or --only")
    paths = _paths_among(passed_on)
    if paths is None:
        return pytest.ExitCode.USAGE_ERROR
    # A replay command is pasted from a report, which it must not replace.
    usual = Path("reports", "replay") if options.only else "reports"
    arguments = [f"--verify-report={options.verify_report or usual}", *_PLUGIN]
    if paths:
        if options.draws is not None:
            parser.error(f"--draws checks one file, so it cannot take the path {paths[0]}")
        if options.demo or options.only:
            parser.error(f"--demo and --only run bundled tests, so they cannot take the path {paths[0]}")
        return pytest.main([*arguments, *passed_on], plugins=[Launch(passed_on)])
    _forget_current_folder()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads only slow the samplers' small products
    stored = [
        f"--{name}={value}" for name in _STORED_OPTIONS if (value := getattr(options, name)) is not None
    ]
    tests = _SUITE / (options.only or ("demo.py" if options.demo else _STORED if stored else ""))
    passed_on += stored
    plugins = [Launch(passed_on, _SUITE), _StoredOptions()]
    return pytest.main([str(tests), *_BUNDLED, *arguments, *passed_on], plugins=plugins)


class _StoredOptions:
    """As options of pytest, they reach the test and its replay command."""

    def pytest_addoption(self, parser: pytest.Parser) -> None:
        for name in _STORED_OPTIONS:
            parser.addoption(f"--{name}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sampler-verify",
        usage="%(prog)s [options] [pytest options] [PATH ...]",
        description="Run the tests under each PATH, or with no PATH the bundled gate, and write a report. "
        "The exit status is pytest's: 0 only if every test passed.",
        epilog="Every other option goes to pytest, such as -k EXPR to choose tests, -x to stop at the first "
        "failure and --verify-seed=N to repeat a run. See pytest --help.",
        allow_abbrev=False,
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--demo", action="store_true", help="run a few planted faults, to see a red report")
    mode.add_argument("--only", metavar="TEST", help="run one bundled test, named as in a replay command")
    mode.add_argument(
        "--rebuild", metavar="FILE", type=Path, help="build the page from a stored results.json"
    )
    for name, (metavar, meaning) in _STORED_OPTIONS.items():
        parser.add_argument(f"--{name}", metavar=metavar, help=meaning)
    parser.add_argument(
        "--verify-report",
        metavar="DIR",
        type=Path,
        help="where the report goes (default: reports; with --only, reports/replay; with --rebuild, beside FILE)",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('sampler-verify')}")
    return parser


class _Parsed(Exception):
    """Stops pytest once it has read its command line."""


class _StopAfterParsing:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, None, None]:
        raise _Parsed(*early_config.known_args_namespace.file_or_dir)
        yield


def _paths_among(arguments: list[str]) -> list[str] | None:
    """Only pytest knows which of its options take a value, so ask it. None if it refuses them."""
    if all(argument.startswith("-") for argument in arguments):
        return []
    try:
        pytest.main([*_BUNDLED, *_PLUGIN, *arguments], plugins=[_StopAfterParsing()])
    except _Parsed as parsed:
        return list(parsed.args)
    return None


def _forget_current_folder() -> None:
    """`python -m` puts it on the path, where a user's reference.py would hide the bundled samplers."""
    home = _SUITE.parent.parent.resolve()
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd() or Path.cwd() == home]


def _rebuild(stored: Path, folder: Path | None) -> int:
    from verify.report import page, storage

    if stored.is_dir():
        stored /= "results.json"
    index = (folder or stored.parent).expanduser() / "index.html"
    try:
        storage.replace(index, page.render(storage.load(stored)))
    except (UsageError, OSError) as error:
        print(f"sampler-verify: {error}", file=sys.stderr)
        return pytest.ExitCode.USAGE_ERROR
    print(f"Report: {index.absolute()}")
    return 0
