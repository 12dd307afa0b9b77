"""L1 fits read CSC matrices and Fortran-ordered arrays in place, with the row-major result."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from swiftmargin import (
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    fit_regularization_path,
)

from .reference import INTERCEPTS, assert_certified_optimum, create_estimator, make_problem


def to_unsorted_csc(X):
    """Return a CSC matrix with decreasing int64 indices."""
    matrix = sparse.csc_array(X[::-1])
    matrix.indices = len(X) - 1 - matrix.indices.astype(np.int64)
    matrix.indptr = matrix.indptr.astype(np.int64)
    return matrix


def to_csc_with_duplicates(X):
    half = sparse.csc_array(X / 2)
    return sparse.csc_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape)


LAYOUTS = [np.asfortranarray, sparse.csc_array]


@pytest.mark.parametrize("options", [*INTERCEPTS.values(), {"standardize": True}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", [*LAYOUTS, to_unsorted_csc, to_csc_with_duplicates])
def test_matches_row_major(layout, dtype, options):
    X, y = make_problem("logistic", n_rows=60, n_columns=300)
    X = np.where(abs(X) > 0.5, X, 0).astype(dtype)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = LinearClassifier("logistic", C=0.5, l1_ratio=0.9, tol=1e-11, **options)
    expected = clone(model).fit(X, y, weights)
    assert model.fit(layout(X), y, weights).result_.converged
    assert expected.coef_.any()
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    np.testing.assert_allclose(model.intercept_, expected.intercept_, atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_compensated_certificate(layout, loss):
    X, y = make_problem(loss)
    X = (X + np.geomspace(1, 1e3, X.shape[1])) * np.geomspace(1e-3, 1e9, X.shape[1])
    assert_certified_optimum(create_estimator(loss, l1_ratio=1).fit(layout(X), y), X, y)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_search_and_calibration(layout):
    X, scores = make_problem("squared", n_rows=90, n_columns=20)
    y = np.digitize(scores, np.quantile(scores, [0.3, 0.6]))
    search = LinearClassifierCV("logistic", l1_ratio=1, Cs=3, cv=3, probability=True, tol=1e-11)
    expected = clone(search).fit(X, y)
    search.fit(layout(X), y)
    np.testing.assert_allclose(search.Cs_, expected.Cs_)
    np.testing.assert_allclose(search.scores_, expected.scores_)
    np.testing.assert_allclose(search.predict_proba(X), expected.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_input_is_not_copied(layout):
    # tracemalloc sees NumPy's allocations, where a conversion would be.
    values = np.random.default_rng(0).normal(size=(500, 2000))
    X, y, model = layout(values), values[:, 0], LinearRegressor(C=0.01, l1_ratio=1)
    for train in (model.fit, lambda X, y: fit_regularization_path(model, X, y, Cs=[0.01, 0.02])):
        train(X, y)  # Triggers the lazy imports.
        tracemalloc.start()
        try:
            train(X, y)
            assert tracemalloc.get_traced_memory()[1] < values.nbytes / 10
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_error_names_row_and_column(layout):
    X, y = make_problem("squared", n_rows=50, n_columns=8)
    X[41, 6] = np.nan
    with pytest.raises(ValueError, match="NaN at row 41, column 6"):
        LinearRegressor(l1_ratio=1).fit(layout(X), y)


@pytest.mark.parametrize(
    ("array", "index", "value", "message"),
    [
        ("indices", 0, -1, "row -1, column 0"),
        ("indices", 51, 50, "row 50, column 1.*expected 0 <= index < 50"),
        ("indptr", 6, 0, "decreases at column 5"),
        ("indptr", -1, 10**6, "ends at 1000000"),
    ],
)
def test_invalid_csc_structure(array, index, value, message):
    X = sparse.csc_array(np.ones((50, 80)))
    getattr(X, array)[index] = value
    with pytest.raises(ValueError, match=message):
        LinearRegressor(l1_ratio=1).fit(X, np.arange(50.0))
