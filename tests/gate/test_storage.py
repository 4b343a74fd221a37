import dataclasses
import json
import shutil
from pathlib import Path

import jsonschema
import pytest
from markupsafe import escape

from pytest_sampler_verify import run
from tests.gate import fakes
from verify import Result, UsageError
from verify.cli import main
from verify.report import storage
from verify.report.mathml import sanitize
from verify.report.schema import SCHEMA

# Never regenerate this file: it stands for those that users have kept.
STORED = Path(__file__).with_name("results-format-1.json")


def test_a_stored_file_of_format_1_opens(tmp_path):
    shutil.copy(STORED, tmp_path / "results.json")
    assert main(["--rebuild", str(tmp_path / "results.json")]) == 0
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    stored = json.loads(STORED.read_bytes())
    for text in (str(stored["seed"]), "tests failed", "<svg", "<mfrac>", "As printed", "saved run"):
        assert text in page
    assert "cannot be drawn" not in page
    proofs = [result for test in stored["tests"] for result in test["results"] if result["formulas"]]
    assert proofs
    for result in proofs:
        assert all(sanitize(formula) in page for formula in result["formulas"].values())
        assert all(escape(detail) in page for detail in result["details"])
    assert 'class="corrected"' not in page  # nothing in this file marks which formula is the false one


def test_the_schema_describes_a_stored_file_and_every_field():
    jsonschema.validate(json.loads(STORED.read_bytes()), SCHEMA)
    test, result = (SCHEMA["$defs"][name]["properties"] for name in ("test", "result"))
    assert result.keys() == {field.name for field in dataclasses.fields(Result)} | {"raised"}
    assert test.keys() == fakes.record("test_it").keys()
    assert tuple(test["outcome"]["enum"]) == (*run.BAD, "unfinished", "xfailed", "skipped", "passed")


def keywords(schema):
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += [schema[name] for name in ("items", "additionalProperties") if name in schema]
    return set(schema).union(*map(keywords, inner))


def test_the_schema_asks_nothing_that_a_message_has_no_words_for():
    """A rule such as `minimum` would need its own sentence in `first_violation`."""
    assert keywords(SCHEMA) <= {
        *("$schema", "$defs", "$ref", "title", "description"),
        *("type", "enum", "const", "required", "properties", "additionalProperties", "items"),
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"verdict": "error"}, "verdict is 'error' and should be one of passed, failed, undecided"),
        ({"draws": 1.0}, "draws is 1.0 and should be a whole number"),
        ({"alpha": float("inf")}, "alpha is inf and should be a number"),
        ({"seed": True}, "seed is True and should be a whole number"),
        ({"details": "x"}, "details is 'x' and should be a list"),
        ({"evidence": [[1, 1.0], [2, "x"]]}, "evidence[1][1] is 'x' and should be a number"),
        ({"figure": {}}, "figure.kind is missing"),
        (
            {"figure": fakes.BAND | {"series": {"low": [[]]}}},
            "figure.series.low[0] is [] and should be a number",
        ),
    ],
)
def test_damage_is_found_among_many_results_that_are_alike(tmp_path, change, message):
    document = fakes.large(50, failing=0)
    document["tests"][37]["results"][0] |= change
    (tmp_path / "results.json").write_text(json.dumps(document))
    with pytest.raises(UsageError) as caught:
        storage.load(tmp_path / "results.json")
    assert f"damaged: tests[37].results[0].{message}. Pass a results.json" in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows_reads_the_same(tmp_path, encoding):
    text = json.dumps(storage.load(STORED), indent=2, ensure_ascii=False)
    (tmp_path / "results.json").write_text(text, encoding=encoding, newline="\r\n")
    assert storage.load(tmp_path / "results.json") == storage.load(STORED)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "is damaged or is not JSON"),
        (lambda text: "", "is damaged or is not JSON"),
        (lambda text: "[1]", 'has no "format"'),
        (
            lambda text: text.replace('"format": 1', '"format": 2'),
            "has format 2, and this release reads format 1",
        ),
        (lambda text: text.replace('"tests":', '"tested":'), "damaged: tests is missing"),
        (lambda text: text.replace('"alpha": 1e-09', '"alpha": NaN'), "alpha is nan and should be a number"),
        (
            lambda text: text.replace('"outcome": "failed"', '"outcome": "ok"'),
            "outcome is 'ok' and should be one of",
        ),
    ],
)
def test_a_damaged_file_gets_a_message_and_the_old_page_stays(tmp_path, capsys, damage, message):
    (tmp_path / "results.json").write_text(damage(STORED.read_text()))
    (tmp_path / "index.html").write_text("old")
    assert main(["--rebuild", str(tmp_path)]) == 4
    assert message in capsys.readouterr().err
    assert (tmp_path / "index.html").read_text() == "old"


def test_a_missing_file_gets_a_message(tmp_path, capsys):
    assert main(["--rebuild", str(tmp_path / "none.json")]) == 4
    assert "cannot read" in capsys.readouterr().err


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def write_half(path, text, **options):
        path.write_bytes(text[:2].encode())
        raise OSError("disk full")

    storage.replace(tmp_path / "index.html", "old")
    monkeypatch.setattr(Path, "write_text", write_half)
    with pytest.raises(OSError, match="disk full"):
        storage.replace(tmp_path / "index.html", "new page")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
