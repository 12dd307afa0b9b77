"""Pruning, sparse weights, rankings and label matrices."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from swiftmargin import (
    AcceleratedPerceptron,
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
)
from swiftmargin._training import batches
from tests.estimators.problems import KINDS, make_classes


def make_labels(n_labels=70):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 12))
    return X, (X @ rng.normal(size=(12, n_labels)) + rng.normal(size=(120, n_labels)) > 3) * 1


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, np.float32])
def test_sparsify_predictions(kind, layout):
    X, y = make_classes(kind, n_columns=70)
    model = LinearClassifier().fit(X, y)
    expected = np.where(abs(model.coef_) >= 0.1, model.coef_, 0).astype(np.float32)
    assert 0 < np.count_nonzero(expected) < expected.size

    X = layout(X)
    scores = model.sparsify(0.1).decision_function(X)
    predicted = model.predict(X)
    assert (model.coef_.format, model.coef_.dtype) == ("csc", np.float32)
    assert model.result_.prune_threshold == 0.1
    expected_scores = X @ expected.T.astype(float) + model.intercept_
    assert_allclose(scores, expected_scores.reshape(scores.shape), atol=1e-12)
    assert_array_equal(model.densify().coef_, expected.astype(float), strict=True)
    assert_array_equal(model.predict(X), predicted)


def test_sparsify_is_lossless_by_default():
    X, y = make_classes()
    model = LinearRegressor(l1_ratio=1, C=0.02).fit(X, y)
    coef, predicted = model.coef_, model.predict(X)
    model = pickle.loads(pickle.dumps(model.sparsify()))
    assert model.coef_.nnz == np.count_nonzero(coef) < coef.size
    assert_allclose(model.predict(X), predicted, atol=1e-14)
    assert_array_equal(model.densify().coef_, coef, strict=True)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("sparse_class", [sparse.csr_matrix, sparse.csc_array])
def test_assigned_sparse_coef(sparse_class, index_type):
    X, y = make_classes("multiclass")
    model = LinearClassifier().fit(X, y)
    expected = model.decision_function(X)
    coef = model.coef_ = sparse_class(model.coef_)
    coef.indices, coef.indptr = coef.indices.astype(index_type), coef.indptr.astype(index_type)
    assert_allclose(model.decision_function(X), expected, atol=1e-13)


@pytest.mark.parametrize(("name", "value"), [("indices", 4), ("indices", -1), ("indptr", 10**6)])
def test_corrupt_sparse_coef(name, value):
    X, y = make_classes("multiclass")
    model = LinearClassifier().fit(X, y).sparsify()
    getattr(model.coef_, name)[3] = value
    with pytest.raises(ValueError, match="not a valid CSC matrix"):
        model.predict(X)


def test_nan_in_pruned_column():
    X, y = make_classes("multiclass")
    model = LinearClassifier(prune_threshold=100).fit(X, y)
    X[5, 2] = np.nan
    with pytest.raises(ValueError, match="row 5, column 2"):
        model.predict_top_k(X, 2)


@pytest.mark.parametrize("task", ["multilabel", "multiclass", "multinomial", "regression"])
def test_prune_threshold(task, small_batches):
    X, y = make_labels()
    y[:, [7, 50]] = y[:, [3]]
    model = LinearClassifier("multinomial" if task == "multinomial" else "logistic")
    if task == "regression":
        model = LinearRegressor()
    elif task != "multilabel":
        y = np.arange(len(X)) % 40
    model.set_params(tol=1e-12, n_threads=2, warm_start=True).fit(X, y)
    coef, intercept, objective = model.coef_, model.intercept_, model.result_.objective

    model.set_params(prune_threshold=0.05)
    for _ in range(2):  # From dense and then from sparse weights.
        model.fit(X, y)
        assert_allclose(model.coef_.toarray(), coef * (abs(coef) >= 0.05), atol=1e-4)
        assert_allclose(model.intercept_, intercept, atol=1e-4)
        assert_allclose(model.result_.objective, objective, rtol=1e-10)
        assert model.result_.prune_threshold == 0.05


def test_batches_report_their_problems(small_batches):
    seen = set()
    model = LinearClassifier(prune_threshold=0.1, max_seconds=600, n_threads=2)
    model.set_params(callback=lambda progress: seen.update(progress.problems)).fit(*make_labels())
    assert seen == set(range(70))


def test_pruning_avoids_the_dense_model(monkeypatch, small_batches):
    X, y = make_labels()
    monkeypatch.setattr("swiftmargin._model.linear_model.get_memory_limit", lambda: 8 * 12 * 70)
    with pytest.raises(MemoryError):
        LinearClassifier().fit(X, y)
    assert LinearClassifier(prune_threshold=0.1, n_threads=1).fit(X, y).coef_.shape == (70, 12)


@pytest.mark.parametrize("threshold", [-1, np.nan, 1e-40, "0.1"])
def test_invalid_threshold(threshold):
    with pytest.raises(ValueError, match="prune_threshold"):
        LinearClassifier(prune_threshold=threshold).fit(*make_classes())


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("k", [1, 5, 70])
def test_top_k_matches_stable_sort(k, is_sparse):
    X, y = make_labels()
    model = LinearClassifier().fit(X, y)
    model.coef_, model.intercept_ = model.coef_.round(), model.intercept_.round()
    X = X.round()  # Integer scores have ties.
    all_scores = X @ model.coef_.T + model.intercept_
    labels, scores = (model.sparsify() if is_sparse else model).predict_top_k(X, k)
    assert_array_equal(labels, np.argsort(-all_scores, axis=1, kind="stable")[:, :k])
    assert_array_equal(scores, np.take_along_axis(all_scores, labels, axis=1))


def test_top_k_of_two_classes():
    X, y = make_classes()
    model = LinearClassifier().fit(X, np.array(["ham", "spam"])[y])
    labels, scores = model.predict_top_k(X, 2)
    assert_array_equal(labels[:, 0], model.predict(X))
    assert_array_equal(scores[labels == "spam"], model.decision_function(X))
    assert_array_equal(scores[labels == "ham"], -model.decision_function(X))
    for k in 0, 3, 1.0:
        with pytest.raises(ValueError, match="k must be an integer from 1 to 2"):
            model.predict_top_k(X, k)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        LinearClassifier(probability=True, class_weight="balanced"),
        LinearClassifierCV(Cs=2, cv=2, prune_threshold=0.01, scoring="f1_micro"),
        AcceleratedPerceptron(max_passes=3),
    ],
)
def test_sparse_labels_give_sparse_predictions(model):
    X, y = make_classes("multilabel")
    expected, accuracy = model.fit(X, y).predict(X), model.score(X, y)
    predicted = model.fit(X, sparse.csr_array(y)).predict(X)
    assert isinstance(expected, np.ndarray)
    assert predicted.format == "csr"
    assert_array_equal(predicted.toarray(), expected)
    assert_array_equal(expected, model.decision_function(X) > 0)
    assert model.score(X, y) == model.score(X, sparse.csr_array(y)) == accuracy


@pytest.mark.parametrize("is_weighted", [False, True])
def test_balanced_labels_match_binary_fits(is_weighted):
    X, y = make_labels(12)
    y[:, 0], y[:, 1], y[:, 9] = 0, 1, y[:, 4]
    weights = np.arange(len(X)) % 3 if is_weighted else None
    options = {"class_weight": "balanced", "tol": 1e-12}
    model = LinearClassifier(**options).fit(X, y, weights)
    assert_array_equal(model.predict(X)[:, :2], y[:, :2])
    for label in range(2, 12):
        expected = LinearClassifier(**options).fit(X, y[:, label], weights)
        assert_allclose(model.coef_[label], expected.coef_[0], atol=1e-4)
        assert_allclose(model.result_.objective[label], expected.result_.objective, rtol=1e-10)


def test_label_limit():
    y = sparse.csr_array((4, 10_000_001))
    with pytest.raises(ValueError, match="10,000,001 labels, beyond the limit of 10,000,000"):
        LinearClassifier().fit(np.eye(4), y)
