"""Population MCMC from one point, with no gradient. Nothing here needs to converge for a check to be valid."""

import math

import numpy as np
from scipy.special import logsumexp

from verify.core import Array
from verify.densities.coordinates import FlatDensity
from verify.densities.fitted import FittedLaw
from verify.densities.start import IMPROPER, SURFACE, laplace, probe, refusal

_LAPLACE_UP_TO = 200  # real dimensions: a Hessian costs their square
_LAPLACE_MISFIT = 3  # the sd of the log ratio up to which its draws need no burn-in
_HEAT_UP_TO = 16  # real dimensions: in more, a hot chain finds no mode and is slow to come back
_HOTTEST = 1e5  # a chain at this temperature crosses hundreds of standard deviations
_SWEEPS = 40  # enough to double a step a millionfold and then settle
_ROUNDS = 12
_CLIMBING = 1.5  # times the root of the dimension: the log density's own spread is half of that
_TURNS = 24
_SETTLED = 0.025  # a change in log mass over three turns that noise could explain
_RUNAWAY = 1e6  # times the scale at the start


class _Chains:
    def __init__(self, flat: FlatDensity, points: Array, rng: np.random.Generator) -> None:
        self.flat, self.points, self.rng, self.logs = flat, points, rng, flat.log_density(points)

    def move(self, proposals: Array, logs: Array, log_ratios: Array) -> Array:
        """Metropolis's rule. A pole that rounding lands on is passed over."""
        is_accepted = (-self.rng.exponential(size=len(logs)) < log_ratios) & np.isfinite(logs)
        self.points[is_accepted], self.logs[is_accepted] = proposals[is_accepted], logs[is_accepted]
        return is_accepted

    def along(self, columns: Array | int, scales: Array) -> Array:
        """Symmetric proposals in one coordinate. Whole ones also swap or trade with another, to keep a total."""
        proposals, n, is_integer = self.points.copy(), len(self.points), self.flat.is_integer
        rows, steps = np.arange(n), scales * self.rng.standard_normal(n)
        steps = np.where(is_integer[columns], np.copysign(np.ceil(abs(steps)), steps), steps)
        proposals[rows, columns] += steps
        if is_integer.sum() > 1:
            rows = rows[is_integer[columns] & (self.rng.random(n) < 0.2)]
            own, other = (
                np.broadcast_to(columns, n)[rows],
                self.rng.choice(np.flatnonzero(is_integer), len(rows)),
            )
            gaps = self.points[rows, other] - self.points[rows, own]
            steps = np.where(self.rng.random(len(rows)) < 0.5, gaps, steps[rows])
            proposals[rows, own] = self.points[rows, own] + steps
            proposals[rows, other] -= steps
        return proposals


