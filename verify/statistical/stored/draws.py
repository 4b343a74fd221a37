"""Stored draws as a sampler that hands out each row once."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from verify.core import Array, Batch, Finding, Inconclusive, UsageError, show, states
from verify.core.decimals import Grid, parts
from verify.statistical.stored import files

_SINGLE_DIGITS = 6  # with fewer, a cell holds so many singles that they cannot be told from doubles
_SHORTEST_DIGITS = 8  # the shortest text of a single has this many, and now and then one more
_ORDER_NUMBERS = 2**18  # enough to show a lag-one correlation of 0.015 in one column
_DEPENDENT = 7.0  # a z-score that one of a hundred independent columns reaches once in 1e10 files
_SORTED_ROWS = 32  # so many independent draws are not in order by chance, unless most are equal


def is_stored(value: object) -> bool:
    return isinstance(value, str | os.PathLike | list | tuple) or hasattr(value, "__array__")


def columns_of(batch: Any) -> tuple[object, ...]:
    """pandas numbers the columns that have no names."""
    names = tuple(batch if isinstance(batch, Mapping) else getattr(batch, "columns", ()))
    return () if names == tuple(range(len(names))) else names


def too_few(rows: int, *details: str) -> Finding:
    hint = "Store more draws: 10,000 rule out a shift of about 0.1 standard deviations, and a million 0.01."
    return Finding(f"{rows:,} rows are too few to rule out a fault.", details, hint)


class StoredDraws:
    """Called as a sampler, it gives the next rows."""

    def __init__(self, source: Any, argument: str) -> None:
        if isinstance(source, str | os.PathLike):
            table = files.read(Path(source).expanduser())
        else:
            table = files.FileContents(argument, source, columns_of(source))
        self.__name__, self.columns, self.text = table.name, table.columns, table.text
        self.values, self.first_line = self._checked(table.values), table.first_line
        self.rows, self.used = len(self.values), 0

    def _checked(self, values: Any) -> Batch:
        is_flat = isinstance(values, list | tuple) or values.ndim == 1
        if is_flat and len(values) and _is_label(next(iter(values))):
            return values.tolist() if hasattr(values, "tolist") else list(values)
        array = states.as_array(values, self.__name__)
        if not array.ndim:
            raise UsageError(f"{self.__name__} is one number. Pass an array with a row for each draw.")
        files.require_size(self.__name__, array.size)
        return array

    @property
    def left(self) -> int:
        return self.rows - self.used

    def __call__(self, rng: np.random.Generator, n: int) -> Batch:
        if n > self.left:
            raise Inconclusive(too_few(self.rows))
        self.used += n
        return states.map_arrays(lambda part: part[self.used - n : self.used], self.values)

    def lay_out(self, example: Batch, columns: tuple[object, ...]) -> None:
        """As the draws that these are compared with: by name if both have names, and otherwise by position."""
        if states.has_objects(example) or isinstance(self.values, list):
            return
        size, own = states.dimension(example), states.dimension(self.values)
        is_named = self.columns and columns and size > 1
        if own != size or (is_named and set(self.columns) != set(columns)):
            raise UsageError(
                f"{self.__name__} has {self.rows:,} rows and {_width(own, self.columns)}, but is compared with draws "
                f"of {_width(size, columns)}. Give both the same columns, with one draw a row."
                + " If its commas are decimal marks, write points."
                * (self.text is not None and own == 2 * size)
            )
        order: Any = [self.columns.index(name) for name in columns] if is_named else slice(None)
        self.columns = columns if is_named else self.columns
        one = states.take(example, 0)

        def laid_out(array: Array) -> Batch:
            return states.unflatten(array.reshape(len(array), size)[:, order], one)

        def whole(array: Array, like: Array) -> Array:
            is_whole = like.dtype.kind != "f" == array.dtype.kind and (array == array.astype(np.int64)).all()
            return array.astype(np.int64) if is_whole else array

        self.values = states.map_arrays(whole, laid_out(self.values), example)
        self.text = None if self.text is None else laid_out(self.text)

    def printed_grid(self, *, is_declared: bool) -> Any:
        """A `Grid` for each array of a draw. The first rows show it, and all rows must keep to it."""

        def grid(values: Array, text: Array) -> Grid:
            shown = Grid.of_text(text)
            found = shown.fitted(values)
            if (
                not is_declared
                and (broken := ~found.is_finite & (shown.significant < _SHORTEST_DIGITS)).any()
            ):
                is_off = broken & (abs(shown.round(values) - values) > 1e-14 * abs(values))
                raise UsageError(
                    f"row {np.argwhere(is_off)[0, 0] + 1:,} of {self.__name__} has more digits than its first "
                    f"{len(text):,} rows. Print all rows alike, or declare the coarsest format with digits=."
                )
            return found

        return states.map_arrays(grid, self.values, self.text)

    def may_be_single(self) -> bool:
        """Whether the text is that of single-precision numbers: the shortest that identifies each, or rounded."""
        if self.text is None:
            return False
        text = np.concatenate([part.ravel() for _, part in states.arrays(self.text)])
        x, shown = text.astype(float), Grid.of_text(text[None])
        single = x.astype(np.float32)
        fits = (single.astype(str).astype(float) == x) | (abs(single - x) <= 0.501 * shown.cell(x))
        if not (fits.all() and shown.significant.max() >= _SINGLE_DIGITS and (x % 1).any()):
            return False
        pieces = (part for _, array in states.arrays(self.values) for part in parts(array))
        # None may overflow or underflow.
        return all((abs(part.astype(np.float32) - part) <= 1e-7 * abs(part)).all() for part in pieces)

    def dependence(self) -> tuple[str, str] | None:
        """Signs of a sorted file or a Markov chain: what was seen, and what to do. It never fails a check."""
        if isinstance(self.values, list):
            x, names = np.array([[hash(repr(label)) for label in self.values[:_ORDER_NUMBERS]]]), ["x"]
        else:
            rows = max(_ORDER_NUMBERS // states.dimension(self.values), files.HEAD)
            x = states.coordinates(states.take(self.values, slice(rows)))
            names = (
                [str(name) for name in self.columns]
                if len(self.columns) == len(x)
                else states.coordinate_names(self.values)
            )
        ranks = stats.rankdata(x, axis=1) - (x.shape[1] + 1) / 2
        products, steps = ranks[:, 1:] * ranks[:, :-1], np.diff(ranks)
        scores = np.nan_to_num(products.sum(axis=1) / np.linalg.norm(products, axis=1))
        runs = (steps != 0).sum(axis=1)
        is_sorted = ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)) & (runs > 0)
        is_sorted &= (runs >= _SORTED_ROWS) | (scores > _DEPENDENT)
        if is_sorted.any():
            return (
                f"The rows in {self.__name__} are sorted by {names[is_sorted.argmax()]}.",
                "Store the draws in the order drawn. If that is lost, shuffle them yourself, with "
                "rng.permutation(draws) or shuf, and use this check again: it then tests the law alone.",
            )
        if scores[worst := int(scores.argmax())] > _DEPENDENT:
            correlation = products[worst].sum() / (ranks[worst] @ ranks[worst])
            return (
                f"The rows in {self.__name__} are autocorrelated, as those of a Markov chain are: in "
                f"{names[worst]}, neighbours have rank correlation {correlation:.2f}.",
                "For MCMC, check the kernel with verify.invariance, or store the last state of each of many "
                "independent chains. Shuffling does not make a chain's draws independent.",
            )
        return None


def _width(size: int, columns: tuple[object, ...]) -> str:
    return f"{size:,} column{'s' * (size != 1)}" + f" {show(list(columns))}" * bool(columns)


def _is_label(item: Any) -> bool:
    if isinstance(item, tuple):
        return not any(isinstance(part, float) for part in item)
    return isinstance(item, str | bytes) or not (
        isinstance(item, int | float | list) or hasattr(item, "__array__")
    )
