"""These tests have their own tox environments, and other runs leave them out. Only one has torch."""

from importlib.util import find_spec

LIBRARIES = ("emcee", "blackjax", "numpyro", "pymc", "distributed")

collect_ignore_glob = [] if all(map(find_spec, LIBRARIES)) else ["*.py"]
