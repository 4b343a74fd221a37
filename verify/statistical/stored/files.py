"""Reads a `.npy` file, or a table of numbers in text."""

import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from verify.core import Array, Batch, UsageError, show

MAX_NUMBERS = 10**8
"""As doubles they take 800 MB."""
HEAD = 1000
"""Rows whose text shows the layout and the precision. The last digit is not 0 in all of them by chance."""
_NUMBER = r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
_DATA = re.compile(rf"{_NUMBER}|[-+]?\.?\d\S*|#\S*|(?i:n/?a|null|none|missing|undefined|-?nan\(\w*\))|")
_COMMENT = re.compile(r"#(?!N/A|DIV/0!|[A-Z]+[!?])")  # a spreadsheet's errors start with # too
_LOST_ROW = re.compile(r"[;\t|,]+|#{3,}")  # of NaN, or of a number too wide for its cell in a spreadsheet
_SEPARATORS = ";\t|,"
_TRAILING = _SEPARATORS + " \n"


@dataclass(frozen=True)
class FileContents:
    name: str
    values: Batch
    columns: tuple[object, ...] = ()
    text: Array | None = None
    """The first rows, as printed."""
    first_line: int = 1


def require_size(name: str, numbers: float) -> None:
    if numbers > MAX_NUMBERS:
        raise UsageError(
            f"{name} holds about {numbers:,.0f} numbers, above the limit of {MAX_NUMBERS:,}. Pass its first rows."
        )


def read(path: Path) -> FileContents:
    try:
        if path.suffix.lower() == ".npy":
            return FileContents(str(path), np.load(path, mmap_mode="r", allow_pickle=False))
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return _Text(path, file).table()
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise UsageError(
            f"cannot read {path}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}. "
            "Pass a .npy file of numbers, or text with one draw a line."
        ) from None


