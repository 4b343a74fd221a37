"""Control variates: the part of a move that the sampler's own normal draws explain.

Any function of the start times a normal draw has mean 0, whatever the sampler does. Taking such terms
out leaves a fault's signal and less noise, so a correct sampler can pass sooner. They never touch the
evidence for a failure.
"""

import numpy as np

from verify.core import Array

_CONTROLS = 5
_CLEAR = 3.5  # standard errors at which a draw counts as moving a score


class ControlVariates:
    """Regresses the change in each score, and in its square, on terms built from the normal draws."""

    def __init__(self, quantities: int, joint: list[int], draws: int) -> None:
        self._joint = joint
        self._rows = 0
        self._response, self._variance = np.zeros((quantities, draws)), np.zeros((quantities, 1))
        self._sums = np.zeros((quantities, _CONTROLS))
        self._gram = np.zeros((quantities, _CONTROLS, _CONTROLS))
        self._cross = np.zeros((quantities, _CONTROLS, 2))

    def add(self, before: Array, after: Array, noise: Array) -> None:
        """Scores are `(quantities, rows)`, and the noise `(draws, rows)`."""
        if len(noise) != self._response.shape[1]:
            return
        changes = np.empty((len(before), 2, before.shape[1]))
        step = np.subtract(after, before, out=changes[:, 0])
        np.multiply(step, after + before, out=changes[:, 1])
        # Slopes fitted on a row would bias its own terms, so each half uses the other's and the past.
        halves = slice(before.shape[1] // 2), slice(before.shape[1] // 2, None)
        seen = [
            (step[:, half] @ noise[:, half].T, np.vecdot(step[:, half], step[:, half])[:, None])
            for half in halves
        ]
        slopes = [
            self._slopes(response, variance, before.shape[1] / 2) for response, variance in reversed(seen)
        ]
        self._rows += before.shape[1]
        self._response += seen[0][0] + seen[1][0]
        self._variance += seen[0][1] + seen[1][1]
        if not np.any(slopes):
            return
        controls = np.empty((len(before), _CONTROLS, before.shape[1]))
        for half, slope in zip(halves, slopes, strict=True):
            push = controls[:, 0, half] = slope @ noise[:, half]
            np.multiply(push, before[:, half], out=controls[:, 1, half])
            np.subtract(push * push, np.vecdot(slope, slope)[:, None], out=controls[:, 2, half])
        # A sum over coordinates, such as the log density, follows the sums of their terms.
        controls[:, 3:] = controls[self._joint, 1:3].sum(axis=0)
        self._sums += controls.sum(axis=2)
        self._gram += np.vecdot(controls[:, :, None], controls[:, None])
        self._cross += np.vecdot(controls[:, :, None], changes[:, None])

    def _slopes(self, response: Array, variance: Array, rows: float) -> Array:
        """How far each draw moves each score, going by the past and some more rows. Unclear ones are 0."""
        response = response + self._response
        return response * (response**2 > _CLEAR**2 * (variance + self._variance)) / (self._rows + rows)

    def explained(self) -> tuple[Array, Array]:
        """The share of the noise in the sums of the changes and of their squares: scores first, then squares."""
        ridge = 1e-3 * self._gram * np.eye(_CONTROLS) + 1e-100 * np.eye(_CONTROLS)
        fitted = np.linalg.solve(self._gram + ridge, self._cross)
        return np.einsum("qck,qc->kq", fitted, self._sums).ravel(), (fitted * self._cross).sum(
            axis=1
        ).T.ravel()
