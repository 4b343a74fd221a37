"""What users are told to install exists, and leaves their other packages as they are."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_nothing_says_to_install_the_package_by_name():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("verify/**/*.py")]:
        assert not re.search(r"""install ['"`]?sampler-verify(?!\S* @)""", path.read_text()), path


def test_no_requirement_has_an_upper_limit():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for text in group:
            assert {clause.operator for clause in Requirement(text).specifier} <= {">="}, text


def test_the_workflow_uses_no_action_on_a_retired_node():
    used = dict(re.findall(r"uses: actions/([\w-]+)@v(\d+)", (ROOT / "docs" / "ci.md").read_text()))
    for action, oldest in {"checkout": 5, "setup-python": 6, "upload-artifact": 6}.items():
        assert int(used[action]) >= oldest
