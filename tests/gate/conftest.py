import json
import os
import re
import shutil
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import jsonschema
import pytest

from verify.report.schema import SCHEMA


class Project:
    """A user's folder, with a shell in it."""

    def __init__(self, folder):
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        self.environment = inherited | {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "COLUMNS": "200",
        }

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source), encoding="utf-8")

    def write_tests(self, source, name="test_it.py"):
        self.write(name, "import os, pytest, verify\nfrom fakes import check\n" + textwrap.dedent(source))
        library = self.folder / "library"
        library.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("fakes.py"), library)
        inherited = filter(None, [os.environ.get("PYTHONPATH")])
        self.environment["PYTHONPATH"] = os.pathsep.join([str(library), *inherited])

    def run(self, command, status=None, folder="."):
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder / folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
        assert done.returncode == status if status is not None else done.returncode != 0, done.stdout
        return done.stdout

    def results(self, folder="reports"):
        text = (self.folder / folder / "results.json").read_text()
        document = json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))
        jsonschema.validate(document, SCHEMA)
        return document

    def page(self, folder="reports"):
        return (self.folder / folder / "index.html").read_text(encoding="utf-8")

    def outcomes(self, folder="reports"):
        return {test["id"].split("::")[-1]: test["outcome"] for test in self.results(folder)["tests"]}

    @staticmethod
    def replays(output):
        return list(dict.fromkeys(re.findall(r"^E +Replay: (.*)", output, re.MULTILINE)))


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "a user's folder"
    folder.mkdir()
    return Project(folder)
