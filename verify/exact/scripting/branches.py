"""Every branch of one step from one state, with its probability.

A discrete draw is tried with each of its options. A continuous one is cut into spans: inside a span, every
branch that follows stays as it is. The ends of a span are found to the last bit.
"""

import bisect
import math
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from verify.exact.scripting.laws import HIGHEST, LOWEST
from verify.exact.scripting.stand_ins import Names, replaceable, substituted
from verify.exact.scripting.tape import Choices, Fork, Key, Raised, Tape
from verify.exact.verdicts import Obstacle, Unrepeatable

_SLIVER, _MOST_SLIVERS = 1e-14, 100
"""This many spans in a row, each this narrow, show a result that changes with every level."""
_MOST_KNOWN = 1_024  # remembered thresholds, which shorten later bisections
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill (0, 1) evenly
_CONTINUOUS = (
    "the result depends on a continuous draw through more than fixed thresholds, "
    "as when two draws are compared with each other"
)

ESCAPED = (
    "a draw becomes a plain float where its comparisons are out of sight, as in compiled code, scipy.stats "
    "or an array of floats, so a narrow interval of it could select a branch unseen"
)

Play = Callable[[Choices, bool], Tape]
"""Runs the step with these choices, on traced or on plain numbers."""


class Leaf(NamedTuple):
    probability: float
    tape: Tape
    """The run at the low end of each span."""
    tops: dict[Key, float]
    """The high end of each span."""

    def corners(self) -> list[Choices]:
        return [self.tape.taken, self.tape.taken | self.tops] if self.tops else [self.tape.taken]

    def covers(self, choices: Choices) -> bool:
        taken = self.tape.taken
        return choices.keys() == taken.keys() and all(
            low <= choices[key] <= self.tops.get(key, low) for key, low in taken.items()
        )


