"""The map from noise to the proposed point, along one route from one state.

Most proposals are affine in their noise, as they stand or after a log or a logit. Such a map is known
everywhere from a few wide steps, to rounding error. Any other is only known near one point.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from verify.core import Array
from verify.exact import calculus
from verify.exact.scripting.continuous_kernel import (
    REDRAWS,
    SEVERAL_NOISES,
    ContinuousKernel,
    NoiseValues,
    Unresolved,
    end_of,
)
from verify.exact.scripting.tape import Choices, Key, NoiseDraw, Tape
from verify.exact.space import MARGIN
from verify.exact.verdicts import Obstacle

_ROUNDINGS = 4  # in the arithmetic of one proposed coordinate
_WIDE_LEVELS = (0.2, 0.8)  # a draw is moved to the further of these quantiles
_RETREATS = [
    (-0.2) ** power for power in range(24)
]  # then by ever less, on either side, until it is accepted
_VISIBLE = 1e3  # a move of this many roundings is real, so a slope of 0 beside it shows clipping
_CLEAR = 1e6  # with columns this many errors long, a singular Jacobian is not due to rounding


def _all_links(y: Array) -> Array:
    return np.stack([y, np.log(abs(y)), special.logit(y)])


def _all_slopes(y: Array) -> Array:
    return np.stack([np.ones_like(y), 1 / y, 1 / (y * (1 - y))])


@dataclass(frozen=True)
class ProposalMap:
    """From the state `x`, the noise `z` proposes `y`."""

    step: ContinuousKernel
    x: Array
    noise: NoiseValues
    route: Choices
    tape: Tape
    """The run at the centre of the map."""
    keys: list[Key]
    """The draws that move the point. The others are idle on this route."""
    spans: Array
    """For each, a change that stays where proposals can be seen."""
    links: Array
    """For each coordinate: 0 as it stands, 1 for its log, 2 for its logit."""
    jacobian: Array
    """Of the linked coordinates, `(d, k)`."""
    jacobian_error: Array
    error: Array
    """The rounding of each linked coordinate."""
    is_affine: bool

    @cached_property
    def y(self) -> Array:
        return end_of(self.tape)

    @cached_property
    def z(self) -> Array:
        return self.values_in(self.tape)

    @cached_property
    def moved(self) -> Array:
        return (self.y != self.x) | self.jacobian.any(axis=1)

    @cached_property
    def inverse(self) -> Array:
        return calculus.scaled_inverse(self.jacobian, self.spans, self.error)

    @cached_property
    def draws(self) -> list[NoiseDraw]:
        return [self.tape.noise_draws[key] for key in self.keys]

    def refit(self, x: Array, z: Array) -> "ProposalMap | None":
        """The map of the same route from `x` around the noise `z`, or None unless the same draws move it."""
        other = fit(self.step, x, self.noise.at(self.keys, z), self.route)
        return other if other and other.keys == self.keys else None

    def values_in(self, tape: Tape) -> Array:
        return np.array([tape.noise_draws[key].value for key in self.keys])

    def log_densities(self, z: Array, tape: Tape | None = None) -> Array:
        """Of each draw, under the laws that it had in a run."""
        draws = [tape.noise_draws[key] for key in self.keys] if tape else self.draws
        return np.array([draw.log_density(value) for draw, value in zip(draws, z.tolist(), strict=True)])

    def linked(self, y: Array) -> Array:
        if not self.links.any():
            return y
        same_sign = (self.links != 1) | (y * np.sign(self.y) >= 0)
        return np.where(same_sign, self.links.choose(_all_links(y)), np.nan)

    def slopes(self, y: Array) -> Array:
        return self.links.choose(_all_slopes(y))

    def slack(self, z: Array, y: Array) -> Array:
        """How far the linked `y` may be from where the map puts it at `z`."""
        own = _ROUNDINGS * self.step.rounding * (abs(self.linked(y)) + abs(y * self.slopes(y)))
        return 2 * self.error + self.jacobian_error @ abs(z - self.z) + own

    def predicts(self, z: Array, y: Array) -> bool:
        miss = self.linked(y) - self.linked(self.y) - self.jacobian @ (z - self.z)
        return bool(((abs(miss) <= self.slack(z, y)) | np.isinf(miss)).all())

    def has_draws(self, tape: Tape) -> bool:
        return all(key in tape.noise_draws for key in self.keys)

    def is_possible(self, z: Array) -> bool:
        return bool(np.isfinite(self.log_densities(z)).all())

    def explains(self, tape: Tape) -> bool:
        return self.has_draws(tape) and self.predicts(self.values_in(tape), end_of(tape))

    def run(self, z: Array, idle: NoiseValues | None = None) -> Tape | None:
        return _run(self.step, self.x, (idle or self.noise).at(self.keys, z), self.route, self.tape)

    def end(self, z: Array) -> Array:
        """The proposal at `z`, or NaN where there is none."""
        tape = self.run(z) if self.is_possible(z) else None
        return end_of(tape) if tape else np.nan * self.y

    def solve(self, y: Array) -> Array | None:
        """The noise that proposes `y`, or None if an affine map has none, or Newton's method finds none."""
        if not self.is_affine:
            return self._newton(y)
        goal = self.linked(y)
        z = self.z + self.inverse @ (goal - self.linked(self.y))
        miss = goal - self.linked(self.y) - self.jacobian @ (z - self.z)
        slack = self.slack(z, y)
        if not (
            np.isfinite(miss).all() and (abs(miss) <= slack + abs(self.jacobian @ self.inverse) @ slack).all()
        ):
            return None
        correction = self.inverse @ (goal - self.linked(self.end(z)))
        return z + correction if (abs(correction) <= abs(self.inverse) @ slack).all() else z

    def _newton(self, y: Array) -> Array | None:
        def ends(rows: Array) -> Array:
            return self.end(rows[0])[None]

        start = self.z[None], self.y[None], self.jacobian[None]
        (z,), (end,) = calculus.newton(ends, start, y[None], self.error, self.spans, self.step.rounding)
        return z if (abs(y - end) <= MARGIN * self.slack(self.z, y)).all() else None


