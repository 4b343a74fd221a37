"""Targets chosen by what a sampler needs of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hypothesis import strategies as st

from verify.core.arguments import show
from verify.core.errors import UsageError
from verify.targets import strategies
from verify.targets.builders import Of, independent
from verify.targets.constrained import Gamma
from verify.targets.family import Family
from verify.targets.ranges import Range, ends, positives


class _Kind(NamedTuple):
    """A strategy, and what is true of all that it gives."""

    strategy: Callable[..., Of[Family]]
    support: str = "real"
    gradient: bool = True
    log_concave: bool = False
    least_dimension: int = 1


def _log_concave_gammas(dimension: Range, dtype: Any) -> Of[Gamma]:
    return independent(
        Gamma, dimension, dtype, shape=strategies.WHOLE_SHAPES, scale=positives("scale", (0.5, 2))
    )


_KINDS = (
    _Kind(strategies.log_concave, log_concave=True),
    _Kind(strategies.heavy_tails),
    _Kind(strategies.mixtures),
    _Kind(strategies.separated_modes),
    _Kind(strategies.ill_conditioned, log_concave=True, least_dimension=2),
    _Kind(strategies.bananas, least_dimension=2),
    _Kind(strategies.funnels, least_dimension=2),
    _Kind(_log_concave_gammas, "positive", log_concave=True),
    _Kind(strategies.positive, "positive"),
    _Kind(strategies.bounded, "bounded", log_concave=True),
    _Kind(strategies.simplex, "simplex", gradient=False, log_concave=True, least_dimension=2),
    _Kind(lambda dimension, dtype: strategies.finite(dimension), "finite", gradient=False),
)
_SUPPORTS = list(dict.fromkeys(kind.support for kind in _KINDS))


def matching(
    dimension: Range = strategies.FEW,
    *,
    support: str | Sequence[str] = "real",
    gradient: bool = False,
    log_concave: bool = False,
    dtype: Any = "float64",
) -> Of[Family]:
    """Every kind of target, the hard ones too, that has what a sampler needs."""
    supports = list(support) if isinstance(support, list | tuple) else [support]
    if not all(name in _SUPPORTS for name in supports):
        raise UsageError(f"support={show(support)} must be one or several of {_SUPPORTS}.")
    _, most = ends("dimension", dimension, above=0)
    options = [
        kind.strategy(dimension, dtype=dtype)
        for kind in _KINDS
        if kind.support in supports
        and kind.least_dimension <= most
        and (kind.gradient or not gradient)
        and (kind.log_concave or not log_concave)
    ]
    if not options:
        raise UsageError(
            f"no target has support={support!r}, gradient={gradient}, log_concave={log_concave} "
            f"and dimension={dimension}. Drop one of these needs."
        )
    return st.one_of(options)
