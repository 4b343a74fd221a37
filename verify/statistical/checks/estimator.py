"""Are the estimates unbiased?"""

import math
import numbers
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from verify.core import figures, states
from verify.core.arguments import name_of, require_between, require_function, show
from verify.core.errors import UsageError
from verify.core.finding import Defect, Finding
from verify.core.precision import number_format
from verify.core.result import Result
from verify.core.states import Array
from verify.evalues import mixtures, stopping
from verify.evalues.clusters import ClusterVariance
from verify.statistical import driver
from verify.statistical.experiment import Experiment, Suspects
from verify.statistical.nonfinite import require_finite
from verify.statistical.paired.statistic_set import call_totals
from verify.statistical.recording import in_calls

_ULPS = 16
_HUGE = 1e140  # squares of anything larger overflow
_VARIANCE_GRACE = 2  # a variance understated by less than this is allowed for, not reported
_VARIANCE_STAKES = np.array([0.5, 0.1, 0.02, 0.004])
_WILD = 3.0  # a log e-value that a correct run seldom reaches
_WEIGHT = 0.1  # as if one statistic among five, so that few correct runs go past `draws`


def estimator(
    estimate: Callable[[np.random.Generator, int], Any],
    *,
    mean: float,
    variance: float | None = None,
    bounds: tuple[float, float] | None = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that `estimate(rng, n)` gives `n` independent estimates whose expectation is `mean`.

    No finite sample can test a mean without a limit on the tails. Give `variance`, which is at least
    that of one estimate, or `bounds`, which every estimate lies within, or both.
    """
    __tracebackhide__ = True
    require_function("estimate", estimate, "rng", "n")
    mean = require_between("mean", mean, -math.inf, math.inf, "It is the true value that is estimated.")
    if variance is None and bounds is None:
        raise UsageError(
            "estimator needs variance= (at least the variance of one estimate) or bounds=(low, high). "
            "Without one, a rare huge estimate could explain any gap."
        )
    if variance is not None:
        variance = require_between(
            "variance", variance, 0, math.inf, "Pass an upper bound on one estimate's."
        )
    if bounds is not None:
        bounds = _require_bounds(bounds, mean)
    return driver.run("estimator", lambda rng, draws: _Bias(estimate, mean, variance, bounds), **options)


def _require_bounds(bounds: Any, mean: float) -> tuple[float, float]:
    if np.shape(bounds) != (2,):
        raise UsageError(f"bounds={show(bounds)} must be a pair (low, high).")
    if not all(isinstance(end, numbers.Real) and math.isfinite(end) for end in bounds):
        raise UsageError(
            f"bounds={show(bounds)} must be two finite numbers. Else leave it out and pass variance=."
        )
    low, high = map(float, bounds)
    if not (low <= mean <= high and low < high):
        raise UsageError(
            f"bounds={show(bounds)} must be (low, high) with low < high and mean={mean:g} between."
        )
    return low, high


class Estimates(NamedTuple):
    values: Array
    calls: int
    may_share: bool


class _Bias(Experiment):
    """Bets on the errors e = estimate - mean, upwards and downwards.

    With bounds, an error scaled by its worst loss is at least -1, and `mixtures.bounded` applies. With a
    variance v, exp(b e - b^2 (e^2 + 2 v) / 6) has expectation at most 1 (Delyon, 2009). That is the
    form of `mixtures.symmetric`, with (e^2 + 2 v) / 3 for the square. Wild estimates would drown that bet, so
    another is placed on e^2 / v being large: 1 + b (e^2 / v - 1) has expectation at most 1 too.
    """

    unit = "estimates"
    has_independent_rows = False
    largest_batch = 4096  # an estimate often stands for many draws

    def __init__(
        self,
        estimate: Callable[..., Any],
        mean: float,
        variance: float | None,
        bounds: tuple[float, float] | None,
    ) -> None:
        self.produce = partial(_estimates, estimate)
        self.default_draws = getattr(estimate, "default_draws", 50_000)
        self.is_slow = hasattr(estimate, "default_draws")
        self.subject, self.target = name_of(estimate), f"mean {mean:g}"
        # All is in units of the problem's own size, so that the squares of tiny likelihoods do not underflow.
        size = max(abs(mean), math.sqrt(variance or 0), min(map(abs, bounds or [0.0])))
        unit = self._unit = math.ldexp(1, math.frexp(size or float(np.ptp(bounds or [0])))[1] - 1)
        self._mean, self._variance = mean / unit, variance and max(variance / unit / unit, _HUGE**-2)
        self._bounds = bounds and (max(bounds[0] / unit, -(_HUGE**2)), min(bounds[1] / unit, _HUGE**2))
        self._rows, self._total, self._squares = 0, 0.0, 0.0
        self._cubes = self._rounding = self._margin = 0.0
        self._clusters = ClusterVariance(2)
        self._excess_squares = 0.0
        self._wildness = np.zeros(len(_VARIANCE_STAKES))
        self._history: list[tuple[int, float]] = []

    def _errors(self, batch: Estimates) -> Array:
        require_finite(batch.values, "the estimator", "the estimate")
        values = batch.values.astype(float) / self._unit
        if not self._rows:
            error = _ULPS * float(number_format(batch.values).eps)
            reach = max(map(abs, self._bounds or [0.0]))
            self._margin = error * max(abs(self._mean), reach)
            # An estimate of 0 may be what is left of numbers as large as it is allowed to be.
            scale = abs(self._mean) or reach or math.sqrt(self._variance or 0)
            self._rounding = error * max(scale, float(np.median(abs(values))))
        if self._bounds is not None:
            low, high = self._bounds
            outside = (values < low - self._margin) | (values > high + self._margin)
            if outside.any():
                detail = f"{outside.sum():,} of a batch of {len(values):,} are, such as {batch.values[outside][0]:.9g}."
                summary = f"an estimate is outside the bounds {low * self._unit:g} to {high * self._unit:g}."
                raise Defect(Finding(summary, (detail,)))
        return (values - self._mean).clip(-_HUGE, _HUGE)

    def _excess(self, errors: Array, variance: float) -> Array:
        return errors**2 / (_VARIANCE_GRACE * (variance + self._rounding**2)) - 1

    def observe(self, batch: Estimates) -> None:
        self.may_share |= batch.may_share
        errors = self._errors(batch)
        self._rows += len(errors)
        self._total += float(errors.sum())
        self._squares += float(errors @ errors)
        self._cubes += float(abs(errors) @ errors**2)
        excess = np.zeros(len(errors)) if self._variance is None else self._excess(errors, self._variance)
        self._wildness += np.log1p(np.outer(_VARIANCE_STAKES, excess)).sum(axis=1)
        self._excess_squares += float(excess @ excess)
        self._clusters.add(slice(None), call_totals(np.stack([errors, excess]), batch.calls))
        self._history.append((self._rows, self._total / self._rows))

    @property
    def _deviation(self) -> float:
        return math.sqrt(max(self._squares / self._rows - (self._total / self._rows) ** 2, 0))

    @property
    def _design_effects(self) -> Array:
        """How many times more the calls vary than their rows explain: in the errors, and in their size."""
        squares = np.array([self._squares, self._excess_squares]) + 1e-300
        return np.fmax(self._clusters.at_least(squares) / squares, 1)

    @property
    def _gains(self) -> Array:
        """The total error upwards and downwards, less what rounding can explain."""
        return np.array([self._total, -self._total]) - self._rows * self._rounding

    def _floors(self, bounds: tuple[float, float]) -> Array:
        return (
            np.array([self._mean - bounds[0], bounds[1] - self._mean])
            + self._margin
            + self._rounding
            + 1e-300
        )

    def _padded_square(self, variance: float) -> float:
        # The observed square stands in when it is larger, which only lowers the evidence.
        square = self._squares / self._rows
        return (square + 2 * max(variance, square)) / 3 + self._rounding**2

    def log_evidence(self) -> float:
        # A supermartingale to a power below 1 is one too.
        gains, terms, (effect, size_effect) = self._gains, [], self._design_effects
        if self._bounds is not None:
            floors = self._floors(self._bounds)
            squares = self._squares - self._rounding * (2 * gains + self._rows * self._rounding)
            terms.append(mixtures.bounded(gains / floors, squares / floors**2) / effect)
        if self._variance is not None:
            squares = self._rows * self._padded_square(self._variance) / self._variance
            terms.append(mixtures.symmetric(gains / math.sqrt(self._variance), np.full(2, squares)) / effect)
            terms.append(mixtures.log_mean_exp(self._wildness[None]) / size_effect)
        return float(mixtures.log_mean_exp(np.concatenate(terms)))

    def is_overdispersed(self) -> bool:
        return bool(self._design_effects[int(self._is_wild)] > 1)

    @property
    def _is_wild(self) -> bool:
        return bool(self._wildness.max() > _WILD * self._design_effects[1])

    def suspects(self) -> Suspects:
        """With a variance v, (1 + b e / 2)^2 has mean at most 1 + b^2 v / 4, and gains about b e from a bias."""
        side = int(self._total < 0)
        gain, square = self._gains[side] / self._rows, self._squares / self._rows
        bets_on: list[tuple[float, float, Callable[[Array], Array]]] = []
        if self._bounds is not None:
            floor = self._floors(self._bounds)[side]
            bets_on.append(
                (gain / floor, self._deviation**2 / floor**2, lambda e: (e - self._rounding) / floor)
            )
        if (variance := self._variance) is not None:
            allowed = _VARIANCE_GRACE * variance + self._rounding**2
            stake = max(gain, 0) / max(variance, square) / 1.5
            most = 1 + stake * self._rounding + stake**2 * allowed / 4
            mean = (1 + stake * (gain + self._rounding) + stake**2 * square / 4) / most - 1
            bets_on.append((mean, 0, lambda e: (1 + stake * e / 2) ** 2 / most - 1))
            excess = min(square / allowed - 1, 1) if self._is_wild else 0
            bets_on.append((excess, 0, lambda e: self._excess(e, variance)))
        bets_on.sort(key=lambda bet: -bet[0])

        def call_means(batch: Estimates) -> Array:
            errors = (1 - 2 * side) * self._errors(batch)
            return np.stack([term(errors).reshape(batch.calls, -1).mean(axis=1) for *_, term in bets_on])

        return Suspects(call_means, len(bets_on), *bets_on[0][:2])

    @property
    def _scores(self) -> Array:
        return self._gains / math.sqrt(self._squares * self._design_effects[0] + 1e-300)

    def is_suspicious(self, progress: float) -> bool:
        return stopping.suspicious(self._scores, _WEIGHT, progress) or self._is_wild

    def has_fault_in_sight(self) -> bool:
        return stopping.in_plain_sight(self._scores, _WEIGHT) or self._is_wild

    def _detectable(self, rows: int, alpha: float) -> float:
        # Where a few large estimates make the variance, it is known only roughly, and a bias adds to it.
        jump = self._cubes / self._squares if 0 < self._cubes < math.inf else 0
        variance = self._deviation**2 + jump * (2 * math.sqrt(self._squares) + jump) / self._rows
        noticed = stopping.noticed(_WEIGHT, variance * self._design_effects[0], rows, jump)
        needed, calls, proved = math.log(5 / alpha), self.most_calls(rows), []
        if self._bounds is not None:
            floors = self._floors(self._bounds)
            reach = mixtures.bounded_reach((variance + noticed * jump) / floors**2, needed, self.limit(rows))
            proved.append((floors * np.maximum(reach, 2 * needed / (calls or np.inf))).max())
        if self._variance is not None:
            square = self._padded_square(self._variance) / self._variance * (_VARIANCE_GRACE if calls else 1)
            proved.append(
                math.sqrt(self._variance)
                * mixtures.symmetric_reach(square, needed, calls or self.limit(rows))
            )
        return float(max(noticed, min(proved))) + self._rounding

    def resolution(self, rows: int, alpha: float) -> float:
        # Estimates that never varied are measured against the spread that they were allowed.
        allowed = math.sqrt(self._variance) if self._variance else float(np.ptp(self._bounds or ())) / 2
        return self._detectable(rows, alpha) / (self._deviation or allowed)

    def _figure(self) -> figures.Figure:
        rows, errors = np.array(self._history[:: 1 + len(self._history) // 40]).T
        errors, noise, expected = self._unit * np.array(
            [errors, 3 * self._deviation / np.sqrt(rows), 0 * rows + self._mean]
        )
        return figures.band(
            [f"{count:,.0f}" for count in rows], expected + errors, expected, expected - noise, expected + noise,
            x_label="estimates", y_label="running average",
        )  # fmt: skip

    def explain_failure(self, alpha: float) -> Finding:
        unit, bias = self._unit, self._total / self._rows
        error = 2 * self._deviation * math.sqrt(self._design_effects[0] / self._rows)
        average = self._mean + bias if abs(self._mean + bias) > 1e-9 * abs(self._mean) else 0
        details = [
            f"They average {average * unit:.6g}, which is {abs(bias) * unit:.3g} ± {error * unit:.2g} "
            f"{'above' if bias > 0 else 'below'} the mean of {self._mean * unit:.6g}."
        ]
        if self._variance is not None and self._deviation**2 > 1.5 * self._variance:
            return Finding(
                f"the estimates vary more than variance={self._variance * unit * unit:g} allows.",
                (f"Their variance is {self._deviation**2 * unit * unit:.3g}.", *details),
                "Either the bound is too low, or the estimator is wrong. Often caused by: heavy-tailed weights.",
                figure=self._figure(),
            )
        hint = "Often caused by: a ratio of two averages, a missing constant, or a count that is off by one."
        return Finding("the estimates are biased.", tuple(details), hint, figure=self._figure())

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        rules_out = (
            f"Would have caught, 9 times in 10: a bias of {self._detectable(rows, alpha) * self._unit:.2g}."
        )
        return Finding("the estimates show no bias", rules_out=rules_out, figure=self._figure())


def _estimates(
    estimate: Callable[..., Any], rng: np.random.Generator, rows: int, call_size: int
) -> Estimates:
    __tracebackhide__ = True
    made, noting = in_calls(
        lambda noting, _: _one_each(estimate(noting, call_size), call_size), rng, rows, call_size
    )
    return Estimates(np.concatenate(made), len(made), noting.may_share)


def _one_each(returned: object, rows: int) -> Array:
    values = states.as_array(returned, "estimate")
    if values.shape not in ((rows,), (rows, 1)):
        raise UsageError(
            f"estimate returned shape {values.shape} when asked for {rows} estimates. Return {rows} "
            f"independent estimates, shape ({rows},), and not their average."
        )
    return values.flatten()