def fit(step: ContinuousKernel, x: Array, noise: NoiseValues, route: Choices) -> ProposalMap | None:
    """The map around the proposal that this noise makes, or None if it is never accepted."""
    tape = step.propose(x, noise, route)
    if tape is None:
        return None
    y = end_of(tape)
    columns = {key: _column(step, x, noise, route, tape, key) for key in tape.noise_draws}
    keys = [key for key, (_, end) in columns.items() if (end != y).any()]
    spans = np.array([columns[key][0] for key in keys])
    z = np.array([tape.noise_draws[key].value for key in keys])
    ends = np.array([columns[key][1] for key in keys]).reshape(len(keys), len(y))
    if len(keys) > np.count_nonzero((ends != y).any(axis=0)):
        raise Obstacle(SEVERAL_NOISES)

    rises = _all_links(ends) - _all_links(y)[:, None]  # (link, noise, coordinate)
    sizes = abs(_all_links(y)) + abs(np.nan_to_num(_all_links(x))) + abs(y * _all_slopes(y))
    sizes[0] += step.space.scale
    errors = _ROUNDINGS * step.rounding * (sizes + (1 + abs(z / spans)) @ abs(rises))
    noise = noise.at(keys, z)
    plain = ProposalMap(
        *(step, x, noise, route, tape, keys, spans, np.zeros(len(y), dtype=int)),
        jacobian=rises[0].T / spans,
        jacobian_error=2 * errors[0][:, None] / abs(spans) * (rises[0].T != 0),
        error=errors[0],
        is_affine=True,
    )
    return _resolved(_affine(plain, rises, errors) or _local(plain))


def _run(step: ContinuousKernel, x: Array, noise: NoiseValues, route: Choices, like: Tape) -> Tape | None:
    tape = step.propose(x, noise, route)
    if tape and tape.noise_draws.keys() != like.noise_draws.keys():
        raise Obstacle(REDRAWS)
    return tape


