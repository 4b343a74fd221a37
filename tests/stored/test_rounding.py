"""Decimal rounding is no fault, and hides none that it leaves visible."""

import numpy as np
import pytest
from scipy import stats

import verify
from tests.stored.support import outcome, printed
from verify.core.decimals import Grid

GAMMA, ROWS = stats.gamma(3), 20_000
DENSITY = verify.Density(lambda x: 2 * np.log(x) - x)


@pytest.mark.parametrize("form", ["%.4f", "%.0f", "%g", "%.2g", "%.3e", "%.12g"])
def test_the_grid_rounds_as_printf_does(rng, form):
    x = rng.normal(size=500) * 10.0 ** rng.integers(-9, 9, 500)
    text = np.char.mod(form, x)
    grid = Grid.of_text(text).fitted(text.astype(float))
    np.testing.assert_allclose(grid.round(x), text.astype(float), rtol=1e-15)


@pytest.mark.parametrize("form", ["%g", "%.4f", "%.17g", "%e", "%.0f", "%.1f", "%.2g"])
def test_a_fault_beside_its_twin(rng, tmp_path, form):
    x = rng.gamma(3, size=ROWS)
    right, wrong = printed(tmp_path / "right", x, form), printed(tmp_path / "wrong", 1.15 * x, form)
    other = printed(tmp_path / "other", rng.gamma(3, size=ROWS), "%.2f")
    for law in (GAMMA, verify.Target(lambda rng, n: rng.gamma(3, size=n)), other):
        assert outcome(right, law).passed
        assert outcome(wrong, law).verdict == "failed"


@pytest.mark.parametrize("form", ["%g", "%.1f"])
def test_against_a_density(rng, tmp_path, form):
    x = rng.gamma(3, size=ROWS)
    assert outcome(printed(tmp_path / "x", x, form), DENSITY).passed
    assert outcome(printed(tmp_path / "x", 1.2 * x, form), DENSITY).verdict == "failed"


def test_a_density_on_a_space(rng, tmp_path):
    density = verify.Density(lambda x: np.log(x) @ [1, 2, 0], space="simplex")
    right, wrong = rng.dirichlet([2, 3, 1], ROWS), rng.dirichlet([2, 4, 1], ROWS)
    assert outcome(printed(tmp_path / "x", right, "%g"), density).passed
    assert outcome(printed(tmp_path / "x", wrong, "%g"), density).verdict == "failed"
    assert outcome(printed(tmp_path / "x", right, "%.2f"), density).verdict == "undecided"


def test_a_density_with_a_pole_in_a_cell_blames_no_sampler(rng):
    density = verify.Density(lambda x: np.where(x > 0, -0.7 * np.log(x) - x, -np.inf))
    assert outcome(rng.gamma(0.3, size=50_000), density, digits=3).verdict != "failed"


@pytest.mark.parametrize(
    ("law", "form"),
    [
        (stats.gamma(0.03), "%.3f"),
        (stats.gamma(0.003), "%g"),
        (stats.beta(0.1, 0.1), "%g"),
        (stats.uniform(0.12344, 0.87), "%.2f"),
        (stats.norm(-1, 0.01), "%.3g"),
        (stats.vonmises(1), "%.2f"),
        (stats.poisson(3), "%d"),
        (stats.poisson(1e7), "%g"),
        (stats.randint(0, 2**62), "%d"),
        (stats.rv_discrete(values=([0, 1 / 3, 1], [0.5, 0.001, 0.499])), "%g"),
        (stats.dirichlet([0.3, 1, 2]), "%.3f"),
    ],
)
def test_edges_ties_and_discrete_laws(rng, tmp_path, law, form):
    x = rng.choice(law.xk, ROWS, p=law.pk) if hasattr(law, "xk") else law.rvs(ROWS, random_state=rng)
    assert outcome(printed(tmp_path / "x", x, form), law).passed


@pytest.mark.parametrize("form", ["%s", "%.9g", "%.17g", "%.4f"])
def test_printed_singles(rng, tmp_path, form):
    x = rng.normal(1000, 1, ROWS).astype(np.float32)
    assert outcome(printed(tmp_path / "x", x, form), stats.norm(1000)).passed


def test_the_text_says_what_is_rounding(rng, tmp_path):
    x = rng.gamma(3, size=ROWS).round(1)
    assert outcome(printed(tmp_path / "x", x, "%g"), GAMMA).passed
    result = outcome(printed(tmp_path / "x", x, "%.4f"), GAMMA)
    assert result.verdict == "failed"
    assert "digits=1" in result.hint
    assert outcome(tmp_path / "x", GAMMA, digits=1).passed


def test_one_cell_outside_the_support_fails(rng, tmp_path):
    x = np.r_[rng.exponential(size=2000), -0.01]
    assert "support" in outcome(printed(tmp_path / "x", x, "%.2f"), stats.expon()).summary


@pytest.mark.parametrize(("form", "count"), [("%.3f", 3), ("%.3g", 3), ("%.0f", 0), ("%.2e", 3)])
def test_digits(rng, form, count):
    def sample(rng, n, scale=1):
        return np.char.mod(form, rng.gamma(3, scale, n)).astype(float)

    for draws in (sample, sample(rng, 10_000)):
        assert f"digits={count}" in outcome(draws, GAMMA, draws=10_000).hint
        for digits in (form, count):
            assert outcome(draws, GAMMA, digits=digits, draws=10_000).passed
    wrong = outcome(lambda rng, n: sample(rng, n, 1.1), GAMMA, digits=count)
    assert wrong.verdict == "failed"
    assert "digits=" not in wrong.hint + outcome(rng.gamma(4, size=2000), GAMMA).hint


@pytest.mark.parametrize("digits", [-1, 2.5, True, "four", "%s"])
def test_bad_digits(rng, digits):
    with pytest.raises(verify.UsageError, match="not a precision"):
        outcome(rng.gamma(3, size=100), GAMMA, digits=digits)


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.uniform(0, 0.75, n),
        lambda rng, n: rng.integers(0, 9, n) / 4,
    ],
    ids=["smooth", "an end halfway", "atoms halfway"],
)
def test_rounding_twice(rng, sample, tmp_path):
    coarse, fine = (printed(tmp_path / form, sample(rng, 100_000), form) for form in ("%.1f", "%.2f"))
    assert outcome(coarse, fine).passed


def test_rounding_that_hides_the_law_is_undecided(rng, tmp_path):
    path = printed(tmp_path / "x", np.zeros(2000), "%d")
    assert outcome(path, stats.norm(0, 0.01)).verdict == "undecided"
    assert outcome(path, stats.norm()).verdict == "failed"


def test_calibration(rng):
    runs = [outcome(rng.gamma(3, size=5000), GAMMA, digits=seed % 3, alpha=0.1) for seed in range(60)]
    assert sum(not run.passed for run in runs) <= 6