def _burn_in(flat: FlatDensity, point: Array, scales: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points, and their scales. From a far start it goes again from the best point, for as long as that climbs."""
    for _ in range(_ROUNDS):
        points, scales, rise = _anneal(flat, point, scales, rng)
        if rise < _CLIMBING * math.sqrt(len(point)):
            break
        point = points[flat.log_density(points).argmax()]
    return points, scales


def _anneal(
    flat: FlatDensity, point: Array, scales: Array, rng: np.random.Generator
) -> tuple[Array, Array, float]:
    """Chains tune their own steps, and half start hot so as to find other modes. It also gives their late rise."""
    d, reals = len(point), np.sum(~flat.is_integer)
    points = np.tile(point, (n := int(np.clip(12_000 // d, 10, 200)), 1))
    if 0 < reals <= _LAPLACE_UP_TO and (normal := laplace(flat, point, scales)):
        mode, root = normal
        z = rng.standard_normal((max(400, 20 * reals), reals))
        misfits = flat.log_density(mode + z @ root) + (z * z).sum(axis=1) / 2
        if reals == d > _HEAT_UP_TO and np.isfinite(misfits).mean() > 0.5:
            # Skewness adds up over many dimensions, and puts the mean far from the mode.
            z, misfits = z[np.isfinite(misfits)], misfits[np.isfinite(misfits)]
            shift = np.linalg.lstsq(z - z.mean(axis=0), misfits)[0]
            if np.std(misfits - z @ shift) < _LAPLACE_MISFIT:
                return mode + rng.normal(shift, size=(200 * d, d)) @ root, np.linalg.norm(root, axis=0), 0
        draws = mode + z[:n] @ root
        draws = draws[np.isfinite(flat.log_density(draws))]
        points[: 3 * n // 4] = np.resize([mode, *draws], (3 * n // 4, d))
    chains, scales = _Chains(flat, points, rng), np.tile(scales, (n, 1))
    heat = np.log(_HOTTEST) * rng.uniform(-1, reals <= _HEAT_UP_TO, n).clip(0)
    heights = []
    for sweep in range(_SWEEPS):
        heights.append(np.quantile(chains.logs, 0.75, method="lower"))
        temperatures = np.exp(heat * np.clip(2 - 3 * sweep / _SWEEPS, 0, 1))
        for j in range(d):
            logs = flat.log_density(proposals := chains.along(j, scales[:, j]))
            is_accepted = chains.move(proposals, logs, (logs - chains.logs) / temperatures)
            scales[:, j] = np.maximum(scales[:, j] * np.where(is_accepted, 2, 0.6), 2 * flat.is_integer[j])
    # Height times volume: chains that are far short of the others in it have not arrived.
    masses = chains.logs + np.log(scales).sum(axis=1)
    is_kept = masses >= np.quantile(masses, 0.9, method="lower") - 10 - 5 * math.sqrt(d)
    return chains.points[is_kept], np.median(scales[is_kept], axis=0), heights[-1] - heights[_SWEEPS // 2]


class PilotRun:
    """Two populations take turns to move, by proposals from a law fitted to the other and by local steps.

    So `points` are from chains that `law` was not fitted on. `growth` is the recent rise in the log of the mass
    found, if the run ended before that stopped.
    """

    @np.errstate(all="ignore")
    def __init__(self, flat: FlatDensity, start: Array, rng: np.random.Generator) -> None:
        self._flat, self._rng, d = flat, rng, len(start)
        start, first_scales = probe(flat, start)
        points, self._scales = _burn_in(flat, start, first_scales, rng)
        if (points == start).all():
            raise refusal(flat, start, 0, "is finite only at the start, where", SURFACE)
        n = 1000 if d <= 128 else 250  # a multiple of 5, so that the fit holds out whole chains
        halves = [_Chains(flat, np.resize(points[half::2], (n, d)), rng) for half in (0, 1)]
        # In steps of a population. The first bound is on evaluations, and the second on our own arithmetic.
        self._budget = min(500_000 + 25_000 * d, 150_000_000 // d) // n
        self._turn_budget = self._budget // 10
        history, log_masses = [points[1::2]], []
        for turn in range(_TURNS):
            moving, others = halves[turn % 2], halves[1 - turn % 2].points
            self._require_volume(moving.points)
            fitted_on = history[-1::-2] if turn > 3 else history[-1:]
            self.law = FittedLaw(np.concatenate(fitted_on), flat.is_integer)
            self.points, ratios = self._turn(moving, others)
            history = [*history[-2:], self.points]
            ratios = np.minimum(ratios, np.sort(ratios)[-10])  # the largest few are mostly noise
            log_masses.append(logsumexp(ratios) - math.log(len(ratios)))
            self.growth = float(np.fmin(abs(log_masses[-1] - log_masses[max(0, turn - 3)]), np.inf))
            if turn >= 4 and self.growth < _SETTLED:
                self.growth = 0.0
                break
            if self._budget <= 0:
                break
        # Chains on an improper density never settle, or else pile up where their dtype ends.
        points = moving.points
        beyond = np.rint(1.1 * points)
        overflows = abs(flat.points(flat.states(beyond)) - beyond) > abs(points) / 2
        is_far = (abs(points - start) > _RUNAWAY * first_scales) & (self.growth > 1)
        is_lost = is_far | (overflows & flat.is_integer & ~flat.is_charted)
        for j in np.flatnonzero(is_lost.mean(axis=0) > 0.8).tolist():
            point, remedy = (
                points[is_lost[:, j].argmax()],
                f"{IMPROPER} If it is proper, start nearer its mass.",
            )
            raise refusal(flat, point, j, "seems improper: the pilot ran off to", remedy)

    def _turn(self, chains: _Chains, others: Array) -> tuple[Array, Array]:
        """Thinned points, and the log importance weights of the proposals from the law."""
        (n, d), rng, flat = others.shape, self._rng, self._flat
        wanted, end = int(np.clip(d // 3, 3, 16)), self._budget - self._turn_budget
        kept: list[Array] = []
        ratios, moved = [], np.zeros(n)
        while len(kept) < wanted and self._budget > end:
            logs = flat.log_density(proposals := self.law.sample(rng, n))
            ratios.append(np.where(np.isfinite(logs), logs - self.law.log_density(proposals), -np.inf))
            own = chains.logs - self.law.log_density(chains.points)
            moved += (is_accepted := chains.move(proposals, logs, ratios[-1] - own))
            # Local steps cost a sweep for each new point, so they are for when the law is poor.
            local = 1 + int(min(d, 64) * max(0, 1 - 8 * is_accepted.mean()))
            for _ in range(local):
                sizes, self._budget = np.exp(rng.standard_normal(n)), self._budget - 1
                if rng.random() < np.mean(~flat.is_integer) / 2:
                    # Differential evolution (ter Braak, 2006), which needs no scales.
                    gaps = (others[rng.permutation(n)] - others) * ~flat.is_integer
                    proposals = chains.points + gaps * sizes[:, None] / math.sqrt(d)
                else:
                    columns = rng.integers(d, size=(n,))
                    proposals = chains.along(columns, self._scales[columns] * sizes)
                logs = flat.log_density(proposals)
                self._require_finite(chains.points[logs == np.inf], proposals[logs == np.inf])
                moved += chains.move(proposals, logs, logs - chains.logs) / (4 * d)
            self._budget -= 1
            # Repeated points would make the next fit too sure of itself.
            if np.mean(np.minimum(moved, 1)) > 0.8 or self._budget <= end:
                kept.append(chains.points.copy())
                moved[:] = 0
        return np.concatenate(kept), np.concatenate(ratios)

    def _require_finite(self, points: Array, poles: Array) -> None:
        """Rounding can land on a pole, but not also a little short of it."""
        short = np.where(self._flat.is_integer, poles, poles + 1e-2 * (points - poles))
        short = np.where(
            self._flat.is_charted, points, short
        )  # a chart's far reaches all round onto its edge
        if len(short) and (rows := np.flatnonzero(self._flat.log_density(short) == np.inf)).size:
            column = int(np.argmax(abs(poles - points)[rows[0]] / self._scales))
            raise refusal(
                self._flat, poles[rows[0]], column, "is +inf around", "Return -inf outside the support."
            )

    def _require_volume(self, points: Array) -> None:
        """On a surface, or within a tolerance of one, a nudge either way leaves the support."""
        if len(reals := np.flatnonzero(~self._flat.is_integer)):
            points, columns = points[:100], np.resize(reals, 100)
            spreads = np.median(abs(points - np.median(points, axis=0)), axis=0)
            nudges = 1e-2 * spreads * (np.arange(points.shape[1]) == columns[:, None])
            logs = np.maximum(*(self._flat.log_density(points + sign * nudges) for sign in (1, -1)))
            if np.mean(logs == -np.inf) > 0.3:
                row = logs.argmin()
                raise refusal(self._flat, points[row], columns[row], "is finite only very near", SURFACE)
