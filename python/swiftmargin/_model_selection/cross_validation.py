"""Runs the fits of all folds concurrently, under one deadline."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
lazy from tqdm import tqdm

from swiftmargin._core import base
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model_selection.folds import Fold
from swiftmargin._model_selection.metrics import RegressionMetrics, compute_correct_mask
from swiftmargin._model_selection.path import fit_training_set
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitResult
from swiftmargin._validation.parameters import resolve_seed, resolve_thread_count
from swiftmargin._validation.targets import RealTargets

FitOptions = Any
"""A dataclass with ``n_threads``, ``max_seconds``, ``random_state`` and ``verbose``."""
_ACTIVE_FOLDS_PER_THREAD = 3


def run_fold_steps(
    n_folds: int,
    n_steps: int,
    options: FitOptions,
    run_step: Callable[[int, int, FitOptions], None],
) -> None:
    """Call ``run_step(fold_index, step, step_options)`` for every fold, with its steps in order.

    Folds run concurrently. ``step_options`` holds the step's share of ``options.n_threads`` and
    of the time that remains of ``options.max_seconds``.
    """
    n_threads = resolve_thread_count(options.n_threads)
    deadline = Deadline(options.max_seconds)
    options = replace(options, random_state=resolve_seed(options.random_state))
    pending = deque((fold_index, 0) for fold_index in range(n_folds))
    remaining_steps = n_folds * n_steps
    lock = threading.Lock()

    # A task takes one step at a time from any fold, so that 5 folds keep 2 threads busy to the end.
    def run_task(_: int, task_threads: int) -> None:
        nonlocal remaining_steps
        while True:
            with lock:
                if not pending:
                    return
                fold_index, step = pending.popleft()
                seconds = deadline.allocate_seconds(n_threads / task_threads / remaining_steps)
                remaining_steps -= 1
            changes = {"n_threads": task_threads, "max_seconds": seconds, "verbose": False}
            run_step(fold_index, step, replace(options, **changes))
            with lock:
                progress_bar.update()
                if step + 1 < n_steps:
                    # Requeue ahead of unstarted folds, since each started fold holds a model.
                    pending.insert(_ACTIVE_FOLDS_PER_THREAD * n_threads, (fold_index, step + 1))

    with tqdm(total=remaining_steps, unit=" fits", disable=not options.verbose) as progress_bar:
        base.run_tasks(n_folds, run_task, n_threads)


def fit_penalized_model(
    training: TrainingSet, options: PenalizedOptions
) -> tuple[LinearModel, FitResult]:
    fit = fit_training_set(training, options)
    return fit.model, fit.result


def predict_folds[Prediction, Result](
    training: TrainingSet,
    folds: Sequence[Fold],
    options: FitOptions,
    fit_model: Callable[[TrainingSet, FitOptions], tuple[LinearModel, Result]],
    predict: Callable[[LinearModel, Fold], Prediction],
) -> tuple[list[Prediction], list[Result]]:
    """Fit one model per fold, and return each fold's ``predict(model, fold)`` and fit result."""
    predictions: dict[int, Prediction] = {}
    results: dict[int, Result] = {}

    def run_step(index: int, _: int, fold_options: FitOptions) -> None:
        model, results[index] = fit_model(
            training.restrict_to_rows(folds[index].train), fold_options
        )
        predictions[index] = predict(model, folds[index])

    run_fold_steps(len(folds), 1, options, run_step)
    return [predictions[i] for i in range(len(folds))], [results[i] for i in range(len(folds))]


def cross_validate[Result](
    training: TrainingSet,
    folds: Sequence[Fold],
    options: FitOptions,
    fit_model: Callable[[TrainingSet, FitOptions], tuple[LinearModel, Result]],
) -> tuple[dict[str, Any], list[Result]]:
    """Return unweighted metrics of the pooled held-out predictions, and each fold's fit result."""
    targets = training.targets

    def predict(model: LinearModel, fold: Fold) -> Any:
        if isinstance(targets, RealTargets):
            return model.predict(training.view_rows(fold.test))
        return compute_correct_mask(training, model, fold.test)

    predictions, results = predict_folds(training, folds, options, fit_model, predict)
    if not isinstance(targets, RealTargets):
        return {"accuracy": float(np.concatenate(predictions).mean())}, results
    metrics = RegressionMetrics()
    for fold, predicted in zip(folds, predictions, strict=True):
        metrics.update(predicted.ravel(), targets.values.T[fold.test].ravel())
    return metrics.summarize(), results


def find_worst_result(results: Iterable[FitResult]) -> FitResult:
    """Return the result with the largest relative gap."""
    return max(results, key=lambda result: result.gap.max())
