"""Small regressions converge even if float64 rounding of the optimum would exceed ``tol``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from swiftmargin import LinearRegressor

from .reference import (
    INTERCEPTS,
    assert_certified_optimum,
    build_exact_objective,
    create_estimator,
    make_problem,
)


def make_wide_problem(loss):
    X, y = make_problem(loss, n_rows=6, n_columns=24)
    return 1e11 * X, y + 2


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", ["quantile", "squared", "huber", "poisson"])
def test_interpolating_fit_converges(loss, intercept):
    X, y = make_wide_problem(loss)
    model = create_estimator(loss, C=1e12, **INTERCEPTS[intercept]).fit(X, y)
    assert model.result_.solver == ("extended_precision",)
    assert_certified_optimum(model, X, y)


def test_sparse_weighted_standardized_fit_converges():
    X, y = make_wide_problem("quantile")
    X, weights = sparse.csr_array(X, dtype=np.float32), np.array([1, 0, 1e-3, 2, 1e3, 1])
    model = LinearRegressor("quantile", quantile=0.01, C=1e18, standardize=True).fit(X, y, weights)
    assert model.result_.solver == ("extended_precision",)
    assert_certified_optimum(model, X, y, weights)


def test_poisson_fit_with_zero_counts_converges():
    X, _ = make_wide_problem("poisson")
    y, C = np.array([0.0, 3, 1, 0, 7, 20]), 1e12
    model = LinearRegressor("poisson", C=C, fit_intercept=False).fit(X, y)
    assert model.result_.solver == ("extended_precision",)
    # At the optimum, a positive count has the score log(y), and a zero count has log(-dual / C).
    scores = np.log(np.maximum(y, 1e-20))
    for _ in range(20):
        duals = np.linalg.solve(X @ X.T, scores)
        scores[y == 0] = np.log(-duals[y == 0] / C)
    optimum = duals @ scores / 2 - duals[y == 0].sum()
    objective = float(build_exact_objective(model, X, y).evaluate(model.coef_, 0))
    assert -1e-12 <= 1 - optimum / objective <= model.gap_[0] <= model.tol
    assert_allclose(model.result_.objective[0], objective, rtol=1e-9)


def test_each_output_converges():
    X, y = make_wide_problem("quantile")
    Y = np.column_stack([y, y[::-1]])
    model = LinearRegressor("quantile").fit(X, Y)
    assert model.result_.converged
    assert_allclose(model.predict(X), Y, rtol=1e-12)


def test_failed_search_keeps_stalled_model():
    # The best float64 weight leaves a residual of 2^-54, whose loss is 500 times the optimum.
    X, y = np.array([[3.0], [3.0]]), np.array([1.0, 1.0])
    options = {"loss": "quantile", "C": 5e17, "fit_intercept": False}
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = LinearRegressor(**options).fit(X, y)
    assert model.result_.solver != ("extended_precision",)
    assert model.gap_[0] > 0.99
    assert_allclose(model.coef_, 1 / 3)


def test_refit_obeys_max_passes():
    X, y = make_wide_problem("quantile")
    model = LinearRegressor("quantile", C=1e12, random_state=0).fit(X, y)
    assert model.result_.solver == ("extended_precision",)
    max_passes = int(model.result_.passes) - 2
    with pytest.warns(ConvergenceWarning, match="max_passes"):
        model.set_params(max_passes=max_passes).fit(X, y)
    assert model.result_.stop_reason == "max_passes"
    assert model.result_.passes < max_passes + 1
