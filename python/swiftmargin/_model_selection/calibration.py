"""Calibrates probabilities on out-of-fold scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import minimize
lazy from scipy.special import log_expit, log_softmax

from swiftmargin._model.absent_classes import ABSENT_CLASS_SCORE
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model.probabilities import MIN_SLOPE
from swiftmargin._model_selection.cross_validation import (
    find_worst_result,
    fit_penalized_model,
    predict_folds,
)
from swiftmargin._model_selection.folds import DEFAULT_FOLD_COUNT, Fold, make_folds
from swiftmargin._model_selection.merging import merge_columns
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.fit import fit_penalized
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitResult
from swiftmargin._validation.arrays import Floats, Integers, as_dataset
from swiftmargin._validation.parameters import resolve_seed
from swiftmargin._validation.targets import ClassTargets

_PLATT_OPTIONS = PenalizedOptions(loss="logistic", C=1e4, tol=1e-10, solver="newton", n_threads=1)
_MIN_SCORE_DEVIATION = 1e-12


def calibrate_model(
    model: LinearModel,
    training: TrainingSet,
    options: PenalizedOptions,
    folds: Sequence[Fold] | None = None,
) -> tuple[LinearModel, FitResult]:
    """Return ``model`` with a calibration, and the result of the fold fit with the largest gap.

    ``model`` must have been fitted on ``training`` with ``options``. ``folds`` defaults to five
    shuffled stratified folds, and need not be a partition.
    """
    targets = training.targets
    if not isinstance(targets, ClassTargets):
        raise ValueError("probability=True needs class labels, not regression targets.")
    training = merge_columns(training, options)
    weights = training.compute_weights()
    if np.count_nonzero(weights) < 2:
        raise ValueError("probability=True needs at least two rows with a positive weight.")
    if not training.balances_labels:
        training = replace(training, row_weights=weights, class_weight=None)
    if folds is None:
        seed = resolve_seed(options.random_state)
        folds = make_folds(training, DEFAULT_FOLD_COUNT, shuffle_seed=seed)
    # The loss is a sum, so without this factor a fold would be regularized more than ``model``.
    factor = weights.sum() / np.mean([weights[fold.train].sum() for fold in folds])
    fold_scores, results = predict_folds(
        replace(training, row_weights=weights * factor),
        folds,
        options,
        fit_penalized_model,
        lambda fold_model, fold: fold_model.compute_scores(training.view_rows(fold.test)),
    )
    rows = np.concatenate([fold.test for fold in folds])
    scores, rows = np.concatenate(fold_scores)[weights[rows] > 0], rows[weights[rows] > 0]
    # Label smoothing reads weights as counts, so weights that sum to 1 are scaled up.
    counts = weights[rows] / min(weights[rows].mean(), 1.0)
    if targets.codes is not None and targets.n_problems > 1:
        # The constant scores of a class that a fold lacks would be outliers.
        scores = np.maximum(scores, scores[scores > ABSENT_CLASS_SCORE].min(initial=0.0))
        sigmoid = fit_shared_sigmoid(scores, targets.codes[rows], counts)
        calibration = np.tile(sigmoid, (targets.n_problems, 1))
    else:
        problems = zip(scores.T, targets.compute_positive_mask(rows).T, strict=True)
        calibration = np.array([fit_platt_scaling(*problem, counts) for problem in problems])
    return replace(model, calibration=calibration), find_worst_result(results)


def fit_platt_scaling(
    scores: Floats, is_positive: NDArray[np.bool_], counts: Floats
) -> tuple[float, float]:
    """Return the slope and offset of the log-odds by Platt's method, with a positive slope.

    A row of a class with N rows has the target probability (N + 1) / (N + 2), which keeps the
    slope finite on separable data. This is logistic regression with each row in both classes.
    """
    n_positive, n_negative = counts[is_positive].sum(), counts[~is_positive].sum()
    positive = counts * np.where(is_positive, 1 - 1 / (n_positive + 2), 1 / (n_negative + 2))
    negative = counts * np.where(is_positive, 1 / (n_positive + 2), 1 - 1 / (n_negative + 2))
    mean, deviation = scores.mean(), scores.std()
    if deviation > _MIN_SCORE_DEVIATION:
        data = as_dataset(np.tile((scores - mean) / deviation, 2)[:, None], 1)
        targets = ClassTargets.from_codes(np.arange(2), np.repeat([1, 0], len(scores)))
        weights = np.concatenate([positive, negative]) / counts.mean()
        model = fit_penalized(data, targets, weights, _PLATT_OPTIONS).model
        if (slope := model.coef[0, 0] / deviation) > MIN_SLOPE:
            return slope, model.intercept[0] - slope * mean
    return MIN_SLOPE, np.log(positive.sum() / negative.sum())


def fit_shared_sigmoid(scores: Floats, codes: Integers, counts: Floats) -> tuple[float, float]:
    """Return the slope and offset that minimize the log loss of the normalized sigmoids.

    All classes share them, which preserves the order of the scores. Targets are smoothed as in
    Platt's method.
    """
    mean, deviation = scores.mean(), scores.std()
    if deviation <= _MIN_SCORE_DEVIATION:
        return MIN_SLOPE, 0.0
    standardized = (scores - mean) / deviation
    label_smoothing = 1 / (np.bincount(codes, counts)[codes] + 2)
    n_classes = scores.shape[1]
    targets = np.repeat(label_smoothing[:, None] / (n_classes - 1), n_classes, axis=1)
    targets[np.arange(len(codes)), codes] = 1 - label_smoothing
    weights = counts[:, None] / counts.sum()

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        scaled = np.exp(parameters[0]) * standardized
        log_sigmoids = log_expit(scaled + parameters[1])
        log_probabilities = log_softmax(log_sigmoids, axis=1)
        derivatives = weights * (targets - np.exp(log_probabilities)) * np.expm1(log_sigmoids)
        loss = -np.sum(weights * targets * log_probabilities)
        return float(loss), np.array([np.sum(derivatives * scaled), np.sum(derivatives)])

    # With this initial offset, the sigmoids of a row sum to about 1.
    start = np.array([0.0, -np.log(n_classes)])
    bounds = [(np.log(MIN_SLOPE * min(deviation, 1.0)), 20.0), (-1e6, 1e6)]
    log_slope, offset = minimize(
        compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-9
    ).x
    slope = np.exp(log_slope) / deviation
    return slope, offset - slope * mean
