import json
import re

import pytest

from pytest_sampler_verify import run

MIXED = """
import numpy as np

@pytest.mark.sampler("walk")
@pytest.mark.parametrize("verdict", ["passed", "failed", "undecided"])
def test_check(verdict):
    check(verdict, draws=np.int64(5), resolution=np.inf, seconds=np.float32(1))

def test_expected():
    with pytest.raises(verify.Failure):
        check("failed")

@pytest.mark.xfail(reason="known")
def test_known():
    check("failed")

@pytest.fixture
def broken():
    check("failed")

def test_set_up(broken): ...

@pytest.mark.skip(reason="slow")
def test_skipped(): ...
"""


def seeds(document):
    tests = document["tests"]
    return {test["id"].split("::")[-1]: [each["seed"] for each in test["results"]] for test in tests}


def test_a_run_without_checks_is_silent_and_imports_nothing_heavy(project):
    project.write(
        "test_it.py",
        """
        import sys
        def test_it():
            assert "pytest_sampler_verify" in sys.modules
            assert not {"verify", "numpy", "scipy", "sympy", "jinja2"} & sys.modules.keys()
        """,
    )
    assert "verify" not in project.run("pytest -q", 0)
    assert not (project.folder / "reports").exists()


def test_summary_and_outcomes_are_the_same_under_xdist(project):
    pytest.importorskip("xdist")
    project.write_tests(MIXED)
    for options, folder in (("", "serial"), ("-n2", "parallel")):
        output = project.run(f"pytest {options} --strict-markers --verify-seed=5 --verify-report={folder}", 1)
        assert "6 checks: 2 failed, 1 undecided, 1 passed, 2 failed as expected." in output
        assert "False-alarm bound: 6e-9" in output
        assert "Seed: 5 " in output
        assert "UNDECIDED test_it.py::test_check[undecided]" in output
        assert project.outcomes(folder) == {
            "test_check[passed]": "passed",
            "test_check[failed]": "failed",
            "test_check[undecided]": "undecided",
            "test_expected": "passed",
            "test_known": "xfailed",
            "test_set_up": "error",
            "test_skipped": "skipped",
        }
    serial, parallel = (project.results(folder)["tests"] for folder in ("serial", "parallel"))
    assert [test["results"] for test in serial] == [test["results"] for test in parallel]


def test_expected_failures_leave_the_run_green_and_each_run_has_a_fresh_seed(project):
    project.write_tests(MIXED)
    outputs = [project.run("pytest -k 'expected or known'", 0) for _ in range(2)]
    assert "2 checks: 2 failed as expected." in outputs[0]
    assert len({re.search(r"Seed: (\d+)", output)[1] for output in outputs}) == 2


def test_seeds_depend_on_neither_the_folder_nor_the_other_tests(project):
    project.write("package/__init__.py", "")
    project.write_tests(
        """
        @pytest.fixture(scope="module")
        def shared():
            check()

        def test_first(shared):
            check()

        def test_second(shared):
            check()
            check()
        """,
        "package/test_it.py",
    )
    options = "--verify-seed=5 --verify-report=reports"
    project.run(f"pytest {options}", 0)
    whole = seeds(project.results())
    assert len({*whole["test_first"], *whole["test_second"]}) == 4
    project.run(f"pytest -k second {options}", 0, folder="package")
    assert seeds(project.results("package/reports")) == {
        "test_second": [whole["test_first"][0], *whole["test_second"]]
    }
    project.run(f"python -m pytest --pyargs package.test_it --rootdir=library {options}", 0)
    assert seeds(project.results()) == whole


def test_replay_commands_fail_in_the_same_way(project):
    project.write("pytest.ini", "[pytest]\naddopts = -m 'not slow'")
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--size')")
    project.write_tests(
        """
        @pytest.mark.slow
        class TestWalk:
            @pytest.mark.parametrize("name", ["it's $HOME `x` \\"y\\" !", "a::b [c]", "é\\n\\\\"])
            def test_it(self, name, request):
                assert request.config.getoption("size") == "3"
                check("failed")
        """,
        "my tests/test_it.py",
    )
    output = project.run("pytest -xq --maxfail 9 -m slow --size 3 -k Walk '../my tests'", 1, folder="library")
    failures = re.findall(r"^E +verify.Failure: (.*)", output, re.MULTILINE)
    assert len(failures) == 3
    for failure, replay in zip(failures, project.replays(output), strict=True):
        assert replay.startswith("pytest '../my tests/test_it.py::TestWalk::test_it[")
        again = project.run(replay, 1, folder="library")
        assert failure in again
        assert "1 check: 1 failed" in again


def test_replay_keeps_the_current_folder_importable(project):
    project.write("mine.py", "")
    project.write_tests("import mine\ndef test_it(): check('failed')", "tests/test_it.py")
    (replay,) = project.replays(project.run("python -m verify tests", 1))
    assert "verify.Failure" in project.run(replay, 1)


def test_a_failure_that_no_scope_heard_of_is_reported(project):
    project.write_tests(
        """
        def test_it():
            raise verify.Failure(verify.Result(check="invariance", verdict="failed", summary="from afar."))
        """
    )
    assert "1 check: 1 failed." in project.run("pytest", 1)


def test_a_bad_seed_is_refused(project):
    assert "'-3' is not a seed" in project.run("pytest --verify-seed=-3", 4)


@pytest.mark.parametrize(("bound", "text"), [(0, "0"), (3e-9, "3e-9"), (1.231e-6, "1.24e-6"), (1.0, "1")])
def test_the_printed_bound_is_never_below_the_true_one(bound, text):
    assert run.show_bound(bound) == text


