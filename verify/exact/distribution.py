"""A direct sampler on finitely many outcomes against its law."""

import math
import numbers
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from verify.core import Finding, Result, UsageError, figures, name_of
from verify.core.arguments import require_function
from verify.exact.flux import discrete
from verify.exact.precision import ROUNDINGS, SINGLE, Precision, is_single
from verify.exact.scripting.finite_kernel import MAX_RUNS_A_STATE, NEGLIGIBLE, FiniteKernel, label, name
from verify.exact.verdicts import ExactCheck, defect, documented_exactly
from verify.targets.laws import as_target, is_univariate
from verify.targets.table import probabilities


@documented_exactly
def distribution(
    draw: Callable[[np.random.Generator], Any], law: Any, *, rtol: float | None = None
) -> Result:
    """Check that a sampler of finitely many outcomes follows its law, by running it through every branch.

    draw: `draw(rng)` returns one outcome.
    law: Dict, scipy.stats law or array_like. A dict from outcome to probability, a law with finite support, or the
        probabilities of 0, 1, 2...
    rtol: The relative error to allow in a probability. By default, what rounding explains.

    >>> from verify import exact
    >>> exact.distribution(lambda rng: rng.integers(2) + rng.integers(2), [0.25, 0.5, 0.25]).passed
    True
    """
    __tracebackhide__ = True
    require_function("draw", draw, "rng")
    precision, table = Precision(rtol), _table(law)
    check = ExactCheck("distribution", "verify.distribution", name_of(draw), f"{len(table):,} outcomes")
    has_tuples = any(isinstance(outcome, tuple) for outcome in table)

    def step(rng: np.random.Generator, state: None) -> Hashable:
        outcome = label(draw(rng))
        # As from size=1.
        return outcome[0] if not has_tuples and isinstance(outcome, tuple) and len(outcome) == 1 else outcome

    def decide() -> Finding:
        __tracebackhide__ = True
        kernel = FiniteKernel(step, 1, check, precision)
        with kernel.isolated(None):
            row = {end: p for end, p in kernel.row(None).items() if p > NEGLIGIBLE or end in table}
            kernel.require_complete()
            if not set(map(_kind, row)) & set(map(_kind, table)):
                raise UsageError(
                    f"draw returned {name(next(iter(row)))}, and the law has outcomes such as "
                    f"{name(next(iter(table)))}. Return one outcome, written as the law writes it."
                )
            return kernel.allowing_for_tables(partial(_compare, kernel, row, table))

    return check.conclude(decide)


def _kind(outcome: Hashable) -> type:
    return numbers.Number if isinstance(outcome, numbers.Number) else type(outcome)


def _table(law: Any) -> dict[Hashable, float]:
    """The probability of each outcome, by its label."""
    if hasattr(law, "items"):
        outcomes, values = [label(outcome) for outcome, _ in law.items()], [value for _, value in law.items()]
    elif is_univariate(law):
        target, (low, high) = as_target(law), law.support()
        listed = getattr(getattr(law, "dist", law), "xk", None)
        if listed is None and not high - low < MAX_RUNS_A_STATE:
            raise UsageError(
                f"the law {target!r} has more than {MAX_RUNS_A_STATE:,} outcomes. Use verify.distribution."
            )
        support = np.arange(low, high + 1) if listed is None else listed + (low - listed[0])
        outcomes, values = support.tolist(), law.pmf(support) if hasattr(law, "pmf") else []
    else:
        outcomes, values = list(range(np.size(law))), law
    return dict(zip(outcomes, probabilities(outcomes, values).tolist(), strict=True))


def _compare(
    kernel: FiniteKernel, row: dict[Hashable, float], table: dict[Hashable, float], further: float
) -> Finding:
    outcomes = list(table | row)
    drawn, wanted = (np.array([one.get(outcome, 0.0) for outcome in outcomes]) for one in (row, table))
    if is_single(wanted):
        kernel.precision.report(SINGLE)
    wanted /= math.fsum(wanted)
    # Each outcome against the likeliest, as two states are in a chain that draws afresh at each step.
    log_weights, chances = np.log([wanted, np.full(len(wanted), wanted.max())]), np.array([drawn, drawn])
    chances[0] = drawn[wanted.argmax()]
    relative = discrete.tolerances(log_weights, chances, kernel.precision) + further
    # A cumulative sum, or what an alias table leaves over, is only known to its rounding.
    absolute = (
        np.where(wanted > 0, ROUNDINGS * kernel.precision.rounding * math.sqrt(len(wanted)), 0) + NEGLIGIBLE
    )
    if not len(worst := discrete.worst(discrete.excess(drawn, wanted, relative, absolute))):
        return Finding(
            f"the sampler has the probability of its law at each of {len(outcomes):,} outcomes.",
            (discrete.largest_difference(drawn, wanted, absolute),),
            rules_out=f"Rules out an error above {relative.max():.1g} of any probability, plus {absolute.max():.1g}."
            + kernel.enumerator.unvisited,
        )
    if wanted[worst].all() and (kernel.enumerator.escaped or not drawn[worst].any()):
        kernel.require_absent(None, float(abs(wanted - drawn).max()))
    first = worst[0]
    raise defect(
        "the sampler does not follow its law.",
        f"It draws {name(outcomes[first])} with probability {drawn[first]:.12g}, and the law gives "
        f"{wanted[first]:.12g}, a ratio of {discrete.ratio(drawn[first], wanted[first])}.",
        f"The total variation distance is {abs(drawn - wanted).sum() / 2:.3g}.",
        hint="Often caused by: a range that is off by one, or weights that were not normalised again after a change."
        + discrete.rounding_hint(drawn[first], wanted[first]),
        figure=figures.bars(
            [name(outcomes[index]) for index in worst],
            {"sampler": drawn[worst], "law": wanted[worst]},
            x_label="outcome",
            y_label="probability",
        ),
    )
