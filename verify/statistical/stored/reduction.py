"""Turns stored or rounded draws into a sampler and a law, and words the result for them."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from verify.core import Array, Batch, Finding, Inconclusive, Result, UsageError, name_of, states
from verify.core.decimals import Grid
from verify.core.precision import ULPS
from verify.densities.density import Density
from verify.statistical.dependence.eprocess import DEPENDENT
from verify.statistical.experiment import Experiment
from verify.statistical.nonfinite import require_finite
from verify.statistical.paired.long_run import MEANINGFUL
from verify.statistical.stored.draws import StoredDraws, columns_of, is_stored, too_few
from verify.statistical.stored.rounding import Dither, coarsened, declared_grid
from verify.targets.laws import as_target, describe, is_univariate
from verify.targets.target import Target
from verify.targets.univariate import as_law

Sampler = Callable[[np.random.Generator, int], Any]
Design = Callable[[Sampler, Any, Grid | None, np.random.Generator, int | None], Experiment]

_FEWEST_ROWS = 16
_TRIAL_ROWS = 256  # of a function or a law, to show its layout and what rounding does to it
_TIE_ROWS = 2**16
_LATTICE = 0.15  # of a cell: one more digit gives steps of a tenth
_HINT_ROWS = 32
_COARSEST = 0.5  # standard deviations by which rounding may move a typical draw
_NOT_FINITE = "NaN.", "an infinite value."
_NOTICED_DIGITS = 12  # with more, rounding is not what failed


class Reduction:
    """`design` builds the experiment on a sampler and a law. Only a binned one is told of a grid."""

    def __init__(self, sample: Any, law: Any, digits: object, design: Design, most_rows: int | None) -> None:
        self._sample = StoredDraws(sample, "the sample") if is_stored(sample) else sample
        self._law = StoredDraws(law, "the reference") if is_stored(law) else law
        self._digits, self._design, self._most_rows = digits, design, most_rows or math.inf
        self.stored = [side for side in (self._sample, self._law) if isinstance(side, StoredDraws)]
        self.names = name_of(self._sample), name_of(self._law) if is_stored(law) else describe(law)
        self._grids: Any = None
        self._columns: tuple[object, ...] = ()
        self._is_too_coarse = self._is_in_pilot = self._has_ties = self._lacks_density = False
        self._is_in_doubt = lambda: False

    def design(self, rng: np.random.Generator, draws: int | None) -> Experiment:
        sample, law = self._sample, self._law
        if not self.stored and self._digits is None:
            return self._design(sample, law, None, rng, draws)
        if self.stored and (rows := min(side.rows for side in self.stored)) < _FEWEST_ROWS:
            raise Inconclusive(too_few(rows))
        examples = self._lay_out(rng)
        if isinstance(law, StoredDraws):
            self._require_reference(law)
        grid = None
        if not any(map(states.has_objects, examples)):
            sample, law, grid = self._with_rounding(rng, examples)
        if not self.stored:
            return self._design(sample, law, grid, rng, draws)
        if isinstance(law, StoredDraws):
            law = Target(self._reference(sample, law))
        self._is_in_pilot = True
        experiment = self._design(sample, law, grid, rng, min(draws or rows, rows))
        self._is_in_pilot = False
        left = min(side.left for side in self.stored)
        if left < _FEWEST_ROWS:
            raise Inconclusive(too_few(rows))
        experiment.end_at(min(draws or left, left))
        return experiment

    def _trial(self, rng: np.random.Generator, sample: Sampler, rows: int) -> Batch:
        """Numbers, or a list that stands for objects."""
        rows = int(min(rows, self._most_rows))
        drawn = sample(rng, rows)
        self._columns = self._columns or columns_of(drawn)
        try:
            return states.as_batch(self._by_name(drawn), rows, "sample")
        except UsageError:
            return [None]

    def _by_name(self, drawn: Any) -> Any:
        is_reordered = hasattr(drawn, "columns") and set(drawn.columns) == set(self._columns)
        return drawn[list(self._columns)] if is_reordered else drawn

    def _lay_out(self, rng: np.random.Generator) -> list[Batch]:
        """Give stored draws the layout of the other side. Returns the draws at hand of each side that has any."""
        sample, law = self._sample, self._law
        trials = [] if isinstance(sample, StoredDraws) else [self._trial(rng, sample, _TRIAL_ROWS)]
        if trials:
            example = trials[0]
        elif isinstance(law, StoredDraws):
            example, self._columns = law.values, law.columns
        elif isinstance(law, Density):
            usual = sample.values if sample.text is None or sample.text.shape[1] > 1 else np.zeros(1)
            example = usual if law.start is None else states.stack([law.start])
            self._columns = columns_of(example)
        else:
            example = np.zeros(1) if is_univariate(law) else self._trial(rng, as_target(law).sample, 2)
        for side in self.stored:
            side.lay_out(example, self._columns)
        return trials + [side.values for side in self.stored]

    def _require_reference(self, law: StoredDraws) -> None:
        if not isinstance(law.values, list):
            states.require_exact_draws(law.values, name_of(law))
        if isinstance(sample := self._sample, StoredDraws) and not isinstance(sample.values, list):
            require_finite(sample.values, "the sampler")  # in rows without a partner too
            first, second = (
                states.coordinates(states.take(side.values, slice(_TRIAL_ROWS))) for side in self.stored
            )
            if (
                first.shape == second.shape
                and np.allclose(first, second, 1e-5, 0)
                and np.unique(first).size > _FEWEST_ROWS
            ):
                raise UsageError("the two sides start with the same draws. Draw them with different seeds.")
        if found := law.dependence():
            raise UsageError(f"{found[0]} They cannot stand for a law. {found[1]}")

    def _reference(self, sample: Sampler, law: StoredDraws) -> Sampler:
        """Under the null both sides have one law, so the pilot comes from the one with more rows to spare."""

        def reference(rng: np.random.Generator, n: int) -> Any:
            has_more = self._is_in_pilot and getattr(self._sample, "left", 0) > law.left
            return (sample if has_more else law)(rng, n)

        return reference

    def _find_grids(self, examples: list[Batch]) -> Any:
        """For each array of a draw, the coarsest rounding of either side."""
        found = [
            side.printed_grid(is_declared=self._digits is not None)
            for side in self.stored
            if side.text is not None
        ]
        if self._digits is not None:
            found.append(states.map_arrays(lambda *draws: declared_grid(self._digits, draws), *examples))
        grids = states.map_arrays(lambda _: Grid(), examples[0])
        for each in found:
            grids = states.map_arrays(Grid.__or__, grids, each)
        return grids if _described(grids) else None

    def _with_rounding(
        self, rng: np.random.Generator, examples: list[Batch]
    ) -> tuple[Sampler, Any, Grid | None]:
        self._grids = grids = self._find_grids(examples)
        is_single = any(side.may_be_single() for side in self.stored)

        def on_grid(rng: np.random.Generator, batch: Batch) -> Batch:
            if grids is not None:
                self._has_ties |= _has_ties(batch, grids, if_apart=True)
                batch = states.map_arrays(lambda x, grid: coarsened(rng, grid, x), batch, grids)
            return states.map_arrays(
                lambda x: x.astype(np.float32) if is_single and x.dtype == float else x, batch
            )

        for side in self.stored:
            side.values = on_grid(rng, side.values)
        sample, law = self._sample, self._law
        if not isinstance(sample, StoredDraws):
            sample = _then(sample, on_grid, self._by_name)
        if grids is None or isinstance(law, StoredDraws):
            return sample, law, None
        if isinstance(law, Density):
            # On a space, a cell is off it, so the density cannot be asked. Across a fine one it is flat.
            log_density = law.log_density if law.space is None else lambda x: np.zeros(states.length(x))
            dither = self._dither(log_density, examples[0])
            if law.space is None or dither.is_fine:
                return _then(sample, dither), law, None
            self._is_in_doubt = lambda: True
            return sample, law, None
        return self._against_exact_draws(rng, sample, examples[0])

    def _dither(self, log_density: Any, example: Batch) -> Dither:
        dither = Dither(log_density, self._grids, states.take(example, slice(_TRIAL_ROWS)))
        self._is_in_doubt = lambda: dither.is_in_doubt
        return dither

    def _against_exact_draws(
        self, rng: np.random.Generator, sample: Sampler, example: Batch
    ) -> tuple[Sampler, Any, Grid | None]:
        """Bins end where cells do. For any other law, the exact draws are rounded alike."""
        law, grids, target = self._law, self._grids, as_target(self._law)

        def laid_out(drawn: Any, n: int) -> Batch:
            batch = states.as_batch(self._by_name(drawn), n, "the target's sample")
            return states.as_batch_like(batch, states.take(example, np.zeros(n, int)), "the target's sample")

        def rounded(batch: Batch) -> Batch:
            self._has_ties |= _has_ties(batch, grids)
            return states.map_arrays(lambda x, grid: grid.round(x), batch, grids)

        exact = laid_out(target.sample(rng, _TRIAL_ROWS), _TRIAL_ROWS)
        before, after = states.coordinates(exact), states.coordinates(rounded(exact))
        errors = abs(after - before)
        self._is_too_coarse = bool(
            (errors.std(axis=1) + errors.mean(axis=1) > _COARSEST * before.std(axis=1))[
                np.ptp(before, axis=1) > 0
            ].any()
        )
        moves = bool((errors > ULPS * states.precision(exact) * abs(before)).any())
        if is_univariate(law):
            numbers, grid = as_law(law), Grid(np.min(grids.decimals), np.min(grids.significant))
            if numbers.is_circular:  # a turn is no whole number of cells
                return _then(sample, self._dither(lambda x: np.log(numbers.density(x)), example)), law, None
            if not numbers.is_discrete:
                return sample, law, grid
            moves |= numbers.values is not None and not grid.holds(numbers.values)
        if not moves:
            return sample, law, None
        self._lacks_density = target.log_density is not None
        # Without its density, which need not be finite at a rounded draw.
        return sample, Target(lambda rng, n: rounded(laid_out(target.sample(rng, n), n))), None

    @np.errstate(all="ignore")
    def review(self, result: Result) -> Result:
        """It may add words or take a verdict back, and never gives one."""
        if self.stored or self._grids is not None:
            result = replace(result, details=(*result.details, *self._notes()))
        is_proved = bool(result.evidence) and result.evidence[-1][1] >= round(-math.log10(result.alpha), 2)
        is_on_sight = result.verdict == "failed" and not is_proved
        sample = self._sample
        if (
            isinstance(sample, StoredDraws)
            and sample.used
            and not is_on_sight
            and (found := sample.dependence())
        ):
            details = found[0], "So this run says nothing about their law."
            if is_proved:
                return replace(result, summary=DEPENDENT, details=details, hint=found[1], figure=None)
            return _undecided(result, Finding("the draws do not seem to be independent.", details, found[1]))
        if not result.passed and not result.summary.endswith(_NOT_FINITE) and self._is_in_doubt():
            hint = "Print more digits, or compare with exact draws: verify.Target(sample)."
            summary = "the draws are too coarsely rounded for this density to judge them."
            return _undecided(result, Finding(summary, (f"It seemed that {result.summary}",), hint))
        if not result.passed and not result.summary.endswith(_NOT_FINITE) and self._has_ties:
            summary = (
                "some values lie halfway between two rounded ones, and programs differ in which they print."
            )
            return _undecided(
                result, Finding(summary, (f"It seemed that {result.summary}",), "Print more digits.")
            )
        if result.passed and self._is_too_coarse:
            summary = "rounding hides most of the law's spread, so the run says little."
            return _undecided(result, Finding(summary, result.details, "Print more digits."))
        if result.passed and self.stored and (result.resolution is None or result.resolution > MEANINGFUL):
            return _undecided(result, too_few(min(side.rows for side in self.stored), *self._notes()))
        return (
            result if result.passed else replace(result, hint=f"{result.hint} {self._digits_hint()}".strip())
        )

    def _notes(self) -> list[str]:
        notes = []
        if self._grids is not None:
            notes.append(f"The draws were read as rounded to {_described(self._grids)}.")
        notes += ["So they were not checked against the support."] * self._lacks_density
        if columns := next((side.columns for side in self.stored if len(side.columns) > 1), None):
            notes.append(f"The columns, in order: {', '.join(map(str, columns))}.")
        for side in self.stored:
            if side.first_line > 1:
                notes.append(f"The numbers in {name_of(side)} start at line {side.first_line:,}.")
            if side.left and not all(each.left for each in self.stored):
                notes.append(
                    f"The last {side.left:,} rows in {name_of(side)} had no partner, and were not compared."
                )
        return notes

    def _digits_hint(self) -> str:
        """For draws that are coarser than was declared or printed."""
        sides = [states.take(side.values, slice(_TRIAL_ROWS)) for side in self.stored if side.rows]
        if not isinstance(self._sample, StoredDraws):
            with suppress(Exception):  # the verdict stands, whatever one more call does
                sides.append(self._trial(np.random.default_rng(0), self._sample, _HINT_ROWS))
        is_continuous = is_univariate(self._law) and not as_law(self._law).is_discrete
        for side in (side for side in sides if not states.has_objects(side)):
            text: Array = np.concatenate(
                [x.ravel()[:_TRIAL_ROWS].astype(str) for _, x in states.arrays(side)]
            )
            if not set(text) & {"True", "False"} and len(set(text)) > 1:
                grid = Grid.of_text(np.char.rstrip(np.char.replace(np.char.add(text, " "), ".0 ", " ")))
                most = 6 if states.precision(side) > 1e-10 else _NOTICED_DIGITS
                if grid.significant <= most and (grid.decimals > 0 or is_continuous):
                    shown = grid.fitted(text.astype(float))
                    if f"rounded to {shown}." not in " ".join(self._notes()):
                        count = shown.significant if shown.significant < np.inf else shown.decimals
                        return f"The values have {shown}. If they were rounded so on purpose, pass digits={count:.0f}."
        return ""


def _has_ties(batch: Batch, grids: Any, *, if_apart: bool = False) -> bool:
    """With `if_apart`, only among so few values that they are not just a finer rounding of a density."""

    def has_ties(x: Array, grid: Grid) -> bool:
        if not grid.is_finite.any() or not grid.has_atom_halfway(x := x[:_TIE_ROWS]):
            return False
        return not if_apart or np.median(np.diff(np.unique(x))) > _LATTICE * np.median(grid.cell(x))

    return any(found for _, found in states.arrays(states.map_arrays(has_ties, batch, grids)))


def _described(grids: Any) -> str:
    """Empty if nothing is rounded."""
    return " or ".join(dict.fromkeys(filter(None, (str(grid) for _, grid in states.arrays(grids)))))


def _then(
    sample: Sampler,
    change: Callable[[np.random.Generator, Batch], Batch],
    read: Callable[[Any], Any] = lambda drawn: drawn,
) -> Sampler:
    def changed(rng: np.random.Generator, n: int) -> Batch:
        __tracebackhide__ = True
        # Rounded draws are no exact function of the recorded ones, which would prolong the run.
        plain = np.random.Generator(rng.bit_generator)
        drawn = sample(plain, n)
        with np.errstate(all="ignore"):
            return change(plain, states.as_batch(read(drawn), n, "sample"))

    vars(changed).update(default_draws=getattr(sample, "default_draws", None))
    return changed


def _undecided(result: Result, finding: Finding) -> Result:
    said = {"summary": finding.summary, "details": finding.details, "hint": finding.hint}
    return replace(result, verdict="undecided", rules_out="", resolution=None, **said)  # type: ignore[arg-type]
