"""The accelerated perceptron: options, results and calls into the core."""

import time
from dataclasses import dataclass

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import perceptron as core_perceptron
from swiftmargin._model.absent_classes import exclude_absent_classes
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._sgd.finite_sum import check_min_scale
from swiftmargin._training.progress import open_progress_bar
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.parameters import (
    Seed,
    check_flag,
    create_stopping_criteria,
    resolve_seed,
    resolve_thread_count,
)
from swiftmargin._validation.targets import ClassTargets

DEFAULT_MAX_PASSES = 2000


@dataclass(frozen=True, kw_only=True)
class PerceptronOptions:
    """The parameters of `AcceleratedPerceptron`."""

    fit_intercept: bool = True
    max_passes: float = DEFAULT_MAX_PASSES
    max_seconds: float | None = None
    n_threads: int | None = None
    random_state: Seed = 0
    verbose: bool | int = False


@dataclass(frozen=True)
class PerceptronResult:
    """The summary of a fit. Arrays and tuples have an entry for each row of ``coef_``."""

    error_rate: Floats
    """The weighted fraction of training rows with y * score <= 0."""
    stop_reason: tuple[str, ...]
    """``"converged"`` (no errors), ``"stalled"``, ``"max_passes"`` or ``"max_seconds"``."""
    passes: Floats
    """The number of row visits, divided by ``n_samples``."""
    n_samples: int
    """The number of row visits per pass."""
    seconds: float
    """The duration of the whole fit."""

    @property
    def separated(self) -> bool:
        return not self.error_rate.any()


def fit_perceptron(
    data: base.Dataset, targets: ClassTargets, row_weights: Floats, options: PerceptronOptions
) -> tuple[LinearModel, PerceptronResult]:
    """Train each problem until it has no training errors, stalls, or reaches a limit."""
    start_time = time.perf_counter()
    criteria = create_stopping_criteria(0.0, options.max_passes, options.max_seconds)
    seed, n_threads = resolve_seed(options.random_state), resolve_thread_count(options.n_threads)
    model = LinearModel.zeros(targets, data.n_columns)
    training = create_training_data(data, targets, row_weights, options)
    view = core_perceptron.ModelView(model.coef.T, model.intercept)
    with open_progress_bar(options.verbose, error_name="error rate") as show:
        summaries = core_perceptron.fit(training, criteria, seed, show, view, n_threads)
    exclude_absent_classes(model, targets, row_weights)
    return model, PerceptronResult(
        error_rate=np.array([summary.error_rate for summary in summaries]),
        stop_reason=tuple(summary.stop_reason.name for summary in summaries),
        passes=np.array([summary.passes for summary in summaries]),
        n_samples=summaries[0].rows_per_pass,
        seconds=time.perf_counter() - start_time,
    )


def format_separation_warning(result: PerceptronResult) -> str | None:
    """Return the text of the ConvergenceWarning, or None if there are no training errors."""
    if result.separated:
        return None
    worst = int(np.argmax(result.error_rate))
    location = f" in problem {worst}, the worst" if len(result.passes) > 1 else ""
    return (
        f"The data were not separated: the training error rate is {result.error_rate[worst]:.3%}"
        f"{location}, after {result.passes[worst]:g} passes (stop_reason="
        f"{result.stop_reason[worst]!r}). The model is the best that was found. "
        "swiftmargin.check_growth(X, y) tells whether the data can be separated; if not, "
        "LinearClassifier suits them better."
    )


def create_training_data(
    data: base.Dataset, targets: ClassTargets, row_weights: Floats, options: PerceptronOptions
) -> core_perceptron.TrainingData:
    check_min_scale(data)
    return core_perceptron.TrainingData(
        data,
        np.ascontiguousarray(row_weights),
        np.ascontiguousarray(targets.positive_offsets),
        np.ascontiguousarray(targets.positive_rows),
        check_flag("fit_intercept", options.fit_intercept),
    )
