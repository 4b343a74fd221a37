"""Are the estimates unbiased?"""

import math
import numbers
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from verify.core import Array, Defect, Finding, Result, UsageError, figures, name_of, show, states
from verify.core.arguments import require_between, require_function
from verify.core.precision import number_format
from verify.evalues.clusters import call_totals
from verify.evalues.eprocess import Average
from verify.statistical import driver
from verify.statistical.bias import VARIANCE_GRACE, Bias, ExcessVariance
from verify.statistical.experiment import Experiment, LeadingStatistics
from verify.statistical.nonfinite import require_finite
from verify.statistical.recording import in_calls
from verify.statistical.tolerance import Tolerance

_DEFAULT_DRAWS = 50_000
_HUGE = 1e140  # squares of anything larger overflow


@driver.documented_check
def estimator(
    estimate: Callable[[np.random.Generator, int], Any],
    *,
    mean: float,
    variance: float | None = None,
    bounds: tuple[float, float] | None = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that `estimate(rng, n)` gives `n` independent estimates whose expectation is `mean`.

    No finite sample can test a mean without a limit on the tails, so give `variance`, `bounds` or both.

    estimate: It returns shape `(n,)`.
    mean: The true value.
    variance: At least the variance of one estimate.
    bounds: Every estimate lies within these.

    >>> import verify
    >>> verify.estimator(lambda rng, n: rng.random(n) ** 2, mean=1 / 3, bounds=(0, 1)).passed
    True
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
    return driver.run(
        "estimator", lambda rng, draws: _EstimatorExperiment(estimate, mean, variance, bounds), **options
    )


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


class _EstimatorExperiment(Experiment):
    unit = "estimates"
    has_independent_rows = False
    batch_size = 4096  # an estimate often stands for many draws

    def __init__(
        self,
        estimate: Callable[..., Any],
        mean: float,
        variance: float | None,
        bounds: tuple[float, float] | None,
    ) -> None:
        self.produce = partial(_estimates, estimate)
        self.set_default_draws(estimate, _DEFAULT_DRAWS)
        self.subject, self.target = name_of(estimate), f"mean {mean:g}"
        # All is in units of the problem's own size, so that the squares of tiny likelihoods do not underflow.
        size = max(abs(mean), math.sqrt(variance or 0), min(map(abs, bounds or [0.0])))
        unit = self._unit = math.ldexp(1, math.frexp(size or float(np.ptp(bounds or [0])))[1] - 1)
        self._mean, self._variance = mean / unit, variance and max(variance / unit / unit, _HUGE**-2)
        self._bounds = bounds and (max(bounds[0] / unit, -(_HUGE**2)), min(bounds[1] / unit, _HUGE**2))
        self._cubes = 0.0
        self._history: list[tuple[float, float]] = []
        """The rows and the mean error after each batch."""

    def _start(self, first: Array) -> None:
        tolerance, reach = Tolerance(number_format(first).dtype), max(map(abs, self._bounds or [0.0]))
        self._margin = tolerance.on_estimate(max(abs(self._mean), reach))
        # An estimate of 0 may be what is left of numbers as large as it is allowed to be.
        scale = abs(self._mean) or reach or math.sqrt(self._variance or 0)
        rounding = tolerance.on_estimate(max(scale, float(np.median(abs(first.astype(float) / self._unit)))))
        floors = (
            None
            if self._bounds is None
            else abs(np.subtract(self._bounds, self._mean)) + self._margin + 1e-300
        )
        self.eprocess = self._errors = Bias(floors, self._variance, rounding)
        self._excess = None
        if self._variance is not None:
            self._excess = ExcessVariance(VARIANCE_GRACE * (self._variance + rounding**2))
            self.eprocess = Average((4 if self._bounds else 2, self._errors), (1, self._excess))

    def _read(self, batch: Estimates) -> Array:
        """The errors, or a `Defect`."""
        require_finite(batch.values, "the estimator", "the estimate")
        if not self._history:
            self._start(batch.values)
        values = batch.values.astype(float) / self._unit
        if self._bounds is not None:
            low, high = self._bounds
            outside = (values < low - self._margin) | (values > high + self._margin)
            if outside.any():
                detail = f"{outside.sum():,} of a batch of {len(values):,} are, such as {batch.values[outside][0]:.9g}."
                summary = f"an estimate is outside the bounds {low * self._unit:g} to {high * self._unit:g}."
                raise Defect(Finding(summary, (detail,)))
        return (values - self._mean).clip(-_HUGE, _HUGE)

    def observe(self, batch: Estimates) -> None:
        self.may_share |= batch.may_share
        errors = self._read(batch)
        totals = call_totals(np.stack([errors, -errors]), batch.calls)
        self._errors.add(slice(None), len(errors), 0, totals, errors @ errors, by_call=True)
        if self._excess:
            self._excess.add(errors, batch.calls)
        self._cubes += float(abs(errors) @ errors**2)
        self._history.append((self._errors.rows[0], self._errors.total[0] / self._errors.rows[0]))

    @property
    def _square(self) -> float:
        return self._errors.row_squares[0] / self._errors.rows[0]

    @property
    def _deviation(self) -> float:
        return math.sqrt(max(self._square - self._history[-1][1] ** 2, 0))

    def leading_statistics(self) -> LeadingStatistics:
        """With a variance v, (1 + b e / 2)^2 has mean at most 1 + b^2 v / 4, and gains about b e from a bias."""
        bias, square, rounding = self._history[-1][1], self._square, self._errors.slack[0]
        side, gain = int(bias < 0), abs(bias) - rounding
        candidates: list[tuple[float, float, Callable[[Array], Array]]] = []
        if self._bounds is not None:
            floor = self._errors.spans[side] + rounding
            candidates.append((gain / floor, self._deviation**2 / floor**2, lambda e: (e - rounding) / floor))
        if self._excess and (variance := self._variance):
            allowed = VARIANCE_GRACE * variance + rounding**2
            stake = max(gain, 0) / max(variance, square) / (1 + VARIANCE_GRACE / 4)
            most = 1 + stake * rounding + stake**2 * allowed / 4
            mean = (1 + stake * abs(bias) + stake**2 * square / 4) / most - 1
            candidates.append((mean, 0, lambda e: (1 + stake * e / 2) ** 2 / most - 1))
            excess = min(square / allowed - 1, 1) if self._excess.has_fault_in_sight() else 0
            candidates.append((excess, 0, self._excess.terms))
        candidates.sort(key=lambda candidate: -candidate[0])

        def call_means(batch: Estimates) -> Array:
            errors = (1 - 2 * side) * self._read(batch)
            return np.stack([term(errors).reshape(batch.calls, -1).mean(axis=1) for *_, term in candidates])

        return LeadingStatistics(call_means, len(candidates), *candidates[0][:2])

    def _detectable(self, rows: int, alpha: float) -> float:
        jump = self._cubes / self._errors.row_squares[0] if 0 < self._cubes < math.inf else 0
        return self._errors.detectable(rows, self.limit(rows), alpha, self.most_calls(rows), jump)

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
        unit, (rows, bias), errors = self._unit, self._history[-1], self._errors
        error = 2 * self._deviation * math.sqrt(errors.squares[0] / (errors.row_squares[0] + 1e-300) / rows)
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
    made, recording = in_calls(
        lambda recording, _: _one_each(estimate(recording, call_size), call_size), rng, rows, call_size
    )
    return Estimates(np.concatenate(made), len(made), recording.may_share)


def _one_each(returned: object, rows: int) -> Array:
    values = states.as_array(returned, "estimate")
    if values.shape not in ((rows,), (rows, 1)):
        raise UsageError(
            f"estimate returned shape {values.shape} when asked for {rows} estimates. Return {rows} "
            f"independent estimates, shape ({rows},), and not their average."
        )
    return values.flatten()
