"""Labels are preserved exactly, and weights are equivalent to repeated rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import BaggingClassifier
from sklearn.utils.class_weight import compute_sample_weight

from swiftmargin import LinearClassifier, LinearClassifierCV
from tests.estimators.problems import make_classes
from tests.training.reference import INTERCEPTS, LOSSES, create_estimator, make_problem


def assert_same_optimum(first, second):
    """P is 1-strongly convex in w, so each fit is within sqrt(2 gap P) of the optimal weights."""
    radii = [np.sqrt(2 * (fit.gap_ + 1e-15) * fit.result_.objective) for fit in (first, second)]
    distances = np.linalg.norm(np.atleast_2d(first.coef_ - second.coef_), axis=1)
    assert (distances <= sum(radii)).all()
    assert np.linalg.norm(first.coef_) > 100 * np.max(radii)


@pytest.mark.parametrize("estimator_class", [LinearClassifier, LinearClassifierCV])
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["d", "é", "a b", ""]),
        np.array(["d", "c", "b", "a"], dtype=object),
        np.array([1234567, -1, 2**62 + 1, 2**62]),
        np.array([4.0, 1.0, 2.0, 1e15]),
        np.array([3, 2, 1, 0], dtype=np.uint8),
    ],
)
def test_label_dtype_is_preserved(estimator_class, labels):
    X, y = make_classes("multiclass")
    model = estimator_class("logistic").fit(X, labels[y])
    assert_array_equal(model.classes_, np.sort(labels))
    assert model.predict(X).dtype == labels.dtype
    assert np.mean(model.predict(X) == labels[y]) > 0.6


@pytest.mark.parametrize("dtype", ["category", "string", "boolean", "Int64", "int64[pyarrow]"])
def test_pandas_label_dtypes(dtype):
    X, y = make_classes()
    labels = pd.Series(y).astype(dtype)
    assert LinearClassifier().fit(X, labels).score(X, labels) > 0.7


def test_multilabel_matches_binary_fits():
    X, y = make_classes("multilabel")
    dtypes = int, "Int64", "int64[pyarrow]", "bool[pyarrow]", {0: bool, 1: "boolean"}
    frames = [pd.DataFrame(y).astype(dtype) for dtype in dtypes]
    for labels in (y, y.astype(bool), sparse.csr_array(y), *frames):
        model = LinearClassifier(tol=1e-12).fit(X, labels)
        columns = [LinearClassifier(tol=1e-12).fit(X, column).predict(X) for column in y.T]
        assert_array_equal(sparse.csr_array(model.predict(X)).toarray(), np.transpose(columns))
        assert model.score(X, labels) == (np.transpose(columns) == y).all(axis=1).mean()


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("loss", LOSSES)
def test_weights_match_repeated_rows(loss, solver, intercept):
    X, y = make_problem(loss)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    options = {"solver": solver, "tol": 1e-9, **INTERCEPTS[intercept]}
    assert_same_optimum(
        create_estimator(loss, **options).fit(X, y, weights),
        create_estimator(loss, **options).fit(X.repeat(weights, axis=0), y.repeat(weights)),
    )


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 2: 0.5}])
def test_class_weight_with_sample_weight(class_weight):
    X, y = make_classes("multiclass")
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * (1 + (y == 1))
    X_repeated, y_repeated = X.repeat(weights, axis=0), y.repeat(weights)
    assert_same_optimum(
        LinearClassifier(class_weight=class_weight, tol=1e-12).fit(X, y, weights),
        LinearClassifier(tol=1e-12).fit(
            X_repeated, y_repeated, compute_sample_weight(class_weight, y_repeated)
        ),
    )


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge", "logistic"])
@pytest.mark.filterwarnings("ignore:.*optimal weights are zero")
@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_zero_weight_class_stays_in_classes(loss, intercept):
    X, y = make_classes("multiclass", n_columns=3)
    kept = y > 0
    weighted = LinearClassifier(loss, tol=1e-10, **INTERCEPTS[intercept]).fit(X, y, kept)
    dropped = LinearClassifier(loss, tol=1e-10, **INTERCEPTS[intercept]).fit(X[kept], y[kept])
    assert weighted.classes_.tolist() == [0, 1, 2, 3]
    assert_array_equal(weighted.predict(X * 5), dropped.predict(X * 5))


@pytest.mark.parametrize("absent", [0, 1])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
@pytest.mark.parametrize(
    "estimator",
    [
        LinearClassifier(fit_intercept=False),
        LinearClassifier(intercept_scaling=1, prune_threshold=1e-3),
        LinearClassifier("multinomial", fit_intercept=False),
        LinearClassifierCV(Cs=3, cv=2, fit_intercept=False),
    ],
)
def test_zero_weight_class_is_never_predicted(estimator, kind, absent):
    X, y = make_classes(kind, n_columns=2)
    estimator.fit(X, y, y != absent)
    assert absent not in estimator.predict(np.vstack([0 * X, X, -100 * X]))


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_warm_start_after_zero_weight_class(kind, solver, intercept):
    X, y = make_classes(kind)
    options = INTERCEPTS[intercept]
    model = LinearClassifier("logistic", solver=solver, warm_start=True, max_passes=500, **options)
    model.fit(X, y, y > 0).fit(X, y)
    assert model.fit_intercept or not model.intercept_.any()
    expected = LinearClassifier("logistic", **options).fit(X, y).result_.objective
    assert model.result_.objective == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("loss", ["squared_hinge", "logistic", "multinomial"])
def test_partial_fit_learns_class_absent_from_fit(loss, warm_start, intercept):
    X, y = np.tile(np.eye(3), (100, 1)), np.tile(np.arange(3), 100)
    model = LinearClassifier(loss, warm_start=warm_start, **INTERCEPTS[intercept])
    model.fit(X, y, y != 1).partial_fit(X, y)
    assert model.score(X, y) == 1
    assert abs(model.intercept_).max() < 10


def test_zero_weight_class_has_zero_probability():
    X, y = make_classes("multiclass")
    probabilities = LinearClassifier(probability=True).fit(X, y, y > 0).predict_proba(X)
    expected = LinearClassifier(probability=True).fit(X[y > 0], y[y > 0]).predict_proba(X)
    assert probabilities[:, 0].max() < 1e-9
    assert np.abs(probabilities[:, 1:] - expected).mean() < 0.01


def test_bagging_with_rare_class():
    X, y = np.arange(40.0)[:, None], np.arange(40) == 39
    bagging = BaggingClassifier(LinearClassifier("logistic"), 30, oob_score=True, random_state=1)
    bagging.fit(X, y)
    assert any(39 not in rows for rows in bagging.estimators_samples_)
    assert bagging.oob_score_ > 0.9


def test_two_fractional_labels():
    X, y = make_classes()
    labels = np.array([0.2, 0.7])[y]
    model = LinearClassifier().fit(X, labels)
    assert model.classes_.tolist() == [0.2, 0.7]
    assert model.score(X, labels) == LinearClassifier().fit(X, y).score(X, y)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ({"1": 2}, "names '1', which is not a class"),
        ({1: -1}, r"class_weight\[1\] must be"),
        ({0: 0, 1: 0}, "zero for every class"),
        ("even", "must be a dict"),
    ],
)
def test_invalid_class_weight(class_weight, message):
    with pytest.raises(ValueError, match=message):
        LinearClassifier(class_weight=class_weight).fit(*make_classes())
