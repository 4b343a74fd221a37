import json
import shutil
from pathlib import Path

import pytest

from verify.cli import main
from verify.report import storage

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
