"""Have chains forgotten their start?"""

import sys
from functools import partial
from typing import Any, Unpack

import numpy as np

from verify.core import Array, Finding, Inconclusive, Result, UsageError, figures
from verify.core.arguments import require_between, require_count
from verify.core.kernels import AnyKernel
from verify.densities.density import Density
from verify.evalues.means import MeanEProcess
from verify.statistical import driver, priors
from verify.statistical.experiment import Experiment, LeadingStatistics
from verify.statistical.paired.drift import feature_weights
from verify.statistical.paired.long_run import listed
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.pilot import Pilot
from verify.statistical.paired.statistic_set import factor_names, factors, sums_of
from verify.statistical.paired.transitions import MAX_STEPS, Pairs, Transitions
from verify.statistical.summaries.reader import Features
from verify.targets.laws import as_target

_CHAINS = 4000
_CHAIN_COST = 8  # of a slow kernel's default draws, whatever the steps
_CLIP, _TAIL = 1.4, 2.0
# Wording, prior share and range of each function of a score.
_FUNCTIONS = (
    ("{}", priors.MIXING["value"], 2 * _CLIP),
    ("how far {} is from its centre", priors.MIXING["size"], 1.5 * _CLIP),
    ("whether {} is in its lower tail", priors.MIXING["lower tail"], 1),
    ("whether {} is in its upper tail", priors.MIXING["upper tail"], 1),
)


