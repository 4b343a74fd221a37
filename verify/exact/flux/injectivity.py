"""Whether every noise that leads from one point to another is known.

Equal flux along one route each way is enough for balance. Unequal flux proves nothing until all routes
have been summed and each is one-to-one: correct HMC reaches one point from many momenta.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from verify.core import Array
from verify.exact.flux import density, proposal_maps
from verify.exact.flux.proposal_maps import ProposalMap
from verify.exact.scripting.continuous_kernel import ContinuousKernel, NoiseValues, end_of, route_of, stays
from verify.exact.scripting.laws import level_of
from verify.exact.scripting.tape import Key, NoiseDraw
from verify.exact.verdicts import Obstacle

_MOST_MAPS = 128
# Noise is drawn at these multiples of its usual size: tiny moves are accepted, and wide ones meet bounds.
_SPREADS = (1.0, 1.0, 1e-2, 2.0, 0.3, 1e-6)
_MORE_SPREADS = (1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 0.1)
_START_SPREADS = (1.0, 2.0, 1.0, 3.0, 3.0, 1e-6)
_EXTREME, _FARTHEST = 6, 7  # normal scores: one that a rejection loop refuses, and the limit of random noise
_SAME_CHANCE = 1e-12  # relative: the same probabilities, summed in another order
_AXIS_SCORES = (-8.0, -5.0, -2.5, -0.7, 0.7, 2.5, 5.0, 8.0)
_GRID_SCORES = np.linspace(-7, 7, 58)  # not 0, where a walk stays put
_CLOSE = np.geomspace(1e-3, 0.5, 10)  # in spans from the centre, where a fold could fit between grid points
_IDLE = (
    "a draw that does not move the state still affects where it goes or whether it does, "
    "so several noises lead to one point"
)


def all_maps_at(
    step: ContinuousKernel, x: Array, known: list[ProposalMap], *, thorough: bool = False
) -> list[ProposalMap]:
    """Affine maps that explain every move seen from `x`, or none at all if that cannot be done."""
    found = list(known)
    drawn: set[Key] = set()
    for spread in _MORE_SPREADS if thorough else _SPREADS:
        noise = NoiseValues.random(step.rng, spread, limit=_FARTHEST)
        for leaf in step.tree(x, noise):
            drawn.update(leaf.tape.noise_draws)
            if stays(leaf.tape, x) or any(proposal.explains(leaf.tape) for proposal in found):
                continue
            proposal = proposal_maps.fit(step, x, noise, route_of(leaf))
            if not (proposal and proposal.is_affine and proposal.explains(leaf.tape)):
                return []
            if len(found) == _MOST_MAPS:
                return []
            found.append(proposal)
    # Noise that was drawn and never seen in a move belongs to a route that is still unknown.
    return found if drawn <= {key for proposal in found for key in proposal.tape.noise_draws} else []


def is_affine_everywhere(proposal: ProposalMap) -> bool:
    """Whether the map holds far out along each draw, and at random. A reflection or a wrap shows here."""
    rng, count = proposal.step.rng, len(proposal.keys)
    probes = [_along(proposal, axis, score) for axis in range(count) for score in _AXIS_SCORES]
    probes += [_at_scores(proposal, spread * rng.standard_normal(count)) for spread in 2 * _MORE_SPREADS]
    return all(tape is None or proposal.explains(tape) for tape in map(proposal.run, probes))


def is_monotone(proposal: ProposalMap) -> bool:
    """Whether each draw moves a coordinate of its own, always in one direction."""
    reach, z = proposal.jacobian != 0, proposal.z
    if not ((reach.sum(axis=0) == 1).all() and np.array_equal(reach.sum(axis=1), proposal.moved)):
        return False
    for axis, coordinate in enumerate(reach.argmax(axis=0)):
        grid = [proposal.draws[axis].at_level(level_of(score)) for score in _GRID_SCORES]
        values = np.unique([*grid, *(z[axis] + np.outer([-1, 1], _CLOSE * proposal.spans[axis]).ravel())])
        ends = np.array([proposal.end(np.where(np.arange(len(z)) == axis, value, z)) for value in values])
        seen = np.flatnonzero(np.isfinite(ends[:, coordinate]))
        rises = np.diff(ends[seen, coordinate]) * np.sign(proposal.jacobian[coordinate, axis])
        others = np.delete(ends[seen], coordinate, axis=1)
        is_one_interval = len(seen) >= len(_CLOSE) and np.ptp(seen) < len(seen)
        if not is_one_interval or (rises < 0).any() or np.ptp(others, axis=0).any():
            return False
    return True


def has_one_route(proposal: ProposalMap) -> bool:
    """Whether every move seen from the map's state is the one that its route makes with that noise."""
    step, x = proposal.step, proposal.x
    for spread in (*_SPREADS, *_MORE_SPREADS):
        noise = NoiseValues.random(step.rng, spread, limit=_FARTHEST)
        tape = step.propose(x, noise, proposal.route)
        for leaf in step.tree(x, noise):
            is_other_move = not stays(leaf.tape, x) and (tape is None or tape.outcome != leaf.tape.outcome)
            if is_other_move or list(leaf.tape.noise_draws) != proposal.keys:
                return False
    return True


