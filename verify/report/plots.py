"""The report's pictures. Shape and line style carry every distinction that colour does."""

import math
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from pytest_sampler_verify.run import Record
from verify.report.svg import ACCENT, ALARM, FAINT, INK, WIDTH, picture

_COLOURS = (ACCENT, ALARM, INK, FAINT)
_DASHES = ("-", "--", ":", "-.")
_MOST_BARS = 24
_CHARACTERS_ACROSS = 46


def of_result(result: Record, name: str) -> list[tuple[str, Markup]]:
    """The pictures that a result has, with their captions."""
    drawings = []
    if (data := result["figure"]) and data["kind"] in _KINDS:
        caption, draw = _KINDS[data["kind"]]
        drawings.append((caption if len(data["series"]) > 1 else "What was found", partial(draw, data)))
    if result["evidence"] and result["alpha"] > 0 and _rests_on_evidence(result):
        drawings.append(("Evidence against the sampler, as draws came in", partial(_evidence, result)))
    pictures = []
    for index, (caption, drawing) in enumerate(drawings):
        try:
            pictures.append((caption, picture(drawing, f"{name}-{index}", f"{caption}: {result['summary']}")))
        except (ValueError, TypeError, LookupError, OverflowError) as error:
            # One bad picture must not cost the run its report.
            pictures.append((f"{caption}: its data cannot be drawn ({error})", Markup()))
    return pictures


def of_benchmarks(rows: Sequence[Record], name: str) -> Markup:
    return picture(partial(_benchmarks, rows[:_MOST_BARS]), name, "Median times; the table gives them too")


def _rests_on_evidence(result: Record) -> bool:
    """A fault such as NaN ends a check whatever the evidence stood at."""
    last = result["evidence"][-1][-1]
    return result["verdict"] != "failed" or last is None or last >= -math.log10(result["alpha"]) - 0.01


def _label(text: str, width: int, lines: int = 2) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:500])
    return textwrap.fill(printable, width, max_lines=lines, placeholder="…")