class _Text:
    """Blank lines and comments are skipped anywhere, and titles and a header before the first number."""

    def __init__(self, path: Path, file: Iterable[str]) -> None:
        self._path, self._number, self._line = path, 0, ""
        self._file = enumerate(file, 1)
        self._separator: str | None = None
        self._has_decimal_commas = False
        self._comment = ""
        """The last before the first number, where numpy writes a header."""
        self._head = [(self._number, line) for line in itertools.islice(self._lines(self._file), HEAD)]

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"{self._path}, line {self._number:,}: {show(self._line)} {problem}")

    def _cells(self, line: str) -> list[str]:
        cells = next(csv.reader([line], delimiter=self._separator or " ", skipinitialspace=True))
        return [cell.strip() for cell in cells]

    def _find_separators(self) -> None:
        rows = [(number, line) for number, line in self._head if re.match(rf'[\s"]*{_NUMBER}', line)]
        text = "\n".join(line for _, line in rows[len(rows) // 2 :])
        # 0,0532 is one number, and so is "0,5", and neither is two whole numbers.
        lone = re.sub(r'"[^"]*"|-?\d+,\d+(?:[eE][-+]?\d+)?', "", text)
        is_decimal = "," not in lone and "." not in text and re.search(r',0\d|-0,|"|\d,\d+ +-?\d+,', text)
        self._separator = next((mark for mark in _SEPARATORS[: 3 if is_decimal else 4] if mark in text), None)
        commas = [cell for line in text.splitlines() for cell in self._cells(line) if "," in cell]
        self._has_decimal_commas = bool(commas)
        if commas and ("." in text or all(re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+", cell) for cell in commas)):
            self._number, self._line = next(row for row in rows if commas[0] in row[1])
            raise self._error(
                "has a comma that may mark thousands. Write plain numbers, with decimal points."
            )

    def _lines(self, rows: Iterable[tuple[int, str]]) -> Iterator[str]:
        has_begun, gap = False, None
        for self._number, whole in rows:
            self._line = line = whole.rstrip(_TRAILING).lstrip(" ")
            if line and not (line[0] == "#" and _COMMENT.match(line)):
                if gap:
                    self._number, self._line = gap
                    raise self._error(
                        "is a blank row, which is also how pandas writes NaN. Remove it, or write nan."
                    )
                has_begun = has_begun or bool(re.match(rf'[\s"]*{_NUMBER}', line))
                yield line.replace(",", ".") if self._has_decimal_commas else line
            elif not has_begun:
                self._comment = line or self._comment
            elif _LOST_ROW.fullmatch(whole.strip(" \n")):
                gap = gap or (self._number, whole.strip(" \n"))

    def table(self) -> FileContents:
        if any("\0" in line for _, line in self._head):
            raise ValueError("it is binary, or text in UTF-16 and not UTF-8")
        self._find_separators()
        cells = [self._cells(line) for _, line in self._head]
        start = next((index for index, row in enumerate(cells) if _is_data(row, len(cells[-1]))), None)
        if start is None:
            raise ValueError("no line of it is a row of numbers")
        start -= start > 0 and not any(cells[start - 1])  # "" is how pandas writes NaN in a lone column
        # A row of units may follow the names.
        header = next((row for row in cells[:start][::-1] if len(set(row)) == len(row)), [])
        names = re.split(r"[\s;|,]+", self._comment.strip("# "))
        header = header or names * (len(names) == len(cells[-1]) > 1 and all(map(str.isidentifier, names)))
        # pandas numbers the columns of a table that has no names.
        numbered = [cell for cell in cells[start] if cell] == list(
            map(str, range(sum(map(bool, cells[start]))))
        )
        if not start and numbered and (len(cells[start]) > 1 or _stands_apart(cells[start:])):
            header, start = ["" if not cell else "?" for cell in cells[start]], start + 1
        values, text = self._numbers(self._head[start:])
        if not start and values.shape[1] == 1 and values[0, 0] == len(values) - 1 > values[1:].max(initial=0):
            self._number, self._line = self._head[0]
            raise self._error("looks like a count of the rows. Remove it, or put # before it.")
        is_counter = len(values) > 2 and values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all()
        if values.shape[1] > 1 and (is_counter or header[:1] in ([""], ["Unnamed: 0"])):
            values, text, header = values[:, 1:], text[:, 1:], header[len(header) == values.shape[1] :]
        is_named = len(set(header)) == len(header) == values.shape[1] and "?" not in header
        return FileContents(
            str(self._path), values, tuple(header) if is_named else (), text, self._head[start][0]
        )

    @np.errstate(invalid="ignore")
    def _numbers(self, head: list[tuple[int, str]]) -> tuple[Array, Array]:
        text = [self._cells(line) for line in self._lines(head)]
        if not text:
            raise ValueError("no line of it is a row of numbers")
        density = sum(map(len, text)) / sum(len(line) + 2 for _, line in head)
        require_size(str(self._path), self._path.stat().st_size * density)
        # Doubles would lose the last digits of long integers.
        wholes = [int(cell) if re.fullmatch(r"[-+]?\d+", cell) else math.inf for row in text for cell in row]
        dtype = (
            float
            if not 2**50 < max(map(abs, wholes)) < 2**64
            else np.int64
            if max(wholes) < 2**63
            else np.uint64
        )
        lines = itertools.islice(
            self._lines(itertools.chain(head, self._file)), MAX_NUMBERS // len(text[0]) + 1
        )
        try:
            values = np.loadtxt(
                lines, dtype, delimiter=self._separator, quotechar='"', comments=None, ndmin=2
            )
        except ValueError:
            raise self._error(
                f"is not a row of {len(text[0])} number{'s' * (len(text[0]) > 1)}. Give each cell a plain number, "
                "with none missing or NA. Remove columns of text, and put # before any other line."
            ) from None
        is_whole = dtype is float and max(wholes) < 2**50 and (values == values.astype(np.int64)).all()
        return values.astype(np.int64) if is_whole else values, np.array(text)


def _is_data(cells: list[str], width: int) -> bool:
    """Also a row with a cell that is missing or garbled, which must not be skipped as a title."""
    found = [bool(_DATA.fullmatch(cell)) for cell in cells]
    has_number = any(re.fullmatch(_NUMBER, cell) for cell in cells)
    return any(cells) and (all(found) or (len(cells) == width and has_number))


def _stands_apart(rows: list[list[str]]) -> bool:
    """Whether the first row is unlike any other in each cell."""
    return len(rows) > 1 and not any(a == b for row in rows[1:] for a, b in zip(rows[0], row, strict=False))
