"""Detailed balance, pair by pair, to rounding error."""

from verify.core import Defect, Finding, Result
from verify.core.arguments import require_count, require_function
from verify.core.kernels import AnyKernel, Ensemble, Kernel
from verify.exact.flux import discrete
from verify.exact.flux.search import BalanceSearch
from verify.exact.precision import SINGLE, Precision, computes_in_single
from verify.exact.scripting.continuous_kernel import ContinuousKernel
from verify.exact.scripting.first_row import FirstRow
from verify.exact.scripting.isolation import isolated
from verify.exact.space import begin
from verify.exact.verdicts import Obstacle, documented_exactly

PAIRS = 32
_ROWS = 11
"""Of the batch on which a kernel is searched for float32 arithmetic."""


@documented_exactly
def detailed_balance(
    kernel: AnyKernel,
    target: object,
    *,
    pairs: int = PAIRS,
    rtol: float | None = None,
    seed: int | None = None,
) -> Result:
    """Check that p(x) T(x, y) = p(y) T(y, x) at some moves of a kernel, to rounding error.

    T is worked out by scripting `rng`. The check fails only where every noise that joins x and y is known.

    kernel: `step(rng, x)` on a batch, or `per_chain(step)`.
    pairs: How many moves to compare, besides those in the tails.
    rtol: A relative error in the flux to allow, in place of that of float32 constants.

    >>> from scipy import stats
    >>> from verify import exact
    >>> def step(rng, x):
    ...     return 0.6 * x + 0.8 * rng.standard_normal(x.shape)
    >>> exact.detailed_balance(step, stats.norm(), seed=0).passed
    True
    """
    __tracebackhide__ = True
    pairs = require_count("pairs", pairs, 1, 100_000)
    precision = Precision(rtol)
    if not isinstance(kernel, Kernel | Ensemble):
        require_function("kernel", kernel, "rng", "x")
    check, space = begin("detailed_balance", "verify.detailed_balance", kernel, target, seed, precision)

    def decide() -> Finding:
        __tracebackhide__ = True
        if isinstance(kernel, Kernel | Ensemble):
            raise Obstacle("the state of a Kernel or an ensemble is more than one point of the target")
        step = FirstRow(kernel, space)
        with isolated(kernel):
            if space.is_discrete:
                return discrete.check_balance(step, pairs, check)
            if space.repeats.any():
                name = space.names[space.repeats.argmax()]
                raise Obstacle(f"the target is neither discrete nor continuous: {name} repeats its values")
            search = BalanceSearch(ContinuousKernel(step, check), pairs)
            try:
                return search.decide()
            except (Defect, Obstacle):
                may_be_rounding = rtol is None and search.is_slightly_off() and space.rounding < SINGLE
                if not (may_be_rounding and computes_in_single(kernel, space.batch(space.points[:_ROWS]))):
                    raise
            # What is computed from a float32 step size, such as its square, is rounded to float32.
            precision.report(SINGLE)
            return BalanceSearch(ContinuousKernel(step, check), pairs).decide()

    return check.conclude(decide)
