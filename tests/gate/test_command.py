import os
import re

import pytest

from verify.cli import main

posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.mark.parametrize(("option", "text"), [("--help", "--demo"), ("--version", "sampler-verify 0.")])
def test_help_and_version(option, text, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([option])
    assert text in capsys.readouterr().out


def test_paths_run_the_users_tests_with_the_users_settings(project):
    project.write("pytest.ini", "[pytest]\npython_functions = gate_*\nfilterwarnings = error")
    project.write_tests("def gate_good(): check()\ndef gate_bad(): check('failed')")
    project.run("sampler-verify -k good test_it.py", 0)
    assert (project.results()["verdict"], project.outcomes()) == ("passed", {"gate_good": "passed"})
    project.run("sampler-verify . --verify-report elsewhere", 1)
    assert "1 of 2 tests failed" in project.page("elsewhere")
    assert sorted(os.listdir(project.folder / "elsewhere")) == ["index.html", "results.json"]


def test_the_value_of_an_option_is_not_a_path(project):
    project.write_tests("def test_mine(): check()", "gibbs/test_it.py")
    output = project.run("sampler-verify --collect-only -k gibbs", 0)
    assert "gibbs" in output
    assert "test_mine" not in output


@pytest.mark.parametrize(
    "ending",
    [
        "os._exit(3)",
        "raise KeyboardInterrupt",
        "pytest.exit('enough')",
        pytest.param("os.kill(os.getpid(), 9)", marks=posix),
    ],
)
def test_a_run_that_ends_early_still_gets_its_report(project, ending):
    project.write_tests(f"def test_first(): check()\ndef test_second(): {ending}\ndef test_third(): check()")
    project.run("sampler-verify test_it.py")
    assert project.outcomes() == {"test_first": "passed", "test_second": "unfinished"}
    assert project.results()["verdict"] == "unfinished"
    assert "The run did not finish" in project.page()


def test_an_interrupted_test_keeps_its_results(project):
    project.write_tests("def test_it():\n    check()\n    raise KeyboardInterrupt")
    assert "1 check: 1 passed" in project.run("pytest --verify-report=reports", 2)
    assert len(project.results()["tests"][0]["results"]) == 1


def test_a_crashed_xdist_worker_fails_its_test(project):
    pytest.importorskip("xdist")
    project.write_tests("def test_crash(): os._exit(3)")
    project.run("sampler-verify . -n1", 1)
    assert project.outcomes() == {"test_crash": "error"}


@pytest.mark.parametrize(("name", "verdict"), [("conftest.py", "unfinished"), ("test_it.py", "failed")])
def test_a_broken_import_is_reported(project, name, verdict):
    project.write(name, "import no_such_module")
    project.run("sampler-verify .")
    assert project.results()["verdict"] == verdict
    assert "no_such_module" in project.page()


def test_no_tests_is_not_a_pass(project):
    project.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # the command loads its plugin anyway
    project.run("sampler-verify .", 5)
    assert "No tests ran" in project.page()


def test_a_report_that_cannot_be_written_fails_the_run(project):
    project.write_tests("def test_it(): check()")
    assert "cannot make the folder" in project.run("sampler-verify . --verify-report=test_it.py", 4)
    project.write("reports/index.html/in the way", "")
    assert "cannot write the report" in project.run("sampler-verify .", 3)


def test_benchmarks_are_set_against_peers_and_the_saved_run(project):
    project.write(
        "test_speed.py",
        """
        import itertools, os, pytest

        @pytest.mark.benchmark(group="sorting", timer=itertools.count(0, float(os.environ["TICK"])).__next__)
        @pytest.mark.parametrize("peer", [False, True])
        def test_speed(benchmark, peer):
            benchmark.extra_info["peer"] = peer
            benchmark.pedantic(list, rounds=2)
        """,
    )
    project.write("conftest.py", "def pytest_benchmark_generate_machine_info(): return {}")  # slow otherwise
    project.environment["TICK"] = "1"
    project.run("pytest --benchmark-save=before", 0)
    project.environment["TICK"] = "2"
    project.run("sampler-verify . --benchmark-compare --benchmark-compare-fail=median:50%", 1)
    results = project.results()
    assert [(row["peer"], row["seconds"], row["saved_seconds"]) for row in results["benchmarks"]] == [
        (False, 2, 1),
        (True, 2, 1),
    ]
    assert results["verdict"] == "failed"
    assert re.search(r"regressed.*<svg.*saved run.*<td>2×</td>", project.page(), re.DOTALL)  # noqa: RUF001
