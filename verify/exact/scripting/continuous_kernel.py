"""A step on a continuous target as a function of its state, its noise and its choices.

Noise is the draws that move the state by a continuous amount. Choices are those that select a branch,
such as the uniform that accepts or rejects. A route is the choices that lead to one kind of move.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from verify.core import Array
from verify.core.precision import fits_single
from verify.exact.precision import DOUBLE, SINGLE
from verify.exact.scripting.branches import BranchEnumerator, Leaf
from verify.exact.scripting.first_row import FirstRow
from verify.exact.scripting.generator import ScriptedGenerator
from verify.exact.scripting.laws import HIGHEST, LOWEST, StandardLaw, level_of
from verify.exact.scripting.tape import Choices, Fork, Key, Raised, Tape
from verify.exact.verdicts import ExactCheck, Obstacle, Unrepeatable

MAX_RUNS_A_TREE = 10_000
REDRAWS = "the step draws again when it dislikes a draw, so several noises lead to one point"
SEVERAL_NOISES = "several noises lead to one point, so the flux between two points is an integral over them"
_SURVEY_RUNS = 24
_PROBES = 8  # levels of an untraced draw in each tree. Many trees share the work
_NUDGE = 1e-3  # of a uniform: enough to move a point, and seldom across a threshold
_ACCEPTING_LEVEL = 1e-30  # below the acceptance probability of any ordinary move
_LIKELY, _MOST_LIKELY = (
    1e-3,
    4,
)  # the least probability and the most leaves that are run again among other rows
_FAR_OUT = (ArithmeticError, ValueError)
"""What `math.exp` and `math.log` raise at points that no ordinary run reaches."""


class Unresolved(Exception):
    """Rounding hides this move, or too little around it is ever accepted. Another may do."""


@dataclass(frozen=True)
class NoiseValues:
    """A value for any draw that a step may ask for."""

    levels: dict[Key, float]
    values: Mapping[Key, float] = field(default_factory=dict)
    """These take the place of the quantiles at `levels`."""

    @classmethod
    def random(cls, rng: np.random.Generator, spread: float = 1.0, limit: float = 4.0) -> "NoiseValues":
        """Draws whose normal scores are `spread` times the usual, up to `limit`."""
        return cls(defaultdict(lambda: level_of(max(-limit, min(spread * rng.standard_normal(), limit)))))

    def at(self, keys: Iterable[Key], values: Array) -> "NoiseValues":
        return NoiseValues(self.levels, {**self.values, **dict(zip(keys, values.tolist(), strict=True))})


def end_of(tape: Tape) -> Array:
    return np.frombuffer(tape.outcome)


class ContinuousKernel:
    """Runs a step on one point at a time."""

    def __init__(self, first_row: FirstRow, check: ExactCheck) -> None:
        self.first_row, self.check = first_row, check
        self.space, self.rng = first_row.space, first_row.space.rng
        self._generator = ScriptedGenerator()
        self.enumerator = BranchEnumerator(MAX_RUNS_A_TREE, probes=_PROBES)
        self._uniform_noise: set[Key] = set()
        self._surveyed: list[tuple[Array, NoiseValues, Tape]] = []
        self._accepting: dict[Key, float] = {}
        self._looks_single = True

    @property
    def rounding(self) -> float:
        return max(self.space.rounding, SINGLE if self._looks_single else DOUBLE)

    def survey(self) -> None:
        """Find which uniforms are noise, by ordinary runs: a slice sampler can hang on an extreme value."""
        __tracebackhide__ = True
        found: set[Key] = set()
        tapes = []
        for index, x in enumerate(self.space.points[:_SURVEY_RUNS]):
            noise = NoiseValues.random(self.rng, 0.1 ** (index // 2 % 4) if index % 2 else 1.0)
            tape = self._ordinary_run(x, noise, is_helped=index % 2 == 1)
            if stays(tape, x):
                continue
            tapes.append(tape)
            untried = [fork.key for fork in tape.forks if not fork.count and fork.key not in found]
            moving = {key for key in untried if self._moves_with(key, x, noise, tape)}
            if len(moving) > np.count_nonzero(end_of(tape) != x):
                raise Obstacle(SEVERAL_NOISES)
            found |= moving
        for site in {site for site, _ in found}:
            if len({sum(key[0] == site for key in tape.taken) for tape in tapes} - {0}) > 1:
                raise Obstacle(REDRAWS)
        self._uniform_noise = found

    def _ordinary_run(self, x: Array, noise: NoiseValues, is_helped: bool) -> Tape:
        """With help, uniforms are as mild as the noise, and the last is pushed to where it accepts."""

        def default(fork: Fork) -> float:
            return noise.levels[fork.key] if is_helped and not fork.count else self._at_random(fork)

        tape = self._run(x, noise, {}, default)
        self._surveyed.append((x, NoiseValues({**noise.levels, **tape.taken}), tape))
        self._replay(*self._surveyed[-1])
        if is_helped and stays(tape, x) and tape.forks and not tape.forks[-1].count:
            return self._run(x, noise, tape.taken | {tape.forks[-1].key: _ACCEPTING_LEVEL}, default)
        return tape

    def require_repeatable(self) -> None:
        """A step that adapts has changed since it was first run."""
        for run in self._surveyed:
            self._replay(*run)

    def _replay(self, x: Array, noise: NoiseValues, tape: Tape) -> None:
        levels = defaultdict(self.rng.random, noise.levels)
        if self._run(x, NoiseValues(levels), tape.taken).outcome != tape.outcome:
            raise Unrepeatable

    def _at_random(self, fork: Fork) -> float:
        return fork.at_random(self.rng)

    def _moves_with(self, key: Key, x: Array, noise: NoiseValues, tape: Tape) -> bool:
        level, ends = tape.taken[key], {tape.outcome}
        for nudge in (_NUDGE, 2 * _NUDGE):
            choices = tape.taken | {key: level + math.copysign(nudge, 0.5 - level)}
            nudged = self._run(x, noise, choices, self._at_random)
            if nudged.outcome in ends or nudged.taken.keys() != tape.taken.keys():
                return False
            ends.add(nudged.outcome)
        return True

    def tree(self, x: Array, noise: NoiseValues) -> list[Leaf]:
        """Every branch from `x` with this noise."""
        try:
            leaves = self.enumerator.leaves(
                lambda choices, traced: self._run(x, noise, choices, traced=traced)
            )
        except _FAR_OUT:
            raise Unresolved from None
        refused = {key for leaf in leaves if stays(leaf.tape, x) for key in list(leaf.tape.taken)[-1:]}
        for leaf in leaves:
            if not stays(leaf.tape, x):
                self._accepting |= {key: value for key, value in route_of(leaf).items() if key in refused}
        return leaves

    def propose(self, x: Array, noise: NoiseValues, route: Choices) -> Tape | None:
        """The run along a route with acceptance forced, or None if even that stays put or overflows."""
        try:
            tape = self._run(x, noise, route, self._accept)
        except _FAR_OUT:
            return None
        return None if stays(tape, x) or not np.isfinite(end_of(tape)).all() else tape

    def _accept(self, fork: Fork) -> float:
        value = self._accepting.get(fork.key)
        return fork.first() if value is None or 0 < fork.count <= value else value

    def require_independent_rows(self, x: Array, noise: NoiseValues, leaves: list[Leaf]) -> None:
        """Just inside each end of a branch, where a shift of its threshold shows."""
        for leaf in [leaf for leaf in leaves if leaf.probability > _LIKELY][:_MOST_LIKELY]:
            low = leaf.tape.taken
            for share in (0.02, 0.98):
                inside = low | {key: low[key] + share * (top - low[key]) for key, top in leaf.tops.items()}
                tape = Tape(inside, self._at_random, partial(self._noise_value, noise), traced=False)
                self.first_row.require_independence(x, tape, end_of(leaf.tape))

    def _noise_value(
        self, noise: NoiseValues, key: Key, law: StandardLaw, parameters: tuple[float, ...]
    ) -> float | None:
        if law.can_decide and key not in self._uniform_noise:
            return None
        value = noise.values.get(key)
        return law.quantile(noise.levels[key], *parameters) if value is None else value

    def _run(
        self,
        x: Array,
        noise: NoiseValues,
        choices: Choices,
        default: Callable[[Fork], float] = Fork.first,
        *,
        traced: bool = False,
    ) -> Tape:
        __tracebackhide__ = True
        self.check.draws += 1
        tape = Tape(choices, default, partial(self._noise_value, noise), traced)
        try:
            end = tape.play(self.first_row, self._generator, x)
        except Exception as error:
            if not traced:
                raise
            tape.outcome = Raised(type(error), error)  # the enumerator then tries plain numbers
            return tape
        if tape.trace.single_precision:
            self.space.precision.report(SINGLE)
        if self._looks_single:
            # Float32 arithmetic can hide behind float64 arrays.
            self._looks_single = bool((fits_single(end) | (end == x)).all())
        # A coordinate that only went through exp(log(x)) or a cast has stayed.
        has_stayed = abs(end - x) <= 4 * (SINGLE if self._looks_single else 2 * DOUBLE) * abs(x)
        tape.outcome = np.where(has_stayed, x, end).tobytes()
        return tape


def stays(tape: Tape, x: Array) -> bool:
    return tape.outcome == x.tobytes()


def route_of(leaf: Leaf) -> Choices:
    """Choices that keep to a leaf's branch as far as they can when its thresholds move."""
    route = dict(leaf.tape.taken)
    for key, top in leaf.tops.items():
        if route[key] == LOWEST and top == HIGHEST:
            del route[key]
        elif route[key] != LOWEST:
            route[key] = HIGHEST if top == HIGHEST else (route[key] + top) / 2
    return route
