"""A numpy Generator that reads its values from a tape.

It passes through `default_rng` and scipy unchanged, so an unmodified step becomes a function of its state
and the tape.
"""

# One signature stands for each of numpy's overloads.
# mypy: disable-error-code="override"

import contextlib
import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, NoReturn

import numpy as np
from scipy import special

from verify.exact.precision import is_single
from verify.exact.scripting import laws
from verify.exact.scripting.tape import Key, Tape
from verify.exact.scripting.tracing import apply, traced_array
from verify.exact.verdicts import Obstacle, OwnBits, own_generator

_MOST_TRIALS = 100_000  # more options than this could not all be run


class ScriptedGenerator(np.random.Generator):
    """What `Tape.play` hands to a step. Methods that are not written here refuse.

    Each call goes to a real generator first, which raises for bad arguments and shows the type of the result.
    """

    tape: Tape

    def __init__(self) -> None:
        super().__init__(OwnBits(0))
        self._numpy = own_generator(0)

    def __str__(self) -> str:
        return "Generator(PCG64)"

    def _fill(self, kind: object, draw: Callable[..., Any], size: Any, *parameters: Any) -> Any:
        """Call `draw(key, *parameters)` for each element of the result, broadcasting as numpy does."""
        if size is None and all(isinstance(value, int | float | np.generic) for value in parameters):
            return draw(self.tape.keys(1, kind)[0], *parameters)
        full = shape = _shape(size, *parameters)
        columns = [np.full(shape, value) for value in parameters]
        if self.tape.width and self.tape.width in shape:
            axis = shape.index(self.tape.width)
            columns = [column.take([0], axis) for column in columns]
            shape = (*shape[:axis], 1, *shape[axis + 1 :])
        keys = self.tape.keys(math.prod(shape), kind)
        items = list(map(draw, keys, *(column.ravel().tolist() for column in columns)))
        values = traced_array(items, shape)
        return values if shape == full else np.broadcast_to(values, full, subok=True).copy()

    def _continuous(
        self, law: laws.StandardLaw, size: Any, *parameters: Any, dtype: Any = None, out: Any = None
    ) -> Any:
        def draw(key: Key, *given: float) -> Any:
            if not all(value > 0 for value in given):
                return sum(given) * 0.0  # a shape of 0 gives 0, and one of NaN gives NaN
            value = self.tape.draw(key, law, given)
            return apply(_float32, value) if is_float32 else value

        is_float32 = dtype is not None and np.dtype(dtype) == np.float32
        self.tape.trace.single_precision |= is_float32
        values = self._fill(law, draw, size if out is None else out.shape, *parameters)
        if out is not None:
            out[...] = values
        return values if out is None else out

    def _scaled(self, law: laws.StandardLaw, loc: Any, scale: Any, size: Any, *parameters: Any) -> Any:
        loc, scale = self._real(loc), self._real(scale)
        if size is None and not (isinstance(loc, float) and isinstance(scale, float)):
            size = _shape(None, loc, scale, *parameters)
        return loc + scale * self._continuous(law, size, *parameters)

    def _real(self, value: Any) -> Any:
        if isinstance(value, int | float):
            return float(value)
        array = np.asarray(value, float)
        return array if array.ndim else float(array)

    def _chances(self, value: Any) -> Any:
        chances = self._real(value)
        self.tape.trace.single_precision |= is_single(chances)
        return chances

    def _pick(self, count: int, weights: tuple[float, ...] = (), size: Any = None) -> Any:
        picks = self._fill("pick", lambda key: self.tape.choose(key, count, weights), size)
        return picks if size is None else picks.astype(np.int64)

    def _order(self, count: int, length: int, weights: Any = None) -> Any:
        """`length` of the first `count` integers, drawn one by one without replacement."""
        left = list(range(count))
        order = [
            left.pop(self._pick(len(left), () if weights is None else _normalised(weights[left])))
            for _ in range(length)
        ]
        return np.array(order, dtype=np.int64)

    def random(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return self._continuous(laws.UNIFORM, size, dtype=dtype, out=out)

    def standard_normal(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return self._continuous(laws.NORMAL, size, dtype=dtype, out=out)

    def standard_exponential(
        self, size: Any = None, dtype: Any = None, method: str = "zig", out: Any = None
    ) -> Any:
        return self._continuous(laws.EXPONENTIAL, size, dtype=dtype, out=out)

    def standard_gamma(self, shape: Any, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return self._continuous(laws.GAMMA, size, self._real(shape), dtype=dtype, out=out)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return self._continuous(laws.STUDENT, size, self._real(df))

    def standard_cauchy(self, size: Any = None) -> Any:
        return self._continuous(laws.STUDENT, size, 1.0)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return self._continuous(laws.BETA, size, self._real(a), self._real(b))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(laws.UNIFORM, low, self._real(high) - self._real(low), size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(laws.NORMAL, loc, scale, size)

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None, *others: Any, **options: Any) -> Any:
        matrix = self._real(cov)
        # The law is the same with any factor, and numpy's SVD loses accuracy on unlike scales.
        if np.allclose(matrix, matrix.T, atol=0):
            with contextlib.suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(matrix)
                return self._real(mean) + self.standard_normal((*_shape(size), len(mean))) @ factor.T
        return super().multivariate_normal(mean, cov, size, *others, **options)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(laws.LAPLACE, loc, scale, size)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(laws.LOGISTIC, loc, scale, size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(laws.EXPONENTIAL, 0.0, scale, size)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scaled(laws.GAMMA, 0.0, scale, size, self._real(shape))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self._scaled(laws.GAMMA, 0.0, 2.0, size, self._real(df) / 2)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self._scaled(laws.NORMAL, mean, sigma, size))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
    ) -> Any:
        def draw(key: Key, low: int, high: int) -> int:
            return int(low) + int(self.tape.choose(key, int(high) - int(low) + bool(endpoint)))

        return self._fill("integers", draw, size, *((0, low) if high is None else (low, high)))

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        def draw(key: Key, n: int, p: float) -> float:
            return self.tape.choose(key, int(n) + 1, _binomial_weights(int(n), p))

        return self._fill("binomial", draw, size, n, self._chances(p))

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        table = np.array(self._chances(pvals))
        table[..., -1] = np.maximum(1 - table[..., :-1].sum(axis=-1), 0)
        shape = _shape(size, n, table[..., 0])
        trials, table = (
            np.broadcast_to(n, shape).astype(int),
            np.broadcast_to(table, (*shape, table.shape[-1])),
        )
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
        weights = None if p is None else self._chances(p)
        if replace or size is None:
            picks = self._pick(count, () if weights is None else _normalised(weights), size)
        elif shuffle and count <= _MOST_TRIALS:
            picks = self._order(count, math.prod(_shape(size)), weights).reshape(size)
        else:
            _refuse("choice in this form")
        return items.take(picks, axis) if items.ndim else picks

    def permutation(self, x: Any, axis: int = 0) -> Any:
        items, axis = (np.arange(x), 0) if np.ndim(x) == 0 else (np.asarray(x), axis)
        return items.take(self._order(items.shape[axis], items.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, np.ndarray):
            self._numpy.shuffle(x.copy(), axis)
            x[...] = self.permutation(x, axis)
            return
        stand_in: Any = [None] * len(x) if hasattr(x, "__setitem__") else x
        self._numpy.shuffle(stand_in, axis)
        for place, item in enumerate([x[index] for index in self._order(len(x), len(x))]):
            x[place] = item

    @property
    def bit_generator(self) -> Any:
        _refuse("bit_generator")

    def __reduce__(self) -> NoReturn:
        raise Obstacle("the step copies its generator, and the copy cannot be scripted")


def _shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    if size is None:
        return np.broadcast_shapes(*map(np.shape, parameters))
    return (int(size),) if isinstance(size, int | np.integer) else tuple(size)


def _float32(value: float) -> np.float32:
    """Rounded downwards, as numpy does, so that a uniform stays below 1."""
    single = np.float32(value)
    return np.nextafter(single, np.float32(-np.inf)) if float(single) > value else single


def _normalised(weights: Any) -> tuple[float, ...]:
    return tuple((weights / weights.sum()).tolist())


def _binomial_weights(n: int, p: float) -> tuple[float, ...]:
    if n == 1:
        return (1 - p, p)
    if n > _MOST_TRIALS:
        _refuse(f"binomial with more than {_MOST_TRIALS:,} trials")
    k = np.arange(n + 1)
    log_weights = special.xlogy(k, p) + special.xlog1py(n - k, -p) - special.betaln(k + 1, n - k + 1)
    return _normalised(special.softmax(log_weights))


def _refuse(method: str, /, *arguments: Any, **options: Any) -> NoReturn:
    raise Obstacle(f"the step uses rng.{method}, which cannot be scripted")


def _like_numpy(method: Callable[..., Any]) -> Callable[..., Any]:
    name = method.__name__

    @wraps(method)
    def checked(self: ScriptedGenerator, *arguments: Any, **options: Any) -> Any:
        like = getattr(self._numpy, name)(*arguments, **options)
        if isinstance(like, np.ndarray) and not like.size:
            return like
        values = method(self, *arguments, **options)
        if isinstance(like, np.ndarray) and not isinstance(values, np.ndarray):
            values = traced_array([values], ()) if like.dtype != object else np.array(values, object)
        if isinstance(like, np.ndarray):
            return values if values.dtype == object else values.astype(like.dtype, copy=False)
        if isinstance(values, np.ndarray) and not values.ndim:
            values = values[()]
        if type(like) is float:
            return apply(float, values)
        return type(like)(values) if name in ("integers", "binomial") else values

    return checked


# The real generator must not shuffle the user's own list, so `shuffle` checks its arguments for itself.
for _name in {name for name in dir(np.random.Generator) if name[0] != "_"} - {"bit_generator", "shuffle"}:
    _own = vars(ScriptedGenerator).get(_name)
    setattr(ScriptedGenerator, _name, _like_numpy(_own) if _own else staticmethod(partial(_refuse, _name)))
