"""A law that is known by its density alone."""

from collections.abc import Callable, Mapping
from typing import Any

from verify.core import UsageError, name_of, show, states
from verify.core.arguments import require_function
from verify.core.docstrings import documented
from verify.densities.spaces import SPACES, Chart


@documented()
class Density:
    """A law that can be evaluated but not sampled: the `law` of a sampler, or the `target` of a kernel.

    log_density: Of a batch, with one number for each row, and -inf outside the support. At an atom it gives the
        log of the atom's probability.
    start: One state of finite density, which a kernel's check needs: an array, or a dict of arrays. Integers
        and booleans are discrete.
    grad: The gradient, shaped as the batch. Only checks of a gradient, and kernels that use one, need it.
    space: What it is a density on, if not flat space or whole numbers: "sphere", "simplex", "angles", "rotations",
        "correlation", "correlation_cholesky", "permutations" or "one_hot". Or a dict of these by key.
    normalized: Whether it has a total mass of 1. A sampler's check then tests that too, and finds missing modes.

    >>> import verify
    >>> normal = verify.Density(lambda x: -x * x / 2, start=0.0)
    >>> verify.distribution(lambda rng, n: rng.normal(size=n), normal).passed
    True
    >>> verify.invariance(lambda rng, x: rng.normal(0.6 * x, 0.8), normal).passed
    True
    """

    __module__ = "verify"

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        *,
        start: Any = None,
        grad: Callable[[Any], Any] | None = None,
        space: str | Chart | Mapping[Any, Any] | None = None,
        normalized: bool = False,
    ) -> None:
        require_function("log_density", log_density, "x")
        if grad is not None:
            require_function("grad", grad, "x")
        if normalized not in (True, False):
            raise UsageError(f"normalized={show(normalized)} must be True or False.")
        self.log_density, self.grad, self.normalized = log_density, grad, bool(normalized)
        self.start = (
            None if start is None else states.map_arrays(lambda x: states.as_array(x, "start").copy(), start)
        )
        self.space = states.map_arrays(_chart, space)
        self.name = f"Density({name_of(log_density) or '...'})"
        self.fits: dict[int, Any] = {}
        """What kernels' checks have fitted to it, by the number of walkers."""

    def __repr__(self) -> str:
        return self.name


def _chart(space: object) -> Chart | None:
    if space is None or isinstance(space, Chart):
        return space
    if isinstance(space, str) and space in SPACES:
        return SPACES[space]
    raise UsageError(
        f"space={show(space)} is not known. Leave it out for flat space or whole numbers, "
        f"or pass one of {', '.join(map(repr, SPACES))}."
    )