def _axes(
    figure: Figure, x_label: str, y_label: str, *, left: float = 0.95, height: float = 2.0, slant: float = 0
) -> Axes:
    # Margins are fixed, in inches, because a layout engine would triple the time.
    x_label = _label(x_label, 48, 4)
    below = 0.17 * (x_label.count("\n") + 1)
    bottom, top = below + slant + 0.32, 0.42
    total = bottom + height + top
    figure.set_figheight(total)
    axes = figure.add_axes((left / WIDTH, bottom / total, 1 - (left + 0.2) / WIDTH, height / total))
    figure.text(0.55, below / total, x_label, ha="center", va="top")
    y_label = _label(y_label, 29 if len(y_label) <= 29 else min(29, len(y_label) // 2 + 6))
    middle = (bottom + height / 2) / total
    figure.text(0.01, middle, y_label, rotation=90, ha="left", va="center", ma="center")
    axes.locator_params(nbins=5)
    return axes


def _legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    in_one_row = sum(len(label) + 6 for label in labels) <= 66
    columns = len(labels) if in_one_row else math.ceil(len(labels) / 2)
    width = 60 if in_one_row else 60 // columns - 4
    shown = [_label(label, max(width, 8), 1) for label in labels]
    figure.legend(handles, shown, loc="upper center", ncols=columns, borderaxespad=0, labelspacing=0.1)


def _series(data: Record) -> dict[str, np.ndarray]:
    return {name: np.array(values, dtype=float) for name, values in data["series"].items()}


def _band(data: Record, figure: Figure) -> None:
    series, y_label = _series(data), data["y_label"]
    observed, expected, low, high = (series[name] for name in ("observed", "expected", "low", "high"))
    # A fault of one percent cannot be seen against the whole shape.
    if np.nanmax(np.abs([observed - expected, high - low]), initial=0) < np.nanmax(expected, initial=0) / 8:
        observed, low, high = observed - expected, low - expected, high - expected
        expected, y_label = 0 * expected, f"{y_label}, less expected"
    labels = [_label(label.replace("<=", "≤").replace(">=", "≥"), 24, 1) for label in data["labels"]]
    longest = max(map(len, labels))
    slant = 0.03 * longest if longest > 8 and len(labels) > 3 else 0
    axes = _axes(figure, data["x_label"], y_label, slant=slant)
    places = np.arange(len(observed))
    edges = np.repeat(places, 2) + np.tile([-0.5, 0.5], len(places))
    noise = axes.fill_between(edges, low.repeat(2), high.repeat(2), color=FAINT, alpha=0.28, linewidth=0)
    (line,) = axes.plot(edges, expected.repeat(2), color=INK, linewidth=1, linestyle="--")
    outside = (observed < low) | (observed > high)
    (dots,) = axes.plot(places[~outside], observed[~outside], "o", color=ACCENT, markersize=3.5)
    (marks,) = axes.plot(places[outside], observed[outside], "D", color=ALARM, markersize=5)
    ticks = places[:: math.ceil(len(places) / (10 if slant else _CHARACTERS_ACROSS // (longest + 2)))]
    style: Record = {"rotation": 30, "ha": "right", "rotation_mode": "anchor", "size": 9} if slant else {}
    axes.set_xticks(ticks, [labels[tick] for tick in ticks], **style)
    names = ["expected", "noise", "observed", "beyond noise"][: 3 + outside.any()]
    _legend(figure, [line, noise, dots, marks][: len(names)], names)


def _rows(figure: Figure, labels: Sequence[str], x_label: str, y_label: str, inches: float) -> Axes:
    """Axes with one labelled row for each bar or group of bars, the first on top."""
    shown = [_label(label, 22) for label in labels]
    widest = max((len(line) for label in shown for line in label.splitlines()), default=0)
    left = 0.2 + 0.085 * widest + (0.3 if y_label else 0)
    axes = _axes(figure, x_label, y_label, left=left, height=max(inches * len(labels), 0.8))
    axes.set_yticks(range(len(labels)), shown)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=3)
    return axes


def _digits_to_tell_apart(values: Sequence[float]) -> int:
    enough = (digits for digits in range(4, 12) if len({f"{v:.{digits}g}" for v in values}) == len(values))
    return next(enough, 4)


def _bars(data: Record, figure: Figure) -> None:
    series = {name: values[:_MOST_BARS] for name, values in _series(data).items()}
    labels = data["labels"][:_MOST_BARS]
    x_label, y_label = data["y_label"], data["x_label"]  # the bars lie on their sides
    if len(labels) < 4:
        x_label, y_label = f"{y_label}: {x_label}" if y_label else x_label, ""
    axes = _rows(figure, labels, x_label, y_label, max(0.38, 0.19 * len(series)))
    digits = _digits_to_tell_apart([values[0] for values in series.values()])
    thickness = 0.8 / len(series)
    handles = []
    for index, values in enumerate(series.values()):
        colour, places = _COLOURS[index % 4], np.arange(len(labels)) - 0.4 + (index + 0.5) * thickness
        hatch = (None, "////", "....", "xxxx")[index % 4]
        fill = "none" if hatch else colour
        bars = axes.barh(places, values, 0.85 * thickness, color=fill, edgecolor=colour, hatch=hatch)
        axes.bar_label(bars, fmt=f"%.{digits}g", padding=3, fontsize=9)
        handles.append(bars)
    axes.margins(x=0.07 * digits)
    _legend(figure, handles, list(series))


def _curves(data: Record, figure: Figure) -> None:
    axes = _axes(figure, data["x_label"], data["y_label"])
    series, x = _series(data), np.array(data["x"], dtype=float)
    lines = [
        axes.plot(x, values, color=_COLOURS[index % 4], linestyle=_DASHES[index % 4], linewidth=1.8)[0]
        for index, values in enumerate(series.values())
    ]
    _legend(figure, lines, list(series))


_KINDS = {
    "band": ("Observed against expected", _band),
    "bars": ("These should be equal", _bars),
    "curves": ("Side by side", _curves),
}


def _evidence(result: Record, figure: Figure) -> None:
    draws, evidence = np.array([(0, 0), *result["evidence"]], dtype=float).T
    threshold = -math.log10(result["alpha"])
    axes = _axes(figure, "draws", "evidence, in powers of ten")
    (line,) = axes.plot(draws, evidence, color=ACCENT, linewidth=1.8, marker="o", markersize=3.5)
    line.set_markevery(max(1, len(draws) // 30))
    limit = axes.axhline(threshold, color=ALARM, linestyle="--", linewidth=1.2)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(figure, [line, limit], ["evidence", "the check fails here"])


def _benchmarks(rows: Sequence[Record], figure: Figure) -> None:
    axes = _rows(figure, [row["name"] for row in rows], "median time; shorter is better", "", 0.4)
    handles: dict[str, object] = {}
    for place, row in enumerate(rows):
        if row["peer"]:
            handles["peer"] = axes.barh(place, row["seconds"], 0.6, color="none", ec=FAINT, hatch="////")
        else:
            handles["this run"] = axes.barh(place, row["seconds"], 0.6, color=ACCENT)
        if (saved := row["saved_seconds"]) is not None:
            (handles["saved run"],) = axes.plot(saved, place, "|", color=INK, markersize=19, mew=2)
    axes.xaxis.set_major_formatter(EngFormatter(unit="s"))
    _legend(figure, list(handles.values()), list(handles))
