"""Turns a matplotlib drawing into SVG that can sit in a page, beside others and in either theme."""

import io
import re
import warnings
from collections.abc import Callable
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

# Stand-ins that matplotlib draws with. Each becomes a CSS colour, which follows the page's theme.
INK, FAINT, ACCENT, ALARM = "#010101", "#020202", "#030303", "#040404"
_COLOURS = {
    INK: "currentColor",
    FAINT: "var(--faint, #888)",
    ACCENT: "var(--accent, #3b7dd8)",
    ALARM: "var(--failed, #d9453a)",
}
WIDTH = 4.6
"""In inches: narrow enough that its text is legible on a phone."""

_STYLE = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), FAINT),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "text.parse_math"), False),
    **dict.fromkeys(("axes.facecolor", "figure.facecolor", "svg.fonttype"), "none"),
    "axes.formatter.limits": (-4, 5),
    "font.size": 10,
    "hatch.linewidth": 0.8,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
}
_FONT = re.compile(r"(font-family:[^;]*;? ?)|(?<=px) '[^;]*")


def picture(draw: Callable[[Figure], None], name: str, description: str) -> Markup:
    """`name` must be unique in the page."""
    text = io.StringIO()
    # The salt makes its ids unique too. Warnings are of glyphs that matplotlib lacks, which the browser draws.
    style = matplotlib.style.context(["default", _STYLE, {"svg.hashsalt": name}])
    with style, warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(WIDTH, 3.0))
        draw(figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    root = ElementTree.fromstring(text.getvalue())
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    for element in root.iter():
        _embed(element)
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _embed(element: ElementTree.Element) -> None:
    element.tag = element.tag.rpartition("}")[2]
    element[:] = [child for child in element if not child.tag.endswith("}style")]
    element.tail = None
    if element.tag not in ("text", "tspan"):
        element.text = None
    element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
    if element.tag == "g":  # the ids of groups are not salted, and nothing refers to them
        element.attrib.pop("id", None)
    if path := element.get("d"):
        element.set("d", " ".join(re.sub(r"(\.\d\d)\d+", r"\1", path).split()))
    if style := element.get("style"):
        style = _FONT.sub(lambda font: "" if font[1] else " system-ui", style)
        element.set("style", re.sub("|".join(_COLOURS), lambda colour: _COLOURS[colour[0]], style))
