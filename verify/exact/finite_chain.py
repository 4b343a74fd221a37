"""Invariance, detailed balance and ergodicity of a finite chain, from its exact matrix."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from verify.core import Array, Defect, Finding, Result, UsageError, figures, name_of, show
from verify.core.kernels import Step
from verify.exact.flux import discrete
from verify.exact.precision import DOUBLE, ROUNDINGS, SINGLE, Precision, is_single
from verify.exact.scripting.branches import ESCAPED
from verify.exact.scripting.finite_kernel import FiniteKernel, label, list_states, name, one_chain
from verify.exact.verdicts import ExactCheck, Obstacle, defect, documented_exactly

_MOST_NAMED = 6


@documented_exactly
def finite_chain(
    step: Step,
    states: Iterable[Any],
    weights: ArrayLike | Mapping[Any, float] | Callable[[Any], float],
    *,
    reversible: bool = True,
    ergodic: bool = True,
    rtol: float | None = None,
) -> Result:
    """Check that a step keeps a law on finitely many states, from its exact matrix. Reports the spectral gap.

    step: `step(rng, state)` returns the next state of one chain.
    states: Every state, at most 4,096: numbers, strings, tuples, arrays, dicts or dataclasses.
    weights: Array_like, dict or callable. The weight of each state. They need not sum to 1.
    reversible: Whether the chain must also satisfy detailed balance.
    ergodic: Whether it must also be irreducible and aperiodic on the states with weight.
    rtol: The relative error to allow in a flux. By default, what rounding explains.

    >>> from verify import exact
    >>> def step(rng, state):
    ...     return 1 - state if rng.random() < (0.6, 0.2)[state] else state
    >>> exact.finite_chain(step, [0, 1], weights=[1, 3]).passed
    True
    """
    __tracebackhide__ = True
    listed = list_states(states)
    precision = Precision(rtol)
    law = _normalised(weights, listed, precision)
    instead = "verify.detailed_balance" if reversible else "verify.invariance"
    check = ExactCheck("finite_chain", instead, name_of(step), f"{len(listed):,} weighted states")
    kernel = FiniteKernel(one_chain(step), len(listed), check, precision)

    def decide() -> Finding:
        __tracebackhide__ = True
        support = np.flatnonzero(law)
        matrix = kernel.matrix(listed, support.tolist())
        tolerance, size = kernel.allowing_for_tables(
            partial(_require_equal_flux, kernel, listed, matrix, law, reversible)
        )
        found = ["keeps its target", *["satisfies detailed balance"] * reversible]
        inside = matrix[np.ix_(support, support)]
        if ergodic:
            try:
                _require_ergodic(inside, [name(listed[index]) for index in support])
            except Defect:
                if kernel.enumerator.escaped:
                    raise Obstacle(f"the chain seems not to be ergodic, but {ESCAPED}") from None
                raise
            found.append("is irreducible and aperiodic")
        return Finding(
            f"the chain {', '.join(found[:-1])}{' and ' * (len(found) > 1)}{found[-1]} ({len(listed):,} states).",
            (f"Spectral gap: {_spectral_gap(inside, reversible):.6g}.", size),
            rules_out=f"Rules out an error above {tolerance:.1g} in the flux "
            f"{'between any two states' if reversible else 'through any state'}, plus "
            f"{ROUNDINGS * precision.rounding:.1g} in a probability.{kernel.enumerator.unvisited}",
        )

    return check.conclude(decide)


def _normalised(weights: Any, states: list[Any], precision: Precision) -> Array:
    """The probability of each state. The type that the weights came in counts towards the precision."""
    values = weights
    if isinstance(weights, Mapping):
        values = [weights.get(label(state), np.nan) for state in states]
    elif callable(weights):
        values = [weights(state) for state in states]
    array = np.asarray(values).ravel()
    if not (
        array.dtype.kind in "biuf"
        and len(array) == len(states)
        and (np.isfinite(array) & (array >= 0)).all()
        and array.any()
    ):
        raise UsageError(
            f"weights={show(weights)} must give each of the {len(states):,} states a finite weight from 0 up, "
            "and not all 0. For log weights, pass np.exp(log_weights - log_weights.max())."
        )
    precision.report(SINGLE if is_single(array) else DOUBLE)
    law = array.astype(float) / array.max()
    return law / law.sum()


def _require_equal_flux(
    kernel: FiniteKernel, states: list[Any], matrix: Array, law: Array, reversible: bool, further: float
) -> tuple[float, str]:
    """Returns the largest tolerance, and how far the fluxes are from equal."""
    pairs = np.array(np.nonzero(np.triu((matrix > 0) | (matrix.T > 0), 1)))
    log_weights, chances = np.log(law)[pairs], matrix[pairs, pairs[::-1]]
    relative = discrete.tolerances(log_weights, chances, kernel.precision) + further
    tolerance = float(relative.max(initial=0))
    require_invariance = partial(
        _require_invariance, states, matrix, law, pairs, relative, kernel.precision.rounding
    )
    if not reversible:
        try:
            return tolerance, require_invariance()
        except Defect:
            _require_no_way_back(kernel, states, matrix, law)
            raise

    def ends(index: int) -> list[Any]:
        return [states[end] for end in pairs[:, index]]

    try:
        return tolerance, discrete.require_balance(kernel, ends, name, log_weights, chances, relative)
    except Defect as fault:
        try:
            require_invariance()
        except Defect as other:
            remark = f"Nor does it keep its target. {other.finding.details[0]}"
        else:
            remark = "It does keep its target. If that is all it is meant to do, pass reversible=False."
        raise Defect(replace(fault.finding, details=(*fault.finding.details, remark))) from None


def _require_no_way_back(kernel: FiniteKernel, states: list[Any], matrix: Array, law: Array) -> None:
    """If the imbalance may come from moves that were never seen, look for them from each state."""
    classes = csgraph.connected_components(sparse.csr_array(matrix > 0), connection="strong")[1]
    surplus = law @ matrix - law
    one_way = law @ (matrix * (classes[:, None] != classes)).sum(axis=1)
    if (kernel.enumerator.escaped or 2 * one_way > surplus.max()) and not surplus[law == 0].any():
        # The surplus of a state must leave it by some branch.
        state = int(np.nan_to_num(surplus / law).argmax())
        kernel.require_absent(states[state], surplus[state] / law[state])


def _require_invariance(
    listed: list[Any], matrix: Array, law: Array, pairs: Array, relative: Array, rounding: float
) -> str:
    # Staying put is left out, or it would drown the fluxes of a chain that seldom moves.
    moves = matrix - np.diag(matrix.diagonal())
    inflow, outflow = law @ moves, law * moves.sum(axis=1)
    slack = relative * (law[pairs] * matrix[pairs, pairs[::-1]]).max(axis=0)
    allowed = sum(np.bincount(side, slack, len(law)) for side in pairs)
    absolute = ROUNDINGS * rounding * (1 + law * np.count_nonzero(moves, axis=1))
    if not len(states := discrete.worst(abs(inflow - outflow) / (allowed + absolute))):
        return discrete.largest_difference(inflow, outflow, absolute)
    state, names = states[0], [name(listed[index]) for index in states]
    raise defect(
        "the chain does not leave its target invariant.",
        f"State {names[0]} has probability {law[state]:.12g}. The flux into it is "
        f"{inflow[state]:.12g} and the flux out {outflow[state]:.12g}, a ratio of "
        f"{discrete.ratio(inflow[state], outflow[state])}.",
        hint="Often caused by: a missing Hastings term, a wrong conditional, or updates from stale values."
        + discrete.rounding_hint(inflow[state], outflow[state]),
        figure=figures.bars(
            names, {"in": inflow[states], "out": outflow[states]}, x_label="state", y_label="flux"
        ),
    )


def _require_ergodic(matrix: Array, names: list[str]) -> None:
    graph = sparse.csr_array(matrix > 0)
    starts, ends = graph.nonzero()
    count, classes = csgraph.connected_components(graph, connection="strong")
    if count > 1:
        closed = np.setdiff1d(classes, classes[starts][classes[starts] != classes[ends]])
        raise _split(
            "the chain is not irreducible: some states cannot be reached from others.",
            "Closed classes, which it never leaves",
            [np.flatnonzero(classes == index) for index in closed],
            names,
            "Add a move between them. For one part of a larger kernel, pass ergodic=False.",
        )
    distances = csgraph.shortest_path(graph, unweighted=True, indices=0).astype(int)
    period = int(np.gcd.reduce(distances[starts] + 1 - distances[ends]))
    if period > 1:
        raise _split(
            f"the chain is not aperiodic: it has period {period}.",
            "It cycles through",
            [np.flatnonzero(distances % period == phase) for phase in range(period)],
            names,
            "Let it stay put now and then. For one part of a larger kernel, pass ergodic=False.",
        )


def _split(summary: str, lead: str, groups: list[Array], names: list[str], hint: str) -> Defect:
    def some(items: list[str]) -> str:
        more = len(items) - _MOST_NAMED
        return ", ".join(items[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")

    labels = ["{" + some([names[index] for index in group]) + "}" for group in groups]
    sizes = {"states": [len(group) for group in groups[:_MOST_NAMED]]}
    figure = figures.bars(labels[:_MOST_NAMED], sizes, x_label="class", y_label="number of states")
    return defect(summary, f"{lead}: {some(labels)}.", hint=hint, figure=figure)


def _spectral_gap(matrix: Array, reversible: bool) -> float:
    """One minus the second largest modulus of an eigenvalue."""
    # Under detailed balance this symmetric matrix is similar to the chain's.
    values = np.linalg.eigvalsh(np.sqrt(matrix * matrix.T)) if reversible else np.linalg.eigvals(matrix)
    moduli = np.sort(abs(values))
    return max(1 - float(moduli[-2]), 0.0) if len(moduli) > 1 else 1.0
