"""The exact transition probabilities of a step on a finite set of states."""

import copy
import dataclasses
import itertools
import math
import textwrap
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar

import numpy as np

from verify.core import Array, Defect, UsageError, show
from verify.core.arguments import require_function
from verify.core.kernels import AnyKernel, Ensemble, Kernel, PerChain, Step
from verify.exact.precision import SINGLE, Precision, is_single
from verify.exact.scripting.branches import ESCAPED, BranchEnumerator, Leaf
from verify.exact.scripting.generator import ScriptedGenerator
from verify.exact.scripting.isolation import isolated, reachable
from verify.exact.scripting.tape import Raised, Tape
from verify.exact.verdicts import ExactCheck, Obstacle, Unrepeatable, own_generator

MAX_STATES = 4_096
MAX_RUNS_A_STATE = 100_000
MAX_RUNS = 3_000_000
NEGLIGIBLE = 1e-14
"""A branch this rare that raises, or leaves the states, comes from a rounded sum of probabilities."""

_PROBES, _FEWEST_PROBES = 4_096, 8  # levels of an untraced draw: shared among the rows, and for each
_AUDITS, _FEWEST_AUDITS = 1_024, 4  # random runs that test the branches found, likewise
_WARM_UP = 8
"""Runs in which a step may import or compile what it needs."""
_RUNS_TO_FORECAST = 30_000  # the first rows may not be typical
_SIGHTINGS = 20
"""A move that is expected this many times goes unseen with probability 2e-9."""
_TABLE_ROUNDINGS = 4
"""Two entries, each rounded when it is stored and again when it is scaled."""
_LARGEST_TABLE_ERROR = 0.01
"""A pass that allowed more would say less than a statistical check does."""
_NUDGE = 1e-5  # relative: the change to a table must survive rounding to float32

Found = TypeVar("Found")


def one_chain(step: AnyKernel) -> Step:
    if isinstance(step, Kernel | Ensemble):
        raise UsageError(
            f"step is a {type(step).__name__}. Pass a function step(rng, state) that moves one chain, "
            "and list states that hold all that it carries."
        )
    step = step.step if isinstance(step, PerChain) else step
    require_function("step", step, "rng", "state")
    return step


def list_states(states: Iterable[Any]) -> list[Any]:
    if not isinstance(states, Iterable):
        raise UsageError(f"states={show(states)} is not a list of states. Pass one, such as range(10).")
    listed = list(itertools.islice(states, MAX_STATES + 1))
    if not listed:
        raise UsageError("states is empty. List every state that the chain can be in.")
    if len(listed) > MAX_STATES:
        raise UsageError(
            f"states holds more than the limit of {MAX_STATES:,}. Check the same code on a smaller "
            "model, or use verify.exact.detailed_balance, which needs no list."
        )
    seen: set[Hashable] = set()
    for state in listed:
        if label(state) in seen:
            raise UsageError(f"states holds {name(state)} twice. List each state once.")
        seen.add(label(state))
    return listed


def label(state: Any) -> Hashable:
    """What a state holds, whether it comes as an array, a list or a tuple."""
    if type(state) in (int, str):
        return state
    if isinstance(state, np.ndarray | np.generic):
        if state.ndim == 1 and state.dtype != object:
            return tuple(state.tolist())
        if state.ndim == 2 and state.dtype != object:
            return tuple(map(tuple, state.tolist()))
        state = np.asarray(state).tolist()
    if isinstance(state, float):
        state = float(state)  # it may be a traced number
    if isinstance(state, list | tuple | deque | range):
        return tuple(map(label, state))
    if isinstance(state, Mapping):
        return tuple(sorted(((key, label(part)) for key, part in state.items()), key=repr))
    if isinstance(state, set):
        return frozenset(state)
    if isinstance(state, Hashable):
        return state if state == state else "nan"
    if dataclasses.is_dataclass(state):
        return label(vars(state))
    raise UsageError(
        f"the state {show(state)} cannot be compared with others. Use numbers, strings, tuples, arrays or dicts."
    )


def name(state: Any) -> str:
    """A state for a message, long enough to tell two states apart."""
    return textwrap.shorten(repr(label(state)), 300, placeholder=" ...")


