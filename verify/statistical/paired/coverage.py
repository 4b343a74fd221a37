"""How much a check can say when its chains start on a truncated density, and not on exact draws."""

import math

import numpy as np

from verify.core import Batch, Finding, Inconclusive, states
from verify.statistical import surfaces
from verify.statistical.paired.transitions import Pairs
from verify.targets.truncated import Truncated

_LEAST_COVERAGE = 0.25  # of a density's mass, for a pass to mean something
_KEPT_ROWS = 4096  # enough to show a surface or an atom
_MOST_UNFORESEEN = 0.01  # of chains may leave the covered mass, beyond the share that the pilot expects
_FEWEST_UNCOVERED = 16  # chains, so that chance does not decide


class Coverage:
    def __init__(self, target: Truncated, walkers: int) -> None:
        self._target, self._expected = target, target.truncation.coverage**walkers
        self._starts: list[Batch] = []
        self._ends: list[Batch] = []
        self._uncovered: list[Batch] = []
        self._rows = self._uncovered_rows = 0

    def observe(self, batch: Pairs) -> None:
        if self._rows < _KEPT_ROWS:
            start, end = states.original(batch.start), states.original(batch.end)
            has_moved = (states.coordinates(start) != states.coordinates(end)).any(axis=0)
            self._starts.append(states.take(start, has_moved))
            self._ends.append(states.take(end, has_moved))
        if self._uncovered_rows < _KEPT_ROWS and states.length(batch.uncovered):
            self._uncovered.append(batch.uncovered)
        self._rows += states.length(batch.end)
        self._uncovered_rows += states.length(batch.uncovered)

    def require_flat(self) -> None:
        """Before the kernel is blamed."""
        if self._uncovered:
            surfaces.require_no_atom(states.concatenate(self._uncovered), self._target.flat)
        if self._ends:
            starts, ends = map(states.concatenate, (self._starts, self._ends))
            surfaces.require_flat_kernel(starts, ends, self._target.flat)

    def sentence(self) -> str:
        """What a pass says of the starts. A correct kernel also shows mass, by moving chains to it."""
        left = self._uncovered_rows / self._rows
        if self._uncovered:
            surfaces.require_no_atom(uncovered := states.concatenate(self._uncovered), self._target.flat)
            if left > 1 - self._expected + _MOST_UNFORESEEN and self._uncovered_rows >= _FEWEST_UNCOVERED:
                raise Inconclusive(
                    Finding(
                        f"the kernel moved {left:.1%} of chains to states that our starts next to never reach.",
                        (f"For example: {states.describe(states.take(uncovered, 0))}.",),
                        "Either our pilot missed that mass, or the kernel is wrong to go there. "
                        "Check it with verify.posterior, or against exact draws on a smaller model.",
                    )
                )
        coverage = np.minimum(self._expected, 1 - left)
        covered = (
            f"The starts covered about {math.floor(1000 * coverage) / 10:g}% of the mass that our pilot found"
        )
        if coverage < _LEAST_COVERAGE:
            raise Inconclusive(
                Finding(
                    "no law that we could fit to the density covers enough of it for a pass to mean something.",
                    (f"{covered}, and showed no fault.",),
                    "Pass a start nearer the mass. Or check the same kernel with fewer dimensions or walkers, "
                    "or with verify.posterior.",
                )
            )
        return f"{covered}. A fault that acts only elsewhere, as in a mode that it missed, would go unseen."
