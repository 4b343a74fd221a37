"""Detailed balance, pair by pair, to rounding error."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from verify import figures
from verify.arguments import require_count, require_function
from verify.checks.experiment import Defect, Finding
from verify.exact import charts, discrete, flows
from verify.exact.branches import Leaf
from verify.exact.continuous import Noise, Scripted, Unresolved, end_of, route_of, stays
from verify.exact.isolation import UNREPEATABLE, isolated
from verify.exact.pairs import COARSEST, NOT_ONE_TO_ONE, Pair, Unconfirmed, compare
from verify.exact.space import DOUBLE, SINGLE, begin
from verify.exact.verdicts import Obstacle, Stuck
from verify.kernels import AnyKernel, Ensemble, Kernel
from verify.result import Result
from verify.states import Array

PAIRS = 32
_SPREADS = (1.0, 0.5, 1.0, 0.2, 0.03, 1e-3, 1e-6)
_MOST_OBSTACLES = 3
_WITNESSES = 4
"""Unbalanced pairs that it takes to fail a proposal that is one-to-one on a grid but not affine."""
_NEGLIGIBLE = 1e-9


def detailed_balance(
    kernel: AnyKernel, target: object, *, pairs: int = PAIRS, seed: int | None = None
) -> Result:
    """Check that p(x) T(x, y) = p(y) T(y, x) at `pairs` moves of a kernel, to rounding error.

    `kernel` is `step(rng, x)` on a batch, or `per_chain(step)`. Its proposal density and acceptance
    probability are worked out by scripting `rng`. `target` needs a log density. The check fails only where
    every noise that joins the two points is known, and raises `Undecided` where that is not so.
    """
    __tracebackhide__ = True
    pairs = require_count("pairs", pairs, 1, 100_000)
    if not isinstance(kernel, Kernel | Ensemble):
        require_function("kernel", kernel, "rng", "x")
    inquiry, space = begin("detailed_balance", "verify.detailed_balance", kernel, target, seed)

    def decide() -> Finding:
        __tracebackhide__ = True
        if isinstance(kernel, Kernel | Ensemble):
            raise Obstacle("the state of a Kernel or an ensemble is more than one point of the target")
        with isolated(kernel):
            if space.is_discrete:
                return discrete.check(kernel, space, pairs, inquiry)
            if space.repeats.any():
                name = space.names[space.repeats.argmax()]
                raise Obstacle(f"the target is neither discrete nor continuous: {name} repeats its values")
            return _Search(Scripted(kernel, space, inquiry), pairs).decide()

    return inquiry.conclude(decide)


class _Search:
    """Looks for an unbalanced pair."""

    def __init__(self, step: Scripted, wanted: int) -> None:
        self.step, self.space, self.wanted = step, step.space, wanted
        self.balanced: list[Pair] = []
        self.unbalanced: list[Pair] = []
        self.obstacles: list[Obstacle] = []
        self.unconfirmed = 0
        self.has_moved = self.has_affine = False
        self._first: tuple[Array, Noise, list[Leaf]] | None = None
        self._turn = itertools.count()

    def decide(self) -> Finding:
        __tracebackhide__ = True
        self.step.survey()
        for x in itertools.islice(itertools.cycle(self.space.spread_out()), 2 * self.wanted + 16):
            try:
                self._examine(x, 2.0 if len(self.balanced) % 3 == 2 else 1.0)
            except Obstacle as obstacle:
                if obstacle.args[0] == UNREPEATABLE or self._first is None:
                    raise
                self.obstacles.append(obstacle)
            # After an obstacle no pass is possible, but an affine route may still show a fault.
            if self._is_proved() or len(self.obstacles) >= (_MOST_OBSTACLES if self.has_affine else 1):
                break
            if len(self.balanced) >= self.wanted and not self.unbalanced:
                break
        self._require_repeatable()
        if self._is_proved():
            raise Defect(self._failure(self.unbalanced[-1]))
        if self.obstacles or self.unbalanced:
            raise self.obstacles[0] if self.obstacles else Obstacle(NOT_ONE_TO_ONE)
        if self.unconfirmed > 1 + self.wanted // 8:
            raise Obstacle(
                f"the flux looks unequal at {self.unconfirmed} pairs, where rounding may be the cause"
            )
        if not self.has_moved:
            raise Stuck("the kernel never moves, or too seldom for its flux to be measured")
        if 2 * len(self.balanced) < self.wanted:
            raise Obstacle(
                f"rounding error hides the flux at all but {len(self.balanced)} of the pairs tried"
            )
        return self._pass()

    def _is_proved(self) -> bool:
        return any(pair.is_affine for pair in self.unbalanced) or (
            len(self.unbalanced) >= _WITNESSES and not self.obstacles
        )

    def _examine(self, x: Array, spread: float) -> None:
        """Compare one pair that starts at `x`, with milder noise until a move is likely enough to measure."""
        __tracebackhide__ = True
        for noise, leaves, leaf in self._moves(x, spread):
            try:
                chart = charts.fit(self.step, x, noise, route_of(leaf))
                if chart is None or chart.tape.outcome != leaf.tape.outcome:
                    raise Obstacle("the step accepts in a way that cannot be forced")
                self.has_affine |= chart.is_affine
                pair = compare(chart, leaves)
            except Unresolved as reason:
                self.unconfirmed += isinstance(reason, Unconfirmed)
                continue
            if pair.gap:
                self.unbalanced.append(pair)
                return
            if pair.tolerance < COARSEST:
                if len(self.balanced) < 6:
                    self.step.require_independent_rows(x, noise, leaves)
                self.balanced.append(pair)
                return

    def _moves(self, x: Array, spread: float) -> Iterator[tuple[Noise, list[Leaf], Leaf]]:
        __tracebackhide__ = True
        for share in _SPREADS:
            noise = Noise.random(self.step.rng, spread * share)
            try:
                leaves = self.step.tree(x, noise)
            except Unresolved:
                continue
            self._first = self._first or (x, noise, leaves)
            moves = [leaf for leaf in leaves if not stays(leaf.tape, x)]
            self._require_support(x, [leaf for leaf in moves if leaf.probability > _NEGLIGIBLE])
            moves = [
                leaf
                for leaf in moves
                if leaf.probability > 1e3 * self.step.rounding and np.isfinite(end_of(leaf.tape)).all()
            ]
            if moves:
                self.has_moved = True
                # In turn, so that a rare branch gets as much attention as a common one.
                yield noise, leaves, moves[next(self._turn) // 2 % len(moves)]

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
            raise Defect(
                Finding(
                    "the kernel does not satisfy detailed balance: it leaves the support of its target.",
                    (
                        f"From {self.space.describe(x)} it accepts {self.space.describe(end_of(leaf.tape))} with "
                        f"probability {leaf.probability:.3g}. The target has no density there, so nothing flows back.",
                    ),
                    "Often caused by: a proposal past a boundary, or a ratio of NaN, that is not rejected.",
                )
            )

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

    def _failure(self, pair: Pair) -> Finding:
        ratio = flows.ratio(float(np.exp(pair.log_ratio)), 1.0)
        comparison = (
            f"The flux from x to y is {ratio} times the flux back; the ratio should be 1, "
            f"and rounding explains {pair.tolerance:.1g}."
            if math.isfinite(pair.tolerance)
            else "The kernel moves from x to y and never, or all but never, back: the flux ratio is "
            f"{ratio} and should be 1."
        )
        hint = flows.IMBALANCE_HINT
        if abs(pair.log_ratio) < 2 * SINGLE and self.step.rounding == DOUBLE:
            hint += " An error this small can also come from a constant in float32."
        top = max(pair.there.value, pair.back.value)
        return Finding(
            "the kernel does not satisfy detailed balance.",
            (
                f"x = {self.space.describe(pair.x)}",
                f"y = {self.space.describe(pair.y)}",
                comparison,
                f"Once the noise is drawn, the move has probability {pair.there.acceptance:.10g} "
                f"and the move back {pair.back.acceptance:.10g}.",
            ),
            hint,
            figure=figures.bars(
                ["x and y"],
                {"x to y": np.exp([pair.there.value - top]), "y to x": np.exp([pair.back.value - top])},
                x_label=f"flux ratio {ratio}",
                y_label="flux, as a share of the larger",
            ),
        )

    def _pass(self) -> Finding:
        tolerances = [2 * pair.tolerance for pair in self.balanced]
        return Finding(
            f"the flux is equal both ways between {len(self.balanced):,} pairs of points.",
            (
                f"The largest difference is {max(abs(pair.log_ratio) for pair in self.balanced):.1g} of the flux.",
            ),
            rules_out=f"Rules out a relative error in the flux above {np.median(tolerances):.1g} at half of these "
            f"pairs and above {max(tolerances):.1g} at any, but not a fault confined to other points.",
            moves=len(self.balanced),
        )
