"""The paired experiment on draws and their successors, with the tests that only a density allows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from verify.core import Array, Batch, Finding, Inconclusive, figures
from verify.densities.density import Density
from verify.evalues.eprocess import Average, EProcess
from verify.evalues.means import MeanEProcess
from verify.statistical import priors, surfaces
from verify.statistical.density.metropolis import MIXTURES_UP_TO
from verify.statistical.density.successors import DrawsAndSuccessors, Successors
from verify.statistical.paired.direct_experiment import FOLLOWS, DirectExperiment
from verify.statistical.paired.experiment import MOST_DRAWS, NullHypothesis
from verify.statistical.paired.kernel_experiment import KernelExperiment
from verify.statistical.paired.long_run import listed
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.transitions import Pairs
from verify.statistical.summaries.reader import Features

FOLLOWS_DENSITY = replace(
    FOLLOWS,
    holds="the draws are independent and follow the density",
    fails="the draws do not follow the density",
    hint="Often caused by: a wrong parameter or weight, a missing Jacobian, or a density that is not -inf "
    "outside the support.",
    further_sides=("in the draws", "after a Metropolis step towards the density"),
)
_LOWEST = -1e30  # stands for a log density of -inf, among the features
_MOST_MASS_ERROR = 0.5  # a run that cannot rule out this much says nothing of the total mass


def _single(weight: float, slack: float, *, one_sided: bool) -> MeanEProcess:
    eprocess = MeanEProcess(np.ones(1), np.ones(1), symmetric=False, one_sided=one_sided)
    eprocess.weights, eprocess.slack = np.full(1, weight), np.full(1, slack)
    return eprocess


def _add(eprocess: MeanEProcess, before: Array, after: Array) -> None:
    terms = after - before
    eprocess.add(slice(None), len(terms), before.sum(), terms.sum()[None, None], terms @ terms, by_call=False)


class DensityExperiment(DirectExperiment, KernelExperiment):
    """A successor is not independent of its draw, so what a pass rules out goes by how far our chains moved."""

    unit = "draws"
    culprit = "the sampler"

    def __init__(
        self,
        null: NullHypothesis,
        sample: Callable[..., Any],
        density: Density,
        statistics: Statistics,
        rng: np.random.Generator,
        draws: int | None,
        *,
        keeps_planes: bool = False,
        features: Features = None,
        batch_size: int | None = None,
    ) -> None:
        self.set_default_draws(sample, MOST_DRAWS)
        self._successors = successors = Successors(
            sample, density, rng, draws or self.default_draws, keeps_planes, features, batch_size
        )
        self._keeps_planes, self._unclear = keeps_planes, 0
        super().__init__(null, successors, Observables(self._log_density, statistics), rng, draws)
        self.sides, self.pilot_draws = null.further_sides, successors.pilot_draws
        self.work_per_row *= successors.metropolis_steps
        # Either term changes by at most half of an error in the log density.
        slack = successors.domain.tolerance.on_log_density(successors.domain.flat.density_eps) / 2
        self._excess = _single(priors.EXCESS, slack, one_sided=True)
        self._mass = _single(priors.TOTAL_MASS, slack, one_sided=False) if density.normalized else None

    def _log_density(self, batch: Batch) -> Array:
        flat = self._successors.domain.flat
        return np.maximum(flat.log_density(flat.points(batch), with_jacobian=False), _LOWEST)

    def _on_rows(self) -> EProcess:
        own = [(priors.DENSITY_TESTS, each) for each in (self._excess, self._mass) if each]
        return Average((1, self.comparison), *own)

    def observe(self, batch: Pairs) -> None:
        assert isinstance(batch, DrawsAndSuccessors)
        super().observe(batch)
        self._unclear += batch.unclear
        _add(self._excess, 0 * batch.excess, batch.excess)
        if self._mass and batch.bridge is not None:
            _add(self._mass, *batch.bridge)

    def require_assumptions(self) -> None:
        domain = self._successors.domain
        surfaces.require_flat(self._successors.pilot, domain.flat, self._keeps_planes, atoms=domain.atoms)
        if self._null is FOLLOWS_DENSITY:  # in self_consistency, the density is under test too
            surfaces.require_proper(self._successors.pilot, domain.flat)

    def resolution(self, rows: int, alpha: float) -> float:
        shifts = np.maximum(self.long_run.shifts(rows), self.long_run.proved(rows, alpha, None))[:-1]
        return float(max(shifts[np.isfinite(shifts)], default=math.inf))

    def explain_failure(self, alpha: float) -> Finding:
        if dependent := self.eprocess.explain():
            return dependent
        found, needed = super().explain_failure(alpha), -math.log(alpha) / 3
        # The features say where the draws are wrong, so they speak whenever they are clear too.
        if self.comparison.log_evidence() > min(needed, self.eprocess.log_evidence() / 2):
            return found
        if self._mass and self._mass.log_evidence() > min(needed, self._excess.log_evidence()):
            return self._explain_mass(self._mass)
        line = "They gather on too few states, or in places where the density has less mass than they do."
        hint = "Often caused by: too few random bits, states that cannot be reached, clipping, or a wrong weight."
        return Finding(f"{self._null.fails}.", (line,), hint, figure=self._histogram(0))

    def _explain_mass(self, mass: MeanEProcess) -> Finding:
        total = float((mass.before + mass.total)[0] / max(mass.before[0], 1e-300))
        if total < 1:
            hint = "Often caused by: a mode or a region that is never drawn, or a wrong normalising constant."
        else:
            hint = "Often caused by: a wrong normalising constant, a missing Jacobian, or too wide a support."
        return Finding(
            f"{self._null.fails}, or it is not normalised.",
            (f"Where the draws fall, the density has a total mass of about {total:.3g}, and not 1.",),
            hint,
            figure=figures.bars(
                [""], {"found": [total], "stated": [1]}, x_label="total mass", y_label="mass"
            ),
        )

    def _mass_error(self, mass: MeanEProcess, rows: int, alpha: float) -> float:
        """The relative error in the total mass that fails 9 runs in 10. A term's mean is that times `before`'s."""
        column = np.arange(1)
        provable = mass.provable(column, self.limit(rows), alpha * priors.DENSITY_TESTS, None)
        return float(
            (np.maximum(mass.noticed(column, rows), provable) * mass.rows / (mass.before + 1e-300))[0]
        )

    def _notes(self, rows: int) -> list[str]:
        successors, notes = self._successors, []
        domain, names = successors.domain, self.pilot.names
        if (untested := self.pilot.feature_map.varies & ~self.long_run.are_meaningful(rows)[:-1]).any():
            notes.append(f"The run says little of {listed(names, untested)}, which our steps hardly moved.")
        if successors.on_plane:
            notes.append("The draws meet a linear constraint, and were judged within it.")
        flat_names = domain.flat.names
        if domain.read_as_whole.any():
            notes.append(
                f"The draws of {listed(flat_names, domain.read_as_whole)} were read as whole numbers."
            )
        if domain.atoms:
            where = [f"{flat_names[column]} = {atoms[0]:.6g}" for column, atoms in domain.atoms.items()]
            notes.append(f"The density was read as a probability at atoms, such as {where[0]}.")
        if self._unclear > self.rows / 1000:
            notes.append(
                f"{self._unclear / self.rows:.1%} of draws were left out, where rounding changes the density or its "
                "measure is in doubt."
                + " The run says nothing of how many there should be."
                * (not self._mass)
            )
        return notes

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        faults, notes = [], self._notes(rows)
        meaningful, varies = self.long_run.are_meaningful(rows), self.pilot.feature_map.varies
        if meaningful.any():
            of_all = bool(meaningful[:-1][varies].all())
            faults.append(f"{self.long_run.fault(rows, alpha, None, of_all=of_all)} standard deviations")
        elif varies.any() or self.moves:
            raise Inconclusive(
                Finding(
                    "steps under the density move too little for this run to compare the draws with it.",
                    (f"{self.moves / self.rows:.2%} of them moved.",),
                    "Raise draws, check fewer dimensions, or compare with another sampler: verify.Target(other).",
                )
            )
        if self._mass and (error := self._mass_error(self._mass, rows, alpha)) < _MOST_MASS_ERROR:
            faults.append(f"a mode never drawn, or an error in the total mass, of {100 * error:.2g}%")
        else:
            notes.append(
                "A mode that the sampler never comes near would go unseen, and so would a wrong constant."
            )
        if self.pilot.dimension > MIXTURES_UP_TO:
            notes.append("In so many dimensions, the weights of modes that lie far apart are hardly tested.")
        if not faults:
            faults.append("any other value nearby")
        return Finding(
            self._null.holds,
            tuple(notes),
            rules_out=f"Would have caught, 9 times in 10: {'; '.join(faults)}.",
            figure=self._histogram(0),
        )
