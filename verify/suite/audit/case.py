"""One sampler of a library, with its law and the parameters to try."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hypothesis import strategies as st

import verify

DRAWS = 100_000


@dataclass(frozen=True)
class Case:
    name: str
    sample: Callable[..., Any]
    """Takes `rng`, `n` and the parameters."""
    law: Callable[..., Any]
    """Takes the parameters."""
    parameters: st.SearchStrategy[tuple[Any, ...]]
    draws: int = DRAWS

    def check(self, parameters: tuple[Any, ...], seed: int | None = None) -> verify.Result:
        __tracebackhide__ = True

        def sample(rng: Any, n: int) -> Any:
            return self.sample(rng, n, *parameters)

        sample.__name__ = self.name
        return verify.distribution(sample, self.law(*parameters), draws=self.draws, seed=seed)
