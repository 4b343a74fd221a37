"""Does a step keep the joint law of a model's parameters and data?"""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from verify.adapters import as_fit
from verify.core import Array, Batch, Finding, Inconclusive, Result, UsageError, show, states
from verify.core.arguments import require_function
from verify.core.kernels import Ensemble, Kernel, PerChain, Step
from verify.statistical import driver
from verify.statistical.paired.displacements import Displacements
from verify.statistical.paired.experiment import NullHypothesis
from verify.statistical.paired.kernel_experiment import KernelExperiment
from verify.statistical.paired.long_run import listed
from verify.statistical.paired.observables import Observables, Statistics
from verify.statistical.paired.rounding import collapsed_share
from verify.statistical.paired.transitions import Pairs, Transitions
from verify.statistical.summaries.reader import Features, StateReader
from verify.targets.laws import as_target
from verify.targets.target import Target

_FAILS = "the step does not keep the posterior"
_HINT = (
    "Often caused by: a wrong conjugate update, a rate used as a scale, a dropped prior or likelihood "
    "term, or `prior` and `simulate` that describe another model than the step does."
)
_KEEPS_POSTERIOR = NullHypothesis(
    holds="the step keeps the posterior",
    fails=_FAILS,
    hint=_HINT,
    discrete_hint="Often caused by: a proposal ratio that miscounts the moves from each state, or a dropped "
    "prior or likelihood term.",
    further_fails=_FAILS,
    further_hint=_HINT,
    further_sides=("for the last move", "for the first"),
    unit="standard deviations of the prior",
    spread="spread over the prior",
)
_TRIAL_ROWS = 16
_FORGETTING_ROWS, _CLEAR = 256, 3.0  # a chain that forgets at once turns back by 5 standard errors
_INSPECTED, _MOST_INSPECTED = 2**20, 2**16  # numbers, and rows
_MOVES = 5  # enough for a wrong law to change how chains move, and odd, since some steps undo themselves
_SHARP = 0.3  # a fit whose draws are this close, beside the forecast's error, knows much more than it


@driver.documented_check
def posterior(
    step: Any,
    *,
    prior: Any = None,
    simulate: Callable[[np.random.Generator, Any], Any] | None = None,
    log_likelihood: Callable[[Any, Any], Any] | None = None,
    steps: int | None = None,
    updates: Any = None,
    statistics: Statistics = None,
    features: Features = None,
    **options: Unpack[driver.Options],
) -> Result:
    """Check that `step(rng, theta, data)` leaves the posterior of a model invariant: a Geweke test.

    If theta comes from the prior and data are simulated from it, theta is an exact draw from the posterior
    given those data. So f(theta', data) - f(theta, data) has mean 0 for every bounded f.

    step: Function or Kernel, or a PyMC or NumPyro model. It may ignore theta and run a whole fit. A `Kernel`'s
        `init` takes `(rng, theta, data)`. A model, bare or from `verify.adapters`, brings the next three arguments
        with it.
    prior: Function, Target or scipy law. `prior(rng, n)` gives `n` rows of theta.
    simulate: `simulate(rng, theta)` gives one data set for each row.
    log_likelihood: Of `(theta, data)`. It is optional, and makes the check stronger.
    steps: By default 1, or 7 for a `Kernel`.
    updates: The keys or columns of theta, or of its `features`, that the step is meant to move. By default all.
    statistics: Function, or a list or dict of them. Functions of `(theta, data)`, to test beside the default
        features.

    >>> import scipy.stats, verify
    >>> step = lambda rng, theta, data: rng.normal(data / 2, 0.5**0.5)
    >>> verify.posterior(step, prior=scipy.stats.norm(), simulate=lambda rng, theta: rng.normal(theta)).passed
    True
    """
    __tracebackhide__ = True
    if prior is None and simulate is None:
        fit = as_fit(step)
        step, prior, simulate = fit.step, fit.prior, fit.simulate
        log_likelihood = log_likelihood or fit.log_likelihood
    elif prior is None or simulate is None:
        raise UsageError(f"`{'prior' if prior is None else 'simulate'}` is missing. Pass both or neither.")
    if isinstance(step, Ensemble):
        raise UsageError(
            "step is an ensemble, but a model gives only one exact draw for each data set. "
            "Check the move with verify.invariance, or pass a step that runs a whole fit."
        )
    require_function("simulate", simulate, "rng", "theta")
    if log_likelihood is not None:
        require_function("log_likelihood", log_likelihood, "theta", "data")
    if callable(prior) and not hasattr(prior, "rvs"):
        require_function("prior", prior, "rng", "n")
        prior = Target(prior)
    model = _ModelTransitions(step, as_target(prior), simulate, steps, features)
    observables = Observables(log_likelihood, statistics, "theta")

    def design(rng: np.random.Generator, draws: int | None) -> _PosteriorExperiment:
        experiment = _PosteriorExperiment(_KEEPS_POSTERIOR, model, observables, updates, rng, draws)
        if log_likelihood is not None:
            return experiment
        seed = int(rng.integers(2**63))
        trial = model.refit(seed, *model.start(rng, _TRIAL_ROWS))
        if experiment.typical_move(trial) > _SHARP:
            return experiment
        if model.ignores_theta(seed, trial):
            if isinstance(trial.start, states.Summarised):
                return experiment
            guided = _GuidedModel(step, model.target, simulate, steps, features)
            return _PosteriorExperiment(
                _KEEPS_POSTERIOR, guided, guided.observables(observables), updates, rng, draws
            )
        null = replace(_KEEPS_POSTERIOR, further=lambda feature_map: [Displacements(feature_map)])
        several = _PosteriorExperiment(
            null,
            _SeveralMoves(step, model.target, simulate, steps, features),
            observables,
            updates,
            rng,
            draws,
        )
        several.default_draws *= _MOVES  # as many chains as with one move each
        return several

    return driver.run("posterior", design, **options)


