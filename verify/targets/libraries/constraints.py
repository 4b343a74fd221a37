"""torch and NumPyro share one interface, in which a constraint states the support."""

import inspect
import math
import numbers
from typing import Any

import numpy as np

from verify.compat.distribution_names import class_names
from verify.core import states
from verify.densities.spaces import SPACES, Chart
from verify.targets.libraries import charts
from verify.targets.libraries.law import call

_CHARTS = {
    "Simplex": SPACES["simplex"],
    "Sphere": SPACES["sphere"],
    "Circular": SPACES["angles"],
    "CorrCholesky": SPACES["correlation_cholesky"],
    "CorrMatrix": SPACES["correlation"],
    "OneHot": SPACES["one_hot"],
    "LowerCholesky": charts.LowerCholesky(),
    "PositiveDefinite": charts.PositiveDefinite(),
}
_WITH_VOLUME = {"OrderedVector", "PositiveOrderedVector", "L1Ball", "Square"}
_RESHAPING = ("Independent", "ExpandedDistribution", "MaskedDistribution")


def support_of(law: Any) -> Any:
    """None if the law states none."""
    try:
        support = law.support
    except NotImplementedError:
        return None
    return None if support is None or "Dependent" in class_names(support) else support


def _innermost(support: Any) -> Any:
    return _innermost(support.base_constraint) if hasattr(support, "base_constraint") else support


def _is_von_mises(law: Any) -> bool:
    """torch states the whole line as its support, though it draws on one turn and is normalised there."""
    inner = (
        law.base_dist if type(law).__name__ in _RESHAPING else getattr(law, "component_distribution", None)
    )
    return "VonMises" in class_names(law) if inner is None else _is_von_mises(inner)


def is_discrete(law: Any) -> bool:
    return bool((support := support_of(law)) is not None and support.is_discrete)


def space_of(law: Any) -> charts.Space:
    if _is_von_mises(law):
        return SPACES["angles"]
    if (support := _innermost(support_of(law))) is None:
        return None
    name = class_names(support)[0]
    if name == "Multinomial":
        return charts.Compositions(support.upper_bound)
    if name == "ZeroSum":
        return charts.zero_sum(support.event_dim)
    if name in _CHARTS or name in _WITH_VOLUME or support.event_dim == 0:
        return _CHARTS.get(name)
    return charts.Uncharted(f"the constraint {name}")


def is_in_support(law: Any, x: Any) -> Any:
    """For each row, in the library's own arrays. A chart is left to judge its points, as it allows for rounding."""
    support, space = support_of(law), space_of(law)
    if space is SPACES["angles"]:
        inside = abs(x) <= math.pi
    elif support is None or (isinstance(space, Chart) and not space.is_integer):
        inside = x == x
    else:
        inside = support.check(x)
    inside = inside.reshape(len(x), -1).all(1)
    while type(law).__name__ in _RESHAPING:
        law = law.base_dist
    if type(law).log_prob.__qualname__ == "TransformedDistribution.log_prob":
        # Its stated support is all that the last transform can reach, whatever the base law draws.
        for transform in reversed(law.transforms):
            x = transform.inv(x)
        inside = inside & is_in_support(law.base_dist, x)
    return inside


def describe(law: Any) -> str:
    parameters: dict[str, Any] = {}
    for name, parameter in inspect.signature(type(law)).parameters.items():
        # Of parameters that are alternatives, only the one that was given is stored.
        name = "base_dist" if name == "base_distribution" else name
        value = vars(law).get(name) if parameter.default is None else getattr(law, name, None)
        if hasattr(value, "log_prob"):
            parameters[name] = describe(value)
        elif isinstance(value, numbers.Real | np.ndarray) or hasattr(value, "dtype"):
            parameters[name] = states.as_array(value, name)
    return call(type(law).__name__, parameters)
