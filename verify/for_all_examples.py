"""`for_all`: run a test on generated arguments, and shrink a failure to a simple, clear one."""

import functools
import inspect
import re
import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import hypothesis
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.errors import DidNotReproduce, InvalidArgument, Unsatisfiable, UnsatisfiedAssumption

from verify.compat import hypothesis_names
from verify.core import Failure, Result, Undecided, UsageError, scope, seeds, show
from verify.core.docstrings import documented

EXAMPLES = 20
_MOST_STUCK = 50  # if one example in four moves, all of these are stuck once in a million runs
SHRINK_CALLS, SHRINK_SECONDS = 300, 20

Test = Callable[..., None]


@documented()
def for_all(**strategies: st.SearchStrategy[Any]) -> Callable[[Test], Test]:
    """Like `hypothesis.given`, for tests that call checks.

    Each example gets its own seed, which the run's seed determines. `max_examples`, in settings or a profile,
    sets how many run. An example on which a kernel is stuck is set aside and replaced, since a correct kernel
    can be stuck on a target that does not suit its step size. The test is red if all are like that.

    strategies: Hypothesis strategies. Each by the name of the test's argument that it generates.

    >>> import verify
    >>> @verify.for_all(target=verify.targets.gaussians())
    ... def test_fresh_draws(target):
    ...     verify.invariance(lambda rng, x: target.sample(rng, len(x)), target, draws=1000)
    >>> test_fresh_draws()
    """
    if not strategies:
        raise UsageError(
            "for_all got no strategies. Name them, as in for_all(target=verify.targets.smooth())."
        )
    for name, strategy in strategies.items():
        if not isinstance(strategy, st.SearchStrategy):
            remedy = "Call it" if callable(strategy) else "For one fixed value use hypothesis.strategies.just"
            raise UsageError(f"{name}={show(strategy)} is not a Hypothesis strategy. {remedy}.")

    def decorate(test: Test) -> Test:
        if inspect.iscoroutinefunction(test) or inspect.isgeneratorfunction(test):
            raise UsageError(
                f"{test.__name__} is async or yields, so it would never run. Make it a plain function."
            )
        signature = inspect.signature(test)
        if missing := strategies.keys() - signature.parameters.keys():
            raise UsageError(
                f"for_all names {min(missing)!r}, but {test.__name__}{signature} does not. Add it."
            )

        @functools.wraps(test)
        def run(*args: Any, **kwargs: Any) -> None:
            __tracebackhide__ = True
            _ExampleSearch(functools.partial(test, *args, **kwargs), strategies, run).run()

        # pytest must see the fixtures, and only those.
        kept = [parameter for name, parameter in signature.parameters.items() if name not in strategies]
        vars(run).update(__signature__=signature.replace(parameters=kept), allow_fixtures=_allow_fixtures)
        hypothesis_names.mark_as_given(run)
        _allow_fixtures(run)
        return run

    return decorate


def _allow_fixtures(test: Test) -> None:
    """The plugin calls this again, since `@settings` above `@for_all` replaces what it did."""
    own = hypothesis_names.settings_of(test) or settings()
    if HealthCheck.function_scoped_fixture not in own.suppress_health_check:
        checks = [HealthCheck.function_scoped_fixture, *own.suppress_health_check]
        hypothesis_names.replace_settings(test, settings(own, suppress_health_check=checks))


def _example_count(test: Test, given: settings) -> int:
    """Settings do not say whether Hypothesis's own default was asked for, so there the source decides."""
    usual = settings.get_profile("default").max_examples
    if given.max_examples != usual:
        return given.max_examples
    try:
        text = re.split(r"^\s*def ", inspect.getsource(test), maxsplit=1, flags=re.MULTILINE)[0]
        if "settings(" not in text and re.search(r"@[\w.]+\s*$", text, re.MULTILINE):  # settings with a name
            text = "".join(inspect.findsource(inspect.unwrap(test))[0])
            return usual if re.search(rf"max_examples\s*=\s*{usual}\b", text) else EXAMPLES
    except OSError:
        return EXAMPLES
    return usual if "max_examples" in text else EXAMPLES


class _Token(NamedTuple):
    """The value of --verify-example."""

    version: str
    choices: str
    digest: str
    """Of the example's text, which shows whether another version of Hypothesis builds the same one."""


class _StuckExample(NamedTuple):
    complexity: tuple[bool, int, int, str]
    """Explicit examples come last, and others go by their number of choices and then by their text."""
    error: BaseException
    results: list[Result]


