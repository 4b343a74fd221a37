"""The search for a pair of points with unequal flux, on a continuous target."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from verify.core import Array, Defect, Finding, figures
from verify.exact.flux import absorbing, discrete, injectivity, proposal_maps
from verify.exact.flux.pairs import NOT_ONE_TO_ONE, PointPair, Unconfirmed, compare
from verify.exact.precision import is_single
from verify.exact.scripting.branches import Leaf
from verify.exact.scripting.continuous_kernel import (
    ContinuousKernel,
    NoiseValues,
    Unresolved,
    end_of,
    route_of,
    stays,
)
from verify.exact.scripting.isolation import reachable
from verify.exact.scripting.laws import BETA, UNIFORM
from verify.exact.scripting.tape import Key
from verify.exact.space import COARSEST, Space
from verify.exact.verdicts import NeverMoves, Obstacle, Unrepeatable, defect

MAX_BRANCHES = 128
_PAIRS_IN_BATCH = 6  # are run again among other rows
_SPREADS = (1.0, 0.5, 1.0, 0.2, 0.03, 1e-3, 1e-6)  # ever milder noise, until a move is accepted
_MOST_OBSTACLES, _MOST_UNBALANCED = 3, 8  # more would not change an undecided verdict
_MEASURABLE = 1e3  # a move is compared if its probability is this many roundings
_TRIES = 6
"""Noises or starts to try for one extreme pair, until its move is likely enough to measure."""
_SPARE_STARTS = 16  # beyond two for each pair and branch, since some starts give no pair
_WITNESSES = 4
"""Unbalanced pairs that it takes to fail a proposal that is one-to-one on a grid but not affine."""
_NUMBERS = (float, np.float32, np.float64, np.ndarray)
_NEGLIGIBLE = 1e-9  # a move out of the support that is this rare may come from a guard against underflow
_FROM_CONSTANTS = 1e-2
"""The most that rounded constants are taken to add to a log ratio: small steps magnify their error."""


@dataclass
class _BranchRecord:
    """One way to move, such as the update of one coordinate in a random scan."""

    seen: int = 0
    tried: int = 0
    balanced: int = 0
    proposal: proposal_maps.ProposalMap | None = None


class BalanceSearch:
    """Looks for an unbalanced pair."""

    def __init__(self, step: ContinuousKernel, wanted: int) -> None:
        self.step, self.space, self.wanted = step, step.space, wanted
        self.balanced: list[PointPair] = []
        self.unbalanced: list[PointPair] = []
        self.obstacles: list[Obstacle] = []
        self.branches: dict[Hashable, _BranchRecord] = defaultdict(_BranchRecord)
        self.dead_ends: list[Array] = []
        """Points from which no move, or no move back, was measured."""
        self.unconfirmed = 0
        self.has_affine = False
        self._first: tuple[Array, NoiseValues, list[Leaf]] | None = None

    def decide(self) -> Finding:
        __tracebackhide__ = True
        self.step.survey()
        for started, x in enumerate(itertools.cycle(self.space.spread_out()), 1):
            try:
                self._examine(x, 2.0 if len(self.balanced) % 3 == 2 else 1.0)  # every third move is wide
            except Obstacle as obstacle:
                if isinstance(obstacle, Unrepeatable) or self._first is None:
                    raise
                self.obstacles.append(obstacle)
            if self._may_stop() or started > 2 * (self.wanted + len(self.branches)) + _SPARE_STARTS:
                break
        self._examine_extremes()
        self._require_repeatable()
        if self._is_proved():
            raise _imbalance(self.unbalanced[-1], self.space)
        self._require_no_absorbing_point()
        self._require_no_doubt()
        return _balance(self.balanced, len(self.branches), self.step.enumerator.unvisited)

    def is_slightly_off(self) -> bool:
        return bool(self.unbalanced) and all(abs(pair.gap) < _FROM_CONSTANTS for pair in self.unbalanced)

    def _is_clear(self, pair: PointPair) -> bool:
        """A float32 that the step holds may be used out of sight, as in scipy. That is only a reason for doubt."""
        if abs(pair.gap) > pair.float32_gap:
            return True
        numbers = (item for item in reachable(self.step.first_row.step) if type(item) in _NUMBERS)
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

    def _require_no_absorbing_point(self) -> None:
        routes = [one.proposal for one in self.branches.values() if one.proposal and one.proposal.keys]
        if routes and (fault := absorbing.search(self.dead_ends, routes)):
            self._require_repeatable()
            raise fault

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
            raise NeverMoves("the kernel never moves, or too seldom for its flux to be measured")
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
                if self._compare(x, NoiseValues.random(self.step.rng, spread * share)):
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
        probes: list[tuple[Iterable[Array], dict[Key, float], _BranchRecord | None]] = []
        for branch in self.branches.values():
            noise_draws = branch.proposal.tape.noise_draws if branch.proposal else {}
            if bounded := [key for key, draw in noise_draws.items() if draw.law in (UNIFORM, BETA)]:
                for level in (margin, 1 - margin):
                    probes.append((self.space.spread_out()[:_TRIES], dict.fromkeys(bounded, level), branch))
        probes += [([x] * _TRIES, {}, None) for x in self.space.tails(self.wanted // 2)]
        for starts, levels, only in probes:
            for x in starts:
                noise = NoiseValues.random(rng)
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

    def _compare(
        self, x: Array, noise: NoiseValues, only: _BranchRecord | None = None, is_extreme: bool = False
    ) -> bool:
        __tracebackhide__ = True
        leaves = self.step.tree(x, noise)
        self._first = self._first or (x, noise, leaves)
        moves = [move for move in self._moves(x, leaves, is_extreme) if only is None or move[0] is only]
        if not moves:
            return False
        # In turn, so that a rare branch gets as much attention as a common one.
        branch, leaf = min(moves, key=lambda move: (move[0].balanced, move[0].tried))
        branch.tried += 1
        proposal = proposal_maps.fit(self.step, x, noise, route_of(leaf))
        if proposal is None or proposal.tape.outcome != leaf.tape.outcome:
            raise Obstacle("the step accepts in a way that cannot be forced")
        self.has_affine |= proposal.is_affine
        branch.proposal = branch.proposal or proposal
        if is_extreme and not proposal.is_affine:
            # Newton's method is unsure out here, so only ask whether there can be a way back.
            if not injectivity.may_return(proposal):
                raise Obstacle(f"the kernel leaves {self.space.describe(x)} and seems to have no way back")
            return True
        try:
            pair = compare(proposal, leaves)
        except Obstacle:
            self.dead_ends.append(self.space.rounded(proposal.y))
            raise
        if pair.gap:
            self.unbalanced.append(pair)
        elif pair.tolerance < COARSEST and not is_extreme:
            if len(self.balanced) < _PAIRS_IN_BATCH:
                self.step.require_independent_rows(x, noise, leaves)
            branch.balanced += 1
            self.balanced.append(pair)
        return bool(pair.gap) or pair.tolerance < COARSEST

    def _moves(self, x: Array, leaves: list[Leaf], is_extreme: bool) -> list[tuple[_BranchRecord, Leaf]]:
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
            if leaf.probability > _MEASURABLE * self.step.rounding and np.isfinite(end_of(leaf.tape)).all():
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
            log_densities = self.space.log_density(np.vstack([ends[finite], nudged])).reshape(2, -1)
            outside[finite] = ~(log_densities > -np.inf).any(axis=0)
        if outside.any():
            self._require_repeatable()
            leaf = moves[outside.argmax()]
            raise _escape(x, end_of(leaf.tape), leaf.probability, self.space)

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
            raise Unrepeatable


def _balance(pairs: list[PointPair], branches: int, unvisited: str) -> Finding:
    tolerances = [2 * pair.tolerance for pair in pairs]
    spread = f", on {branches:,} branches of the step" if branches > 1 else ""
    return Finding(
        f"the flux is equal both ways between {len(pairs):,} pairs of points{spread}.",
        (f"The largest difference is {max(abs(pair.log_ratio) for pair in pairs):.1g} of the flux.",),
        rules_out=f"Rules out a relative error in the flux above {np.median(tolerances):.1g} at half of these "
        f"pairs and above {max(tolerances):.1g} at any, but not a fault confined to other points.{unvisited}",
        moves=len(pairs),
    )


def _imbalance(pair: PointPair, space: Space) -> Defect:
    value = float(np.exp(pair.log_ratio))
    ratio = discrete.ratio(value, 1.0)
    if math.isfinite(pair.tolerance):
        remark = f"The flux ratio should be 1, and rounding explains {pair.tolerance:.1g}."
    else:
        remark = "The flux ratio should be 1, but one of the two moves all but never happens."
    top = max(pair.there.value, pair.back.value)
    return defect(
        "the kernel does not satisfy detailed balance.",
        f"x = {space.describe(pair.x)}",
        f"y = {space.describe(pair.y)}",
        f"The flux from x to y is {ratio} times the flux back. {remark}",
        f"Once the noise is drawn, the move has probability {pair.there.acceptance:.10g} "
        f"and the move back {pair.back.acceptance:.10g}.",
        hint=discrete.IMBALANCE_HINT + discrete.rounding_hint(value, 1.0),
        figure=figures.bars(
            ["x and y"],
            {"x to y": np.exp([pair.there.value - top]), "y to x": np.exp([pair.back.value - top])},
            x_label=f"flux ratio {ratio}",
            y_label="flux, as a share of the larger",
        ),
    )


def _escape(x: Array, y: Array, probability: float, space: Space) -> Defect:
    return defect(
        "the kernel does not satisfy detailed balance: it leaves the support of its target.",
        f"From {space.describe(x)} it accepts {space.describe(y)} with probability {probability:.3g}. "
        "The target has no density there, so nothing flows back.",
        hint="Often caused by: a proposal past a boundary, or a ratio of NaN, that is not rejected.",
    )
