"""Two experiments on the same draws, with half of alpha each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from verify.core import Finding
from verify.evalues.eprocess import Average
from verify.statistical.experiment import Experiment


class Combined(Experiment):
    """The first experiment calls the sampler and words a pass. `convert` makes its batch fit the second."""

    def __init__(
        self, first: Experiment, second: Experiment, convert: Callable[[np.random.Generator, Any], Any]
    ) -> None:
        self._parts = first, second
        self.default_draws, self.subject, self.target = first.default_draws, first.subject, first.target
        self.batch_size, self.is_slow = min(first.batch_size, second.batch_size), first.is_slow
        produce_first = first.produce

        def produce(rng: np.random.Generator, rows: int) -> tuple[Any, Any]:
            batch = produce_first(rng, rows)
            return batch, convert(rng, batch)

        self.produce = produce

    def observe(self, batch: tuple[Any, Any]) -> None:
        for part, own in zip(self._parts, batch, strict=True):
            part.observe(own)
        self.eprocess = Average(*((1, part.eprocess) for part in self._parts))

    def end_at(self, rows: int) -> None:
        super().end_at(rows)
        self._parts[0].end_at(rows)

    def resolution(self, rows: int, alpha: float) -> float:
        return self._parts[0].resolution(rows, alpha / 2)

    def explain_failure(self, alpha: float) -> Finding:
        return max(self._parts, key=lambda part: part.eprocess.log_evidence()).explain_failure(alpha)

    def repeated(self, call_size: int) -> str:
        return self._parts[0].repeated(call_size)

    def explain_pass(self, rows: int, alpha: float) -> Finding:
        return self._parts[0].explain_pass(rows, alpha / 2)
