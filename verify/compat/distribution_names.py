"""The private names of torch's, NumPyro's and PyMC's distributions."""

import copy
from typing import Any

from verify.compat.private import private


def class_names(value: object) -> list[str]:
    """Its own first. Constraints have no public classes, so their names identify them."""
    return [each.__name__.lstrip("_") for each in type(value).__mro__]


def without_validation(law: Any, base: type) -> Any:
    """A copy that shares the parameters, and does not refuse points that rounding moved off a surface."""
    if type(law) in (list, tuple):
        return type(law)(without_validation(each, base) for each in law)
    if not isinstance(law, base):
        return law
    twin = copy.copy(law)
    vars(twin).update({name: without_validation(part, base) for name, part in vars(law).items()})
    vars(twin)["_validate_args"] = False
    return twin


def default_transform(variable: Any) -> Any:
    """What PyMC would sample a variable through, which is all that it states of a support."""
    from pymc.distributions import transforms

    return private("pymc", transforms, "_default_transform", "its distributions")(variable.owner.op, variable)
