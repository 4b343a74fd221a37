"""Files as people save them, and the command."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import verify
from tests.stored.support import outcome, printed
from verify.statistical.stored import files
from verify.suite.stored import parse_law

X = np.random.default_rng(0).normal(size=(1200, 2)).round(4)


def body(x, separator=","):
    return "".join(separator.join(f"{value:.4f}" for value in row) + "\n" for row in x)


def names(x, separator=","):
    return separator.join("ab"[: x.shape[1]]) + "\n"


def numbered(x, form, separator):
    return "".join(form.format(row) + line for row, line in enumerate(body(x, separator).splitlines(True), 1))


FORMS = {
    "plain": body,
    "spaces": lambda x: " " + body(x, "   "),
    "tabs": lambda x: names(x, "\t") + body(x, "\t"),
    "title": lambda x: "Draws of run 3, seed 7\n\n" + names(x) + body(x),
    "comments": lambda x: "# 1.5\n" + body(x[:9]) + "# more\n" + body(x[9:]) + "# done\n",
    "BOM and CRLF": lambda x: "\ufeff" + body(x).replace("\n", "\r\n"),
    "decimal commas": lambda x: names(x, ";") + body(x, ";").replace(".", ","),
    "blank rows": lambda x: body(x[:9]) + "\n  \n" + body(x[9:]) + ",\n",
    "trailing separators": lambda x: body(x).replace("\n", ",\n"),
    "write.csv": lambda x: '"",' + names(x).replace("a", '"a"') + numbered(x, '"{}",', ","),
    "write.csv2": lambda x: '"";' + names(x, ";") + numbered(x, '"{}";', ";").replace(".", ","),
    "write.table": lambda x: names(x, " ") + numbered(x, '"{}" ', " "),
    "pandas": lambda x: pd.DataFrame(x).to_csv(),
    "pandas, filtered": lambda x: pd.DataFrame(x, index=3 * np.arange(len(x))).to_csv(),
    "pandas, no index": lambda x: pd.DataFrame(x).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [1, 2])
def test_forms(tmp_path, form, columns):
    (path := tmp_path / "x.csv").write_bytes(FORMS[form](X[:, :columns]).encode())
    np.testing.assert_array_equal(files.read(path).values, X[:, :columns])


@pytest.mark.parametrize("cell", ["NA", "n/a", '""', "#DIV/0!", "1.#INF", "0.5x", "0.5,0.5"])
@pytest.mark.parametrize("row", [0, 5, 1100])
def test_a_bad_cell_is_named_with_its_line(tmp_path, cell, row):
    (path := tmp_path / "x.csv").write_text("x\n" + body(X[:row, :1]) + cell + "\n" + body(X[row:, :1]))
    with pytest.raises(verify.UsageError, match=f"line {row + 2:,}: "):
        files.read(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no line"),
        (b"a,b\n", "no line"),
        (body(X).encode("utf-16"), "UTF-16"),
        (b'"1,234"\n"2,500"\n', "thousands"),
        (("1200\n" + body(X[:, :1])).encode(), "count of the rows"),
        ((body(X[:, :1]) + "0.123456\n").encode(), "row 1,201 .* more digits"),
        (body(X).encode(), "2 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(tmp_path, content, cause):
    (path := tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(verify.UsageError, match=cause):
        outcome(path, stats.norm())


def test_npy_is_never_unpickled(tmp_path, rng):
    np.save(path := tmp_path / "x.npy", rng.normal(size=2000))
    assert outcome(str(path), stats.norm()).passed
    np.save(path, np.array([{}], dtype=object))
    for bad in (path, tmp_path / "missing.npy", tmp_path):
        with pytest.raises(verify.UsageError, match="cannot read"):
            outcome(bad, stats.norm())


def test_too_much_text_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_NUMBERS", 1000)
    with pytest.raises(verify.UsageError, match="above the limit"):
        files.read(printed(tmp_path / "x", X, "%g"))


def test_the_law_is_parsed():
    assert parse_law("scipy.stats.gamma(3, loc=-1, scale=5e-1)").mean() == 0.5
    assert parse_law("multivariate_normal([0, 1], [[1, 0], [0, 2]])").dim == 2
    assert parse_law("norm").std() == 1


@pytest.mark.parametrize(
    "text",
    [
        "print(1)",
        "gamma(print(1))",
        "gamma(3).rvs()",
        "describe([1])",
        "gamma(",
        "gamma(-1)",
        "gamma",
        "x.csv",
        "",
    ],
)
def test_nothing_else_is_a_law(text, capsys):
    with pytest.raises(verify.UsageError, match="--law"):
        parse_law(text)
    assert not capsys.readouterr().out


def test_the_command(tmp_path):
    def run(*words):
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    def test(folder):
        return json.loads((tmp_path / folder / "results.json").read_text())["tests"][0]

    name = printed(tmp_path / "<b>it's $x.csv", X[:, 0], "%g").name
    command = sys.executable, "-m", "verify", "--draws", name, "--law"
    assert run(*command, "norm(1, scale=1)").returncode == 1
    assert "<b>it" not in (tmp_path / "reports/index.html").read_text()
    assert run(*shlex.split(test("reports")["replay"])).returncode == 1
    assert test("reports/replay")["message"] == test("reports")["message"]
    assert run(*command, "normal(0, 1)").returncode == 4


def test_rows_of_nan_from_pandas_are_not_skipped_as_blank(tmp_path):
    pd.DataFrame(np.where(X[:, :1] > 2, np.nan, X)).to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(verify.UsageError, match="blank row"):
        verify.distribution(tmp_path / "x.csv", stats.multivariate_normal([0, 0]))


def test_the_headers_that_pandas_and_numpy_write(tmp_path):
    pd.DataFrame(np.random.default_rng(0).poisson(1, (1200, 3))).to_csv(tmp_path / "x.csv", index=False)
    assert len(files.read(tmp_path / "x.csv").values) == 1200
    assert files.read(printed(tmp_path / "y.txt", X, "%g", header="sigma mu")).columns == ("sigma", "mu")


def test_ties_that_printf_rounds_otherwise_are_no_fault(tmp_path):
    def shares(rng, n):
        return rng.binomial(200, 0.5, n) / 200

    path = printed(tmp_path / "x.txt", shares(np.random.default_rng(0), 50_000), "%.2f")
    assert "halfway" in outcome(path, verify.Target(shares)).summary


def test_the_same_draws_on_both_sides_are_refused():
    with pytest.raises(verify.UsageError, match="same draws"):
        verify.distribution(X, X.copy())
