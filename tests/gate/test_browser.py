"""The page in headless Chromium."""

import shutil

import pytest

from tests.gate.fakes import BAND, BARS, document, record, result
from tests.gate.test_storage import STORED
from verify.report import storage
from verify.report.page import render

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

# The least contrast of any text with what lies behind it, as WCAG defines it.
CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
    .map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [.2126, .7152, .0722][i], .05);
  const behind = e => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour == "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  return Math.min(...[...document.querySelectorAll("body *")]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => {
      const style = getComputedStyle(e);
      const ink = e.ownerSVGElement && style.fill != "currentcolor" ? style.fill : style.color;
      const ratio = light(ink) / light(behind(e));
      return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture(scope="module")
def stored():
    return render(storage.load(STORED))


@pytest.fixture
def show(browser, tmp_path):
    tab = browser.new_page()
    events = []
    tab.on("request", lambda request: events.append(request.url))
    tab.on("console", lambda message: events.append(message.text))
    path = tmp_path / "index.html"

    def show(text, width=1280, height=800):
        storage.replace(path, text)
        tab.set_viewport_size({"width": width, "height": height})
        tab.goto(path.as_uri())
        return tab

    yield show
    tab.close()
    assert events == [path.as_uri()], "the page must load nothing else, and log nothing"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_the_first_screen_has_the_verdict_and_all_of_the_page_is_legible(show, stored, width, scheme):
    tab = show(stored, width)
    tab.emulate_media(color_scheme=scheme)
    for selector in ("h1", "text=False-alarm bound", "dt:text('Seed')", ".versions", ".index li"):
        box = tab.locator(selector).first.bounding_box()
        assert box["y"] + box["height"] < 800
    assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert tab.evaluate(CONTRAST) >= 4.5
    is_dark = tab.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")
    assert is_dark == (scheme == "dark")
    above, below = (part.bounding_box() for part in tab.locator("mfrac").first.locator("> *").all())
    assert above["y"] + above["height"] <= below["y"]


def test_the_keyboard_reaches_a_failure_and_opens_its_traceback(show, stored):
    tab = show(stored)
    for _ in range(tab.locator("nav a").count() + 1):
        tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    traceback = tab.locator(".trouble:target details pre")
    assert not traceback.is_visible()
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    assert traceback.is_visible()


def test_users_text_stays_text(show):
    text = '"><i>$x^$</i>{{7}}'
    odd = f"</svg></pre><script>document.title=1</script>{text}\x00\ud800" + "w" * 300
    names = ("check", "summary", "rules_out", "hint", "subject", "target", "example", "replay")
    fields = dict.fromkeys(names, odd) | {"details": [odd], "formulas": {odd: f"<mi>{odd}</mi>"}}
    band = BAND | {"x_label": text, "y_label": odd, "labels": [text, odd, odd]}
    bars = BARS | {"labels": [odd], "series": {text: [1], odd: [2]}}
    results = [result(**fields), *(result("failed", figure=figure, **fields) for figure in (band, bars))]
    results.append(result(**fields | {"check": "erratum"}))
    tests = [record(odd, each, sampler=odd, message=odd, traceback=odd) for each in results]
    benchmark = {"name": odd, "group": odd, "peer": False, "seconds": 1, "saved_seconds": None}
    run = document(*tests, problems=[odd], versions={odd: odd}, benchmarks=[benchmark])
    tab = show(render(run), 360)
    assert tab.locator("script, i").count() == 0
    assert tab.locator("svg").count() == 3
    assert text in tab.locator("svg").first.text_content()
    assert text in tab.locator("h3").first.inner_text()
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
