"""Runs the audit. Arguments go to pytest: `-k numpy.wald` picks one sampler.

With `libraries` as the first, it audits torch, NumPyro and PyMC in place of numpy and scipy.
"""

import sys
from pathlib import Path

import pytest

_OPTIONS = ["-p", "no:cacheprovider", "-rfxs", "-W", "ignore::pytest.PytestAssertRewriteWarning"]
_FOLDER = sys.argv.pop(1) if sys.argv[1:2] == ["libraries"] else "."
sys.exit(pytest.main([str(Path(__file__).parent / _FOLDER / "sweep.py"), *_OPTIONS, *sys.argv[1:]]))