class _PosteriorExperiment(KernelExperiment):
    """Scores are in units of the prior, or of the forecast's error, and a posterior may be far narrower."""

    culprit = "the step"
    long_run_unit = "standard deviations given the data"

    def __init__(
        self,
        null: NullHypothesis,
        model: "_ModelTransitions",
        observables: Observables,
        updates: Any,
        rng: np.random.Generator,
        draws: int | None,
    ) -> None:
        super().__init__(null, model, observables, rng, draws)
        self._model, self._rng, self._has_measured = model, rng, False
        self.required = _required(model.exact_draws(rng, 2), updates, model.reader)

    def typical_move(self, batch: Pairs) -> float:
        """How far the least of the joint scores moved, when it did. It adds no evidence."""
        before, after = map(self.pilot.feature_map_for(batch).scores, self.pilot.observations(batch))
        steps = abs(after - before)[self.pilot.feature_map.joint]
        return float(min((np.median(each[each > 0]) for each in steps if (each > 0).any()), default=0))

    def observe(self, batch: Pairs) -> None:
        try:
            self.pilot.feature_map_for(batch)
        except UsageError:  # an extreme prior also gives draws at which the likelihood is 0
            self.require_assumptions()
            raise
        super().observe(batch)

    def rows_needed(self, planned: int) -> int:
        slow = (
            self.pilot.feature_map.varies & ~self.unmoved & (self.long_run.shifts(planned)[:-1] > self.goal)
        )
        if slow.any() and not self._has_measured:
            self._has_measured = True
            self.long_run.least_forgotten = self._model.forgetting(self._rng, slow, planned)
        return super().rows_needed(planned)

    def require_movement(self) -> None:
        if (still := self.unmoved & self.required).any():
            raise Inconclusive(
                Finding(
                    f"the step never moves {listed(self.pilot.names, still)}, so the run says nothing of it.",
                    (f"It was as it started in all {self.rows:,} chains.",),
                    "Often caused by: a new value that is not stored, or far too long a step. If the step is "
                    "meant to move only some parameters, or the data fix a discrete one, list the keys or "
                    "columns of those that move in updates=[...].",
                    moves=self.moves,
                )
            )
        super().require_movement()

    def require_assumptions(self) -> None:
        has_statistic = self.rows and self.eprocess.log_evidence() > 0
        rows = min(self.rows if has_statistic else _MOST_INSPECTED, _INSPECTED // self.pilot.width)
        share = collapsed_share(*self._model.start(self._rng, rows))
        if share and (not has_statistic or self.comparison.could_be_due_to(share)):
            raise UsageError(
                f"the prior is too extreme for floating point: in {share:.2%} of rows, simulated numbers "
                "overflow or round onto each other, so the data do not follow the model. That could explain all "
                "that the check found. Check the same step under a narrower prior."
            )


def _required(theta: Batch, updates: Any, reader: StateReader) -> Array:
    """The coordinates that must move. Many default features can stay as they are while their state changes."""
    if not isinstance(theta, states.Summarised):
        return _updated(theta, updates)
    if reader.defaults is None:
        return _updated(theta.values if len(theta.values) > 1 else next(iter(theta.values.values())), updates)
    entries, names = reader.defaults.entries, states.coordinate_names(theta)
    chosen: Any = _updated(dict.fromkeys(entries, np.zeros(1)), updates) if entries else []
    places = [place for entry in itertools.compress(entries.values(), chosen) for place in entry.places()]
    return np.array([any(place.must_move(name) for place in places) for name in names])


def _updated(theta: Batch, updates: Any) -> Array:
    """Which coordinates of theta belong to these keys or columns."""
    if updates is None:
        return np.ones(states.dimension(theta), dtype=bool)
    marks = states.map_arrays(np.zeros_like, theta)
    is_dict = isinstance(theta, Mapping)
    columns = 1 if is_dict or theta.ndim == 1 else theta.shape[1]
    known = list(theta) if is_dict else range(-columns, columns)
    chosen = [updates] if isinstance(updates, str) or not isinstance(updates, Iterable) else list(updates)
    if not chosen or any(
        isinstance(part, bool | np.bool_ | np.ndarray) or part not in known for part in chosen
    ):
        parts = (
            f"keys of theta, from {show(known)}" if is_dict else f"columns of theta, from 0 to {columns - 1}"
        )
        raise UsageError(f"updates={show(updates)} must list one or more {parts}.")
    for part in chosen:
        if is_dict:
            marks[part] = states.map_arrays(np.ones_like, marks[part])
        else:
            marks.reshape(len(marks), columns, -1)[:, int(part)] = 1
    return states.coordinates(marks)[:, 0] > 0


class _ModelTransitions(Transitions):
    source = "prior"

    def __init__(
        self, step: Step | Kernel, prior: Target, simulate: Step, steps: int | None, features: Features
    ) -> None:
        super().__init__(step, prior, steps, given=("theta", "data"), features=features)
        self._simulate, self._data_reader = simulate, StateReader(name="data", is_lenient=True)

    @np.errstate(all="ignore")
    def start(self, rng: np.random.Generator, rows: int) -> tuple[Batch, Batch]:
        theta, simulate = self.exact_draws(rng, rows), self._simulate

        def draw(count: int) -> Any:
            own = states.copy(theta if count == rows else self.exact_draws(rng, count))
            if isinstance(simulate, PerChain):
                return simulate.by_row(partial(simulate.step, rng), own)
            return simulate(rng, own)

        return theta, self._data_reader.summarised(self._data_reader.read(draw, rows, "simulate"), "simulate")

    def _move(self, rng: np.random.Generator, theta: Batch, data: Batch) -> Batch:
        return self._summarised(self._path(rng, states.original(theta), *self._given(data))[-1])

    def refit(self, seed: int, theta: Batch, data: Batch) -> Pairs:
        return Pairs.of(theta, self._move(np.random.default_rng(seed), theta, data), data)

    def forgetting(self, rng: np.random.Generator, wanted: Array, rows: int) -> Array:
        """A rough lower bound on 1 - r in each coordinate, for at most ten times the cost of `rows` rows.

        Two runs of k steps in a row tend to go opposite ways once k steps forget much of the start.
        """
        found, length = np.zeros(len(wanted)), 1
        theta, data = self.start(rng, _FORGETTING_ROWS)
        while not found[wanted].all() and length <= max(4 * rows // _FORGETTING_ROWS, 1):
            path = [states.coordinates(theta)]
            for _ in range(2):
                for _ in range(length):
                    theta = self._move(rng, theta, data)
                path.append(states.coordinates(theta))
            turns = np.sign(path[1] - path[0]) * np.sign(path[1] - path[2])
            turns_back = turns.sum(axis=1) > _CLEAR * np.sqrt(abs(turns).sum(axis=1))
            found = np.maximum(found, turns_back * 0.5 / length)
            length *= 4
        return found

    def ignores_theta(self, seed: int, first: Pairs) -> bool:
        """Whether the same noise and data lead to the same end from another start."""
        ends = states.coordinates(first.end)
        # An update of one block also gives the same end again, so every coordinate that varies must be new.
        is_new = (ends != states.coordinates(first.start)).any(axis=1) | (np.ptp(ends, axis=1) == 0)
        if not (np.isfinite(ends).all() and is_new.all()):
            return False
        return bool((states.coordinates(self.refit(seed, first.end, first.data).end) == ends).all())


class _SeveralMoves(_ModelTransitions):
    """For moves that are so small beside the forecast's error that it could hide a fault."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._count_steps(_MOVES * self.steps)

    def __call__(self, rng: np.random.Generator, rows: int, call_size: int | None = None) -> Pairs:
        moves = [super().__call__(rng, rows, call_size)]
        while len(moves) < _MOVES and np.isfinite(states.coordinates(moves[-1].end)).all():
            moves.append(self._moved(rng, moves[-1].end, moves[0].data, call_size))
        first, last, may_share = moves[0], moves[-1], any(move.may_share for move in moves)
        return replace(first, end=last.end, between=(first.end, last.start), may_share=may_share)


class _GuidedModel(_ModelTransitions):
    """Adds a second fit to the data, where summaries say far less about theta than a fit does.

    That fit starts from a new draw of the prior, so it knows nothing of theta beyond the data.
    """

    start_is_costly = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.cost *= 2

    def start(self, rng: np.random.Generator, rows: int) -> tuple[Batch, Batch]:
        theta, data = super().start(rng, rows)
        return theta, {"fit": self._move(rng, self.exact_draws(rng, rows), {"data": data}), "data": data}

    def _given(self, data: Any) -> list[Batch]:
        return super()._given(data["data"])

    @staticmethod
    def observables(plain: Observables) -> Observables:
        statistics = {
            name: lambda theta, both, function=function: function(theta, states.original(both["data"]))
            for name, function in plain.statistics.items()
        }
        return Observables(None, statistics | {"(theta less a second fit)": _error_of_fit}, "theta")


def _error_of_fit(theta: Batch, both: Batch) -> Batch:
    return states.map_arrays(lambda own, fit: np.nan_to_num(own.astype(float) - fit), theta, both["fit"])
