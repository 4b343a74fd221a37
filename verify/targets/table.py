"""A law given as a dict from outcome to probability."""

import contextlib
import enum
import itertools
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from verify.core import Array, Batch, UsageError, show
from verify.core.states import Objects
from verify.targets.target import Target

MOST_OUTCOMES = 10**6
SINGLE_STEP = 2.0**-24
"""Between single-precision numbers just below 1."""
_SUM_ERRORS = 1e-5, 1e-3  # a float32 sum may err by the first and a step for each term, up to the second
_SHOWN = 4  # outcomes in a table's name


def probabilities(outcomes: Sequence[Any], values: Any) -> Array:
    """The values as floats, if they sum to 1 within rounding."""
    try:
        chances = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        chances = np.array(np.nan)
    if chances.shape != (len(outcomes),) or not len(outcomes):
        found = (
            f"It has {show(values)}. Pass one number for each outcome, as in {{'a': 0.2, 'b': 0.8}}, "
            "or a discrete scipy.stats law with its parameters."
        )
    elif (wrong := ~(np.isfinite(chances) & (chances >= 0))).any():
        first = int(wrong.argmax())
        found = f"It gives {show(outcomes[first])} {chances[first]:.6g}. For logits, pass their softmax."
    elif abs(chances.sum() - 1) > min(_SUM_ERRORS[0] + SINGLE_STEP * len(chances), _SUM_ERRORS[1]):
        found = f"These sum to {chances.sum():.6g}. Divide them by their sum, or add the missing outcomes."
    else:
        return chances
    raise UsageError(f"the law must give probabilities that sum to 1. {found}")


def as_key(draw: Any) -> Any:
    """With tuples for arrays and lists, and fractions in single precision."""
    draw = draw.tolist() if hasattr(draw, "tolist") else draw
    if isinstance(draw, list | tuple):
        return tuple(map(as_key, draw))
    if isinstance(draw, float) and abs(draw) < 1 / SINGLE_STEP:
        return draw if (single := float(np.float32(draw))).is_integer() else single
    return frozenset(draw) if isinstance(draw, set) else draw


class Table(Target):
    """An outcome's rank counts from 0 for the likeliest. Equally likely ones keep the dict's order.

    Numbers of one kind are drawn as an array `(n,)`, and any other outcomes as a list.
    """

    def __init__(self, law: Mapping[Any, Any]) -> None:
        if len(law) > MOST_OUTCOMES:
            raise UsageError(
                f"the law has {len(law):,} outcomes, above the limit of {MOST_OUTCOMES:,}. Merge the rarest "
                "into one, in the law and in the draws, or pass verify.Target(sample, log_density)."
            )
        self.outcomes = list(law)
        chances = probabilities(self.outcomes, list(law.values()))
        self._kinds = set(map(type, self.outcomes))
        if any(issubclass(kind, float | np.floating) for kind in self._kinds) and any(x != x for x in law):
            raise UsageError("the law has NaN as an outcome, which no draw can equal. Use None for it.")
        self.places = np.argsort(-chances, kind="stable")
        """Of each rank, in `outcomes`."""
        self.masses = chances[self.places[: np.count_nonzero(chances)]] / chances.sum()
        """Of each rank that has any."""
        self.sum_error = abs(float(chances.sum()) - 1)
        self._ranks = np.full(len(law) + 1, len(law))  # of each place, and last of anything else
        self._ranks[self.places] = np.arange(len(law))
        self._below = np.cumsum(self.masses)[:-1]
        super().__init__(self._sample, self._log_density)

    def __repr__(self) -> str:
        shown = [f"{self.show(rank)}: {mass:.4g}" for rank, mass in enumerate(self.masses[:_SHOWN])]
        rest = len(self.outcomes) - len(shown)
        return "{" + ", ".join(shown) + f", and {rest:,} more" * (rest > 0) + "}"

    def show(self, rank: int) -> str:
        outcome = self.outcomes[self.places[rank]]
        return show(outcome.item() if isinstance(outcome, np.generic) else outcome)

    @cached_property
    def _numbers(self) -> Array | None:
        for kinds, dtypes in ((bool | np.bool_, "b"), (int | np.integer, "iu"), (float | np.floating, "f")):
            if all(issubclass(kind, kinds) and not issubclass(kind, enum.Enum) for kind in self._kinds):
                numbers = np.array(self.outcomes)
                return numbers if numbers.dtype.kind in dtypes else None  # not for huge integers
        return None

    @cached_property
    def _is_range(self) -> bool:
        """Whether each outcome is its own place, as tokens are, which saves hashing them."""
        return self._numbers is not None and np.array_equal(self._numbers, np.arange(len(self.outcomes)))

    @cached_property
    def _place_of(self) -> dict[Any, int]:
        return dict(zip(self.outcomes, itertools.count()))

    @cached_property
    def _place_of_key(self) -> dict[Any, int]:
        if self._kinds <= {int, str, bool}:
            return self._place_of
        return dict(zip(map(as_key, self.outcomes), itertools.count()))

    def _place(self, draw: Any) -> int:
        """Of a draw that may be written otherwise than its outcome, or -1."""
        draw = draw.tolist() if hasattr(draw, "tolist") else draw
        with contextlib.suppress(KeyError, TypeError):
            return self._place_of[tuple(draw) if isinstance(draw, list) else draw]
        with contextlib.suppress(KeyError, TypeError):
            return self._place_of_key[as_key(draw)]
        return self._place(draw[0]) if isinstance(draw, list) and len(draw) == 1 else -1  # as from size=1

    def ranks(self, batch: Batch) -> Array:
        """`len(outcomes)` stands for a draw that is none of them."""
        draws = batch
        if isinstance(batch, np.ndarray):
            if batch.size == len(batch) and not any(issubclass(kind, tuple) for kind in self._kinds):
                batch = batch.ravel()
            if batch.ndim == 1 and batch.dtype.kind in "iu" and self._is_range:
                return self._ranks[
                    np.where((batch >= 0) & (batch < len(self.outcomes)), batch.astype(int), -1)
                ]
            draws = list(zip(*batch.T.tolist(), strict=True)) if batch.ndim == 2 else batch.tolist()
        try:
            places = np.fromiter(map(self._place_of.get, draws, itertools.repeat(-1)), int, len(draws))
        except TypeError:  # some are not hashable
            places = np.full(len(draws), -1)
        missed = np.flatnonzero(places < 0)
        places[missed] = [self._place(batch[row]) for row in missed]
        return self._ranks[places]

    def _sample(self, rng: np.random.Generator, n: int) -> Batch:
        places = self.places[np.searchsorted(self._below, rng.random(n), side="right")]
        if self._numbers is None:
            return Objects(self.outcomes[place] for place in places)
        return self._numbers[places]

    def _log_density(self, x: Batch) -> Array:
        ranks = self.ranks(x)
        return np.where(ranks < len(self.masses), np.log(self.masses.take(ranks, mode="clip")), -math.inf)