class FiniteKernel:
    """Rows of the transition matrix of one step."""

    def __init__(self, step: Step, rows: int, check: ExactCheck, precision: Precision) -> None:
        self.step, self.check, self.precision = step, check, precision
        self.enumerator = BranchEnumerator(MAX_RUNS_A_STATE, probes=max(_PROBES // rows, _FEWEST_PROBES))
        self._audits = max(_AUDITS // rows, _FEWEST_AUDITS)
        self._generator = ScriptedGenerator()
        self._rng = own_generator(0)
        self._first_row: tuple[Any, dict[Hashable, float]] | None = None

    def isolated(self, state: Any) -> AbstractContextManager[None]:
        for _ in range(_WARM_UP):
            with suppress(Obstacle):
                self._run(state, Tape.random(self._rng))
        return isolated(self.step)

    def matrix(self, states: list[Any], rows: Sequence[int]) -> Array:
        __tracebackhide__ = True
        columns = {label(state): column for column, state in enumerate(states)}
        matrix = np.zeros((len(states), len(states)))
        with self.isolated(states[rows[0]]):
            for done, row in enumerate(rows, 1):
                for end, probability in self.row(states[row]).items():
                    if end in columns:
                        matrix[row, columns[end]] = probability
                    elif probability > NEGLIGIBLE:
                        self.require_repeatable()
                        raise _unlisted(states[row], end, probability)
                runs = self.check.draws
                if runs > _RUNS_TO_FORECAST and runs / done * len(rows) > MAX_RUNS:
                    raise Obstacle(
                        f"the branches from all {len(rows):,} states would take about "
                        f"{runs // done * len(rows):,} runs, above the limit of {MAX_RUNS:,}"
                    )
            self.require_complete()
        return matrix

    def row(self, state: Any) -> dict[Hashable, float]:
        """The chance of each next state, by its label."""
        __tracebackhide__ = True
        leaves = self._leaves(state)
        self._audit(state, leaves, self._audits)
        # The complement of a float32 chance is coarse, and stays so after float().
        ends = np.array(
            [level for leaf in leaves for corner in leaf.corners() for level in corner.values()], float
        )
        if is_single(ends[(ends > 0.5) & (ends == np.float32(ends))]):
            self.precision.report(SINGLE)
        parts: dict[Any, list[float]] = {}
        for leaf in leaves:
            parts.setdefault(leaf.tape.outcome, []).append(leaf.probability)
        row = {end: math.fsum(probabilities) for end, probabilities in parts.items()}
        for end, probability in row.items():
            if isinstance(end, Raised) and probability > NEGLIGIBLE:
                end.error.add_note(f"This has probability {probability:.3g}{_origin(state)}.")
                raise end.error
        row = {end: probability for end, probability in row.items() if not isinstance(end, Raised)}
        self._first_row = self._first_row or (state, row)
        return row

    def require_repeatable(self) -> None:
        """A step that adapts has changed since its first row."""
        if self._first_row and self.row(self._first_row[0]) != self._first_row[1]:
            raise Unrepeatable

    def require_complete(self) -> None:
        self.require_repeatable()
        # A draw with no visible effect is not known to have none.
        if not all(self.enumerator.escaped.values()):
            raise Obstacle(ESCAPED)

    def allowing_for_tables(self, compare: Callable[[float], Found]) -> Found:
        """`compare` takes a further relative error to allow. It gets one if it fails and a float32 table is in use."""
        __tracebackhide__ = True
        try:
            return compare(0)
        except Defect:
            if self.precision.rtol is not None or not (error := self._table_error()):
                raise
        found = compare(error)
        if error > _LARGEST_TABLE_ERROR:
            raise Obstacle(
                f"the chances are off, but the code reads a float32 table whose rounding could explain a relative "
                f"error of {error:.1g}. Keep the table in float64, or subtract its largest entry before the cast"
            )
        return found

    def _table_error(self) -> float:
        """A log weight is off by the rounding at its own size, which scaling or a softmax leaves no sign of."""
        tables = [item for item in reachable(self.step) if type(item) is np.ndarray and is_single(item)]
        sizes = [abs(table[np.isfinite(table)]).max() for table in tables if self._depends_on(table)]
        return _TABLE_ROUNDINGS * SINGLE * float(max(sizes, default=0))

    def _depends_on(self, table: Array) -> bool:
        if not (self._first_row and table.flags.writeable):
            return False
        saved = table.copy()
        try:
            table *= 1 + _NUDGE * self._rng.random(table.shape)
            return self.row(self._first_row[0]) != self._first_row[1]
        except (Exception, Obstacle):
            return True
        finally:
            table[...] = saved

    def require_absent(self, state: Any, chance: float) -> None:
        """Run the step often enough to see a move with this chance, if its branches had missed one."""
        runs = _SIGHTINGS / chance
        if runs > MAX_RUNS_A_STATE:
            raise Obstacle(
                f"a branch with probability {chance:.3g} seems to be missing, and it would take {runs:.1g} runs "
                "to be sure that no generator or comparison out of sight provides it"
            )
        self._audit(state, self._leaves(state), int(runs), is_weighted=True)

    def _leaves(self, state: Any) -> list[Leaf]:
        return self.enumerator.leaves(lambda choices, traced: self._run(state, Tape(choices, traced=traced)))

    def _run(self, state: Any, tape: Tape) -> Tape:
        __tracebackhide__ = True
        self.check.draws += 1
        start = state.copy() if isinstance(state, np.ndarray) else copy.deepcopy(state)
        try:
            end = tape.play(self.step, self._generator, start)
        except Exception as error:
            tape.outcome = Raised(type(error), error)
        else:
            tape.outcome = label(end)
        if tape.trace.single_precision:
            self.precision.report(SINGLE)
        return tape

    def _audit(self, state: Any, leaves: list[Leaf], runs: int, is_weighted: bool = False) -> None:
        """Runs with plain, random draws must end where the tree says."""
        by_options: dict[Hashable, list[Leaf]] = {}
        for leaf in leaves:
            by_options.setdefault((leaf.tape.outcome, leaf.tape.options()), []).append(leaf)
        for _ in range(runs):
            tape = self._run(state, Tape.random(self._rng, is_weighted))
            candidates = by_options.get((tape.outcome, tape.options()), ())
            if not any(leaf.covers(tape.taken) for leaf in candidates):
                raise Obstacle(
                    f"a run{_origin(state)} ended where none of its branches leads. Either "
                    f"{Unrepeatable()}, or it selects a branch by intervals of a draw that cannot be traced"
                )


def _origin(state: Any) -> str:
    return "" if state is None else f" from {name(state)}"


def _unlisted(start: Any, end: Hashable, probability: float) -> UsageError:
    if end is None:
        return UsageError("step returned None. Return the next state, even if it was changed in place.")
    return UsageError(
        f"step goes from {name(start)} to {name(end)} with probability {probability:.3g}, and that "
        "is not among the states. Add it, or correct the step."
    )
