"""Tests for samplers and MCMC kernels that do not flake.

Names load on first use, so that a check does not wait for the libraries of the others.
"""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verify import adapters as adapters
    from verify import exact as exact
    from verify import targets as targets
    from verify.consistency import self_consistency as self_consistency
    from verify.core.errors import Failure as Failure
    from verify.core.errors import Undecided as Undecided
    from verify.core.errors import UsageError as UsageError
    from verify.core.kernels import Kernel as Kernel
    from verify.core.kernels import ensemble as ensemble
    from verify.core.kernels import per_chain as per_chain
    from verify.core.kernels import per_draw as per_draw
    from verify.core.kernels import sweep as sweep
    from verify.core.result import Result as Result
    from verify.densities.density import Density as Density
    from verify.for_all_examples import for_all as for_all
    from verify.statistical.checks.detailed_balance import detailed_balance as detailed_balance
    from verify.statistical.checks.distribution import distribution as distribution
    from verify.statistical.checks.estimator import estimator as estimator
    from verify.statistical.checks.invariance import invariance as invariance
    from verify.statistical.checks.mixing import mixing as mixing
    from verify.statistical.checks.posterior import posterior as posterior
    from verify.symbolic.identity import identity as identity
    from verify.symbolic.pushforward import pushforward as pushforward
    from verify.targets.target import Target as Target

# A project's own `verify` folder without __init__.py loses to any package, so its modules are let in here.
__path__ = extend_path(__path__, __name__)

_SUBPACKAGES = ("adapters", "exact", "targets")
_HOMES = {
    "Density": "densities.density",
    "Failure": "core.errors",
    "Kernel": "core.kernels",
    "Result": "core.result",
    "Target": "targets.target",
    "Undecided": "core.errors",
    "UsageError": "core.errors",
    "detailed_balance": "statistical.checks.detailed_balance",
    "distribution": "statistical.checks.distribution",
    "ensemble": "core.kernels",
    "estimator": "statistical.checks.estimator",
    "for_all": "for_all_examples",
    "identity": "symbolic.identity",
    "invariance": "statistical.checks.invariance",
    "mixing": "statistical.checks.mixing",
    "per_chain": "core.kernels",
    "per_draw": "core.kernels",
    "posterior": "statistical.checks.posterior",
    "pushforward": "symbolic.pushforward",
    "self_consistency": "consistency",
    "sweep": "core.kernels",
}
__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"verify.{name}")
    if name in _HOMES:
        return getattr(import_module(f"verify.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'verify' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
