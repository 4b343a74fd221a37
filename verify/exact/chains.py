"""Invariance, detailed balance and ergodicity of a finite chain, from its exact matrix."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from verify import figures
from verify.arguments import name_of, show
from verify.checks.experiment import Defect, Finding
from verify.errors import UsageError
from verify.exact import flows
from verify.exact.finite import Chain, label, list_states, name, one_chain
from verify.exact.verdicts import Inquiry
from verify.kernels import Step
from verify.result import Result
from verify.states import Array

_MOST_NAMED = 6


def finite_chain(
    step: Step,
    states: Iterable[Any],
    weights: ArrayLike | Mapping[Any, float] | Callable[[Any], float],
    *,
    reversible: bool = True,
    ergodic: bool = True,
) -> Result:
    """Check that `step(rng, state)` samples the law that gives `states` these `weights`.

    Weights need not sum to 1, and may be a dict or a function of the state. The chain must keep that law;
    satisfy detailed balance, unless `reversible` is false; and be irreducible and aperiodic on the states
    with weight, unless `ergodic` is false. A pass reports the spectral gap.
    """
    __tracebackhide__ = True
    listed = list_states(states)
    law, rounding = _normalised(weights, listed)
    instead = "verify.detailed_balance" if reversible else "verify.invariance"
    inquiry = Inquiry("finite_chain", instead, name_of(step), f"{len(listed):,} weighted states")
    chain = Chain(one_chain(step), len(listed), inquiry)
    names = [name(label(state)) for state in listed]

    def decide() -> Finding:
        __tracebackhide__ = True
        support = np.flatnonzero(law)
        matrix = chain.matrix(listed, support.tolist())
        tolerance = _require_flows(matrix, law, names, max(rounding, chain.rounding), reversible)
        found = ["keeps its target", *["satisfies detailed balance"] * reversible]
        inside = matrix[np.ix_(support, support)]
        if ergodic:
            _require_ergodic(inside, [names[index] for index in support])
            found.append("is irreducible and aperiodic")
        return Finding(
            f"the chain {', '.join(found[:-1])}{' and ' * (len(found) > 1)}{found[-1]} ({len(listed):,} states).",
            (f"Spectral gap: {_spectral_gap(inside, reversible):.6g}.", *chain.caveats),
            rules_out=f"Rules out an error above {tolerance:.1g} in the flow "
            f"{'between any two states' if reversible else 'through any state'}.",
        )

    return inquiry.conclude(decide)


def _normalised(weights: Any, states: list[Any]) -> tuple[Array, float]:
    """The probability of each state, and the rounding of the type that the weights came in."""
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
    law = array.astype(float) / array.max()
    return law / law.sum(), float(np.finfo(array.dtype if array.dtype == np.float32 else float).eps)


def _require_flows(matrix: Array, law: Array, names: list[str], rounding: float, reversible: bool) -> float:
    try:
        tolerance = _require_balance(matrix, law, names, rounding) if reversible else None
    except Defect as defect:
        try:
            _require_invariance(matrix, law, names, rounding)
        except Defect as other:
            remark = f"Nor does it keep its target. {other.finding.details[0]}"
        else:
            remark = "It does keep its target. If that is all it is meant to do, pass reversible=False."
        raise Defect(replace(defect.finding, details=(*defect.finding.details, remark))) from None
    return tolerance or _require_invariance(matrix, law, names, rounding)


def _require_balance(matrix: Array, law: Array, names: list[str], rounding: float) -> float:
    pairs = np.array(np.nonzero(np.triu((matrix > 0) | (matrix.T > 0), 1)))
    return flows.require_balance(
        lambda index: (names[pairs[0, index]], names[pairs[1, index]]),
        np.log(law)[pairs],
        matrix[pairs, pairs[::-1]],
        rounding,
    )


def _require_invariance(matrix: Array, law: Array, names: list[str], rounding: float) -> float:
    # Staying put is left out, or it would drown the flows of a chain that seldom moves.
    moves = matrix - np.diag(matrix.diagonal())
    inflow, outflow = law @ moves, law * moves.sum(axis=1)
    relative = flows.relative_tolerance(rounding, np.log(law)).max()
    absolute = 8 * rounding * (1 + law * np.count_nonzero(moves, axis=1))
    if not len(states := flows.worst(flows.excess(inflow, outflow, relative, absolute))):
        return float(relative)
    state = states[0]
    raise Defect(
        Finding(
            "the chain does not leave its target invariant.",
            (
                f"State {names[state]} has probability {law[state]:.12g}. The flow into it is "
                f"{inflow[state]:.12g} and the flow out {outflow[state]:.12g}, a ratio of "
                f"{flows.ratio(inflow[state], outflow[state])}.",
            ),
            "Often caused by: a missing Hastings term, a wrong conditional, or updates from stale values.",
            figure=figures.bars(
                [names[index] for index in states],
                {"in": inflow[states], "out": outflow[states]},
                x_label="state",
                y_label="flow",
            ),
        )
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
    return Defect(Finding(summary, (f"{lead}: {some(labels)}.",), hint, figure=figure))


def _spectral_gap(matrix: Array, reversible: bool) -> float:
    """One minus the second largest modulus of an eigenvalue."""
    # Under detailed balance this symmetric matrix is similar to the chain's.
    values = np.linalg.eigvalsh(np.sqrt(matrix * matrix.T)) if reversible else np.linalg.eigvals(matrix)
    moduli = np.sort(abs(values))
    return max(1 - float(moduli[-2]), 0.0) if len(moduli) > 1 else 1.0