def _column(
    step: ContinuousKernel, x: Array, noise: NoiseValues, route: Choices, tape: Tape, key: Key
) -> tuple[float, Array]:
    """A wide change of one draw, and the proposal after it."""
    draw = tape.noise_draws[key]
    value = draw.value
    wide = max((draw.at_level(level) - value for level in _WIDE_LEVELS), key=abs)
    pinned = {name: other.value for name, other in tape.noise_draws.items()}
    for span in (wide * share for share in _RETREATS):
        if np.isfinite(draw.log_density(value + span)):
            changed = NoiseValues(noise.levels, pinned | {key: value + span})
            if run := _run(step, x, changed, route, tape):
                return (value + span) - value, end_of(run)
    raise Unresolved


def _affine(plain: ProposalMap, rises: Array, errors: Array) -> ProposalMap | None:
    """The map with the links that make it affine, if there are any."""
    count = len(plain.keys)
    if not count:
        return plain
    misses = np.zeros_like(errors)
    mix = plain.step.rng.uniform(0.5, 1, count)
    # The first probe lies between points that were seen. The second is further out, and may not be.
    for shares, is_needed in ((0.6 * mix / mix.sum(), True), (0.45 * mix, False)):
        end = plain.end(plain.z + shares * plain.spans)
        if is_needed or np.isfinite(end).all():
            miss = _all_links(end) - _all_links(plain.y) - shares @ rises
            misses = np.maximum(misses, abs(miss) / (2 + 2 * shares.sum()))
    fits = (misses <= errors) & np.isfinite(errors)
    if not fits.any(axis=0).all():
        return None
    # A tie goes to the coordinate as it stands.
    relative = (
        np.nan_to_num(misses / abs(rises).sum(axis=1)) + np.array([[0], [1], [1]]) * plain.step.rounding
    )
    links = np.where(fits, relative, np.inf).argmin(axis=0)
    jacobian, error = links.choose(rises).T / plain.spans, links.choose(errors)
    jacobian_error = 2 * error[:, None] / abs(plain.spans) * (jacobian != 0)
    return replace(plain, links=links, jacobian=jacobian, jacobian_error=jacobian_error, error=error)


def _local(plain: ProposalMap) -> ProposalMap:
    error = _ROUNDINGS * plain.step.rounding * (abs(plain.x) + 2 * abs(plain.y) + plain.step.space.scale)
    axes, steps = np.eye(len(plain.keys)), abs(plain.spans) / 16
    jacobian, jacobian_error = calculus.jacobian(plain.end, plain.z, axes, steps, error / 4)
    if not np.isfinite(jacobian).all():
        raise Unresolved
    if (
        ~jacobian.any(axis=0) & (abs(plain.jacobian * plain.spans) > _VISIBLE * error[:, None]).any(axis=0)
    ).any():
        raise Obstacle("a whole range of noise leads to one point, as it does when a proposal is clipped")
    error = error + _ROUNDINGS * plain.step.rounding * abs(jacobian) @ abs(plain.z)
    jacobian_error = jacobian_error * (jacobian != 0)
    return replace(plain, jacobian=jacobian, jacobian_error=jacobian_error, error=error, is_affine=False)


def _resolved(proposal: ProposalMap) -> ProposalMap:
    """The map, if its Jacobian has full rank beyond doubt."""
    if not (np.isfinite(proposal.error).all() and np.isfinite(proposal.jacobian).all()):
        raise Unresolved
    if proposal.keys:
        scaled = proposal.jacobian * abs(proposal.spans) / proposal.error[:, None]
        uncertainty = np.linalg.norm(proposal.jacobian_error * abs(proposal.spans) / proposal.error[:, None])
        if np.linalg.svd(scaled, compute_uv=False)[-1] <= 4 * uncertainty:
            is_clear = np.linalg.norm(scaled, axis=0).min() > _CLEAR * uncertainty
            raise Obstacle(SEVERAL_NOISES) if is_clear else Unresolved
    return proposal