def require_own_noise(proposal: ProposalMap, acceptance: float) -> None:
    """The route's own draws must settle the move, as they do not in a rejection loop or with several tries."""
    step, has_idle_noise = proposal.step, len(proposal.tape.noise_draws) > len(proposal.keys)
    signs = step.rng.choice([-1, 1], len(proposal.keys))
    for z in (_at_scores(proposal, _EXTREME * signs), _at_scores(proposal, -_EXTREME * signs)):
        tape = proposal.run(z)  # raises if the step draws again
        other = proposal.run(z, NoiseValues.random(step.rng)) if has_idle_noise else None
        if tape and other and other.outcome != tape.outcome:
            raise Obstacle(_IDLE)
    for _ in range(2 * has_idle_noise):
        leaves = step.tree(proposal.x, NoiseValues.random(step.rng, 2.0).at(proposal.keys, proposal.z))
        arriving = density.arriving(proposal, proposal.z, proposal.y, leaves)
        if not math.isclose(
            math.fsum(leaf.probability for leaf in arriving), acceptance, rel_tol=_SAME_CHANCE
        ):
            raise Obstacle(_IDLE)


def may_return(proposal: ProposalMap) -> bool:
    """False if the proposals from the map's end are monotone in the noise, and all fall short of its start."""
    noises = [NoiseValues(defaultdict(partial(level_of, score))) for score in _AXIS_SCORES]
    tapes = [proposal.step.propose(proposal.y, noise, proposal.route) for noise in noises]
    if not all(tapes):
        return True
    offsets = np.array([end_of(tape) - proposal.x for tape in tapes if tape])
    is_monotone = np.ptp(np.sign(np.diff(offsets, axis=0)), axis=0) < 2
    return not (is_monotone & (offsets[0] * offsets[-1] > 0)).any()


def starts(proposal: ProposalMap) -> Iterator[NoiseValues]:
    """Noises near which the way back may lie: the mirror image of the way there, the same, then others."""
    medians = np.array([draw.at_level(0.5) for draw in proposal.draws])
    for z in (2 * medians - proposal.z, proposal.z, medians + (medians - proposal.z) / 100):
        if proposal.is_possible(z):
            yield proposal.noise.at(proposal.keys, z)
    for spread in _START_SPREADS:
        scores = spread * proposal.step.rng.standard_normal(len(medians))
        yield proposal.noise.at(proposal.keys, _at_scores(proposal, scores))


def _at_scores(proposal: ProposalMap, scores: Array) -> Array:
    return np.array(list(map(NoiseDraw.at_level, proposal.draws, map(level_of, scores.tolist()))))


def _along(proposal: ProposalMap, axis: int, score: float) -> Array:
    z = proposal.z.copy()
    z[axis] = proposal.draws[axis].at_level(level_of(score))
    return z
