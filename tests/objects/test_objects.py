"""States that are not arrays, and `features=`."""

import enum
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import stats

import verify
from tests.objects import samplers as s
from tests.statistical.helpers import failure, failures
from verify import Target, per_chain, per_draw


@dataclass(frozen=True)
class Card:
    suit: str
    rank: int


@dataclass
class Walker:
    position: float


def redrawn(draw):
    return lambda rng, x: draw(rng) if rng.random() < 0.5 else x


def twins(draw, fault):
    return draw, partial(draw, **fault), redrawn(draw), redrawn(partial(draw, **fault))


def word(rng, same=0.25):
    letters = [rng.integers(4)]
    while len(letters) < 10:
        letters.append(letters[-1] if rng.random() < same else (letters[-1] + rng.integers(1, 4)) % 4)
    return "".join("ACGT"[letter] for letter in letters)


def subset(rng, last=0.3):
    return {name for name in "abcdefgh" if rng.random() < (last if name == "h" else 0.3)}


def toggle(rng, names, last=0.3):
    name = "abcdefgh"[rng.integers(8)]
    (names.add if rng.random() < (last if name == "h" else 0.3) else names.discard)(name)


def shuffle(rng, is_naive=False):
    items = list(range(5))
    for i in range(5):
        j = rng.integers(0 if is_naive else i, 5)
        items[i], items[j] = items[j], items[i]
    return tuple(items)


def card(rng, ranks=13):
    return Card("CDHS"[rng.integers(4)], int(rng.integers(ranks)))


def components(rng, scale=1.0):
    return {"means": rng.normal(0, [1, scale], (rng.integers(1, 5), 2)), "noise": rng.gamma(2)}


@dataclass(frozen=True)
class Reading:
    unit: str
    value: float


def reading(rng, scale=1.0):
    return Reading("mK"[rng.integers(2)], scale * rng.normal())


def coefficients(rng, way=1):
    return rng.normal(0, 1 / np.arange(1, rng.integers(2, 6))[::way])


def recount(rng, counts, first=1 / 3):
    """It leaves counts of 0 behind."""
    counts[sorted(counts.elements())[rng.integers(3)]] -= 1
    counts["abc"[rng.choice(3, p=[first, 2 / 3 - first, 1 / 3])]] += 1


def counter(rng, first=1 / 3):
    return Counter("abc"[index] for index in rng.choice(3, 3, p=[first, 2 / 3 - first, 1 / 3]))


