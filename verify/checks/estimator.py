"""Are the estimates unbiased?"""

import math
import numbers
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from verify import figures, states
from verify.arguments import name_of, require_between, require_function, show
from verify.checks import driver
from verify.checks.experiment import Defect, Experiment, Finding
from verify.checks.soundness import require_finite
from verify.errors import UsageError
from verify.evidence import bets, stopping
from verify.result import Result
from verify.states import Array

_ULPS = 16
_HUGE = 1e140  # squares of anything larger overflow
_VARIANCE_GRACE = 2  # a variance understated by less than this is allowed for, not reported
_VARIANCE_STAKES = np.array([0.5, 0.1, 0.02, 0.004])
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


class _Bias(Experiment):
    """Bets on the errors e = estimate - mean, upwards and downwards.

    With bounds, an error scaled by its worst loss is at least -1, and `bets.bounded` applies. With a
    variance v, exp(b e - b^2 (e^2 + 2 v) / 6) has expectation at most 1 (Delyon, 2009). That is the
    form of `bets.symmetric`, with (e^2 + 2 v) / 3 for the square. Wild estimates would drown that bet, so
    another is placed on e^2 / v being large: 1 + b (e^2 / v - 1) has expectation at most 1 too.
    """

    unit = "estimates"
    largest_batch = 4096  # an estimate often stands for many draws

    def __init__(
        self,
        estimate: Callable[..., Any],
        mean: float,
        variance: float | None,
        bounds: tuple[float, float] | None,
    ) -> None:
        self.produce = lambda rng, rows: _one_each(estimate(rng, rows), rows)
        self.default_draws = getattr(estimate, "default_draws", 50_000)
        self.is_slow = hasattr(estimate, "default_draws")
        self.subject, self.target = name_of(estimate), f"mean {mean:g}"
        self._mean, self._variance, self._bounds = mean, variance, bounds
        self._rows, self._total, self._squares = 0, 0.0, 0.0
        self._rounding = 0.0
        self._wildness = np.zeros(len(_VARIANCE_STAKES))
        self._history: list[tuple[int, float]] = []

    def observe(self, batch: Array) -> None:
        require_finite(batch, "the estimator", "the estimate")
        if not self._rows:
            precision = np.finfo(batch.dtype if batch.dtype.kind == "f" else float).eps
            self._rounding = _ULPS * float(precision) * max(map(abs, [self._mean, *(self._bounds or ())]))
        values = batch.astype(float)
        if self._bounds is not None:
            low, high = self._bounds
            outside = (values < low - self._rounding) | (values > high + self._rounding)
            if outside.any():
                detail = (
                    f"{outside.sum():,} of a batch of {len(batch):,} are, such as {values[outside][0]:.9g}."
                )
                raise Defect(Finding(f"an estimate is outside the bounds {low:g} to {high:g}.", (detail,)))
        errors = (values - self._mean).clip(-_HUGE, _HUGE)
        self._rows += len(errors)
        self._total += float(errors.sum())
        self._squares += float(errors @ errors)
        if self._variance is not None:
            excess = errors**2 / (_VARIANCE_GRACE * (self._variance + self._rounding**2)) - 1
            self._wildness += np.log1p(np.outer(_VARIANCE_STAKES, excess)).sum(axis=1)
        self._history.append((self._rows, self._total / self._rows))

    @property
    def _deviation(self) -> float:
        return math.sqrt(max(self._squares / self._rows - (self._total / self._rows) ** 2, 0))

    @property
    def _gains(self) -> Array:
        """The total error upwards and downwards, less what rounding can explain."""
        return np.array([self._total, -self._total]) - self._rows * self._rounding

    def _floors(self, bounds: tuple[float, float]) -> Array:
        return np.array([self._mean - bounds[0], bounds[1] - self._mean]) + 2 * self._rounding

    def _padded_square(self, variance: float) -> float:
        # The observed square stands in when it is larger, which only lowers the evidence.
        square = self._squares / self._rows
        return (square + 2 * max(variance, square)) / 3 + self._rounding**2

    def log_evidence(self) -> float:
        gains, terms = self._gains, []
        if self._bounds is not None:
            floors = self._floors(self._bounds)
            squares = self._squares - self._rounding * (2 * gains + self._rows * self._rounding)
            terms.append(bets.bounded(gains / floors, squares / floors**2))
        if self._variance is not None:
            squares = self._rows * self._padded_square(self._variance) / self._variance
            terms.append(bets.symmetric(gains / math.sqrt(self._variance), np.full(2, squares)))
            terms.append(bets.log_mean_exp(self._wildness[None]))
        return float(bets.log_mean_exp(np.concatenate(terms)))

    def is_suspicious(self, progress: float) -> bool:
        scores = self._gains / math.sqrt(self._squares + 1e-300)
        return stopping.suspicious(scores, _WEIGHT, progress) or bool(self._wildness.max() > 3)

    def _detectable(self, rows: int, alpha: float) -> float:
        needed, limit, proved = math.log(5 / alpha), stopping.EXTENSION * rows, []
        if self._bounds is not None:
            floors = self._floors(self._bounds)
            proved.append((floors * bets.bounded_reach((self._deviation / floors) ** 2, needed, limit)).max())
        if self._variance is not None:
            square = self._padded_square(self._variance) / self._variance
            proved.append(math.sqrt(self._variance) * bets.symmetric_reach(square, needed, limit))
        noticed = stopping.detectable(_WEIGHT) * self._deviation / math.sqrt(rows)
        return float(max(noticed, min(proved))) + self._rounding

    def resolution(self, rows: int, alpha: float) -> float:
        # Estimates that never varied are measured against the spread that they were allowed.
        allowed = math.sqrt(self._variance) if self._variance else float(np.ptp(self._bounds or ())) / 2
        return self._detectable(rows, alpha) / (self._deviation or allowed)

    def _figure(self) -> figures.Figure:
        rows, errors = np.array(self._history[:: 1 + len(self._history) // 40]).T
        noise, expected = 3 * self._deviation / np.sqrt(rows), np.full(len(rows), self._mean)
        return figures.band(
            [f"{count:,.0f}" for count in rows], expected + errors, expected, expected - noise, expected + noise,
            x_label="estimates", y_label="running average",
        )  # fmt: skip

    def explain_failure(self, alpha: float) -> Finding:
        bias, error = self._total / self._rows, 2 * self._deviation / math.sqrt(self._rows)
        details = [
            f"They average {self._mean + bias:.6g}, which is {abs(bias):.3g} ± {error:.2g} "
            f"{'above' if bias > 0 else 'below'} the mean of {self._mean:.6g}."
        ]
        if self._variance is not None and self._deviation**2 > 1.5 * self._variance:
            return Finding(
                f"the estimates vary more than variance={self._variance:g} allows.",
                (f"Their variance is {self._deviation**2:.3g}.", *details),
                "Either the bound is too low, or the estimator is wrong. Often caused by: heavy-tailed weights.",
                figure=self._figure(),
            )
        hint = "Often caused by: a ratio of two averages, a missing constant, or a count that is off by one."
        return Finding("the estimates are biased.", tuple(details), hint, figure=self._figure())

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        rules_out = f"Would have caught, 9 times in 10: a bias of {self._detectable(rows, alpha):.2g}."
        return Finding("the estimates show no bias", rules_out=rules_out, figure=self._figure())


def _one_each(returned: object, rows: int) -> Array:
    values = states.as_array(returned, "estimate")
    if values.shape not in ((rows,), (rows, 1)):
        raise UsageError(
            f"estimate returned shape {values.shape} when asked for {rows} estimates. Return {rows} "
            f"independent estimates, shape ({rows},), and not their average."
        )
    return values.flatten()
