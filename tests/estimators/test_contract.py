"""The estimators follow scikit-learn's API, and work in its meta-estimators."""

import subprocess
import sys
import warnings

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.utils.estimator_checks import parametrize_with_checks
from xarray import DataArray

from swiftmargin import (
    AcceleratedPerceptron,
    LinearClassifier,
    LinearClassifierCV,
    LinearOneClassSVM,
    LinearRegressor,
    LinearRegressorCV,
)
from tests.estimators.problems import make_classes, make_sparse_problem

ESTIMATORS = [
    LinearClassifier(),
    LinearClassifier("logistic"),
    LinearClassifier("hinge", probability=True),
    LinearClassifier("multinomial"),
    LinearClassifier("crammer_singer"),
    LinearOneClassSVM(),
    LinearRegressor(),
    LinearRegressor("huber"),
    LinearRegressor("poisson"),
    LinearRegressor("squared_epsilon_insensitive"),
    LinearRegressor(standardize=True),
    LinearClassifierCV(Cs=[0.1, 1.0], cv=3),
    LinearRegressorCV(Cs=[0.1, 1.0], cv=3, l1_ratio=0.5),
]


def get_expected_failures(estimator):
    if getattr(estimator, "loss", None) == "poisson":
        return {"check_regressor_multioutput": "Its targets are negative despite positive_only."}
    if not getattr(estimator, "probability", False):
        return {}
    reason = "A weighted row stays in one calibration fold, while its copies would be spread out."
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore:.*optimal weights are zero")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=get_expected_failures)
def test_scikit_learn_check(estimator, check):
    if "sample_weight_equivalence" in check.func.__name__:
        # It compares scores to 1e-7, and a gap g bounds the coefficient error only by sqrt(g).
        estimator = clone(estimator).set_params(tol=0.0, solver="newton", max_passes=300)
        warnings.simplefilter("ignore", ConvergenceWarning)
    check(estimator)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (LinearClassifier(intercept_scaling=1), LinearSVC()),
        (
            LinearClassifier("hinge", C=0.1, intercept_scaling=1),
            LinearSVC(loss="hinge", C=0.1, max_iter=10**6, random_state=0),
        ),
        (
            LinearClassifier("logistic"),
            OneVsRestClassifier(LogisticRegression(solver="newton-cholesky", tol=1e-10)),
        ),
        (LinearRegressor(C=1 / (2 * 30)), Ridge(alpha=30)),
        (
            LinearRegressor("squared_epsilon_insensitive", epsilon=0, intercept_scaling=1),
            LinearSVR(loss="squared_epsilon_insensitive"),
        ),
        (
            LinearRegressor("epsilon_insensitive", C=0.1, epsilon=0, intercept_scaling=1),
            LinearSVR(C=0.1, max_iter=10**6, random_state=0),
        ),
    ],
)
def test_matches_scikit_learn(model, reference):
    X, y = make_classes("multiclass")
    model = clone(model).set_params(tol=1e-12).fit(X, y)
    reference = (
        clone(reference).set_params(**{"tol": 1e-9} if hasattr(reference, "tol") else {}).fit(X, y)
    )
    for method in ("decision_function", "predict_proba", "predict"):
        if hasattr(reference, method):
            assert_allclose(getattr(model, method)(X), getattr(reference, method)(X), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*optimal weights are zero")
def test_multiprocess_grid_search():
    X, y = make_classes("multiclass")
    pipeline = make_pipeline(StandardScaler(), LinearClassifier(n_threads=1))
    grid = {"linearclassifier__C": [1e-6, 1.0], "linearclassifier__loss": ["hinge", "logistic"]}
    searches = [GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs).fit(X, y) for jobs in (1, 2)]
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in searches))
    assert searches[1].best_params_["linearclassifier__C"] == 1.0


def test_calibrated_classifier_cv():
    X, y = make_classes()
    actual, expected = (
        log_loss(y, CalibratedClassifierCV(estimator).fit(X, y).predict_proba(X))
        for estimator in (LinearClassifier(), LinearSVC())
    )
    assert actual == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("estimator_class", [LinearClassifier, LinearRegressor, LinearClassifierCV])
def test_feature_names(estimator_class):
    X, y = make_classes(n_columns=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = estimator_class().fit(frame, pd.Series(y))
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_sparse_dataframe_is_not_densified(monkeypatch):
    X, y = make_classes()
    X *= X > 0
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0))
    monkeypatch.setattr(pd.DataFrame, "__array__", lambda *_, **__: pytest.fail("densified"))
    expected = LinearClassifier().fit(sparse.csr_array(X), y)
    assert_array_equal(LinearClassifier().fit(frame, y).coef_, expected.coef_)


def test_missing_value_in_nullable_column():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": pd.array([3, None], dtype="Int64")})
    with pytest.raises(ValueError, match=r"missing value at row 1, column 1 \('b'\)"):
        LinearClassifier().fit(frame, [0, 1])


def test_prediction_error_names_column():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
    model = LinearClassifier().fit(frame, [0, 1])
    with pytest.raises(ValueError, match=r"infinity at row 0, column 1 \('b'\)"):
        model.predict(frame.replace(3.0, np.inf))


@pytest.mark.parametrize("estimator_class", [LinearClassifier, LinearRegressor, LinearClassifierCV])
def test_column_names_are_validated_before_training(estimator_class):
    X, y = make_classes(n_columns=2)
    model = estimator_class(callback=lambda _: pytest.fail("training started"))
    with pytest.raises(TypeError, match="string names"):
        model.fit(pd.DataFrame(X, columns=["a", 1]), y)


@pytest.mark.parametrize(
    "estimator_class",
    [LinearClassifier, LinearRegressor, LinearClassifierCV, AcceleratedPerceptron],
)
def test_failed_refit_preserves_model(estimator_class):
    X, y = make_classes(n_columns=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = estimator_class().fit(frame, np.sign(X[:, 0])).set_params(max_seconds=0)
    attributes, predictions = dict(vars(model)), model.predict(frame)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X[:, :2], y[1:])
    with warnings.catch_warnings(action="error"), pytest.raises(ConvergenceWarning):
        model.fit(*make_sparse_problem(n_classes=3, n_rows=300, n_columns=100))
    assert vars(model).keys() == attributes.keys()
    assert all(getattr(model, name) is value for name, value in attributes.items())
    assert_array_equal(model.predict(frame), predictions)


@pytest.mark.parametrize("estimator_class", [LinearClassifier, LinearRegressor])
def test_score_on_dask_arrays_of_unknown_length(estimator_class):
    X, y = make_classes()
    model, mask = estimator_class().fit(X, y), da.from_array(X[:, 0] > 0, chunks=100)
    X_lazy, y_lazy = da.from_array(X, chunks=100)[mask], da.from_array(y, chunks=100)[mask]
    with dask.config.set(scheduler="synchronous"):
        assert model.score(X_lazy, y_lazy) == model.score(X[X[:, 0] > 0], y[X[:, 0] > 0])


def test_in_memory_xarray():
    """A DataArray has Dask's protocol methods even when it has no task graph."""
    X, y = make_classes()
    expected = LinearClassifier().fit(X, y).coef_
    assert_array_equal(LinearClassifier().fit(DataArray(X), DataArray(y)).coef_, expected)


def test_help_without_optional_dependencies():
    code = (
        "import sys; sys.modules.update(dask=None, distributed=None, matplotlib=None)\n"
        "import swiftmargin; help(swiftmargin)"
    )
    assert b"class LinearClassifier" in subprocess.check_output([sys.executable, "-c", code])
