"""A copy of wide sparse data that all folds share, with its redundant columns merged.

A fit on it solves the same problem with far fewer weights, and gives every row the same score. See
cpp/matrix/merged_matrix.hpp. Only user code needs the weights of the original columns.
"""

from dataclasses import replace

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import training as core_training
from swiftmargin._model.coefficients import check_threshold
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.progress import ModelReader
from swiftmargin._training.results import FitProgress, PenalizedFit
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.parameters import (
    check_callback,
    check_flag,
    check_number,
    resolve_thread_count,
)

_MAX_ENTRY_COUNT = 2**24
"""Unless the model has more weights than that. The copy takes 12 bytes for each entry."""
_MIN_TOL = 1e-10
"""Rounding a merged entry changes the optimal objective by a relative error of a few ulps."""


def merge_columns(training: TrainingSet, options: PenalizedOptions) -> TrainingSet:
    """Return the merged copy of ``training``, or ``training`` if that is invalid or no faster."""
    if (
        training.merged is not None
        or check_number("l1_ratio", options.l1_ratio, high=1) > 0
        or check_flag("standardize", options.standardize)
        or check_threshold("prune_threshold", options.prune_threshold) > 0
        or check_number("tol", options.tol) < _MIN_TOL
    ):
        return training
    data, problem_count = training.data, training.targets.n_problems
    max_entry_count = max(problem_count * data.n_columns, _MAX_ENTRY_COUNT)
    merged = core_training.MergedMatrix.try_create(data, problem_count, max_entry_count)
    if merged is None:
        return training
    X = merged.matrix
    data = base.Dataset(X, resolve_thread_count(options.n_threads))
    return replace(training, X=X, data=data, merged=merged)


def expand_fit(training: TrainingSet, fit: PenalizedFit) -> PenalizedFit:
    """Convert a fit on ``training`` to the columns of the caller's X."""
    if training.merged is None:
        return fit
    return replace(
        fit, model=replace(fit.model, coef=_expand_coef(training.merged, fit.model.coef))
    )


def adapt_callback(training: TrainingSet, options: PenalizedOptions) -> PenalizedOptions:
    """Make ``options.callback`` of a fit on ``training`` see the columns of the caller's X."""
    merged, callback = training.merged, check_callback(options.callback)
    if merged is None or callback is None:
        return options

    def report_progress(progress: FitProgress) -> bool | None:
        def read_models() -> Floats:
            return np.column_stack([_expand_coef(merged, progress.coef), progress.intercept])

        getters: list[ModelReader] = [read_models]
        try:
            return callback(replace(progress, _model_getters=getters))
        finally:
            getters.clear()  # The callback may keep its argument.

    return replace(options, callback=report_progress)


def _expand_coef(merged: core_training.MergedMatrix, coef: Floats) -> Floats:
    weights = coef.T.take(merged.sources, axis=0)  # Its transpose is in Fortran order.
    weights *= merged.factors[:, None]
    return weights.T