@driver.documented_check
def mixing(
    kernel: AnyKernel,
    target: Any,
    *,
    steps: int,
    tolerance: float = 0.1,
    statistics: Statistics = None,
    features: Features = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that chains which start on `target` have forgotten their start after `steps` steps.

    This is not a proof of ergodicity: a region that holds too little of the target to be drawn is never
    tried. Nor does it check that the end follows the target.

    target: A law with exact draws, and so not a `Density`.
    steps: How many each chain takes.
    tolerance: The largest correlation, in size, that a feature may have between start and end.

    >>> import scipy.stats, verify
    >>> step = lambda rng, x: 0.6 * x + 0.8 * rng.standard_normal(x.shape)
    >>> verify.mixing(step, scipy.stats.norm(), steps=10).passed
    True
    """
    __tracebackhide__ = True
    tolerance = require_between("tolerance", tolerance, 0, 1, "It is the correlation to allow, such as 0.1.")
    if isinstance(target, Density):
        raise UsageError(
            f"mixing cannot take {target!r}. Starts for a Density come from a pilot of our own, which can miss the "
            "very modes that a kernel fails to reach. Pass verify.Target(sample, log_density), with exact draws."
        )
    law = as_target(target)
    transitions = Transitions(kernel, law, require_count("steps", steps, 1, MAX_STEPS), features=features)
    observables = Observables(law.log_density, statistics)
    return driver.run("mixing", partial(_MixingExperiment, transitions, observables, tolerance), **options)


class _MixingExperiment(Experiment):
    """A row is two independent chains. Let A be their difference in f at the start, and B in h at the end.

    E[AB] is twice the covariance of f and h, and E[A^2 + B^2] / 2 is the sum of their variances. So
    if the correlation is within the tolerance t, neither of ±AB - t (A^2 + B^2) / 2 has a positive mean.
    The two chains come from different calls, so that they share no choice.
    """

    unit = "transitions"
    eprocess: MeanEProcess

    def __init__(
        self,
        transitions: Transitions,
        observables: Observables,
        tolerance: float,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        self.produce = lambda *piece: Pairs.joined([transitions(*piece), transitions(*piece)])
        self.has_independent_rows = transitions.has_independent_rows
        self.subject, self.target = transitions.name, repr(transitions.target)
        self._length, self._tolerance = transitions.length, tolerance
        self.draws_per_row = 2 * transitions.steps
        self.set_default_draws(transitions.step, sys.maxsize)
        chains = min(_CHAINS // transitions.walkers**0.5, self.default_draws / _CHAIN_COST)
        self.default_draws = int(chains) * transitions.steps
        self._pilot = Pilot(transitions, observables, rng, wanted=0)
        self.default_draws *= transitions.effort
        self.batch_size = self._pilot.batch_size // 2
        self._rows = 0

    def _prepare(self) -> None:
        feature_map = self._feature_map = self._pilot.feature_map
        shares, spans = np.array([function[1:] for function in _FUNCTIONS]).T
        weights = np.append(
            np.outer(shares, feature_weights(feature_map)), priors.MIXING["learned direction"]
        )
        floors = (1 + self._tolerance) * np.append(
            np.repeat(spans, len(feature_map.features)), 2 * _CLIP
        ) ** 2
        self.eprocess = MeanEProcess(np.tile(weights, 2), np.tile(floors, 2), symmetric=False, one_sided=True)
        self._factor_names = factor_names([feature_map.features[row].name for row in feature_map.joint])
        self._lagged = np.zeros((len(self._factor_names),) * 2)
        self._products, self._sizes = np.zeros((2, len(weights)))

    def _differences(self, scores: Array, direction: Array) -> tuple[Array, Array]:
        """Between the two chains of each row: in every function, and in every factor."""
        joint = factors(scores, self._feature_map.joint)
        functions = [
            scores.clip(-_CLIP, _CLIP),
            np.minimum(abs(scores), 1.5 * _CLIP),
            scores < -_TAIL,
            scores > _TAIL,
        ]
        values = np.vstack([*functions, (direction @ joint).clip(-_CLIP, _CLIP)])
        return np.subtract(*np.hsplit(values, 2)), np.subtract(*np.hsplit(joint, 2))

    def _directions(self) -> tuple[Array, Array]:
        """The combinations of start and end that earlier batches found most alike."""
        left, _, right = np.linalg.svd(self._lagged)
        return left[:, 0], right[0]

    def _terms(self, start: Array, end: Array) -> tuple[Array, Array, Array]:
        """The terms of both signs, and the products and the sizes that they are made of."""
        product, size = start * end, (start * start + end * end) / 2
        return np.concatenate([product, -product]) - self._tolerance * np.tile(size, (2, 1)), product, size

    def observe(self, batch: Pairs) -> None:
        self.may_share |= batch.may_share
        scores = self._pilot.score(batch, "the kernel")
        if not self._rows:
            self._prepare()
        (start, start_factors), (end, end_factors) = map(self._differences, scores, self._directions())
        (terms, product, size), calls = self._terms(start, end), (batch.calls or 2) // 2
        sums = sums_of(np.zeros_like(terms), terms, calls)
        self.eprocess.add(slice(None), start.shape[1], *sums, by_call=bool(batch.calls))
        self.may_share |= self.eprocess.is_plainly_overdispersed()
        self._rows += start.shape[1]
        self._products += product.sum(axis=1)
        self._sizes += size.sum(axis=1)
        self._lagged += start_factors @ end_factors.T

    def leading_statistics(self) -> LeadingStatistics:
        (columns, mean, variance), directions = self.eprocess.leading_statistics(), self._directions()

        def call_means(batch: Pairs) -> Array:
            (start, _), (end, _) = map(self._differences, self._pilot.score(batch, "the kernel"), directions)
            terms = self._terms(start, end)[0][columns]
            return self.eprocess.scaled(
                columns, terms.reshape(len(columns), (batch.calls or 2) // 2, -1).mean(axis=2)
            )

        return LeadingStatistics(call_means, len(columns), mean, variance)

    def _resolutions(self, rows: int, alpha: float) -> Array:
        """By how much each coordinate's correlation must exceed the tolerance."""
        found = np.zeros(self._feature_map.dimension)
        own = np.flatnonzero(self._feature_map.varies & (self._sizes[: len(found)] > 0))
        noticed = self.eprocess.noticed(own, rows, self._feature_map.jumps[own].clip(max=_CLIP) ** 2)
        proved = self.eprocess.provable(own, self.limit(rows), alpha, self.most_calls(rows))
        found[own] = np.maximum(noticed, proved) * self._rows / self._sizes[own]
        return found

    def resolution(self, rows: int, alpha: float) -> float:
        return float(self._resolutions(rows, alpha).max())

    def _name(self, column: int) -> str:
        kind, row = divmod(column, len(self._feature_map.features))
        if kind < len(_FUNCTIONS):
            return _FUNCTIONS[kind][0].format(self._feature_map.features[row].name)
        loads = self._directions()[0]
        leaders = [row for row in np.argsort(-abs(loads))[:4] if abs(loads[row]) > 0.3 * abs(loads).max()]
        terms = " ".join(f"{loads[row]:+.2f} {self._factor_names[row]}" for row in leaders)
        return f"the direction led by {terms}"

    def _correlations(self) -> Array:
        return self._products / (self._sizes + 1e-300)

    def _figure(self) -> figures.Figure:
        count = min(self._feature_map.dimension, 40)
        allowed = np.full(count, self._tolerance)
        labels = [self._name(row) for row in range(count)]
        return figures.band(
            labels, self._correlations()[:count], 0 * allowed, -allowed, allowed,
            x_label="coordinate", y_label="correlation of start and end",
        )  # fmt: skip

    def explain_failure(self, alpha: float) -> Finding:
        terms = self.eprocess.log_terms(np.arange(len(self.eprocess.weights))).reshape(2, -1).max(axis=0)
        # A coordinate is the easiest to read, so it is named if it remembers about as much as any.
        own, correlations = slice(self._feature_map.dimension), self._correlations()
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
        caught = self._tolerance + self._resolutions(rows, alpha)
        untested, details = caught > 1, []
        if untested.any():
            details = [f"The run says nothing of {listed(self._pilot.names, untested)}."]
            if not (caught[~untested] > self._tolerance).any():
                raise Inconclusive(
                    Finding("too few chains were run to rule out any correlation.", hint="Raise draws.")
                )
        return Finding(
            f"chains show no memory of their start after {self._length}",
            tuple(details),
            rules_out=f"Would have caught, 9 times in 10: a correlation of {caught[~untested].max():.2g} "
            f"between start and end in any {'other ' * len(details)}coordinate.",
            figure=self._figure(),
        )
