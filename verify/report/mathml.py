"""An allowlist for MathML, which may hold users' symbol names or come from a stored file."""

from html.parser import HTMLParser

from markupsafe import Markup, escape

_TAGS = {
    *("mi", "mn", "mo", "ms", "mtext", "mspace", "mrow", "mstyle", "mpadded", "mphantom", "menclose"),
    *("mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"),
    *("mtable", "mtr", "mtd", "mmultiscripts", "mprescripts", "none"),
}
_ATTRIBUTES = {
    *("mathvariant", "displaystyle", "scriptlevel", "linethickness", "columnalign", "width"),
    *("form", "fence", "separator", "stretchy", "symmetric", "largeop", "movablelimits"),
    *("accent", "accentunder", "lspace", "rspace"),
}
_REFUTED = '<math class="refuted">'


def mark_refuted(mathml: str) -> str:
    """Mark a formula that a claim declares false."""
    return _REFUTED + mathml.removeprefix("<math>")


def is_refuted(mathml: str) -> bool:
    return mathml.startswith(_REFUTED)


def sanitize(mathml: str) -> Markup:
    """One balanced <math> element. Markup that is not presentation MathML is shown as text."""
    allowlist = _Allowlist()
    allowlist.feed(mathml)
    allowlist.close()
    closing = [f"</{tag}>" for tag in reversed(allowlist.open)]
    return Markup("".join(['<math displaystyle="true">', *allowlist.parts, *closing, "</math>"]))


class _Allowlist(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.open: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _TAGS:
            kept = "".join(f' {name}="{escape(value or "")}"' for name, value in attrs if name in _ATTRIBUTES)
            self.parts.append(f"<{tag}{kept}>")
            self.open.append(tag)
        elif tag != "math":
            self.handle_data(self.get_starttag_text() or "")

    def handle_endtag(self, tag: str) -> None:
        if self.open and tag == self.open[-1]:
            self.parts.append(f"</{self.open.pop()}>")
        elif tag not in _TAGS and tag != "math":
            self.handle_data(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        is_minus = data == "-" and self.open[-1:] == ["mo"]
        self.parts.append("\N{MINUS SIGN}" if is_minus else escape(data))
