"""Have chains forgotten their start?"""

from functools import partial
from typing import Any, Unpack

import numpy as np

from verify.core import figures
from verify.core.arguments import require_between, require_count
from verify.core.finding import Finding
from verify.core.kernels import AnyKernel
from verify.core.result import Result
from verify.evalues import stopping
from verify.evalues.means import Ledger
from verify.statistical import driver
from verify.statistical.experiment import Experiment, Suspects
from verify.statistical.paired.drift import quantity_weights
from verify.statistical.paired.normal_scores import Floats
from verify.statistical.paired.pilot import Pilot
from verify.statistical.paired.readings import Probe, Statistics
from verify.statistical.paired.statistic_set import factor_names, factors, sums_of
from verify.statistical.paired.transitions import MAX_STEPS, Pairs, Transitions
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
    The two chains come from different calls, so that they share no choice.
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
        self.produce = lambda *piece: Pairs.joined([transitions(*piece), transitions(*piece)])
        self.has_independent_rows = transitions.has_independent_rows
        self.subject, self.target = transitions.name, repr(transitions.target)
        self._length, self._tolerance = transitions.length, tolerance
        self.draws_per_row = 2 * transitions.steps
        chains = min(_CHAINS // transitions.walkers**0.5, (transitions.default_draws or np.inf) / 8)
        self.default_draws = int(chains) * transitions.steps
        self.is_slow = transitions.default_draws is not None
        self._pilot = Pilot(transitions, probe, rng, wanted=0)
        self.largest_batch = self._pilot.largest_batch // 2
        self._rows = 0

    def _prepare(self) -> None:
        view = self._view = self._pilot.view
        shares, spans = np.array([function[1:] for function in _FUNCTIONS]).T
        weights = np.append(np.outer(shares, quantity_weights(view)), _LEARNED_SHARE)
        floors = (1 + self._tolerance) * np.append(np.repeat(spans, len(view.quantities)), 2 * _CLIP) ** 2
        self._ledger = Ledger(np.tile(weights, 2), np.tile(floors, 2), symmetric=False, one_sided=True)
        self._factor_names = factor_names([view.quantities[row].name for row in view.joint])
        self._lagged = np.zeros((len(self._factor_names),) * 2)
        self._products, self._sizes = np.zeros((2, len(weights)))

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
        return np.subtract(*np.hsplit(values, 2)), np.subtract(*np.hsplit(joint, 2))

    def _directions(self) -> tuple[Floats, Floats]:
        """The combinations of start and end that earlier batches found most alike."""
        left, _, right = np.linalg.svd(self._lagged)
        return left[:, 0], right[0]

    def _terms(self, product: Floats, size: Floats) -> Floats:
        return np.concatenate([product, -product]) - self._tolerance * np.tile(size, (2, 1))

    def observe(self, batch: Pairs) -> None:
        self.may_share |= batch.may_share
        scores = self._pilot.score(batch, "the kernel")
        if not self._rows:
            self._prepare()
        (start, start_factors), (end, end_factors) = map(self._differences, scores, self._directions())
        product, size = start * end, (start * start + end * end) / 2
        terms, calls = self._terms(product, size), (batch.calls or 2) // 2
        sums = sums_of(np.zeros_like(terms), terms, calls)
        self._ledger.add(slice(None), start.shape[1], *sums, by_call=bool(batch.calls))
        self.may_share |= self._ledger.is_plainly_overdispersed()
        self._rows += start.shape[1]
        self._products += product.sum(axis=1)
        self._sizes += size.sum(axis=1)
        self._lagged += start_factors @ end_factors.T

    def suspects(self) -> Suspects:
        (columns, mean, variance), directions = self._ledger.suspects(), self._directions()

        def call_means(batch: Pairs) -> Floats:
            (start, _), (end, _) = map(self._differences, self._pilot.score(batch, "the kernel"), directions)
            terms = self._terms(start * end, (start * start + end * end) / 2)[columns]
            return self._ledger.scaled(
                columns, terms.reshape(len(columns), (batch.calls or 2) // 2, -1).mean(axis=2)
            )

        return Suspects(call_means, len(columns), mean, variance)

    def is_overdispersed(self) -> bool:
        return self._ledger.is_leader_overdispersed()

    def log_evidence(self) -> float:
        return self._ledger.log_evidence()

    def is_suspicious(self, progress: float) -> bool:
        return stopping.suspicious(self._ledger.raw_scores(), self._ledger.weights, progress)

    def has_fault_in_sight(self) -> bool:
        return stopping.in_plain_sight(self._ledger.raw_scores(), self._ledger.weights)

    def resolution(self, rows: int, alpha: float) -> float:
        """Here: by how much a coordinate's correlation must exceed the tolerance."""
        own = np.flatnonzero(self._view.varies & (self._sizes[: self._view.dimension] > 0))
        noticed = self._ledger.noticed(own, rows, self._view.jumps[own].clip(max=_CLIP) ** 2)
        proved = self._ledger.provable(own, self.limit(rows), alpha, self.most_calls(rows))
        return float(np.max(np.maximum(noticed, proved) * self._rows / self._sizes[own], initial=0))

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
        terms = self._ledger.log_terms(np.arange(len(self._ledger.weights))).reshape(2, -1).max(axis=0)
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
