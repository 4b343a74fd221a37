"""What a step does with a number that can no longer take notes."""

import cProfile
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from verify.states import Array

# Their paths vary with their own caches, whatever the step draws.
_LIBRARIES = {"numpy", "scipy", "verify", *sys.stdlib_module_names}
_LONGEST_LIST = 64


class Trace(NamedTuple):
    path: int
    """A digest of the instructions executed outside the libraries."""
    floats: set[float]
    """The constants and variables in that code. A threshold is likely to be one of them."""
    tables: list[Array]
    """The arrays whose `searchsorted` method was called, which tells its argument nothing."""


@contextmanager
def builtin_calls(note: Callable[[Any], None]) -> Iterator[None]:
    """Show `note` each function or bound method written in C that the block calls."""
    previous: Any = sys.getprofile()
    sys.setprofile(lambda frame, event, function: note(function) if event == "c_call" else None)
    try:
        yield
    finally:
        if isinstance(previous, cProfile.Profile):  # it is not callable
            previous.enable()
        else:
            sys.setprofile(previous)


def traced(run: Callable[[], object]) -> Trace:
    offsets: list[int] = []
    floats: set[float] = set()
    tables: list[Array] = []

    def note_table(function: Any) -> None:
        if function.__name__ == "searchsorted" and isinstance(function.__self__, np.ndarray):
            table = np.asarray(function.__self__)
            if table.dtype.kind in "iuf" and table.ndim == 1 and len(table) > 1:
                tables.append(table.astype(float))

    def note(frame: FrameType, event: str, argument: Any) -> Any:
        offsets.append(frame.f_lasti)
        if event == "return":
            code = frame.f_code
            values = (*code.co_consts, *frame.f_locals.values(), *map(frame.f_globals.get, code.co_names))
            floats.update(*map(_floats_in, values))
        return note

    def enter(frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
            return None
        frame.f_trace, frame.f_trace_lines, frame.f_trace_opcodes = note, False, True
        return note

    previous, was_collecting = sys.gettrace(), gc.isenabled()
    gc.disable()  # its callbacks, such as that of Hypothesis, would enter the path
    sys._getframe().f_trace_opcodes = True  # Python 3.12 looks for this when tracing starts
    sys.settrace(enter)
    try:
        with builtin_calls(note_table):
            run()
    finally:
        sys.settrace(previous)
        if was_collecting:
            gc.enable()
    return Trace(hash(tuple(offsets)), floats, tables)


def _floats_in(value: object) -> list[float]:
    """A float, or those of a short rising sequence, as cumulative sums are."""
    if isinstance(value, float):
        return [value.real]
    if type(value) is np.ndarray and value.ndim == 1 and len(value) <= _LONGEST_LIST:
        value = value.tolist()
    if not (isinstance(value, list | tuple) and 1 < len(value) <= _LONGEST_LIST):
        return []
    floats = [item.real for item in value if isinstance(item, float)]
    return floats if floats == sorted(floats) else []
