"""One sampler of a library, with its law and the parameters to try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import verify

DRAWS = 100_000


@dataclass(frozen=True)
class Case:
    name: str
    sample: Callable[..., Any] | None
    """Takes `rng`, `n` and the parameters. With None, the law's own is checked against its density."""
    law: Callable[..., Any]
    """Takes the parameters."""
    parameters: st.SearchStrategy[tuple[Any, ...]]
    draws: int = DRAWS
    examples: int = 40

    def sweep(self, defects: Sequence[Any]) -> None:
        """Check it on fresh parameters, outside the regions of its known defects."""
        __tracebackhide__ = True
        regions = [defect.region for defect in defects if defect.case == self.name]

        @settings(max_examples=self.examples, suppress_health_check=[HealthCheck.filter_too_much])
        @verify.for_all(
            parameters=self.parameters.filter(lambda each: not any(has(*each) for has in regions))
        )
        def sweep(parameters: tuple[Any, ...]) -> None:
            self.check(parameters)

        sweep()

    def expect(self, defect: Any, is_confirmed: bool, found: str, *others: type[BaseException]) -> None:
        """The check must fail, or raise one of `others`, on a confirmed defect. It must pass one that has gone."""
        if not is_confirmed:
            self.check(defect.example)
            pytest.skip(f"not in this version: {found}")
        with pytest.raises((verify.Failure, *others)):
            self.check(defect.example)
        pytest.xfail(f"{defect.cause}: at {defect.example}, {found}")

    def check(self, parameters: tuple[Any, ...], seed: int | None = None) -> verify.Result:
        __tracebackhide__ = True
        if (draw := self.sample) is None:
            return verify.self_consistency(self.law(*parameters), draws=self.draws, seed=seed)

        def sample(rng: Any, n: int) -> Any:
            return draw(rng, n, *parameters)

        sample.__name__ = self.name
        return verify.distribution(sample, self.law(*parameters), draws=self.draws, seed=seed)
