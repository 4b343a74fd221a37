"""The grid of samplers against properties."""

from collections import defaultdict
from dataclasses import dataclass

from verify.report.entries import ALGEBRA, STATES, TROUBLE, Entry

_COLUMNS = {
    **dict.fromkeys(ALGEBRA, "Algebra"),
    "formula": "Formula = code",
    "distribution": "Distribution",
    "invariance": "Invariance",
    "detailed_balance": "Detailed balance",
    "exact.detailed_balance": "Exact balance",
    "mixing": "Mixing",
    "posterior": "Posterior",
    "estimator": "Estimator",
    "self_consistency": "Self-consistency",
    "exact": "Other exact checks",
    "": "Other tests",
}
_ALWAYS = ("Distribution", "Invariance", "Detailed balance")


@dataclass(frozen=True)
class CoverageCell:
    entry: Entry
    """The worst one."""
    checks: int


@dataclass(frozen=True)
class CoverageGrid:
    columns: list[str]
    rows: list[tuple[str, list[CoverageCell | None]]]
    """Samplers in trouble come first. None stands for never checked."""


def property_of(check: str) -> str:
    return _COLUMNS.get(check, check)


def _column(check: str) -> str:
    return property_of(check if check in _COLUMNS else check.partition(".")[0])


def build(entries: list[Entry]) -> CoverageGrid:
    table: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if entry.result or entry.test["sampler"] or entry.test["results"]:
            table[entry.sampler][_column(entry.check)].append(entry)
    used = {column for row in table.values() for column in row}.union(_ALWAYS)
    known = list(dict.fromkeys(_COLUMNS.values()))
    columns = [column for column in known if column in used] + sorted(used.difference(known))
    troubled = {entry.sampler for entry in entries if entry.state in TROUBLE}
    samplers = sorted(table, key=lambda name: (name not in troubled, name.casefold()))
    rows = [(name, [_cell(table[name][column]) for column in columns]) for name in samplers]
    return CoverageGrid(columns, rows)


def _cell(entries: list[Entry]) -> CoverageCell | None:
    worst = min(entries, key=lambda entry: STATES.index(entry.state), default=None)
    return CoverageCell(worst, sum(len(entry.examples) or 1 for entry in entries)) if worst else None
