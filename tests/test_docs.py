"""Every example in the manual runs, and every link in it leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return "\n\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


# The libraries' page runs with the adapters' tests.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.name != "libraries.md"],
    ids=lambda page: page.name,
)
def test_examples(page, pytester):
    module = pytester.makepyfile(test_page=examples(page))
    outcome = pytester.runpytest_subprocess(module, "--verify-seed=1", "-p", "no:cacheprovider")
    # A page with no test functions runs its examples on import.
    assert outcome.ret == (0 if "def test_" in examples(page) else pytest.ExitCode.NO_TESTS_COLLECTED)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
