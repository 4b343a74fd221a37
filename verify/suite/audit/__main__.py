"""Runs the audit. Arguments go to pytest: `-k numpy.wald` picks one sampler."""

import sys
from pathlib import Path

import pytest

_HERE = Path(__file__).parent
_OPTIONS = ["-p", "no:cacheprovider", "-rfxs", "-W", "ignore::pytest.PytestAssertRewriteWarning"]
sys.exit(pytest.main([str(_HERE / "sweep.py"), *_OPTIONS, *sys.argv[1:]]))