# A draw and its faulty twin, then a reversible step and its faulty twin.
CASES = {
    "trees": (
        s.uniform_tree,
        partial(s.uniform_tree, at_leaves_only=True),
        s.regraft,
        partial(s.regraft, at_leaves_only=True),
    ),
    "partitions": (s.restaurant, partial(s.restaurant, extra=0.5), s.reseat, partial(s.reseat, extra=1)),
    "strings": twins(word, {"same": 0.32}),
    "sets, changed in place": (subset, partial(subset, last=0.45), toggle, partial(toggle, last=0.6)),
    "tuples": twins(shuffle, {"is_naive": True}),
    "dataclasses": twins(card, {"ranks": 12}),
    "varying lengths": (
        s.points,
        lambda rng: 1.2 * s.points(rng),
        s.birth_or_death,
        partial(s.birth_or_death, miscount=1),
    ),
    "bytes": twins(lambda rng, rate=5: rng.bytes(rng.poisson(rate)), {"rate": 4.5}),
    "records with a float": twins(reading, {"scale": 1.2}),
    "varying lengths, in order": twins(coefficients, {"way": -1}),
    "counters": (counter, partial(counter, first=0.4), recount, partial(recount, first=0.45)),
    "dicts of tables": twins(components, {"scale": 1.2}),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("check", [verify.distribution, verify.invariance, verify.detailed_balance])
def test_a_fault_fails_and_its_twin_passes(name, check):
    right, wrong = (
        map(per_draw, CASES[name][:2]) if check is verify.distribution else map(per_chain, CASES[name][2:])
    )
    target = Target(per_draw(CASES[name][0]))
    assert check(right, target, seed=1, draws=1000).passed
    hint = failure(check, wrong, target).hint
    assert "variance" not in hint or (check is verify.distribution and "lengths" in name) or "tables" in name


@pytest.mark.parametrize("check", [verify.distribution, verify.invariance, verify.detailed_balance])
def test_calibration(check):
    def letters(rng, n):
        return list(rng.choice(["a", "bb", "cab", "d"], n, p=[0.5, 0.3, 0.15, 0.05]))

    code = letters if check is verify.distribution else lambda rng, x: letters(rng, len(x))
    assert failures(check, code, Target(letters), alpha=0.05, draws=400, runs=20) <= 3


def test_a_failure_names_the_state():
    def pets(chances):
        return lambda rng, n: rng.choice(["cat", "dog", "eel", "fox"], n, p=chances)

    result = failure(verify.distribution, pets([0.3, 0.3, 0.1, 0.3]), Target(pets([0.25] * 4)))
    assert "The state 'eel' is too rare" in str(result)


def test_collisions_show_among_very_many_states():
    few = [word(np.random.default_rng(seed)) for seed in range(3000)]
    failure(verify.distribution, per_draw(lambda rng: few[rng.integers(3000)]), Target(per_draw(word)))


def test_a_state_outside_the_support_is_printed_as_it_is():
    target = Target(
        per_draw(s.restaurant), per_chain(lambda p: 0.0 if sum(map(len, p)) == s.ITEMS else -np.inf)
    )
    result = failure(verify.invariance, per_chain(lambda rng, p: p - {min(p, key=min)}), target)
    assert "outside the support" in result.summary
    assert "reached from frozenset({frozenset({" in result.details[1]


def test_mixing():
    target = Target(per_draw(s.restaurant), per_chain(s.ewens_log_density))
    assert verify.mixing(per_chain(s.reseat), target, steps=30, seed=1, draws=6000).passed
    failure(verify.mixing, per_chain(s.reseat), target, steps=2)


@pytest.mark.parametrize("log_likelihood", [None, per_chain(s.log_likelihood)])
def test_posterior(log_likelihood):
    model = {
        "prior": per_draw(s.points),
        "simulate": per_chain(s.counts_near_zero),
        "log_likelihood": log_likelihood,
    }
    assert verify.posterior(per_chain(s.birth_or_death), **model, seed=1, draws=2000).passed
    assert (
        "birth and death"
        in failure(verify.posterior, per_chain(partial(s.birth_or_death, miscount=1)), **model).hint
    )
    failure(verify.posterior, per_chain(lambda rng, x, counts: s.birth_or_death(rng, x)), **model)


def test_data_may_vary_in_length():
    def step(rng, rate, events, prior_shape=3):
        return rng.gamma(prior_shape + len(events), 1 / 2)

    model = {
        "prior": per_draw(lambda rng: rng.gamma(3)),
        "simulate": per_chain(lambda rng, rate: rng.random(rng.poisson(rate))),
    }
    assert verify.posterior(per_chain(step), **model, seed=1, draws=2000).passed
    failure(verify.posterior, per_chain(partial(step, prior_shape=2.5)), **model)


def test_an_entry_that_never_moves_is_undecided_unless_it_is_left_out():
    def step(rng, theta, data):
        return theta | {"means": components(rng)["means"]}

    model = {
        "prior": per_draw(components),
        "simulate": lambda rng, theta: rng.random(len(theta)),
        "draws": 200,
    }
    with pytest.raises(verify.Undecided, match=r"never moves theta\['noise'\]"):
        verify.posterior(per_chain(step), **model, seed=1)
    assert verify.posterior(per_chain(step), **model, updates=["means"], seed=1).passed


def test_features_stand_in_for_arbitrary_labels():
    target = Target(per_draw(s.restaurant_labels))
    assert "features=" in failure(verify.invariance, per_chain(s.relabel), target).hint
    assert verify.invariance(per_chain(s.relabel), target, features=s.together, seed=1, draws=2000).passed
    result = failure(verify.invariance, per_chain(partial(s.relabel, extra=2)), target, features=s.together)
    assert "features=" not in result.hint


def test_other_objects_need_features():
    def step(rng, walker, noise=0.8):
        walker.position = 0.6 * walker.position + noise * rng.normal()
        return walker

    target, features = Target(per_draw(lambda rng: Walker(rng.normal()))), lambda w: {"place": w.position}
    with pytest.raises(verify.UsageError, match=r"Walker objects.*features=lambda"):
        verify.invariance(per_chain(step), target)
    assert verify.invariance(per_chain(step), target, features=features, seed=1, draws=1000).passed
    result = failure(verify.invariance, per_chain(partial(step, noise=1)), target, features=features)
    assert result.details[0].startswith("place is spread too widely")


def test_an_object_that_stands_in_many_rows_is_not_shared():
    pool = [{"a"}, {"b"}]

    def swap(rng, batch):
        for names in batch:
            names ^= {"a", "b"}
        return batch

    target = Target(lambda rng, n: [pool[index] for index in rng.integers(2, size=n)])
    assert verify.detailed_balance(swap, target, seed=1, draws=1000).passed
    assert pool == [{"a"}, {"b"}]


def test_features_serve_a_density():
    density, size = verify.Density(lambda x: -(x * x).sum(axis=1) / 2, start=np.zeros(2)), np.linalg.norm
    for check, code in [
        (verify.invariance, lambda scale: lambda rng, x: rng.normal(0.6 * x, 0.8 * scale)),
        (verify.distribution, lambda scale: lambda rng, n: rng.normal(0, scale, (n, 2))),
    ]:
        assert check(code(1), density, features=size, seed=1, draws=2000).passed
        failure(check, code(1.2), density, features=size)


def test_numbers_drawn_one_at_a_time_are_numbers():
    drawn = []
    old = Target(per_draw(lambda rng: drawn.append(1) or rng.gamma(3)))
    assert verify.distribution(
        lambda rng, n: rng.gamma(3, size=n), old, seed=1, draws=4000
    ).draws + 1300 > len(drawn)
    assert verify.distribution(per_draw(lambda rng: rng.gamma(3)), stats.gamma(3), seed=1, draws=2000).passed
    failure(verify.distribution, per_draw(lambda rng: rng.gamma(3.3)), stats.gamma(3))


@pytest.mark.parametrize(
    ("step", "draw", "options", "said"),
    [
        (per_chain(lambda rng, x: None), word, {}, "returned None"),
        (lambda rng, x: x[1:], word, {}, "one for each"),
        (per_chain(lambda rng, x: x["noise"]), components, {}, "not of the kind"),
        (per_chain(s.birth_or_death), s.points, {"features": lambda x: x}, "differ in shape"),
        (per_chain(lambda rng, x: sorted(x)), subset, {}, "is a list"),
        (per_chain(s.birth_or_death), s.points, {"features": 3}, "not a function"),
        (verify.ensemble(lambda rng, x: x, walkers=2), word, {}, "ensemble moves arrays"),
        (per_chain(lambda rng, x: x), lambda rng: [[1], [2, 3]], {}, "features="),
    ],
)
def test_misuse(step, draw, options, said):
    with pytest.raises(verify.UsageError, match=said):
        verify.invariance(step, Target(per_draw(draw)), seed=1, **options)


def test_a_step_that_the_features_cannot_see_is_undecided():
    with pytest.raises(verify.Undecided, match="never changes the features"):
        verify.invariance(
            per_chain(lambda rng, x: x[::-1]),
            Target(per_draw(word)),
            features=lambda x: x.count("A"),
            seed=1,
            draws=50,
        )


def test_a_seed_replays_under_any_salt_of_string_hashes(monkeypatch):
    code = (
        "import verify, tests.objects.test_objects as t; "
        "print(verify.invariance(verify.per_chain(t.toggle), verify.Target(verify.per_draw(t.subset)), "
        "seed=1, draws=500).evidence)"
    )
    outputs = set()
    for salt in "12":
        monkeypatch.setenv("PYTHONHASHSEED", salt)
        outputs.add(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert len(outputs) == 1


def test_an_old_sampler_is_drawn_little_more_than_the_new():
    sizes = []
    old = Target(lambda rng, n: sizes.append(n) or rng.normal(size=(n, 2)))
    result = verify.distribution(lambda rng, n: rng.normal(size=(n, 2)), old, seed=1, draws=1000)
    assert sum(sizes) < result.draws + 800
    failure(verify.distribution, lambda rng, n: rng.normal(0, 1.3, (n, 2)), old, draws=1000)


@pytest.mark.parametrize(
    "outcomes", [[*enum.IntEnum("Level", "LOW HIGH RARE")], [2**70, 2**70 + 1, 0], [1, 2, None]]
)
def test_outcomes_that_look_like_numbers(outcomes):
    def redraw(first):
        return per_chain(lambda rng, x: outcomes[np.searchsorted([first, 0.999], rng.random())])

    law = dict(zip(outcomes, [0.5, 0.499, 0.001], strict=True))
    assert verify.invariance(redraw(0.5), law, seed=1, draws=3000).passed
    failure(verify.invariance, redraw(0.6), law)


def test_mixing_names_a_letter_that_is_never_updated():
    def step(rng, x):
        return word(rng)[:-1] + x[-1]

    assert (
        "item 9 of x" in failure(verify.mixing, per_chain(step), Target(per_draw(word)), steps=1).details[0]
    )
