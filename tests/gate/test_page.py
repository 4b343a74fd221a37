import html
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import matplotlib
import pytest

from tests.gate.fakes import BAND, BARS, CURVES, document, large, record, result
from verify import Result
from verify.report import coverage, page
from verify.report.entries import fold
from verify.report.mathml import is_refuted, mark_refuted, sanitize
from verify.report.notebook import result_html
from verify.suite.claims import CLAIMS


def test_examples_fold_into_one_entry_for_which_the_weakest_speaks():
    examples = [
        result(example=f"k={k}", resolution=k % 7, rules_out=f"Rules out {k % 7}.") for k in range(20)
    ]
    text = page.render(document(record("test_it", *examples)))
    assert re.findall(r"Rules out \d", text) == ["Rules out 6"]
    assert "20 examples" in text


def test_the_grid_tells_the_states_apart():
    set_aside = result("undecided", example="k=0") | {"raised": False}
    tests = [
        record("a", set_aside, result(example="k=1"), sampler="good"),
        record("b", result(), result("failed", check="detailed_balance"), sampler="wrong"),
        record("c", result("undecided", check="exact.detailed_balance"), sampler="unknown"),
        record("d", result("failed"), outcome="passed", sampler="planted"),
        record("e", result(), outcome="failed", sampler="raises"),
    ]
    built = coverage.build(fold(tests))
    states = {
        name: {column: cell.entry.state for column, cell in zip(built.columns, cells, strict=True) if cell}
        for name, cells in built.rows
    }
    assert states == {
        "good": {"Invariance": "passed"},
        "wrong": {"Invariance": "passed", "Detailed balance": "failed"},
        "unknown": {"Exact balance": "undecided"},
        "planted": {"Invariance": "expected"},
        "raises": {"Invariance": "passed", "Other tests": "failed"},
    }
    assert "Distribution" in built.columns


def test_a_test_that_fails_after_an_expected_failure_shows_its_own_error():
    caught = result("failed") | {"raised": False}
    assert "ZeroDivisionError" in page.render(
        document(record("test_it", caught, message="ZeroDivisionError"))
    )


def test_an_erratum_keeps_what_is_refuted_apart_from_its_correction():
    formulas = {
        "As printed": mark_refuted("<math><mn>11</mn></math>"),
        "Correction": "<math><mn>22</mn></math>",
        "Printed mass": mark_refuted("<math><mn>33</mn></math>"),
    }
    details = ["As printed: refuted. At x = 1.", "Printed mass: refuted. It is 3."]
    text = page.render(
        document(record("test_it", result(check="erratum", formulas=formulas, details=details)))
    )
    printed, corrected = text.partition('class="printed"')[2].split('class="corrected"')
    assert re.search("<mn>11.*Refuted.*<mn>33.*Refuted", printed, re.DOTALL)
    assert all(detail in text for detail in details)
    assert re.findall(r"<mn>(\d+)", corrected) == ["22"]


def test_the_bundled_errata_mark_what_they_refute():
    found = next(claim for claim in CLAIMS if claim.check == "erratum").judge()
    assert [caption for caption, formula in found.formulas.items() if is_refuted(formula)] == ["As printed"]


def test_a_pass_without_checks_says_so():
    assert "no sampler was checked" in page.render(document(record("test_it")))


def test_pictures_are_drawn_and_share_no_ids():
    evidence = [[10, 1.0], [20, 9.5]]
    tests = [record(f["kind"], result("failed", figure=f, evidence=evidence)) for f in (BAND, BARS, CURVES)]
    text = page.render(document(*tests))
    assert text.count("<svg") == 6
    ids = Counter(re.findall(r' id="([^"]+)"', text))
    assert max(ids.values()) == 1
    assert set(re.findall(r'(?:href="|url\()#([\w-]+)', text)) <= ids.keys()


def test_a_picture_that_cannot_be_drawn_costs_only_itself():
    text = page.render(document(record("test_it", result("failed", figure=CURVES | {"x": [0]}))))
    assert "cannot be drawn" in text
    assert "It failed." in text


def test_a_green_run_does_not_import_matplotlib():
    code = (
        "import sys; from tests.gate.fakes import large; from verify.report.page import render; "
        "render(large(3, 0)); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)


@pytest.mark.parametrize("failing", [0, 5000])
def test_five_thousand_results_fit_in_five_megabytes(failing):
    text = page.render(large(5000, failing))
    assert len(text.encode()) < 5e6
    assert len(set(re.findall(r"\[case-\d+\]", text))) == 5000


@pytest.mark.parametrize(
    "markup",
    [
        "<mi><script>alert(1)</script></mi>",
        "</math><img src=x onerror=alert(1)>",
        '<mi onclick="alert(1)" href="javascript:alert(1)" style="position:fixed">x',
        '<mtext><annotation-xml encoding="text/html"><b></mtext></div>',
        "<mi mathvariant='\"><b>'>x</mi><!-- <b> --><![CDATA[<b>]]><?b?><![b",
    ],
)
def test_mathml_lets_only_mathml_through(markup):
    clean = str(sanitize(markup))
    opened = re.findall(r'<(\w+)(?: (?:displaystyle|mathvariant)="[^"<>]*")?>', clean)
    assert set(opened) <= {"math", "mi", "mtext"}
    assert Counter(opened) == Counter(re.findall(r"</(\w+)>", clean))
    assert clean.count("<") == 2 * len(opened)


def test_mathml_keeps_formulas():
    formula = '<mfrac><mi mathvariant="bold">a&lt;b</mi><mn>2</mn></mfrac>'
    assert sanitize(f"<math>{formula}</math>") == f'<math displaystyle="true">{formula}</math>'


def test_a_notebook_shows_the_summary_and_the_plot_whatever_its_plot_settings():
    figure = BAND | {"x_label": r"$\frac{$ <b>"}
    shown = Result(check="invariance", verdict="passed", summary="a < b.", rules_out="Much.", figure=figure)
    with matplotlib.rc_context({"text.usetex": True}):
        text = result_html(shown)
        assert matplotlib.rcParams["text.usetex"]
    assert "a &lt; b." in text
    assert "Much." in text
    assert html.escape(figure["x_label"]) in text[text.index("<svg") :]
    assert "<style" not in text
