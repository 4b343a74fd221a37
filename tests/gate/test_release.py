"""The built package, as users get it."""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = {"pytest_sampler_verify", "reference", "verify"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


def test_the_wheel_and_the_sdist_carry_everything(built):
    needed = {
        path.relative_to(ROOT).as_posix()
        for package in PACKAGES
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".typed", ".ini", ".html", ".css", ".json")
    }
    assert needed > {"verify/py.typed", "verify/suite/pytest.ini", "verify/report/templates/page.css"}
    assert "verify/report/results.schema.json" in needed
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        assert needed <= {name.partition("/")[2] for name in sdist.getnames()}
        assert needed <= set(wheel.namelist())
        assert {name.split("/")[0] for name in wheel.namelist() if "dist-info" not in name} == PACKAGES


@pytest.fixture
def installed(built, project, tmp_path):
    """Puts the wheel ahead of the copy under test."""
    site = tmp_path / "site"
    with zipfile.ZipFile(built[1]) as wheel:
        wheel.extractall(site)
    project.environment["PYTHONPATH"] = str(site)
    return site


def files(folder):
    """All but Python's own bytecode, which an installer would have written."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path for path in paths if path.suffix != ".pyc" or "pytest" in path.name}


def test_the_installed_command_ignores_the_folder_that_it_is_run_from(project, installed):
    for name in ("reference.py", "conftest.py", "test_mine.py", "demo.py", "jinja2.py", "sympy.py"):
        project.write(name, f"raise SystemExit('{name} of the user was imported')")
    project.write("pytest.ini", "[pytest]\naddopts = --no-such-option\npython_functions = nothing")
    project.write("pyproject.toml", "this is not TOML")
    before = files(installed)

    project.run("python -m verify --verify-seed 1 -k 'cauchy and not claim and not formula'", 0)
    assert project.results()["verdict"] == "passed"
    assert "cauchy" in {test["sampler"] for test in project.results()["tests"]}

    output = project.run("sampler-verify --demo --verify-seed=1", 1)
    assert str(installed.name) + "/verify/suite/demo.py" in output.replace("\\", "/")
    outcomes = project.outcomes()
    assert outcomes == {name: "passed" if "[correct]" in name else "failed" for name in outcomes}
    assert (
        list(outcomes.values()).count("failed")
        == project.page().count("Evidence against the sampler, as draws came in<")
        == 3
    )

    first = next(test for test in project.results()["tests"] if test["outcome"] == "failed")
    replay = project.replays(output)[0]
    assert "--verify-example=" in replay
    project.run(replay, 1)
    (again,) = project.results("reports/replay")["tests"]
    assert project.outcomes() == outcomes
    assert again["message"] == first["message"]
    assert files(installed) == before


def test_the_installed_command_runs_the_users_tests_without_warnings(project, installed):
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    project.write("test_it.py", f"import verify\ndef test_it(): assert {str(installed)!r} in verify.__file__")
    assert "warning" not in project.run("sampler-verify test_it.py", 0).replace(
        str(project.folder), ""
    ).replace(project.folder.parent.name, "")


@pytest.mark.parametrize(
    ("path", "module"),
    [
        ("verify.py", "verify"),
        ("tests/verify.py", "verify"),
        ("verify/__init__.py", "verify"),
        ("verify/mine.py", "verify.mine"),
        ("reference.py", "reference"),
        ("reference/gibbs.py", "reference.gibbs"),
    ],
)
def test_a_project_keeps_its_own_modules_of_our_names(project, installed, path, module):
    project.write(path, "OWNER = 'the project'")
    project.write(
        "tests/test_it.py", f"from {module} import OWNER\ndef test_it(): assert OWNER == 'the project'"
    )
    project.run("python -m pytest -W error", 0)
