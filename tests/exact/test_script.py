"""The scripted generator beside numpy's."""

import copy
import re
from collections import deque
from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from verify.exact.scripting.generator import ScriptedGenerator
from verify.exact.scripting.tape import Fork, Tape


def _arrays(elements):
    return (
        elements
        | st.lists(elements, max_size=3)
        | elements.map(np.array)
        | elements.map(lambda one: [[one]] * 2)
    )


def _call(name, *arguments, **options):
    return st.tuples(
        name if isinstance(name, st.SearchStrategy) else st.just(name),
        st.tuples(*arguments),
        st.fixed_dictionaries({}, optional=options),
    )


def _names(names):
    return st.sampled_from(names.split())


REALS = _arrays(st.sampled_from([0, 1, 0.0, 0.3, 2.5, -1.0, np.nan, np.float32(0.7)]))
COUNTS = _arrays(st.integers(-1, 4))
SIZES = st.sampled_from([None, 0, 1, 2, 3, (), (2, 1), [2, 3], (0, 2), -1, 1.5, np.int64(2)])
ITEMS = st.integers(-1, 3) | st.sampled_from(
    [
        [],
        [5, 6, 7],
        ("a", "bc"),
        "abc",
        range(3),
        deque([1, 2, 3]),
        [None, {}],
        [[1, 2], [3, 4]],
        np.eye(2, 3),
    ]
)
CHANCES = st.sampled_from(
    [[1], [0.5, 0.5], [0.2, 0, 0.8], [0.5, 0.6], [-1, 2], np.float32([0.1, 0.2, 0.7]), []]
)
AXES = st.integers(-1, 1)
CALLS = st.one_of(
    _call(
        _names("random standard_normal standard_exponential"),
        size=SIZES,
        dtype=st.sampled_from(["f4", float, int]),
    ),
    _call("standard_cauchy", size=SIZES),
    _call(_names("standard_gamma standard_t chisquare exponential gamma"), REALS, size=SIZES),
    _call(_names("uniform normal lognormal laplace logistic gamma beta"), REALS, REALS, size=SIZES),
    _call(
        "integers",
        COUNTS,
        high=COUNTS,
        size=SIZES,
        endpoint=st.booleans(),
        dtype=st.sampled_from([int, bool, "u1", float]),
    ),
    _call("binomial", COUNTS, REALS, size=SIZES),
    _call("multinomial", COUNTS, CHANCES, size=SIZES),
    _call("choice", ITEMS, size=SIZES, replace=st.booleans(), p=CHANCES, axis=AXES),
    _call(_names("permutation shuffle"), ITEMS, axis=AXES),
    _call(
        "multivariate_normal",
        st.sampled_from([[0], [0, 1]]),
        st.sampled_from([[[2]], np.eye(2), np.ones((2, 2))]),
        size=SIZES,
    ),
)


def _play(step, rng):
    tape = Tape({}, partial(Fork.at_random, rng=rng, is_weighted=True), traced=False)
    return tape.play(lambda rng, state: step(rng), ScriptedGenerator(), None)


def _conduct(name, arguments, options, rng):
    """All that does not vary from one seed to the next."""
    arguments = copy.deepcopy(arguments)
    try:
        result = getattr(rng, name)(*arguments, **options)
    except Exception as error:
        return type(error), str(error)
    if name == "shuffle":
        return result, sorted(map(repr, np.ravel(arguments[0])))
    if name == "choice" and not isinstance(result, np.ndarray | np.generic | int):
        return "an object"
    array = np.asarray(result)
    is_real = array.dtype.kind == "f" and name != "choice"
    return (
        type(result),
        array.shape,
        array.dtype.str[: 2 if array.dtype.kind == "U" else 3],
        is_real and np.isnan(array).tolist(),
    )


@settings(max_examples=500, derandomize=True, deadline=None)
@given(CALLS)
@example(("shuffle", (deque([1, 2, 3]),), {}))
@example(("gamma", (0,), {}))
@example(("choice", ([],), {"size": 0}))
@example(("integers", (3,), {"dtype": int}))
def test_errors_types_and_shapes_are_those_of_numpy(call):
    conduct = partial(_conduct, *call)
    assert _play(conduct, np.random.default_rng(0)) == conduct(np.random.default_rng(0))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.gamma([0, 0.4], 2)[1],
        lambda rng: rng.gamma([0, 0.4], 2)[0],
        lambda rng: rng.chisquare(3),
        lambda rng: rng.beta(0.5, 3),
        lambda rng: rng.standard_t(2),
        lambda rng: rng.standard_cauchy(),
        lambda rng: rng.laplace(1, 2),
        lambda rng: rng.logistic(1, 2),
        lambda rng: rng.lognormal(1, 2),
        lambda rng: rng.exponential(3),
        lambda rng: rng.multivariate_normal([1, 2], [[2, 1], [1, 3]]).sum(),
        lambda rng: rng.choice(3, 2, replace=False, p=[0.7, 0.2, 0.1]) @ [1, 3],
    ],
)
def test_laws_are_those_of_numpy(draw):
    rng = np.random.default_rng(0)
    scripted, real = [_play(draw, rng) for _ in range(400)], [draw(rng) for _ in range(2_000)]
    assert stats.ks_2samp(scripted, real, method="asymp").pvalue > 1e-4


def test_it_prints_as_numpy_does():
    for show in (repr, str):
        texts = {re.sub("0x.*", "", show(rng)) for rng in (ScriptedGenerator(), np.random.default_rng(0))}
        assert len(texts) == 1
