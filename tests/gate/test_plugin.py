import re

import pytest

from verify.report import run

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
            assert "verify.plugin" in sys.modules
            assert not {"numpy", "scipy", "sympy", "jinja2", "matplotlib"} & sys.modules.keys()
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


def test_the_simplest_stuck_example_is_in_the_summary_and_the_report(pytester):
    pytester.makepyfile(
        """
        from hypothesis import strategies as st
        from scipy import stats
        import verify

        @verify.for_all(size=st.integers(1, 4))
        def test_stuck(size):
            verify.invariance(lambda rng, x: -x if size == 1 else x, stats.norm(), draws=100)
        """
    )
    outcome = pytester.runpytest_subprocess("--verify-report=out")
    outcome.assert_outcomes(passed=1)
    outcome.stdout.fnmatch_lines(["3 examples set aside in *test_stuck, the simplest: size=2"])
    assert "set aside, the simplest: <code>size=2" in (pytester.path / "out" / "index.html").read_text()
