"""Have chains forgotten their start?"""

from functools import partial
from typing import Any, Unpack

import numpy as np

from verify import figures
from verify.arguments import require_between, require_count
from verify.checks import driver
from verify.checks.experiment import Experiment, Finding
from verify.checks.pilot import Pilot
from verify.checks.transitions import MAX_STEPS, Pairs, Transitions, isolated
from verify.checks.watch.drift import quantity_weights
from verify.checks.watch.family import factor_names, factors
from verify.checks.watch.readings import Probe, Statistics
from verify.evidence import bets, stopping
from verify.evidence.scores import Floats
from verify.kernels import AnyKernel
from verify.result import Result
from verify.targets.laws import as_target

_CHAINS = 4000
_CLIP, _TAIL = 1.4, 2.0
# Wording, prior share and range of each function of a score.
_FUNCTIONS = (
    ("{}", 0.5, 2 * _CLIP),
    ("how far {} is from its centre", 0.25, 1.5 * _CLIP),
    ("whether {} is in its lower tail", 0.05, 1),
    ("whether {} is in its upper tail", 0.05, 1),
)
_LEARNED_SHARE = 0.15


def mixing(
    kernel: AnyKernel,
    target: Any,
    *,
    steps: int,
    tolerance: float = 0.1,
    statistics: Statistics = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that chains which start on `target` have forgotten their start after `steps` steps.

    The hypothesis is that no watched function of the start has a correlation above `tolerance`, in size,
    with a watched function of the end. This is not a proof of ergodicity: a region that holds too little
    of the target to be drawn is never tried. Nor does it check that the end follows the target.
    """
    __tracebackhide__ = True
    tolerance = require_between("tolerance", tolerance, 0, 1, "It is the correlation to allow, such as 0.1.")
    law = as_target(target)
    transitions = Transitions(kernel, law, require_count("steps", steps, 1, MAX_STEPS))
    probe = Probe(law.log_density, statistics)
    return driver.run("mixing", partial(_Memory, transitions, probe, tolerance), **options)


class _Memory(Experiment):
    """A row is two independent chains. Let A be their difference in f at the start, and B in h at the end.

    E[AB] is twice the covariance of f and h, and E[A^2 + B^2] / 2 is the sum of their variances. So
    if the correlation is within the tolerance t, neither of ±AB - t (A^2 + B^2) / 2 has a positive mean.
    """

    unit = "transitions"

    def __init__(
        self,
        transitions: Transitions,
        probe: Probe,
        tolerance: float,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        self.produce = lambda rng, rows: transitions(rng, 2 * rows)
        self.subject, self.target = transitions.name, repr(transitions.target)
        self._length, self._tolerance = transitions.length, tolerance
        self.draws_per_row = 2 * transitions.steps
        chains = min(_CHAINS // transitions.walkers**0.5, (transitions.default_draws or np.inf) / 8)
        self.default_draws = int(chains) * transitions.steps
        self.is_slow = transitions.default_draws is not None
        self._pilot = Pilot(transitions, probe, rng, wanted=0)
        self.largest_batch = self._pilot.largest_batch // 2
        view = self._view = self._pilot.view
        shares, spans = np.array([function[1:] for function in _FUNCTIONS]).T
        self._weights = np.append(np.outer(shares, quantity_weights(view)), _LEARNED_SHARE) / 2
        self._floors = (1 + tolerance) * np.append(np.repeat(spans, len(view.quantities)), 2 * _CLIP) ** 2
        self._factor_names = factor_names([view.quantities[row].name for row in view.joint])
        self._lagged = np.zeros((len(self._factor_names),) * 2)
        self._rows = 0
        self._products, self._sizes = np.zeros((2, len(self._weights)))
        self._squares = np.zeros((2, len(self._weights)))

    def _differences(self, scores: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """Between the two chains of each row: in every watched function, and in every factor."""
        joint = factors(scores, self._view.joint)
        functions = [
            scores.clip(-_CLIP, _CLIP),
            np.minimum(abs(scores), 1.5 * _CLIP),
            scores < -_TAIL,
            scores > _TAIL,
        ]
        values = np.vstack([*functions, (direction @ joint).clip(-_CLIP, _CLIP)])
        return values[:, ::2] - values[:, 1::2], joint[:, ::2] - joint[:, 1::2]

    def _directions(self) -> tuple[Floats, Floats]:
        """The combinations of start and end that earlier batches found most alike."""
        left, _, right = np.linalg.svd(self._lagged)
        return left[:, 0], right[0]

    def observe(self, batch: Pairs) -> None:
        if batch.shared_choice:
            self.isolated = partial(isolated, self.produce)
        scores = self._pilot.score(batch, "the kernel")
        (start, start_factors), (end, end_factors) = map(self._differences, scores, self._directions())
        product, size = start * end, (start * start + end * end) / 2
        self._rows += start.shape[1]
        self._products += product.sum(axis=1)
        self._sizes += size.sum(axis=1)
        self._squares += [((sign * product - self._tolerance * size) ** 2).sum(axis=1) for sign in (1, -1)]
        self._lagged += start_factors @ end_factors.T

    @property
    def _totals(self) -> Floats:
        return np.outer([1, -1], self._products) - self._tolerance * self._sizes

    def _log_terms(self) -> Floats:
        return np.log(self._weights) + bets.bounded(
            self._totals / self._floors, self._squares / self._floors**2
        )

    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self._log_terms().ravel()))

    def is_suspicious(self, progress: float) -> bool:
        return stopping.suspicious(self._totals / np.sqrt(self._squares + 1e-300), self._weights, progress)

    def resolution(self, rows: int, alpha: float) -> float:
        """Here: by how much a coordinate's correlation must exceed the tolerance."""
        own = slice(self._view.dimension)
        variance, floors, weights = self._squares[0, own] / self._rows, self._floors[own], self._weights[own]
        mean = stopping.detectable(weights) * np.sqrt(variance / rows)
        proved = floors * bets.bounded_reach(
            variance / floors**2, -np.log(alpha * weights), stopping.EXTENSION * rows
        )
        sizes = self._sizes[own] / self._rows
        return float(np.max(np.maximum(mean, proved)[sizes > 0] / sizes[sizes > 0], initial=0))

    def _name(self, column: int) -> str:
        kind, row = divmod(column, len(self._view.quantities))
        if kind < len(_FUNCTIONS):
            return _FUNCTIONS[kind][0].format(self._view.quantities[row].name)
        loads = self._directions()[0]
        leaders = [row for row in np.argsort(-abs(loads))[:4] if abs(loads[row]) > 0.3 * abs(loads).max()]
        terms = " ".join(f"{loads[row]:+.2f} {self._factor_names[row]}" for row in leaders)
        return f"the direction led by {terms}"

    def _correlations(self) -> Floats:
        return self._products / (self._sizes + 1e-300)

    def _figure(self) -> figures.Figure:
        count = min(self._view.dimension, 40)
        allowed = np.full(count, self._tolerance)
        labels = [self._name(row) for row in range(count)]
        return figures.band(
            labels, self._correlations()[:count], 0 * allowed, -allowed, allowed,
            x_label="coordinate", y_label="correlation of start and end",
        )  # fmt: skip

    def explain_failure(self, alpha: float) -> Finding:
        terms = self._log_terms().max(axis=0)
        # A coordinate is the easiest to read, so it is named if it remembers about as much as any.
        own, correlations = slice(self._view.dimension), self._correlations()
        column, plain = int(terms.argmax()), int(terms[own].argmax())
        if terms[plain] > terms[column] / 3 and abs(correlations[plain]) > 0.9 * abs(correlations[column]):
            column = plain
        return Finding(
            f"chains still remember their start after {self._length}.",
            (
                f"They remember {self._name(column)}: its correlation between start and end is "
                f"{correlations[column]:.2f}, and the tolerance is {self._tolerance:g}.",
            ),
            "Often caused by: a coordinate that is never updated, modes that the kernel cannot cross, "
            "a periodic trajectory, or too few `steps` for the step size.",
            figure=self._figure(),
        )

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        caught = self._tolerance + self.resolution(rows, alpha)
        return Finding(
            f"chains show no memory of their start after {self._length}",
            rules_out=f"Would have caught, 9 times in 10: a correlation of {caught:.2g} "
            "between start and end in any coordinate.",
            figure=self._figure(),
        )