def test_the_simplest_stuck_example_is_in_the_summary_and_the_report(project):
    project.write_tests(
        """
        from hypothesis import strategies as st

        @verify.for_all(size=st.integers(1, 4))
        def test_stuck(size):
            check("passed" if size == 1 else "failed", moves=0)
        """
    )
    output = project.run("pytest --verify-report=reports", 0)
    assert "3 examples set aside in test_it.py::test_stuck, the simplest: size=2" in output
    assert "set aside, the simplest: <code>size=2" in project.page()


@pytest.mark.parametrize("options", ["", "-n2"])
def test_a_retry_does_not_undo_a_verdict(project, options):
    pytest.importorskip("pytest_rerunfailures")
    project.write_tests(
        """
        verdicts = {name: iter(["failed", "passed", "passed"]) for name in ("body", "fixture", "other")}

        def test_body():
            check(next(verdicts["body"]))

        @pytest.fixture
        def checked():
            check(next(verdicts["fixture"]))

        def test_fixture(checked): ...

        def test_other():
            assert next(verdicts["other"]) == "passed"
        """
    )
    output = project.run(f"pytest --reruns 2 {options} --verify-report=reports", 1)
    assert "as expected" not in output
    assert project.outcomes() == {"test_body": "failed", "test_fixture": "failed", "test_other": "passed"}
    assert project.results()["verdict"] == "failed"


def test_a_failure_that_is_lost_in_a_thread_fails_its_test(project):
    project.write_tests(
        """
        from concurrent.futures import ThreadPoolExecutor
        from threading import Thread

        def test_thread():
            (thread := Thread(target=check, args=["failed"])).start()
            thread.join()

        def test_future():
            with ThreadPoolExecutor() as pool:
                pool.submit(check, "failed")

        def test_received():
            with ThreadPoolExecutor() as pool, pytest.raises(verify.Failure):
                list(pool.map(check, ["failed", "failed"]))
        """
    )
    assert "never received it" in project.run("pytest --verify-report=reports", 1)
    assert project.outcomes() == {"test_thread": "failed", "test_future": "failed", "test_received": "passed"}


@pytest.mark.parametrize("place", ["--db-url={} --pin 42", "--db-url {} --pin=42"])
def test_the_values_of_other_options_are_not_stored(project, place):
    project.write(
        "conftest.py",
        """
        def pytest_addoption(parser):
            for name in ("--db-url", "--pin", "--token"):
                parser.addoption(name)
        """,
    )
    project.write_tests(
        """
        def test_check():
            check("failed")

        def test_other(request):
            raise ConnectionError(request.config.option.db_url, request.config.option.token)
        """
    )
    project.environment["PYTEST_ADDOPTS"] = "--token=open-sesame"
    options = place.format("postgres://u:hunter2@h/db")
    output = project.run(f"pytest {options} -m 'not slow' --verify-report=reports", 1)
    assert options in project.replays(output)[0]
    stored = json.dumps(project.results()) + project.page()
    assert not re.search("hunter2|sesame|pin.42", stored)
    assert "-m 'not slow' --verify-seed" in project.results()["tests"][0]["replay"]


def test_a_value_that_pytest_shortens_is_not_stored(project):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--token')")
    project.write_tests("def test_it(request): assert request.config.option.token == 'x'")
    output = project.run(f"pytest --token=hunter2-{'z' * 300}-sesame --verify-report=reports", 1)
    assert re.search(r"hunter2-z*\.\.\.z*-sesame", output)
    assert not re.search("hunter2|sesame|zzzzz", json.dumps(project.results()) + project.page())


def test_no_report_is_left_or_named_if_it_cannot_be_written(project):
    project.write_tests("def test_it(): check()")
    assert "Report: " in project.run("pytest --verify-report=reports", 0)
    project.write("library/jinja2.py", "raise OSError('the writer breaks')")
    output = project.run("pytest --verify-report=reports", 3)
    assert "Report: " not in output
    assert "No report could be written" in output
    assert not list((project.folder / "reports").iterdir())


COUNTED = """
from hypothesis import settings, strategies as st

HUNDRED = settings(max_examples=100, deadline=None)

@verify.for_all(number=st.integers())
def test_plain(number): check()

@settings(deadline=None)
@verify.for_all(number=st.integers())
def test_other_settings(tmp_path, number): check()

@settings(deadline=None, max_examples=100)
@verify.for_all(number=st.integers())
def test_hundred(tmp_path, number): check()

@verify.for_all(number=st.integers())
@HUNDRED
def test_named(tmp_path, number): check()
"""


@pytest.mark.parametrize(("profile", "usual"), [("default", 20), ("ci", 20), ("few", 7)])
def test_settings_and_profiles_set_the_number_of_examples(project, profile, usual):
    project.write(
        "conftest.py", "import hypothesis\nhypothesis.settings.register_profile('few', max_examples=7)"
    )
    project.write_tests(COUNTED)
    project.run(f"pytest --hypothesis-profile={profile} --verify-report=reports", 0)
    assert [len(each) for each in seeds(project.results()).values()] == [usual, usual, 100, 100]


def test_examples_do_not_depend_on_the_other_modules_that_were_imported(project):
    project.write_tests(COUNTED)
    project.write("library/tuning.py", f"SIZES = {list(range(1000, 1100))}")
    project.write("test_other.py", "import tuning")
    runs = []
    for paths in ("test_it.py", ""):
        project.run(f"pytest {paths} --verify-seed=1 --verify-report=reports", 0)
        runs.append([[each["example"] for each in test["results"]] for test in project.results()["tests"]])
    assert runs[0] == runs[1]
