"""Folds, metrics and cross-validation, which do not import scikit-learn, agree with it."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict, cross_val_score

from swiftmargin import LinearClassifier, LinearRegressor
from swiftmargin._model_selection.cross_validation import cross_validate, fit_penalized_model
from swiftmargin._model_selection.folds import make_folds
from swiftmargin._model_selection.metrics import CLASSIFIER_METRICS, REGRESSOR_METRICS
from swiftmargin._model_selection.search import SearchOptions, search_grid
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._validation.arrays import as_row_weights, validate_matrix
from swiftmargin._validation.targets import encode_class_targets, encode_real_targets
from tests.estimators.problems import KINDS, make_classes


def make_training_set(X, y, weights=None):
    weights = as_row_weights(weights, len(y))
    is_real = y.dtype.kind == "f"
    targets = encode_real_targets(y, len(y)) if is_real else encode_class_targets(y, weights)
    return TrainingSet(*validate_matrix(X, 1), targets, weights)


@pytest.mark.parametrize("n_folds", [2, 5, 7])
@pytest.mark.parametrize("kind", KINDS)
def test_folds_match_scikit_learn(kind, n_folds):
    X, y = make_classes(kind, n_rows=103)
    splitter = (KFold if kind == "multilabel" else StratifiedKFold)(n_folds)
    folds = make_folds(make_training_set(X, y), n_folds)
    for fold, (train, test) in zip(folds, splitter.split(X, y), strict=True):
        assert_array_equal(fold.train, train)
        assert_array_equal(fold.test, test)


def test_shuffled_folds_are_stratified():
    X, y = make_classes("multiclass")
    weights = np.arange(len(y)) % 5
    training = make_training_set(X, y, weights)
    folds = make_folds(training, 7, shuffle_seed=0)
    assert_array_equal(np.sort(np.hstack([fold.test for fold in folds])), np.flatnonzero(weights))
    assert np.ptp([np.bincount(y[fold.test]) for fold in folds], axis=0).max() <= 1
    assert not np.array_equal(folds[0].test, make_folds(training, 7)[0].test)


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "binary") for name in CLASSIFIER_METRICS | REGRESSOR_METRICS]
    + [(name, "multiclass") for name in ("accuracy", "balanced_accuracy", "f1_macro")]
    + [(name, "multilabel") for name in ("accuracy", "f1_macro", "roc_auc", *REGRESSOR_METRICS)],
)
def test_metrics_match_scikit_learn(name, kind):
    X, y = make_classes(kind, n_columns=3)
    X, weights, rows = X.round(), 1 + np.arange(len(y)) % 3, np.arange(100, 300)  # Tied scores.
    model, y = (
        (LinearRegressor(), 1.0 * y) if name in REGRESSOR_METRICS else (LinearClassifier(), y)
    )
    expected = get_scorer(name)(model.fit(X, y), X[rows], y[rows], sample_weight=weights[rows])
    metric = (CLASSIFIER_METRICS | REGRESSOR_METRICS)[name]
    assert metric(make_training_set(X, y, weights), model._get_model(), rows) == pytest.approx(
        expected
    )


def test_regression_matches_ridge():
    X, labels = make_classes()
    y = labels + X[:, 0] * X[:, 1]
    training, options = make_training_set(X, y), PenalizedOptions(loss="squared", tol=1e-12)
    folds = make_folds(training, 4)

    metrics, _ = cross_validate(training, folds, options, fit_penalized_model)
    search = search_grid(training, options, SearchOptions(folds=folds, Cs=[1.0]))

    predicted = cross_val_predict(Ridge(0.5), X, y, cv=4)
    expected = [mean_squared_error(y, predicted), np.corrcoef(y, predicted)[0, 1] ** 2]
    assert_allclose(list(metrics.values()), expected, rtol=1e-4)
    expected = cross_val_score(Ridge(0.5), X, y, cv=4, scoring="neg_mean_squared_error")
    assert_allclose(search.scores[:, 0], expected, rtol=1e-5)


def test_pipeline_defers_slow_imports():
    code = (
        "import sys, swiftmargin._model_selection.pipeline\n"
        "print(*{'sklearn', 'scipy.optimize', 'scipy.special', 'tqdm'} & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b""
