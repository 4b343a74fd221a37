"""What a step does with a number that can no longer take notes."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

_LIBRARIES = ("numpy", "scipy", "verify")


class Trace(NamedTuple):
    path: int
    """A digest of the instructions executed outside the libraries."""
    floats: set[float]
    """The constants and variables in that code. A threshold is likely to be one of them."""


def traced(run: Callable[[], object]) -> Trace:
    offsets: list[int] = []
    floats: set[float] = set()

    def note(frame: FrameType, event: str, argument: Any) -> Any:
        offsets.append(frame.f_lasti)
        if event == "return":
            code = frame.f_code
            values = (*code.co_consts, *frame.f_locals.values(), *map(frame.f_globals.get, code.co_names))
            floats.update(value.real for value in values if isinstance(value, float))
        return note

    def enter(frame: FrameType, event: str, argument: Any) -> Any:
        if frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
            return None
        frame.f_trace, frame.f_trace_lines, frame.f_trace_opcodes = note, False, True
        return note

    previous = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # Python 3.12 looks for this when tracing starts
    sys.settrace(enter)
    try:
        run()
    finally:
        sys.settrace(previous)
    return Trace(hash(tuple(offsets)), floats)
