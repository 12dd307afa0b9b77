"""Progress reports and results of a penalized fit."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from swiftmargin._core import training as core_training
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._validation.arrays import Floats, Integers


@dataclass(frozen=True)
class FitProgress:
    """What a callback receives after each pass or Newton step."""

    problems: tuple[int, ...]
    """The classes, labels or outputs trained in this pass, as rows of ``coef_``."""
    solver: str
    """The current method, as in ``FitResult.solver``."""
    passes: float
    """Row visits so far, divided by the number of rows."""
    seconds: float
    """The seconds since the fit started."""
    objective: float
    """Summed over ``problems``."""
    gap: float
    """The largest relative gap among ``problems``."""
    is_exact: bool
    """Whether ``objective`` and ``gap`` are certified. Otherwise they are estimates."""
    _model_getters: list[Callable[[], Floats]] = field(
        default_factory=list, repr=False, compare=False
    )
    """During the callback, a function that returns each problem's weights and intercept."""

    @property
    def coef(self) -> Floats:
        """The weights of ``problems`` if the fit stopped now; shape (len(problems), n_features).

        Read it during the callback. That costs an evaluation of the gap, unless ``is_exact``.
        """
        return self._read_models()[:, :-1]

    @property
    def intercept(self) -> Floats:
        """The intercepts that belong to ``coef``."""
        return self._read_models()[:, -1]

    def _read_models(self) -> Floats:
        if not self._model_getters:
            raise AttributeError(
                "coef and intercept are available only during the callback, and not on a cluster."
            )
        return self._model_getters[0]().reshape(len(self.problems), -1)


@dataclass(frozen=True)
class FitResult:
    """How a fit ended. Arrays and tuples have an entry for each row of ``coef_``.

    With the multinomial or Crammer-Singer loss they have one entry, for all classes.
    """

    objective: Floats
    """The objective of the returned model."""
    gap: Floats
    """An upper bound on (objective - optimum) / objective."""
    solver: tuple[str, ...]
    """The method that finished each problem; ``"constant"`` where the solution is w = 0."""
    stop_reason: str
    """``"converged"`` if every gap is within ``tol``, else why the worst problem stopped."""
    passes: float
    """Row visits divided by the number of rows; the maximum over the problems."""
    seconds: float
    """The duration of the fit."""
    rounds: int = 0
    """On a cluster, the number of communication rounds; the maximum over the problems."""
    prune_threshold: float = 0.0
    """Weights of a smaller magnitude were dropped afterward. If it is above 0, ``objective`` and
    ``gap`` describe the unpruned solution, and not the returned model."""
    scope: str = "all_rows"
    """``"last_batch"`` after ``partial_fit``: the other fields then describe that batch's
    subproblem, and prove nothing about the whole stream."""

    @property
    def converged(self) -> bool:
        """Whether every gap is within ``tol``."""
        return self.stop_reason == "converged"


@dataclass(frozen=True)
class PenalizedFit:
    model: LinearModel
    result: FitResult
    duals: Floats | None = None
    """Each problem's dual variable for each row, if they were kept."""
    largest_entry: tuple[int, int, float] | None = None
    """If the fit stalled, the row, column and value of the entry of X of largest magnitude."""
    path_cache: core_training.PathCache | None = None
    """The solver's state on a regularization path. A fit warm-started from this one modifies it."""

    def select_problems(self, problems: Integers) -> PenalizedFit:
        """Return a warm start for those problems."""
        coef, intercept = self.model.coef[problems], self.model.intercept[problems]
        duals = None if self.duals is None else self.duals[problems]
        return PenalizedFit(replace(self.model, coef=coef, intercept=intercept), self.result, duals)


def summarize_fit(
    summaries: Sequence[core_training.SolverSummary], start_time: float, rounds: int = 0
) -> FitResult:
    """Combine the problems' summaries. ``start_time`` is from ``time.perf_counter``."""
    worst = max(summaries, key=lambda summary: summary.relative_gap)
    return FitResult(
        objective=np.array([summary.objective for summary in summaries]),
        gap=np.array([summary.relative_gap for summary in summaries]),
        solver=tuple(summary.method for summary in summaries),
        stop_reason=worst.stop_reason.name,
        passes=max(summary.passes for summary in summaries),
        seconds=time.perf_counter() - start_time,
        rounds=rounds,
    )
