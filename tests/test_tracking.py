from tests.benchmarks.track import costs, regressions


def run(seconds, standard):
    each = {"fullname": "loop", "stats": {"min": seconds}, "extra_info": {"standard_seconds": standard}}
    return costs({"benchmarks": [each]})


SAVED = run(1.0, 0.1)


def test_a_slower_loop_regresses():
    assert regressions(SAVED, run(2.0, 0.1), lambda names: run(2.5, 0.1)) == {"loop": 2.0}


def test_a_slower_machine_does_not():
    assert not regressions(SAVED, run(3.0, 0.3), lambda names: run(3.0, 0.3))


def test_a_passing_stall_does_not():
    assert not regressions(SAVED, run(5.0, 0.1), lambda names: run(1.1, 0.1))


def test_a_new_benchmark_has_nothing_to_regress_from():
    assert not regressions({}, run(5.0, 0.1), lambda names: run(5.0, 0.1))
