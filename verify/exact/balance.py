"""Detailed balance, pair by pair, to rounding error."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from verify.core.arguments import require_count, require_function
from verify.core.finding import Defect, Finding
from verify.core.kernels import AnyKernel, Ensemble, Kernel
from verify.core.result import Result
from verify.core.states import Array
from verify.exact import atlas, charts, discrete, findings, flows, traps
from verify.exact.branches import Leaf
from verify.exact.continuous import Noise, Scripted, Unresolved, end_of, route_of, stays
from verify.exact.isolation import UNREPEATABLE, isolated, reachable
from verify.exact.noise import BETA, UNIFORM
from verify.exact.pairs import COARSEST, NOT_ONE_TO_ONE, Pair, Unconfirmed, compare
from verify.exact.precision import SINGLE, computes_in_single, is_single
from verify.exact.rows import FirstRow
from verify.exact.space import begin
from verify.exact.tape import Key
from verify.exact.verdicts import Obstacle, Stuck

PAIRS = 32
MAX_BRANCHES = 128
_PAIRS_IN_COMPANY = 6
_SPREADS = (1.0, 0.5, 1.0, 0.2, 0.03, 1e-3, 1e-6)
_MOST_OBSTACLES, _MOST_UNBALANCED = 3, 8
_ROWS = 11
"""Of the batch on which a kernel is searched for float32 arithmetic."""
_TRIES = 6
"""Noises or starts to try for one extreme pair, until its move is likely enough to measure."""
_WITNESSES = 4
"""Unbalanced pairs that it takes to fail a proposal that is one-to-one on a grid but not affine."""
_NUMBERS = (float, np.float32, np.float64, np.ndarray)
_NEGLIGIBLE = 1e-9
_FROM_CONSTANTS = 1e-2
"""The most that rounded constants are taken to add to a log ratio: small steps magnify their error."""


def detailed_balance(
    kernel: AnyKernel,
    target: object,
    *,
    pairs: int = PAIRS,
    rtol: float | None = None,
    seed: int | None = None,
) -> Result:
    """Check that p(x) T(x, y) = p(y) T(y, x) at `pairs` moves of a kernel, to rounding error.

    `kernel` is `step(rng, x)` on a batch, or `per_chain(step)`. Its proposal density and acceptance
    probability are worked out by scripting `rng`. `target` needs a log density. The check fails only where
    every noise that joins the two points is known, and raises `Undecided` where that is not so.
    `rtol` is a relative error in the flux to allow, in place of that of float32 constants.
    """
    __tracebackhide__ = True
    pairs = require_count("pairs", pairs, 1, 100_000)
    rtol = flows.require_rtol(rtol)
    if not isinstance(kernel, Kernel | Ensemble):
        require_function("kernel", kernel, "rng", "x")
    inquiry, space = begin("detailed_balance", "verify.detailed_balance", kernel, target, seed)
    space.rtol = rtol or 0.0

    def decide() -> Finding:
        __tracebackhide__ = True
        if isinstance(kernel, Kernel | Ensemble):
            raise Obstacle("the state of a Kernel or an ensemble is more than one point of the target")
        step = FirstRow(kernel, space)
        with isolated(kernel):
            if space.is_discrete:
                return discrete.check(step, space, pairs, rtol, inquiry)
            if space.repeats.any():
                name = space.names[space.repeats.argmax()]
                raise Obstacle(f"the target is neither discrete nor continuous: {name} repeats its values")
            search = _Search(Scripted(step, space, inquiry), pairs)
            try:
                return search.decide()
            except (Defect, Obstacle):
                may_be_rounding = rtol is None and search.is_slightly_off() and space.rounding < SINGLE
                if not (may_be_rounding and computes_in_single(kernel, space.batch(space.points[:_ROWS]))):
                    raise
            # What is computed from a float32 step size, such as its square, is rounded to float32.
            space.rounding = SINGLE
            return _Search(Scripted(step, space, inquiry), pairs).decide()

    return inquiry.conclude(decide)


@dataclass
class _Branch:
    """One way to move, such as the update of one coordinate in a random scan."""

    seen: int = 0
    tried: int = 0
    balanced: int = 0
    is_suspect: bool = False
    chart: charts.Chart | None = None


class _Search:
    """Looks for an unbalanced pair."""

    def __init__(self, step: Scripted, wanted: int) -> None:
        self.step, self.space, self.wanted = step, step.space, wanted
        self.balanced: list[Pair] = []
        self.unbalanced: list[Pair] = []
        self.obstacles: list[Obstacle] = []
        self.branches: dict[Hashable, _Branch] = defaultdict(_Branch)
        self.dead_ends: list[Array] = []
        """Points from which no move, or no move back, was measured."""
        self.unconfirmed = 0
        self.has_affine = False
        self._first: tuple[Array, Noise, list[Leaf]] | None = None

    def decide(self) -> Finding:
        __tracebackhide__ = True
        self.step.survey()
        for started, x in enumerate(itertools.cycle(self.space.spread_out()), 1):
            try:
                self._examine(x, 2.0 if len(self.balanced) % 3 == 2 else 1.0)
            except Obstacle as obstacle:
                if obstacle.args[0] == UNREPEATABLE or self._first is None:
                    raise
                self.obstacles.append(obstacle)
            if self._may_stop() or started > 2 * (self.wanted + len(self.branches)) + 16:
                break
        self._examine_extremes()
        self._require_repeatable()
        if self._is_proved():
            raise Defect(findings.imbalance(self.unbalanced[-1], self.space))
        self._require_no_trap()
        self._require_no_doubt()
        return findings.balance(self.balanced, len(self.branches), self.step.explorer.unvisited)

    def is_slightly_off(self) -> bool:
        return bool(self.unbalanced) and all(abs(pair.gap) < _FROM_CONSTANTS for pair in self.unbalanced)

    def _is_clear(self, pair: Pair) -> bool:
        """A float32 that the step holds may be used out of sight, as in scipy. That is only a reason for doubt."""
        if abs(pair.gap) > pair.slight:
            return True
        numbers = (item for item in reachable(self.step.step.step) if type(item) in _NUMBERS)
        return not any(map(is_single, numbers))

    def _is_proved(self) -> bool:
        clear = [pair for pair in self.unbalanced if self._is_clear(pair)]
        return any(pair.is_affine for pair in clear) or (len(clear) >= _WITNESSES and not self.obstacles)

    def _may_stop(self) -> bool:
        # After an obstacle no pass is possible, but an affine route may still show a fault.
        if self._is_proved() or len(self.obstacles) >= (_MOST_OBSTACLES if self.has_affine else 1):
            return True
        if len(self.unbalanced) >= _MOST_UNBALANCED:
            return True
        is_covered = all(branch.balanced for branch in self.branches.values())
        return len(self.balanced) >= self.wanted and is_covered and not self.unbalanced

    def _require_no_trap(self) -> None:
        routes = [branch.chart for branch in self.branches.values() if branch.chart and branch.chart.keys]
        if routes and (finding := traps.search(self.dead_ends, routes)):
            self._require_repeatable()
            raise Defect(finding)

    def _require_no_doubt(self) -> None:
        if self.unbalanced and not any(map(self._is_clear, self.unbalanced)):
            raise Obstacle(
                f"the flux is unequal by up to {max(abs(pair.log_ratio) for pair in self.unbalanced):.1g}, which "
                "a constant in float32 could explain. Pass rtol= to say how much is allowed"
            )
        if self.obstacles or self.unbalanced:
            raise self.obstacles[0] if self.obstacles else Obstacle(NOT_ONE_TO_ONE)
        if self.unconfirmed > 1 + self.wanted // 8:
            raise Obstacle(
                f"the flux looks unequal at {self.unconfirmed} pairs, where rounding may be the cause"
            )
        if not self.branches:
            raise Stuck("the kernel never moves, or too seldom for its flux to be measured")
        if 2 * len(self.balanced) < self.wanted:
            raise Obstacle(
                f"rounding error hides the flux at all but {len(self.balanced)} of the pairs tried"
            )
        if any(branch.seen > 2 and not branch.balanced for branch in self.branches.values()):
            raise Obstacle("rounding error hides the flux on one branch of the step")

    def _examine(self, x: Array, spread: float) -> None:
        """Compare one pair that starts at `x`, with milder noise until a move is likely enough to measure."""
        __tracebackhide__ = True
        for share in _SPREADS:
            try:
                if self._compare(x, Noise.random(self.step.rng, spread * share)):
                    return
            except Unresolved as reason:
                self.unconfirmed += isinstance(reason, Unconfirmed)
        self.dead_ends.append(x)

    def _examine_extremes(self) -> None:
        """Compare pairs where ordinary runs seldom go: at the ends of bounded noise, and in the far tails."""
        __tracebackhide__ = True
        if self.obstacles or self.unbalanced:
            return
        rng, margin = self.step.rng, math.sqrt(self.step.rounding)
        probes: list[tuple[Iterable[Array], dict[Key, float], _Branch | None]] = []
        for branch in self.branches.values():
            shifts = branch.chart.tape.shifts if branch.chart else {}
            if bounded := [key for key, shift in shifts.items() if shift.law in (UNIFORM, BETA)]:
                for level in (margin, 1 - margin):
                    probes.append((self.space.spread_out()[:_TRIES], dict.fromkeys(bounded, level), branch))
        probes += [([x] * _TRIES, {}, None) for x in self.space.tails(self.wanted // 2)]
        for starts, levels, only in probes:
            for x in starts:
                noise = Noise.random(rng)
                noise.levels.update(levels)
                try:
                    is_compared = self._compare(x, noise, only, is_extreme=True)
                    # A reflection can hide a lopsided end from some starts, so use them all where that is cheap.
                    if self.unbalanced or (is_compared and (not levels or len(self.branches) > _TRIES)):
                        break
                except Unresolved as reason:
                    if levels and isinstance(reason, Unconfirmed):
                        self.obstacles.append(Obstacle("the flux looks unequal at an end of bounded noise"))
                except Obstacle as obstacle:
                    self.obstacles.append(obstacle)
            if self._is_proved() or len(self.obstacles) >= _MOST_OBSTACLES:
                return

    def _compare(self, x: Array, noise: Noise, only: _Branch | None = None, is_extreme: bool = False) -> bool:
        __tracebackhide__ = True
        leaves = self.step.tree(x, noise)
        self._first = self._first or (x, noise, leaves)
        moves = [move for move in self._moves(x, leaves, is_extreme) if only is None or move[0] is only]
        if not moves:
            return False
        # In turn, so that a rare branch gets as much attention as a common one.
        branch, leaf = min(moves, key=lambda move: (not move[0].is_suspect, move[0].balanced, move[0].tried))
        branch.tried += 1
        chart = charts.fit(self.step, x, noise, route_of(leaf))
        if chart is None or chart.tape.outcome != leaf.tape.outcome:
            raise Obstacle("the step accepts in a way that cannot be forced")
        self.has_affine |= chart.is_affine
        branch.chart = branch.chart or chart
        if is_extreme and not chart.is_affine:
            # Newton's method is unsure out here, so only ask whether there can be a way back.
            if not atlas.may_return(chart):
                raise Obstacle(f"the kernel leaves {self.space.describe(x)} and seems to have no way back")
            return True
        try:
            pair = compare(chart, leaves)
        except Obstacle:
            self.dead_ends.append(self.space.rounded(chart.y[None])[0])
            raise
        if pair.gap:
            branch.is_suspect = True
            self.unbalanced.append(pair)
        elif pair.tolerance < COARSEST and not is_extreme:
            if len(self.balanced) < _PAIRS_IN_COMPANY:
                self.step.require_independent_rows(x, noise, leaves)
            branch.balanced += 1
            self.balanced.append(pair)
        return bool(pair.gap) or pair.tolerance < COARSEST

    def _moves(self, x: Array, leaves: list[Leaf], is_extreme: bool) -> list[tuple[_Branch, Leaf]]:
        """The leaves that move and are likely enough to measure."""
        __tracebackhide__ = True
        moving = [leaf for leaf in leaves if not stays(leaf.tape, x)]
        if len(moving) > MAX_BRANCHES:
            raise Obstacle(f"the step has {len(moving):,} ways to move, above the limit of {MAX_BRANCHES}")
        self._require_support(x, [leaf for leaf in moving if leaf.probability > _NEGLIGIBLE])
        moves, earlier = [], Counter[Hashable]()
        for leaf in moving:
            options = leaf.tape.options()
            earlier[options] += 1
            if leaf.probability > 1e3 * self.step.rounding and np.isfinite(end_of(leaf.tape)).all():
                branch = self.branches[options, earlier[options]]
                branch.seen += not is_extreme
                moves.append((branch, leaf))
        return moves

    def _require_support(self, x: Array, moves: list[Leaf]) -> None:
        if not moves:
            return
        ends = np.array([end_of(leaf.tape) for leaf in moves])
        outside = np.isnan(ends).any(axis=1)
        finite = np.isfinite(ends).all(axis=1)
        if finite.any():
            # A correct move can round onto the boundary.
            nudged = ends[finite] + math.sqrt(self.step.rounding) * (x - ends[finite])
            heights = self.space.log_density(np.vstack([ends[finite], nudged])).reshape(2, -1)
            outside[finite] = ~(heights > -np.inf).any(axis=0)
        if outside.any():
            self._require_repeatable()
            leaf = moves[outside.argmax()]
            raise Defect(findings.escape(x, end_of(leaf.tape), leaf.probability, self.space))

    def _require_repeatable(self) -> None:
        self.step.require_repeatable()
        if self._first is None:
            return
        x, noise, leaves = self._first
        before, after = (
            [(leaf.probability, leaf.tape.outcome) for leaf in tree]
            for tree in (leaves, self.step.tree(x, noise))
        )
        if before != after:
            raise Obstacle(UNREPEATABLE)
