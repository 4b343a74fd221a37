"""A law given by functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core import name_of
from verify.core.arguments import require_function
from verify.core.docstrings import documented
from verify.densities.density import Density


@documented()
class Target:
    """A law that can be sampled exactly.

    sample: `sample(rng, n)` gives `n` independent draws: an array `(n, ...)` or a dict of such arrays.
    log_density: `log_density(x)` gives `(n,)`, up to a constant, and `-inf` outside the support.
    grad: `grad(x)` gives its gradient, shaped as `x`.

    >>> import verify
    >>> normal = verify.Target(lambda rng, n: rng.normal(size=n), lambda x: -x * x / 2, lambda x: -x)
    >>> verify.invariance(lambda rng, x: -x, normal, draws=1000).passed
    True
    """

    density: Density | None = None
    """Its normalised density and its space, where a library states them."""
    unknown_space: str | None = None
    """What its draws are confined to, if that is a surface on which no measure is known."""

    def __init__(
        self,
        sample: Callable[[np.random.Generator, int], Any],
        log_density: Callable[[Any], Any] | None = None,
        grad: Callable[[Any], Any] | None = None,
    ) -> None:
        require_function("sample", sample, "rng", "n")
        for argument, function in (("log_density", log_density), ("grad", grad)):
            if function is not None:
                require_function(argument, function, "x")
        self.sample = sample
        self.log_density = log_density
        self.grad = grad

    def __repr__(self) -> str:
        return f"Target({name_of(self.sample) or '...'})"
