"""Draws a sampler, and pairs each draw with its successor."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from verify.core import Array, Batch, Finding, Inconclusive, UsageError, states
from verify.densities.density import Density
from verify.statistical import surfaces
from verify.statistical.density.domain import Domain
from verify.statistical.density.metropolis import Metropolis
from verify.statistical.nonfinite import require_finite
from verify.statistical.paired.transitions import Pairs, Transitions
from verify.statistical.summaries.reader import Features
from verify.targets.target import Target

_PILOT_CALL = 512
_PILOT_ROWS, _PILOT_SHARE, _PILOT_NUMBERS = 8192, 6, 2**22  # the most rows, and at most a sixth of the run
_FEWEST_CLEAR = 0.1  # of the draws


@dataclass(frozen=True, kw_only=True)
class DrawsAndSuccessors(Pairs):
    """Each `end` is a draw, and its `start` is the successor. Below, q is the fitted law and p the density."""

    unclear: int
    excess: Array
    """Antisymmetric in the pair, and positive where q / p is higher at the draw."""
    bridge: Array | None
    """Two rows: q / (p + q) at the draws, and p / (p + q) at as many draws from q. If p is normalised, their
    means are equal (Bennett, 1976)."""


class Successors(Transitions):
    """With `keeps_planes`, draws that meet a linear constraint are judged within it."""

    start_is_costly = True

    def __init__(
        self,
        sample: Callable[..., Any],
        density: Density,
        rng: np.random.Generator,
        rows: int,
        keeps_planes: bool,
        features: Features,
        batch_size: int | None,
    ) -> None:
        super().__init__(sample, Target(sample), steps=1, features=features)
        self.has_independent_rows, self.density, self.pilot_draws = True, density, 0
        self._sample, self._example, self._batch_size = sample, None, batch_size
        calls = [self._draw(rng, _PILOT_CALL)]
        wanted = min(_PILOT_ROWS, rows // _PILOT_SHARE, _PILOT_NUMBERS // states.dimension(calls[0]))
        self.pilot = pilot = states.concatenate(
            [*calls, *(self._draw(rng, _PILOT_CALL) for _ in range(1, wanted // _PILOT_CALL))]
        )
        self.pilot_draws = states.length(pilot)
        self.domain = domain = Domain(density, pilot)
        if not keeps_planes:
            surfaces.require_no_familiar_surface(pilot, domain.flat)
        if len(domain.atoms_on_spaces) and not density.normalized:
            raise UsageError(
                "the draws have an atom on their space, or lie on faces of their simplex. Its weight can only be "
                "judged by the mass that it leaves: normalise the density, and pass normalized=True."
            )
        points, _, clear = domain.read(pilot)
        if clear.mean() < _FEWEST_CLEAR:
            surfaces.require_flat(pilot, domain.flat, keeps_planes, atoms=domain.atoms)
            raise Inconclusive(
                Finding(
                    f"{1 - clear.mean():.1%} of draws are where rounding changes the density, so it is no judge.",
                    hint="Often caused by: a density of +inf, a dtype too coarse for the law, or a grid of values. "
                    "Centre the law, use float64 or integers, or compare with verify.Target(another_sampler).",
                )
            )  # fmt: skip
        self.on_plane = keeps_planes and surfaces.is_on_plane(points, counting_constants=True)
        self._metropolis = Metropolis(domain, points[clear], rng, on_plane=self.on_plane)
        if self._metropolis.is_stuck:  # a run would take long to find that it says nothing
            surfaces.require_flat(pilot, domain.flat, keeps_planes, atoms=domain.atoms)
        self.metropolis_steps = self._metropolis.steps

    def _draw(self, rng: np.random.Generator, rows: int) -> Batch:
        __tracebackhide__ = True
        if (calls := math.ceil(rows / (self._batch_size or rows))) > 1:
            return states.concatenate([self._draw(rng, (rows + call) // calls) for call in range(calls)])
        draws = states.as_batch(self.by_name(self._sample(rng, rows)), rows, "sample")
        require_finite(draws, "the sampler")
        if self._example is None:
            self._example = states.take(draws, 0)
        elif states.map_arrays(np.shape, states.take(draws, 0)) != states.map_arrays(np.shape, self._example):
            raise UsageError("sample changed the shape of a draw between calls. Give every draw one shape.")
        return draws

    def _path(self, rng: np.random.Generator, start: Batch, *given: Batch) -> list[Batch]:
        return [self._draw(rng, states.length(start))]

    def start(self, rng: np.random.Generator, rows: int) -> tuple[Batch, None]:
        self.pilot_draws += rows
        return self(rng, rows).start, None

    def __call__(
        self, rng: np.random.Generator, rows: int, call_size: int | None = None
    ) -> DrawsAndSuccessors:
        __tracebackhide__ = True
        return self._paired(rng, self._draw(rng, rows))

    @np.errstate(all="ignore")
    def _paired(self, rng: np.random.Generator, draws: Batch) -> DrawsAndSuccessors:
        domain, law = self.domain, self._metropolis.law
        draws = domain.flat.canonical(draws)
        points, log_densities, clear = domain.read(draws)
        moved, at_draws, at_successors = points.copy(), *np.full((2, len(points)), -np.inf)
        if clear.any():
            moved[clear], reached = self._metropolis.run(rng, points[clear], log_densities[clear])
            at_draws[clear] = law.log_density(points[clear]) - log_densities[clear]
            at_successors[clear] = law.log_density(moved[clear]) - reached
        successors = states.where((moved == points).all(axis=1), draws, domain.flat.states(moved))
        bridge = None
        if self.density.normalized:
            at_fresh = domain.flat.log_density(fresh := law.sample(rng, len(points)))
            share = np.where(domain.is_clear(fresh, at_fresh), expit(at_fresh - law.log_density(fresh)), 0)
            bridge = np.stack([expit(at_draws), share])
        # Off a plane there is only rounding error, which a step adds to and the fitted law would notice.
        excess = np.nan_to_num(np.tanh((at_draws - at_successors) / 2)) * (not self.on_plane)
        return DrawsAndSuccessors(
            self._summarised(successors),
            self._summarised(draws),
            unclear=int((~clear).sum()),
            excess=excess,
            bridge=bridge,
        )
