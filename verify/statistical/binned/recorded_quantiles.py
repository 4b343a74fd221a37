"""Where some of a sampler's own draws fell in their laws, for control variates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from verify.core import Array
from verify.statistical.recording import Recipe

_RECORDED_ROWS = 1024
_RECORDED_CALLS = 4
_GOLDEN = (5**0.5 - 1) / 2

# The cdf of each method's draws, under numpy's names for its parameters.
_BASIC: dict[str, Callable[..., Array]] = {
    "random": lambda x, *_, **__: x,
    "uniform": lambda x, low=0, high=1, *_, **__: (x - low) / (high - low),
    "standard_normal": lambda x, *_, **__: special.ndtr(x),
    "normal": lambda x, loc=0, scale=1, *_, **__: special.ndtr((x - loc) / scale),
    "standard_exponential": lambda x, *_, **__: -np.expm1(-x),
    "exponential": lambda x, scale=1, *_, **__: -np.expm1(-x / scale),
}
_DERIVED: dict[str, Callable[..., Array]] = {
    "beta": lambda x, a, b, *_, **__: special.betainc(a, b, x),
    "chisquare": lambda x, df, *_, **__: special.chdtr(df, x),
    "gamma": lambda x, shape, scale=1, *_, **__: special.gammainc(shape, x / scale),
    "gumbel": lambda x, loc=0, scale=1, *_, **__: np.exp(-np.exp((loc - x) / scale)),
    "laplace": lambda x, loc=0, scale=1, *_, **__: (
        (1 - np.sign(x - loc) * np.expm1(-abs(x - loc) / scale)) / 2
    ),
    "logistic": lambda x, loc=0, scale=1, *_, **__: special.expit((x - loc) / scale),
    "lognormal": lambda x, mean=0, sigma=1, *_, **__: special.ndtr((np.log(x) - mean) / sigma),
    "pareto": lambda x, a, *_, **__: -np.expm1(-a * np.log1p(x)),
    "standard_cauchy": lambda x, *_, **__: 0.5 + np.arctan(x) / np.pi,
    "standard_gamma": lambda x, shape, *_, **__: special.gammainc(shape, x),
    "standard_t": lambda x, df, *_, **__: special.stdtr(df, x),
    "weibull": lambda x, a, *_, **__: -np.expm1(-(x**a)),
}
_COUNTS: dict[str, Callable[..., Array]] = {
    "binomial": lambda x, n, p, *_, **__: special.betaincc(x + 1, n - x, p),
    "geometric": lambda x, p, *_, **__: -np.expm1(x * np.log1p(-p)),
    "poisson": lambda x, lam=1, *_, **__: special.gammaincc(x + 1, lam),
}
_CDFS = _BASIC | _DERIVED | _COUNTS


@dataclass(frozen=True)
class RecordedQuantiles:
    uniforms: Array
    """For the rows that `recorded_rows` selects."""
    is_basic: bool
    """Whether it came from a method that everything else rests on, and that is taken to be right."""


def recorded_rows(rows: int) -> slice:
    # An odd stride sees both members of pairs.
    return slice(None, None, (rows - 1) // _RECORDED_ROWS | 1)


def quantiles(rows: int) -> Recipe:
    """Records the first few calls that draw one number for each row."""
    return Recipe({name: partial(_record, name, rows) for name in _CDFS}, _RECORDED_CALLS)


def _record(name: str, rows: int, drawn: Any, *arguments: Any, **keywords: Any) -> RecordedQuantiles | None:
    is_column = isinstance(drawn, np.ndarray) and drawn.shape[:1] == (drawn.size,) == (rows,)
    if not (is_column and all(_is_plain(value, drawn.shape) for value in (*arguments, *keywords.values()))):
        return None
    x = drawn.ravel()[recorded_rows(rows)].astype(float)
    with np.errstate(all="ignore"):
        uniforms = _CDFS[name](x, *arguments, **keywords)
        if name in _COUNTS:  # spread each value evenly over its own step of the cdf
            step = uniforms - _CDFS[name](x - 1, *arguments, **keywords)
            uniforms -= step * (np.arange(len(x)) * _GOLDEN % 1)
    return RecordedQuantiles(uniforms, name in _BASIC)


def _is_plain(value: object, shape: tuple[int, ...]) -> bool:
    """Whether an argument is one number, the size or a dtype."""
    return (
        value == shape
        if isinstance(value, tuple)
        else isinstance(value, int | float | np.number | str | type)
    )
