"""Decimal rounding: the grid that printed numbers lie on."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from verify.core.precision import ULPS
from verify.core.states import Array

_FULL = 16  # significant digits: with so many, printing moves a double by no more than arithmetic does
_TIE, _REPEATS = 1e-3, 3  # of a cell and of the draws; and in so many of them
_LARGEST_POWER = 300  # of ten, which a double still holds


@dataclass(frozen=True)
class Grid:
    """Numbers with at most so many decimals and significant digits: one figure each, or one for each column."""

    decimals: Any = np.inf
    significant: Any = np.inf

    @classmethod
    def of_text(cls, text: Array) -> "Grid":
        """The most digits that each column shows. Trailing zeros count, and need not all be printed."""

        def shown(number: str) -> tuple[float, float]:
            _, digits, exponent = Decimal(number).as_tuple()
            return (-exponent, len(digits)) if isinstance(exponent, int) else (0, 1)

        decimals, significant = (part.max(axis=0) for part in np.vectorize(shown, "dd")(text))
        return cls(*(np.where(significant < _FULL, most, np.inf) for most in (decimals, significant)))

    def fitted(self, x: Array) -> "Grid":
        """Without a limit that some of x exceed, or that adds nothing within their range."""
        has_decimals, has_digits = Grid(self.decimals).holds(x), Grid(np.inf, self.significant).holds(x)
        largest = np.max(abs(x), axis=0, where=np.isfinite(x), initial=0)
        has_digits &= ~has_decimals | (self._places(largest) < self.decimals)
        return Grid(
            np.where(has_decimals, self.decimals, np.inf), np.where(has_digits, self.significant, np.inf)
        )

    def __or__(self, other: "Grid") -> "Grid":
        """The coarser of the two, at each number."""
        return Grid(
            np.minimum(self.decimals, other.decimals), np.minimum(self.significant, other.significant)
        )

    @property
    def is_finite(self) -> Any:
        return np.isfinite(np.minimum(self.decimals, self.significant))

    @np.errstate(divide="ignore")
    def _places(self, x: Array) -> Any:
        if np.isinf(self.significant).all():
            return self.decimals
        return np.fmin(self.decimals, self.significant - 1 - np.floor(np.log10(abs(x), dtype=float)))

    def cell(self, x: Array) -> Array:
        """The distance between neighbours of the grid, at each x."""
        return np.where(np.isfinite(x), 10.0 ** -self._places(x), 0)

    def round(self, x: Array) -> Array:
        """In the dtype of x."""
        places = self._places(x)
        up, down = (10.0 ** np.clip(sign * places, 0, _LARGEST_POWER) for sign in (1, -1))
        rounded = np.rint(x.astype(float) * up / down) * down / up
        moves = (places < (_LARGEST_POWER if x.dtype.kind == "f" else 0)) & np.isfinite(rounded)
        return np.where(moves, rounded.astype(x.dtype), x)

    def has_atom_halfway(self, x: Array) -> bool:
        """Whether a value that is drawn again and again is a tie, which printf, numpy and others round unalike."""
        is_tie = abs(abs(self.round(x) - x) / self.cell(x) - 0.5) < _TIE
        counts = np.unique(x[is_tie], return_counts=True)[1]
        return bool(counts.max(initial=0) >= max(_REPEATS, _TIE * len(x)))

    def holds(self, x: Array) -> Any:
        """Whether all of each column is on the grid."""
        if not self.is_finite.any():
            return np.ones(x.shape[1:], dtype=bool)
        eps = np.finfo(x.dtype).eps if x.dtype.kind == "f" else 0
        return np.all(
            [~(abs(self.round(part) - part) > ULPS * eps * abs(part)).any(axis=0) for part in parts(x)], 0
        )

    def cell_ends(self, x: Array) -> Array:
        """The upper end of the cell of each x. Just above -1, cells of significant digits are ten times finer."""
        centres = self.round(x)
        return centres + self.cell(centres + self.cell(centres) / 20) / 2

    def __str__(self) -> str:
        pairs = np.broadcast(self.decimals, self.significant)
        words = (
            _counted(significant, "significant digit")
            if significant < np.inf
            else _counted(decimals, "decimal")
            for decimals, significant in pairs
            if min(decimals, significant) < np.inf
        )
        return " or ".join(dict.fromkeys(words))


def _counted(count: float, what: str) -> str:
    return f"{count:.0f} {what}{'s' * int(count != 1)}"


def parts(x: Array) -> list[Array]:
    """Runs of rows whose temporary arrays fit in the cache."""
    return np.array_split(x, min(x.size // 2**15 + 1, len(x)))
