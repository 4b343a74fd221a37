"""Runs the audit. Arguments go to pytest: `-k numpy.wald` picks one sampler."""

import sys
from pathlib import Path

import pytest

_HERE = Path(__file__).parent
sys.exit(pytest.main([str(_HERE / "sweep.py"), "-p", "no:cacheprovider", "-rfxs", *sys.argv[1:]]))
