"""These tests have their own tox environment, and other runs leave them out."""

from importlib.util import find_spec

LIBRARIES = ("emcee", "blackjax", "numpyro", "pymc", "torch", "distributed")

collect_ignore_glob = [] if all(map(find_spec, LIBRARIES)) else ["*.py"]
