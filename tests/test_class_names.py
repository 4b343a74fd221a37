import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name.lstrip("_")
        for package in ("verify", "reference", "pytest_sampler_verify")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ClassDef)
    )
    assert names
    assert not [name for name, count in names.items() if count > 1]
