"""A numpy Generator that reads its values from a tape.

It passes through `default_rng` and scipy unchanged, so an unmodified step becomes a function of its state
and the tape.
"""

# One signature stands for each of numpy's overloads.
# mypy: disable-error-code="override"

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from scipy import special

from verify.exact import noise
from verify.exact.tape import Key, Tape
from verify.exact.verdicts import Obstacle
from verify.exact.watch import watched

_MOST_TRIALS = 100_000


class ScriptedGenerator(np.random.Generator):
    """What `Tape.play` hands to a step. Methods that are not written here refuse."""

    tape: Tape

    def __init__(self) -> None:
        super().__init__(np.random.PCG64(0))

    def _fill(self, kind: object, draw: Callable[..., Any], size: Any, *parameters: Any) -> Any:
        """Call `draw(key, *parameters)` for each element of the result, broadcasting as numpy does."""
        if size is None and all(isinstance(value, int | float | np.generic) for value in parameters):
            return draw(self.tape.keys(1, kind)[0], *parameters)
        full = shape = _shape(size, *parameters)
        columns = [np.broadcast_to(value, shape) for value in parameters]
        if self.tape.width and self.tape.width in shape:
            axis = shape.index(self.tape.width)
            columns = [column.take([0], axis) for column in columns]
            shape = (*shape[:axis], 1, *shape[axis + 1 :])
        keys = self.tape.keys(math.prod(shape), kind)
        values = np.array(list(map(draw, keys, *(column.ravel().tolist() for column in columns))))
        values = (
            values.reshape(shape) if shape == full else np.broadcast_to(values.reshape(shape), full).copy()
        )
        return values.item() if size is None and not full else values

    def _continuous(
        self, law: noise.Law, size: Any, *parameters: Any, dtype: Any = None, out: Any = None
    ) -> Any:
        tape, before = self.tape, len(self.tape.forks)
        if not all(np.all(np.greater(value, 0)) for value in parameters):
            raise ValueError(f"the parameters of a law must be positive: {parameters}")
        size = size if out is None else out.shape
        values = self._fill(law, lambda key, *given: tape.draw(key, law, given), size, *parameters)
        if dtype is not None and np.dtype(dtype) == np.float32:
            tape.notes.single_precision = True
            single = np.float32(values)
            # Downwards, as numpy does, so that a uniform stays below 1.
            values = np.where(
                single > np.asarray(values, float), np.nextafter(single, np.float32(-np.inf)), single
            )
            values = float(values) if size is None else values
        if out is not None:
            out[...] = values
            return out
        if tape.watch and len(tape.forks) > before:
            return watched(values, tape.notes, tuple(fork.key for fork in tape.forks[before:]))
        return values

    def _scaled(self, law: noise.Law, loc: Any, scale: Any, size: Any, *parameters: Any) -> Any:
        loc, scale = self._real(loc), self._real(scale)
        if scale < 0 if isinstance(scale, float) else (scale < 0).any():
            raise ValueError("scale < 0")
        if size is None and not (isinstance(loc, float) and isinstance(scale, float)):
            size = _shape(None, loc, scale, *parameters)
        return loc + scale * self._continuous(law, size, *parameters)

    def _real(self, value: Any) -> Any:
        if isinstance(value, int | float):
            return value * 1.0
        array = np.asanyarray(value)
        self.tape.notes.single_precision |= array.dtype == np.float32
        return array.astype(float) if array.ndim else float(array)

    def _pick(self, count: int, weights: tuple[float, ...] = (), size: Any = None) -> Any:
        picks = self._fill("pick", lambda key: self.tape.choose(key, count, weights), size)
        return picks if size is None else picks.astype(np.int64)

    def _order(self, count: int, length: int, weights: Any = None) -> Any:
        """`length` of the first `count` integers, drawn one by one without replacement."""
        if length > (count if weights is None else np.count_nonzero(weights)):
            raise ValueError("Cannot take a larger sample than population when replace is False")
        left = list(range(count))
        order = [
            left.pop(self._pick(len(left), () if weights is None else _normalised(weights[left])))
            for _ in range(length)
        ]
        return np.array(order, dtype=np.int64)

    def random(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return self._continuous(noise.UNIFORM, size, dtype=dtype, out=out)

    def standard_normal(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return self._continuous(noise.NORMAL, size, dtype=dtype, out=out)

    def standard_exponential(
        self, size: Any = None, dtype: Any = None, method: str = "zig", out: Any = None
    ) -> Any:
        return self._continuous(noise.EXPONENTIAL, size, dtype=dtype, out=out)

    def standard_gamma(self, shape: Any, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return self._continuous(noise.GAMMA, size, self._real(shape), dtype=dtype, out=out)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return self._continuous(noise.STUDENT, size, self._real(df))

    def standard_cauchy(self, size: Any = None) -> Any:
        return self.standard_t(1, size)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return self._continuous(noise.BETA, size, self._real(a), self._real(b))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(noise.UNIFORM, low, self._real(high) - self._real(low), size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(noise.NORMAL, loc, scale, size)

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None, *others: Any, **options: Any) -> Any:
        matrix = self._real(cov)
        # The law is the same with any factor, and numpy's SVD loses accuracy on unlike scales.
        if np.ndim(mean) == 1 and np.ndim(matrix) == 2 and np.allclose(matrix, matrix.T, atol=0):
            with contextlib.suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(matrix)
                return mean + self.standard_normal((*_shape(size), len(mean))) @ factor.T
        return super().multivariate_normal(mean, cov, size, *others, **options)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(noise.LAPLACE, loc, scale, size)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(noise.LOGISTIC, loc, scale, size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(noise.EXPONENTIAL, 0.0, scale, size)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(noise.GAMMA, 0.0, scale, size, self._real(shape))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self.gamma(self._real(df) / 2, 2.0, size)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Any:
        def draw(key: Key, low: int, high: int) -> int:
            count = int(high) - int(low) + bool(endpoint)
            if count <= 0:
                raise ValueError("low >= high")
            return int(low) + int(self.tape.choose(key, count))

        values = self._fill("integers", draw, size, *((0, low) if high is None else (low, high)))
        return np.asarray(values, dtype)[()] if size is None else values.astype(dtype)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        def draw(key: Key, n: int, p: float) -> float:
            return self.tape.choose(key, int(n) + 1, _binomial_weights(int(n), p))

        values = self._fill("binomial", draw, size, n, self._real(p))
        return values.astype(np.int64) if isinstance(values, np.ndarray) else values

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        table = np.array(self._real(pvals))
        if not (table >= 0).all() or (table[..., :-1].sum(axis=-1) > 1 + 1e-12).any():
            raise ValueError("pvals must be probabilities")
        table[..., -1] = np.maximum(1 - table[..., :-1].sum(axis=-1), 0)
        shape = _shape(size, n, table[..., 0])
        trials, table = np.broadcast_to(n, shape), np.broadcast_to(table, (*shape, table.shape[-1]))
        counts = np.zeros(table.shape, dtype=np.int64)
        for index in np.ndindex(shape):
            np.add.at(counts[index], self._pick(table.shape[-1], _normalised(table[index]), trials[index]), 1)
        return counts

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        items = np.asarray(a)
        count = items.shape[axis] if items.ndim else int(items)
        weights = None if p is None else self._real(p)
        if count <= 0:
            raise ValueError("a cannot be empty")
        if weights is not None:
            slack = math.sqrt(np.finfo(np.result_type(np.asarray(p), np.float32)).eps)
            if np.shape(weights) != (count,) or not (weights.min() >= 0 and abs(weights.sum() - 1) <= slack):
                raise ValueError(f"p must hold {count} probabilities that sum to 1: {p}")
        if replace or size is None:
            picks = self._pick(count, () if weights is None else _normalised(weights), size)
        elif shuffle and count <= _MOST_TRIALS:
            picks = self._order(count, math.prod(_shape(size)), weights).reshape(size)
        else:
            _refuse("choice in this form")
        return items.take(picks, axis) if items.ndim else picks

    def permutation(self, x: Any, axis: int = 0) -> Any:
        items = np.arange(x) if np.ndim(x) == 0 else np.asarray(x)
        return items.take(self._order(items.shape[axis], items.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            x[...] = self.permutation(x, axis)
        else:
            x[:] = [x[index] for index in self._order(len(x), len(x))]

    @property
    def bit_generator(self) -> Any:
        _refuse("bit_generator")

    def __reduce__(self) -> NoReturn:
        raise Obstacle("the step copies its generator, and the copy cannot be scripted")


def _shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    if size is None:
        return np.broadcast_shapes(*map(np.shape, parameters))
    return (int(size),) if isinstance(size, int | np.integer) else tuple(size)


def _normalised(weights: Any) -> tuple[float, ...]:
    return tuple((weights / weights.sum()).tolist())


def _binomial_weights(n: int, p: float) -> tuple[float, ...]:
    if not 0 <= p <= 1 or n < 0:
        raise ValueError("n < 0, p < 0, p > 1 or p is NaN")
    if n == 1:
        return (1 - p, p)
    if n > _MOST_TRIALS:
        _refuse(f"binomial with more than {_MOST_TRIALS:,} trials")
    k = np.arange(n + 1)
    log_weights = special.xlogy(k, p) + special.xlog1py(n - k, -p) - special.betaln(k + 1, n - k + 1)
    return _normalised(special.softmax(log_weights))


def _refuse(method: str, /, *arguments: Any, **options: Any) -> NoReturn:
    raise Obstacle(f"the step uses rng.{method}, which cannot be scripted")


for _name in dir(np.random.Generator):
    if not _name.startswith("_") and _name not in vars(ScriptedGenerator):
        setattr(ScriptedGenerator, _name, staticmethod(partial(_refuse, _name)))