class _ExampleSearch:
    """One run of a `for_all` test."""

    def __init__(self, test: Test, strategies: dict[str, st.SearchStrategy[Any]], decorated: Test) -> None:
        self._test, self._strategies = test, strategies
        self._decorated = decorated
        self._scope = scope.current() or scope.Scope(scope.fresh_seed(), decorated.__qualname__)
        # Two for_all tests called from one pytest test must not share their seeds.
        self._seed = seeds.derive_seed(self._scope.seed, self._scope.key, next(self._scope.calls))
        self._failures: dict[str, tuple[BaseException, list[Result]]] = {}
        self._stuck: list[_StuckExample] = []
        self._passes = 0
        self._shrink_calls = 0
        self._first_failed = 0.0

    def run(self) -> None:
        __tracebackhide__ = True
        try:
            self._generate()
        except DidNotReproduce:
            pass  # the replayed example passes now
        except (Exception, pytest.fail.Exception) as error:
            if not (isinstance(error, Unsatisfiable) and self._stuck):
                for failure, results in self._failures.values():
                    if failure is error:
                        self._record(results)
                raise
        finally:
            # The last one speaks for all in the summary and the report.
            self._stuck.sort(key=lambda stuck: stuck.complexity, reverse=True)
            is_all_stuck = bool(self._stuck) and not (self._passes or self._failures)
            for stuck in self._stuck[: -1 if is_all_stuck else None]:
                self._record([_set_aside(result) for result in stuck.results])
        if is_all_stuck:
            _, failure, results = self._stuck[-1]
            failure.add_note(f"It is stuck on every example, of {len(self._stuck)} tried.")
            self._record(results)
            raise failure

    def _generate(self) -> None:
        __tracebackhide__ = True

        def example(**arguments: Any) -> None:
            __tracebackhide__ = True
            self._try(arguments)

        hypothesis_names.copy_examples(self._decorated, example)
        given = hypothesis_names.settings_of(self._decorated) or settings()
        test = settings(
            given,
            max_examples=_example_count(self._decorated, given),
            deadline=None,
            database=None,
            derandomize=False,
            print_blob=False,
            verbosity=hypothesis.Verbosity.quiet,
            report_multiple_bugs=False,
            phases=[
                phase for phase in given.phases if phase in (Phase.explicit, Phase.generate, Phase.shrink)
            ],
            # Timing depends on the machine's load, and stuck examples on luck, so these would flake.
            suppress_health_check=[
                HealthCheck.too_slow,
                HealthCheck.filter_too_much,
                *given.suppress_health_check,
            ],
        )(hypothesis.given(**self._strategies)(example))
        if self._scope.example is None:
            with hypothesis_names.without_local_constants():
                hypothesis.seed(self._seed)(test)()
            return
        try:
            hypothesis.reproduce_failure(hypothesis.__version__, self._replayed.choices.encode())(test)()
        except (InvalidArgument, DidNotReproduce) as error:
            if self._passes or self._stuck or self._failures:
                raise
            raise self._unknown_example(str(error)) from None

    @property
    def _replayed(self) -> _Token:
        return _Token(*[*(self._scope.example or "").split(":"), "", ""][:3])

    def _unknown_example(self, reason: str) -> UsageError:
        return UsageError(
            f"--verify-example={self._scope.example} is not an example of this test. Copy the whole replay command, "
            f"and run it with the same strategies and with Hypothesis {self._replayed.version}, which it starts with. "
            f"Or leave that option out, and put the failure's simplest case in @hypothesis.example. ({reason})"
        )

    def _try(self, arguments: dict[str, Any]) -> None:
        """Run one example. Hypothesis keeps it as the failing one if this raises."""
        __tracebackhide__ = True
        if any(isinstance(value, st.DataObject) for value in arguments.values()):
            raise UsageError("for_all cannot replay st.data(). Build the arguments with st.composite.")
        case = ", ".join(f"{name}={arguments[name]!r}" for name in self._strategies)
        # The choices that built an example name it exactly, and replay it without any generation.
        # An explicit example has none, and runs every time.
        count, choices = hypothesis_names.current_choices()
        # An address in an example's text would change from one process to the next.
        stable = re.sub(r" at 0x[0-9a-fA-F]+", "", case)
        token = _Token(hypothesis.__version__, choices, f"{seeds.derive_seed(stable) % 16**4:04x}")
        if self._scope.example is not None:
            if self._replayed.version != token.version and self._replayed.digest != token.digest:
                raise self._unknown_example(f"This Hypothesis reads it as {case}.")
            token = self._replayed
        key = choices or case
        if key in self._failures:
            raise self._failures[key][0]
        shrinking = bool(self._failures)
        if shrinking and self._shrinking_is_spent():
            return
        if len(self._stuck) >= _MOST_STUCK and not (self._passes or shrinking):
            return
        results: list[Result] = []
        replay = self._scope.replay
        if replay and choices:
            replay += " " + shlex.quote(f"--verify-example={':'.join(token)}")
        own = scope.Scope(
            self._seed,
            token.choices or stable,
            replay,
            case=case,
            record=results.append,
            raised=self._scope.raised,
            shrinking=shrinking,
        )
        notes: list[str] = []
        try:
            with scope.entered(own), hypothesis_names.collecting_notes(notes):
                self._test(**arguments)
        except UnsatisfiedAssumption:
            raise
        except (Exception, pytest.fail.Exception) as error:
            for note in notes:
                error.add_note(note)
            if isinstance(error, Failure | Undecided) and _is_stuck(error.result):
                if not shrinking:
                    self._stuck.append(_StuckExample((not choices, count, len(case), case), error, results))
                if len(self._stuck) < _MOST_STUCK:
                    hypothesis.reject()
            elif not (shrinking and isinstance(error, Undecided) and error.result.alpha):
                if not isinstance(error, Failure | Undecided):  # those say both already
                    error.add_note(f"Simplest case found: {case}" + (replay and f"\nReplay: {replay}"))
                self._failures[key] = error, results
                self._first_failed = self._first_failed or time.monotonic()
                raise
        except BaseException:
            self._record(results)
            raise
        else:
            if not shrinking:
                self._passes += 1
                self._record(results)

    def _shrinking_is_spent(self) -> bool:
        """The clock may choose which failing example is shown, never whether the test fails."""
        self._shrink_calls += 1
        return self._shrink_calls > SHRINK_CALLS or time.monotonic() - self._first_failed > SHRINK_SECONDS

    def _record(self, results: list[Result]) -> None:
        for result in results:
            self._scope.record(result)


def _is_stuck(result: Result) -> bool:
    """A check that does not pass counts the moves only if there were too few."""
    return (
        not result.passed and result.moves is not None and (not result.moves or result.verdict == "undecided")
    )


def _set_aside(result: Result) -> Result:
    return (
        replace(result, verdict="undecided", summary=f"set aside: {result.summary}")
        if _is_stuck(result)
        else result
    )
