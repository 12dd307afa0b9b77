"""Held-out metrics, for callers that must not import scikit-learn. Higher scores are better."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import log_softmax

from swiftmargin._core import base
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model_selection.folds import Fold
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import PenalizedFit
from swiftmargin._validation.arrays import Floats, Integers
from swiftmargin._validation.parameters import check_choice
from swiftmargin._validation.targets import ClassTargets, RealTargets

Metric = Callable[[TrainingSet, LinearModel, Integers], float]
"""Scores a model on some rows of a training set, weighted by ``row_weights``."""
Scorer = Callable[[TrainingSet, PenalizedFit, Fold, PenalizedOptions], float]
"""Scores a fold's fit, made with the given training set and options, on the fold's test rows."""
_SCORES_PER_BLOCK = 2**20


def create_scorer(name: str | None, training: TrainingSet) -> Scorer:
    """Return the metric with this scikit-learn name, or for None the default of the task."""
    is_regression = isinstance(training.targets, RealTargets)
    if name is None and is_regression:
        return _score_regression
    metrics = REGRESSOR_METRICS if is_regression else CLASSIFIER_METRICS
    metric = metrics[check_choice("scoring", "accuracy" if name is None else name, metrics)]
    return lambda fit_training, fit, fold, _: metric(fit_training, fit.model, fold.test)


def is_scored_by_loss(loss: str) -> bool:
    """Return whether a search's default score is minus the mean loss, and not another metric.

    These losses do not estimate what the squared error measures, or weight its errors differently.
    """
    return loss in ("huber", "quantile", "poisson")


def _score_regression(
    training: TrainingSet, fit: PenalizedFit, fold: Fold, options: PenalizedOptions
) -> float:
    if not is_scored_by_loss(options.loss):
        return _compute_neg_mean_error(training, fit.model, fold.test, exponent=2)
    scores = fit.model.compute_scores(training.view_rows(fold.test))
    loss = base.Loss(*options.resolve_loss(is_regression=True))
    values = loss.compute_values(scores.ravel(), training.targets.select_y(fold.test).ravel())
    row_losses = values.reshape(scores.shape).mean(axis=1)
    return -float(np.average(row_losses, weights=training.row_weights[fold.test]))


def compute_smooth_loss(training: TrainingSet, model: LinearModel, rows: Integers) -> float:
    """Return a mean loss that is differentiable in the scores, to break ties between models.

    It is the squared error for real targets, the log loss for a model of probabilities, and
    otherwise the squared hinge.
    """
    if isinstance(training.targets, RealTargets):
        return -_compute_neg_mean_error(training, model, rows, exponent=2)
    weights, total = training.compute_weights(), 0.0
    block_size = max(_SCORES_PER_BLOCK // training.targets.n_problems, 1)
    for block in np.split(rows, range(block_size, len(rows), block_size)):
        scores = model.compute_scores(training.view_rows(block))
        is_positive = training.targets.compute_positive_mask(block)
        margins = np.where(is_positive, scores, -scores)
        if model.link == "softmax":
            losses = -log_softmax(scores, axis=1) * is_positive
        elif model.link == "logit":
            losses = np.logaddexp(0, -margins)
        else:
            losses = np.maximum(1 - margins, 0) ** 2
        total += float(np.sum(losses.sum(axis=1) * weights[block]))
    return total / float(training.row_weights[rows].sum())


def compute_correct_mask(
    training: TrainingSet, model: LinearModel, rows: Integers
) -> NDArray[np.bool_]:
    """Return whether the predicted class, or the whole predicted label set, is correct per row."""
    targets = _get_class_targets(training)
    if targets.codes is None:
        is_correct = (model.predict(training.view_rows(rows)) == targets.select_y(rows)).all(axis=1)
        return np.asarray(is_correct)
    return np.asarray(model.predict_class_indices(training.view_rows(rows)) == targets.codes[rows])


def _get_class_targets(training: TrainingSet) -> ClassTargets:
    assert isinstance(training.targets, ClassTargets)
    return training.targets


def _compute_accuracy(training: TrainingSet, model: LinearModel, rows: Integers) -> float:
    is_correct = compute_correct_mask(training, model, rows)
    return float(np.average(is_correct, weights=training.row_weights[rows]))


def _count_predictions(training: TrainingSet, model: LinearModel, rows: Integers) -> Floats:
    """Return the weighted counts of true positive, actual and predicted rows of each class."""
    targets, weights = _get_class_targets(training), training.row_weights[rows]
    if targets.codes is None:
        actual, predicted = targets.select_y(rows), model.predict(training.view_rows(rows))
        return np.asarray(np.einsum("i,mik->mk", weights, [actual * predicted, actual, predicted]))
    actual, predicted = targets.codes[rows], model.predict_class_indices(training.view_rows(rows))
    pairs = (actual, weights * (actual == predicted)), (actual, weights), (predicted, weights)
    return np.array([np.bincount(codes, counts, len(targets.classes)) for codes, counts in pairs])


def _compute_balanced_accuracy(training: TrainingSet, model: LinearModel, rows: Integers) -> float:
    true_positives, actual, _ = _count_predictions(training, model, rows)
    return _average_defined_ratios(true_positives, actual)


def _compute_f1_macro(training: TrainingSet, model: LinearModel, rows: Integers) -> float:
    true_positives, actual, predicted = _count_predictions(training, model, rows)
    return _average_defined_ratios(2 * true_positives, actual + predicted)


def _compute_roc_auc(training: TrainingSet, model: LinearModel, rows: Integers) -> float:
    """Average over the problems the probability that a positive row outranks a negative one."""
    is_positive = _get_class_targets(training).compute_positive_mask(rows)
    weights, pair_counts = training.row_weights[rows], []
    all_scores = model.compute_scores(training.view_rows(rows))
    for scores, mask in zip(all_scores.T, is_positive.T, strict=True):
        ranks = np.unique(scores, return_inverse=True)[1]
        positive, negative = np.bincount(ranks, weights * mask), np.bincount(ranks, weights * ~mask)
        concordant = np.sum(positive * (np.cumsum(negative) - negative / 2))
        pair_counts.append((concordant, positive.sum() * negative.sum()))
    return _average_defined_ratios(*np.transpose(pair_counts))


def _average_defined_ratios(numerators: Floats, denominators: Floats) -> float:
    is_defined = denominators > 0
    ratios = numerators[is_defined] / denominators[is_defined]
    return float(ratios.mean()) if len(ratios) else math.nan


@np.errstate(over="ignore")
def _compute_neg_mean_error(
    training: TrainingSet, model: LinearModel, rows: Integers, exponent: int
) -> float:
    assert isinstance(training.targets, RealTargets)
    errors = np.abs(
        model.apply_inverse_link(model.compute_scores(training.view_rows(rows)))
        - training.targets.values.T[rows]
    )
    return -float(np.average(np.mean(errors**exponent, axis=1), weights=training.row_weights[rows]))


CLASSIFIER_METRICS: dict[str, Metric] = {
    "accuracy": _compute_accuracy,
    "balanced_accuracy": _compute_balanced_accuracy,
    "f1_macro": _compute_f1_macro,
    "roc_auc": _compute_roc_auc,
}
REGRESSOR_METRICS: dict[str, Metric] = {
    "neg_mean_squared_error": partial(_compute_neg_mean_error, exponent=2),
    "neg_mean_absolute_error": partial(_compute_neg_mean_error, exponent=1),
}


class RegressionMetrics:
    """Accumulates LIBLINEAR's two regression metrics block by block."""

    def __init__(self) -> None:
        self._origin: Floats | None = None
        self._gram = np.zeros((3, 3))
        self._squared_error = 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def update(self, predicted: Floats, actual: Floats) -> None:
        if not len(actual):
            return
        if self._origin is None:  # Shifting by the first pair avoids cancellation for large means.
            self._origin = np.array([[0.0], predicted[:1], actual[:1]])
        columns = np.array([np.ones(len(actual)), predicted, actual]) - self._origin
        self._gram += np.einsum("ik,jk->ij", columns, columns)
        self._squared_error += float(np.sum((predicted - actual) ** 2))

    @np.errstate(all="ignore")
    def summarize(self) -> dict[str, Any]:
        """A metric is None if it overflows, or is the correlation with a constant."""
        count, sums = self._gram[0, 0], self._gram[0, 1:]
        scatter = self._gram[1:, 1:] - np.outer(sums, sums) / count
        metrics = {
            "mean_squared_error": self._squared_error / count,
            "squared_correlation": scatter[0, 1] ** 2 / scatter[0, 0] / scatter[1, 1],
        }
        return {name: value if math.isfinite(value) else None for name, value in metrics.items()}
