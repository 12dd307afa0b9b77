"""Probabilities are finite, sum to 1, increase with the scores, and are well calibrated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, GroupShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from swiftmargin import LinearClassifier, LinearClassifierCV
from swiftmargin._model_selection.calibration import fit_platt_scaling, fit_shared_sigmoid
from tests.estimators.problems import KINDS, make_classes

LOSSES = ["squared_hinge", "hinge", "logistic"]


def assert_consistent_probabilities(model, X):
    scores, probabilities = model.decision_function(X), model.predict_proba(X)
    predicted = model.predict(X)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()
    assert np.isfinite(model.predict_log_proba(X)).all()
    if predicted.ndim == 2:
        assert_array_equal(probabilities > 0.5, predicted)
        scores, probabilities = scores.T, probabilities.T
    else:
        assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-14)
        assert_array_equal(model.classes_[probabilities.argmax(axis=1)], predicted)
        if scores.ndim == 1:
            scores, probabilities = scores[None], probabilities[None, :, 1]
    ordered = np.take_along_axis(probabilities, scores.argsort(axis=1), axis=1)
    assert (np.diff(ordered, axis=1) >= 0).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", LOSSES)
def test_extreme_scores(loss, kind):
    X, y = make_classes(kind)
    model = LinearClassifier(loss, probability=True).fit(X, y)
    assert_consistent_probabilities(model, X)
    model.intercept_[:] = 0
    for scale in (0.0, 1e-300, 1e-17, 100.0, 1e18):
        assert_consistent_probabilities(model, X * scale)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_rows", "n_columns"), [(600, 10), (600, 300)])
def test_log_loss_matches_scikit_learn(kind, n_rows, n_columns):
    # 300 columns nearly separate the training rows, so their scores would be overconfident.
    X, y = make_classes(kind, n_rows + 3000, n_columns)
    reference = CalibratedClassifierCV(LinearSVC(C=0.02), ensemble=False)
    reference = OneVsRestClassifier(reference) if kind == "multilabel" else reference
    losses = []
    for model in (LinearClassifier(C=0.02, probability=True), reference):
        probabilities = model.fit(X[:n_rows], y[:n_rows]).predict_proba(X[n_rows:])
        flat = (y[n_rows:].ravel(), probabilities.ravel())
        losses.append(log_loss(*flat) if y.ndim == 2 else log_loss(y[n_rows:], probabilities))
    assert losses[0] <= 1.02 * losses[1]


def test_sigmoids_minimize_smoothed_log_loss():
    rng = np.random.default_rng(0)
    scores, counts = rng.normal(size=(200, 3)), rng.integers(1, 4, 200)
    codes = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    repeated_scores, repeated_codes = scores.repeat(counts, axis=0), codes.repeat(counts)

    label_smoothing = 1 / (np.bincount(repeated_codes)[repeated_codes, None] + 2)
    targets = np.where(
        np.eye(3, dtype=bool)[repeated_codes], 1 - label_smoothing, label_smoothing / 2
    )

    def compute_shared_loss(sigmoid):
        sigmoids = expit(sigmoid[0] * repeated_scores + sigmoid[1])
        return -np.sum(targets * np.log(sigmoids / sigmoids.sum(axis=1, keepdims=True)))

    # The loss is nearly flat in the offset, so losses are compared rather than parameters.
    sigmoid = fit_shared_sigmoid(scores, codes, 1.0 * counts)
    assert_allclose(
        compute_shared_loss(sigmoid), minimize(compute_shared_loss, [1.0, 0.0]).fun, rtol=1e-6
    )

    binary_codes = (repeated_codes == 0).astype(int)
    label_smoothing = 1 / (np.bincount(binary_codes)[binary_codes] + 2)
    target = np.where(binary_codes, 1 - label_smoothing, label_smoothing)

    def compute_platt_loss(sigmoid):
        positive = expit(sigmoid[0] * repeated_scores[:, 0] + sigmoid[1])
        return -np.sum(target * np.log(positive) + (1 - target) * np.log1p(-positive))

    sigmoid = fit_platt_scaling(scores[:, 0], codes == 0, 1.0 * counts)
    assert_allclose(sigmoid, minimize(compute_platt_loss, [1.0, 0.0]).x, rtol=1e-4)


def test_calibration_preserves_scores():
    X, y = make_classes("multiclass")
    plain, calibrated = (LinearClassifier(probability=flag).fit(X, y) for flag in (False, True))
    assert_array_equal(calibrated.decision_function(X), plain.decision_function(X))
    assert not hasattr(plain, "predict_proba")
    assert not hasattr(plain.set_params(probability=True), "predict_proba")


@pytest.mark.parametrize("kind", KINDS)
def test_weights_approximate_repeated_rows(kind):
    X, y = make_classes(kind, n_rows=2000)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    kept, repeated = weights > 0, np.repeat(np.arange(len(y)), weights)

    def compute_probabilities(*arguments):
        return LinearClassifier(probability=True, tol=1e-12).fit(*arguments).predict_proba(X)

    weighted = compute_probabilities(X, y, weights)
    assert_allclose(weighted, compute_probabilities(X[kept], y[kept], weights[kept]), atol=1e-5)
    # Copies of a row fall into different folds, which makes their scores slightly optimistic.
    assert_allclose(weighted, compute_probabilities(X[repeated], y[repeated]), atol=0.02)


def test_normalized_weights():
    X, y = make_classes()
    plain = LinearClassifier(probability=True, tol=1e-10).fit(X, y)
    scaled = LinearClassifier(C=len(y), probability=True, tol=1e-10).fit(X, y, 1 / len(y))
    assert_allclose(scaled.predict_proba(X), plain.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    "y",
    [[0, 1], [0, 1, 2], [0] * 9 + [1], [0, 1] * 5 + [2], [[0, 1, 1], [0, 0, 1]] * 4],
    ids=["two rows", "one row per class", "one positive", "a rare class", "constant labels"],
)
@pytest.mark.parametrize("scale", [0.0, 1.0])
@pytest.mark.filterwarnings("ignore:.*optimal weights are zero")
def test_degenerate_data(loss, y, scale):
    X = scale * np.random.default_rng(0).normal(size=(len(y), 3))
    assert_consistent_probabilities(LinearClassifier(loss, probability=True).fit(X, y), X)


@pytest.mark.filterwarnings("ignore:.*optimal weights are zero")
def test_uninformative_features_give_class_prior():
    X, y = np.zeros((1000, 2)), np.arange(1000) < 100
    model = LinearClassifier("hinge", probability=True).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], 0.1, atol=0.002)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_logistic_loss_is_calibrated(kind):
    """Strong regularization makes the logistic model underconfident."""
    X, y = make_classes(kind, n_rows=3000)
    losses = [
        log_loss(y[1000:], model.fit(X[:1000], y[:1000]).predict_proba(X[1000:]))
        for model in (LinearClassifier("logistic", C=2e-3, probability=p) for p in (False, True))
    ]
    assert losses[1] < 0.95 * losses[0]


@pytest.mark.parametrize("cv", [4, GroupKFold(4), GroupShuffleSplit(4, random_state=0)])
def test_calibration_uses_groups(cv):
    """Labels are random per group, so only leakage between folds would give confidence."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(600) % 100)
    X, y = rng.normal(size=(100, 200))[groups], rng.permutation(100)[groups] % 2
    X_new = rng.normal(size=(1000, 200))
    search = LinearClassifierCV(Cs=[0.01], cv=cv, probability=True, scoring="neg_log_loss")
    search.fit(X, y, groups=groups)
    assert log_loss(np.arange(1000) % 2, search.predict_proba(X_new)) < 0.75
    assert -search.best_score_ < 0.8
    leaky = LinearClassifier(C=0.01, probability=True).fit(X, y)
    assert log_loss(np.arange(1000) % 2, leaky.predict_proba(X_new)) > 1
