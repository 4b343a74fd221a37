"""Ancestral sampling from a directed graph: PRML (11.4)."""

from collections.abc import Callable, Mapping, Sequence
from graphlib import TopologicalSorter

from numpy.random import Generator

from reference._common import Array


def sample(
    rng: Generator, n: int, network: Mapping[str, tuple[Sequence[str], Callable[..., Array]]]
) -> dict[str, Array]:
    """Draw each node after its parents, so that the joint law is the product of p(z_i | pa_i).

    `network` maps each name to its parents and to `conditional(rng, n, *values of the parents)`.
    """
    values: dict[str, Array] = {}
    for name in TopologicalSorter({name: node[0] for name, node in network.items()}).static_order():
        if name not in network:
            raise ValueError(f"the parent {name!r} is not among the nodes {list(network)}.")
        parents, conditional = network[name]
        values[name] = conditional(rng, n, *(values[parent] for parent in parents))
    return {name: values[name] for name in network}
