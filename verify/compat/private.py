"""The message for a private name that has gone."""

import sys
from typing import Any

from verify.core import UsageError


def changed(library: str, what: str, feature: str) -> UsageError:
    return UsageError(
        f"{library} {sys.modules[library].__version__} has changed {what}, which is needed for {feature}. "
        f"Update sampler-verify, or install an older {library}."
    )


def private(library: str, owner: object, name: str, feature: str) -> Any:
    if not hasattr(owner, name):
        raise changed(library, f"its private attribute {name}", feature)
    return getattr(owner, name)
