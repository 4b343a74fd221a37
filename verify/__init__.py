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
    from verify.checks.detailed_balance import detailed_balance as detailed_balance
    from verify.checks.distribution import distribution as distribution
    from verify.checks.estimator import estimator as estimator
    from verify.checks.invariance import invariance as invariance
    from verify.checks.mixing import mixing as mixing
    from verify.checks.posterior import posterior as posterior
    from verify.consistency import self_consistency as self_consistency
    from verify.errors import Failure as Failure
    from verify.errors import Undecided as Undecided
    from verify.errors import UsageError as UsageError
    from verify.generation import for_all as for_all
    from verify.kernels import Kernel as Kernel
    from verify.kernels import ensemble as ensemble
    from verify.kernels import per_chain as per_chain
    from verify.result import Result as Result
    from verify.symbolic.identity import identity as identity
    from verify.symbolic.pushforward import pushforward as pushforward
    from verify.targets.target import Target as Target

# A project's own `verify` folder without __init__.py loses to any package, so its modules are let in here.
__path__ = extend_path(__path__, __name__)

_SUBPACKAGES = ("adapters", "exact", "targets")
_HOMES = {
    "Failure": "errors",
    "Kernel": "kernels",
    "Result": "result",
    "Target": "targets.target",
    "Undecided": "errors",
    "UsageError": "errors",
    "detailed_balance": "checks.detailed_balance",
    "distribution": "checks.distribution",
    "ensemble": "kernels",
    "estimator": "checks.estimator",
    "for_all": "generation",
    "identity": "symbolic.identity",
    "invariance": "checks.invariance",
    "mixing": "checks.mixing",
    "per_chain": "kernels",
    "posterior": "checks.posterior",
    "pushforward": "symbolic.pushforward",
    "self_consistency": "consistency",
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
