"""Too many collisions in one coordinate, for a law that is known by its sampler: too few random bits."""

import math
from collections.abc import Sequence

import numpy as np

from verify.core import Array, Finding
from verify.core.precision import fits_single
from verify.evalues import counts, mixtures
from verify.statistical.dependence.eprocess import COARSE, COARSE_HINT, Call, CallEProcess

_SINGLE = float(np.finfo(np.float32).eps)
_AMPLIFIED = 8  # units of rounding in a single above 1, such as exp(x) for x up to 16 has
_RESCALED = 2  # units of single-precision rounding in a double, which may be a single that was scaled
_CANCELLATION = 1e-9  # of the size of the state, as for any score of doubles
_POOL = 2**16  # earlier draws: with more, 20 bits give too many values that were seen twice
_DENSITY_BINS = 16  # for a rough density from the first call
_WORTH_A_TEST = 3.5  # a score that one of a few dozen correct coordinates seldom has
_TELLING = 1000  # collisions, which show their rate to within 4%
_EXCESS = 1.05  # over the collisions allowed: a smaller ratio would take too long to prove
_PATIENCE = 8  # the progress up to which a run waits for telling collisions


class Pool:
    """Is a draw one of the earlier values more often than an exact draw is within rounding of one?

    With k values, each of whose probabilities may be off by `atom`, the difference of the two
    indicators has a mean of at most k `atom`. So `mixtures.bounded` applies to it, less that.
    """

    def __init__(self, atom: float) -> None:
        self._atom = atom
        self._earlier = np.empty(0)
        self._total = self._squares = 0.0
        self.draws = self.collisions = 0
        self.allowed = 0.0

    def observe(self, drawn: Array, exact: Array, radius: Array) -> None:
        # A value that came up twice may be an atom, whose place other statistics judge more leniently.
        gaps = np.diff(self._earlier, prepend=-np.inf, append=np.inf)
        values = self._earlier[(gaps[1:] > 0) & (gaps[:-1] > 0)]
        if len(values):
            hit, near = _is_near(values, drawn, 0), _is_near(values, exact, radius)
            slack = len(values) * self._atom
            terms = (1.0 * hit - near - slack) / (1 + slack)
            self._total += float(terms.sum())
            self._squares += float(terms @ terms)
            self.draws += len(drawn)
            self.collisions += int(hit.sum())
            self.allowed += int(near.sum()) + slack * len(drawn)
        if len(self._earlier) < _POOL:
            self._earlier = np.sort(np.r_[self._earlier, drawn])

    def log_evidence(self) -> float:
        return float(mixtures.bounded(self._total, self._squares))

    @property
    def is_telling(self) -> bool:
        return max(self.collisions, self.allowed) >= _TELLING

    @property
    def is_cleared(self) -> bool:
        return self.is_telling and self.collisions < _EXCESS * self.allowed


def _is_near(ascending: Array, x: Array, radius: Array | float) -> Array:
    return np.abs(ascending.take(ascending.searchsorted(x - radius), mode="clip") - x) <= radius


def _ties(ascending: Array) -> Array:
    return (ascending[..., 1:] == ascending[..., :-1]).sum(axis=-1)


class Coarseness(CallEProcess):
    """A `Pool` is slow, so a coordinate gets one only after its calls have held too many ties.

    Each coordinate has an equal weight and at most one pool, which sees only later calls.
    `precision` is the relative rounding error of the draws' dtype.
    """

    def __init__(self, names: Sequence[str], precision: float, atom: float) -> None:
        self._names, self._precision, self._atom = names, precision, atom
        self._ties = np.zeros(len(names))
        self._pairs = 0.0
        self._row = 0
        self._pool: Pool | None = None

    def _start(self, drawn: Array, exact: Array) -> None:
        self._is_single = np.any([fits_single(x).all(axis=1) for x in (drawn, exact)], axis=0)
        self._size = float(np.median(np.abs(exact).max(axis=0)))
        exact = np.sort(exact)
        step = max(exact.shape[1] // _DENSITY_BINS, 1)
        edges = exact[:, ::step]
        densities = step / exact.shape[1] / np.diff(edges)
        rounding = [2 * self._radius(row, x[1:]) @ densities[row] / len(x[1:]) for row, x in enumerate(edges)]
        # About the chance that two correct draws tie. Where exact ones do, ties say nothing of bits.
        self._chances = np.where(_ties(exact), 1, np.fmin(np.maximum(rounding, self._atom), 1))

    def _radius(self, row: int, x: Array) -> Array:
        """How far rounding may move each x. Cancellation leaves errors on the scale of the whole state."""
        if self._is_single[row]:
            units = max(self._size, 1) + _AMPLIFIED * np.maximum(np.abs(x) - 1, 0)
            return max(self._precision, _SINGLE) * units
        return _RESCALED * _SINGLE * np.abs(x) + _CANCELLATION * self._size

    def observe(self, call: Call, partner: Call | None) -> None:
        assert call.exact is not None
        rows = slice(len(self._names))
        if not self._pairs:
            self._start(call.values[rows], call.exact)
        if self._pool:
            exact = call.exact[self._row]
            self._pool.observe(call.values[self._row], exact, self._radius(self._row, exact))
        ties = _ties(call.ascending[rows])
        self._ties += ties
        self._pairs += math.comb(call.values.shape[1], 2)
        if not self._pool and self._ties.any():
            self._choose()
        # Where exact draws tie about as often, the law has atoms that the first call did not show.
        if self._pool and (
            self._pool.is_cleared or 2 * _ties(np.sort(call.exact[self._row])) > ties[self._row]
        ):
            self._pool, self._chances[self._row] = None, 1

    def _choose(self) -> None:
        scores = counts.excess_score(self._ties, self._pairs, self._chances)
        # Small calls hold few ties, so the coordinates are also taken together.
        fine = self._chances < 2 * self._atom
        together = counts.excess_score(self._ties @ fine, self._pairs, self._chances @ fine)
        if scores.max() > _WORTH_A_TEST or together > _WORTH_A_TEST:
            self._row, self._pool = int(scores.argmax()), Pool(self._atom)

    def log_evidence(self) -> float:
        return self._pool.log_evidence() - math.log(len(self._names)) if self._pool else -math.inf

    def is_suspicious(self, progress: float) -> bool:
        return self._pool is not None and (self._pool.is_telling or progress < _PATIENCE)

    def explain(self) -> Finding:
        assert self._pool
        line = (
            f"Values repeat: in {self._names[self._row]}, {self._pool.collisions:,} of {self._pool.draws:,} draws "
            f"equal an earlier one, where the law and rounding explain about {self._pool.allowed:,.0f}."
        )
        return Finding(COARSE, (line,), COARSE_HINT)
