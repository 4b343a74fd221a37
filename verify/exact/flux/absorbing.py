"""Absorbing points, which a kernel enters and never leaves. With no move back, pairs do not show them.

Under detailed balance, the chance m of leaving y is the integral of p(x) T(x, y) / p(y) over x. Weights w that
estimate it by importance sampling have a mean of m at most, so each exceeds t with probability m / t at most,
and k random noises all stay at y with probability (1 - m)^k at most. Whatever m is, j of n weights exceed t
and all k stay with probability below C(n, j) (j / (e k t))^j.
"""

import contextlib
import itertools
import math

import numpy as np
from scipy import special

from verify.core import Array, Defect
from verify.exact.flux import density, proposal_maps
from verify.exact.flux.proposal_maps import ProposalMap
from verify.exact.scripting.continuous_kernel import ContinuousKernel, NoiseValues, Unresolved, end_of, stays
from verify.exact.space import Space
from verify.exact.verdicts import Obstacle, defect

_SPREADS = (1.0, 1e-6, 0.03, 1.0, 0.3, 2.0, 1.0, 1.0)  # sizes of noise that screen a point cheaply
_MOST_POINTS, _MOST_ROUTES, _HALVINGS = 3, 16, 12
_WEIGHTS, _TRIES = 64, 2_000  # n and k above
_NEGLIGIBLE = 1e-6  # a point that is as hard to enter as this need not be seen to leave
_IMPOSSIBLE = 1e-30
"""A bound on the chance that a correct kernel fails at one point, so small that it costs a run nothing."""


def search(suspects: list[Array], routes: list[ProposalMap]) -> Defect | None:
    """Look for an absorbing point near points that may never move. Raises `Obstacle` at one that cannot be proved."""
    step, doubted = routes[0].step, None
    for point in itertools.islice((x for x in suspects if _seems_stuck(step, x)), _MOST_POINTS):
        for proposal in routes[:_MOST_ROUTES]:
            y = _edge(step, proposal.x, point)
            weights = np.array([_weight(proposal, y) for _ in range(_WEIGHTS)])
            if weights.mean() < _NEGLIGIBLE or not all(_stays(step, y, 1.0) for _ in range(_TRIES)):
                continue
            if _has_known_density(proposal) and _log_chance(weights) < math.log(_IMPOSSIBLE):
                return _failure(y, float(weights.mean()), _TRIES, step.space)
            doubted = y
    if doubted is not None:
        raise Obstacle(f"the kernel moves to {step.space.describe(doubted)}, and was never seen to leave it")
    return None


def _stays(step: ContinuousKernel, x: Array, spread: float) -> bool:
    """Whether one random noise stays put on every branch, however unlikely."""
    with contextlib.suppress(Unresolved):
        return all(
            stays(leaf.tape, x) for leaf in step.tree(x, NoiseValues.random(step.rng, spread, math.inf))
        )
    return False


def _seems_stuck(step: ContinuousKernel, x: Array) -> bool:
    return step.space.contains(x) and all(_stays(step, x, spread) for spread in _SPREADS)


def _edge(step: ContinuousKernel, free: Array, stuck: Array) -> Array:
    """A stuck point beside ones that move, where the most mass enters."""
    for _ in range(_HALVINGS):
        middle = step.space.rounded((free + stuck) / 2)
        free, stuck = (free, middle) if _seems_stuck(step, middle) else (middle, stuck)
    return stuck


def _weight(proposal: ProposalMap, y: Array) -> float:
    """p(x) T(x, y) / p(y) over the density of x, which lies one of the map's random moves before `y`."""
    step, space = proposal.step, proposal.step.space
    tape = step.propose(proposal.x, NoiseValues.random(step.rng, limit=math.inf), proposal.route)
    if tape is None or tape.noise_draws.keys() != proposal.tape.noise_draws.keys():
        return 0.0
    x = space.rounded(y + (proposal.x - end_of(tape)))
    if not space.contains(x) or (proposal.is_affine and not proposal.explains(tape)):
        return 0.0
    with contextlib.suppress(Unresolved):
        inward = proposal_maps.fit(step, x, proposal.noise, proposal.route)
        if inward and inward.keys == proposal.keys and np.array_equal(inward.moved, proposal.moved):
            start, end = space.log_density(np.stack([x, y]))
            drawn = density.proposed(proposal, proposal.values_in(tape), end_of(tape))
            return float(np.nan_to_num(np.exp(start - end + density.towards(inward, y).low - drawn)))
    return 0.0


def _has_known_density(proposal: ProposalMap) -> bool:
    is_square = len(proposal.tape.noise_draws) == len(proposal.keys) == np.count_nonzero(proposal.moved)
    return proposal.is_affine and is_square and not proposal.step.space.is_degenerate


def _log_chance(weights: Array) -> float:
    """The log of the bound at the best j, times n for that choice."""
    thresholds = np.minimum(np.sort(weights)[::-1], 1)
    counts = np.arange(1, _WEIGHTS + 1)
    bounds = np.log(special.comb(_WEIGHTS, counts)) + counts * np.log(counts / (math.e * _TRIES * thresholds))
    return float(bounds.min()) + math.log(_WEIGHTS)


def _failure(y: Array, required: float, tries: int, space: Space) -> Defect:
    return defect(
        "the kernel does not satisfy detailed balance: it enters a point that it never leaves.",
        f"To balance the flux into {space.describe(y)}, it must leave with probability about "
        f"{required:.2g} or more. It stays there on every branch, with each of {tries:,} noises.",
        hint="Often caused by: a ratio or a gradient of NaN there, "
        "or a bound tested on the state and not the proposal.",
    )