class BranchEnumerator:
    """Walks the trees of one step, and remembers thresholds from one tree to the next."""

    def __init__(self, most_runs: int, probes: int) -> None:
        self.most_runs = most_runs
        self.probes = probes
        """How many levels to try in a span of a draw whose comparisons are out of sight."""
        self.escaped: dict[int, bool] = {}
        """For each place in the code that makes such a draw, whether the plain float was seen to be of some use."""
        self._known: list[int] = []
        self._probed = 0

    @property
    def unvisited(self) -> str:
        """What a pass must add to what it rules out."""
        return f" One draw was visited at {self._probed:,} levels only: {ESCAPED}." * bool(self.escaped)

    def leaves(self, play: Play) -> list[Leaf]:
        self._play, self._runs = play, 0
        return self._below(self._run({}), 0, 1)

    def _run(self, choices: Choices) -> Tape:
        self._runs += 1
        self._require_room(self._runs)
        # The first run has no stand-ins, which a compiler such as numba must never meet.
        tape = self._play(choices, True)
        names: Names = {}
        while (
            not isinstance(tape.outcome, Raised) and (new := replaceable(tape.trace.callers)).keys() - names
        ):
            with substituted(names := names | new):
                tape = self._play(choices, True)
        tape.trace.callers.clear()
        # Code that insists on a plain float gets one.
        if isinstance(tape.outcome, Raised) and (plain := self._play(choices, False)).outcome != tape.outcome:
            plain.trace.escaped.update(plain.taken)
            return plain
        return tape

    def _require_room(self, runs: int) -> None:
        if runs > self.most_runs:
            raise Obstacle(f"the branches from one state take more than the limit of {self.most_runs:,} runs")

    def _below(self, tape: Tape, depth: int, breadth: int) -> list[Leaf]:
        """The leaves that share the first `depth` choices of a run, which took the first option ever after."""
        if depth == len(tape.forks):
            return [Leaf(1.0, tape, {})]
        fork = tape.forks[depth]
        prefix = {earlier.key: tape.taken[earlier.key] for earlier in tape.forks[:depth]}
        breadth *= sum(weight > 0 for weight in fork.weights) or fork.count or 1
        self._require_room(breadth)

        def follow(value: float) -> list[Leaf]:
            run = tape if value == tape.taken[fork.key] else self._run(prefix | {fork.key: value})
            if run.forks[: depth + 1] != tape.forks[: depth + 1]:
                raise Unrepeatable
            return self._below(run, depth + 1, breadth)

        if not fork.count:
            return list(self._spans(fork, follow))
        return [
            Leaf(weight * leaf.probability, leaf.tape, leaf.tops)
            for option, weight in enumerate(fork.weights or [1 / fork.count] * fork.count)
            if weight > 0
            for leaf in follow(option)
        ]

    def _spans(self, fork: Fork, follow: Callable[[float], list[Leaf]]) -> Iterator[Leaf]:
        low, slivers, earlier = LOWEST, 0, set()
        while low <= HIGHEST:
            leaves = follow(low)
            high = HIGHEST
            for leaf in leaves:
                for corner in leaf.corners():
                    high = self._reach(partial(self._agrees, leaf, corner, fork.key), low, high, leaf.tape)
            if any(fork.key in leaf.tape.trace.escaped for leaf in leaves):
                high = self._probe(leaves, fork.key, low, high)
                behaviour = tuple(
                    (leaf.tape.outcome, leaf.probability, *leaf.tape.trace.answers) for leaf in leaves
                )
                if behaviour in earlier:
                    raise Obstacle(f"{ESCAPED}. It selects one branch in several separate intervals")
                earlier.add(behaviour)
                trace = leaves[0].tape.trace
                is_explained = trace.was_printed or (high < HIGHEST and fork.key not in trace.compared)
                self.escaped[fork.key[0]] = self.escaped.get(fork.key[0]) or is_explained
            following = math.nextafter(high, 1)
            width = (1 if high == HIGHEST else following) - (0 if low == LOWEST else low)
            slivers = slivers + 1 if width < _SLIVER else 0
            if slivers > _MOST_SLIVERS:
                raise Obstacle(_CONTINUOUS)
            for leaf in leaves:
                yield Leaf(width * leaf.probability, leaf.tape, leaf.tops | {fork.key: high})
            low = following

    def _agrees(self, leaf: Leaf, corner: Choices, key: Key, level: float) -> bool:
        return self._run({**corner, key: level}).agrees_with(leaf.tape)

    def _reach(self, holds: Callable[[float], bool], low: float, high: float, tape: Tape) -> float:
        """The last level up to `high` at which `holds`, as it does at `low`."""
        if high == low or holds(high):
            return high
        good, bad = _rank(low), _rank(high)
        for ranks in (_guesses(tape.trace.thresholds), self._known, range(bad)):
            start, stop = bisect.bisect_right(ranks, good), bisect.bisect_left(ranks, bad)
            edge = bisect.bisect_left(ranks, True, start, stop, key=lambda rank: not holds(_level(rank)))
            good, bad = ranks[edge - 1] if edge > start else good, ranks[edge] if edge < stop else bad
        if len(self._known) < _MOST_KNOWN:
            self._known = sorted({*self._known, good, bad})
        return _level(good)

    def _probe(self, leaves: list[Leaf], key: Key, low: float, high: float) -> float:
        """Shorten a span of a draw that cannot be traced. Over many calls the levels fill it evenly."""
        for leaf in leaves:
            agrees = partial(self._agrees, leaf, leaf.tape.taken, key)
            for _ in range(math.ceil(self.probes * (high - low) / len(leaves))):
                self._probed += 1
                if not agrees(level := low + (high - low) * (self._probed * _GOLDEN % 1)):
                    high = self._reach(agrees, low, level, leaf.tape)
        return high


def _guesses(thresholds: list[float]) -> list[int]:
    """Where a span ends if the draw, or its logarithm, was compared with these numbers."""
    ranks: set[int] = set()
    for threshold in thresholds:
        if not (isinstance(threshold, float) and np.isfinite(threshold)):
            continue
        if 0 < threshold < 1:
            ranks.update(_rank(threshold) + offset for offset in (-1, 0, 1))
        slack = 2 + int(abs(threshold))
        ranks.update(_rank(math.exp(-abs(threshold))) + offset for offset in (-slack, slack))
    return sorted(ranks)


def _rank(level: float) -> int:
    """The number of floats from 0 up to `level`. Bisecting ranks resolves a chance of 1e-200 too."""
    return struct.unpack("q", struct.pack("d", level))[0]


def _level(rank: int) -> float:
    return struct.unpack("d", struct.pack("q", rank))[0]
