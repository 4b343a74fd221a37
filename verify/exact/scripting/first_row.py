"""Following one chain through a step that takes a batch."""

from typing import Any

import numpy as np

from verify.core import Array, states
from verify.core.kernels import PerChain, Step
from verify.exact.scripting.generator import ScriptedGenerator
from verify.exact.scripting.tape import Tape
from verify.exact.space import Space
from verify.exact.verdicts import Obstacle


class FirstRow:
    """The step as `step(rng, point)` on flat points, for a scripted `rng`. Other rows get the same draws."""

    def __init__(self, step: Step, space: Space) -> None:
        __tracebackhide__ = True
        self.step, self.space = step, space
        shapes = [array.shape for _, array in states.arrays(space.draws)]
        # A number of rows that no other axis of the noise is likely to have.
        self._many = min({3, 5, 7, 11, 13}.difference([space.dimension], *shapes), default=17)
        self._rows = 1
        try:
            Tape.random(space.rng).play(self, ScriptedGenerator(), space.points[0])
        except (IndexError, TypeError, ValueError):  # scipy squeezes a batch of one
            self._rows = self._many
        except Obstacle:  # the check proper will say why
            pass

    def __call__(self, rng: Any, point: Any) -> Array:
        __tracebackhide__ = True
        return self._move(rng, np.array([point] * self._rows))

    def require_independence(self, point: Array, tape: Tape, end: Array) -> None:
        """The tape must lead to `end` among other chains too, or a sum over the wrong axis would go unseen."""
        space = self.space
        if isinstance(self.step, PerChain):
            return
        others = space.resample(self._many - 1)
        in_batch = tape.play(self._move, ScriptedGenerator(), np.vstack([point, others]))
        if (abs(in_batch - end) > space.rounding**0.5 * (abs(end) + abs(point) + space.scale)).any():
            raise Obstacle(
                "a chain moves differently when other rows are in the batch, as it does after a sum with "
                "no axis. Rows must be independent chains"
            )

    def _move(self, rng: Any, points: Array) -> Array:
        __tracebackhide__ = True
        rng.tape.width = len(points) if len(points) > 1 else 0
        start = self.space.batch(points)
        return self.space.read(rng.tape.play(self.step, rng, start), start, "step")[0]
