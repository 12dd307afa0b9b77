"""The epsilon-insensitive loss against LIBSVM, linear programming and a closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import QuantileRegressor
from sklearn.svm import SVR

from swiftmargin import LinearRegressor

from .reference import make_problem

LOSS = "epsilon_insensitive"


@pytest.mark.parametrize("epsilon", [0.0, 0.1, 1.5])
@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
def test_matches_libsvm(solver, epsilon):
    X, y = make_problem(LOSS)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    expected = SVR(kernel="linear", C=2, epsilon=epsilon, tol=1e-9).fit(X, y, weights)
    model = LinearRegressor(LOSS, C=2, epsilon=epsilon, solver=solver, tol=1e-9).fit(X, y, weights)
    assert_allclose(model.coef_, expected.coef_[0], atol=1e-3)
    assert_allclose(model.predict(X), expected.predict(X), atol=3e-3)


def test_large_c_without_epsilon_gives_least_absolute_deviations():
    X, y = make_problem(LOSS, 101)
    y[:5] += 1e4
    expected = QuantileRegressor(alpha=0).fit(X, y)
    model = LinearRegressor(LOSS, C=1e6, epsilon=0, tol=1e-10).fit(X, y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-3)


@pytest.mark.parametrize(("C", "expected"), [(0.25, 0.5), (10, 2.25)])
@pytest.mark.parametrize("solver", ["dual", "newton"])
def test_one_row_matches_closed_form(solver, C, expected):
    # w^2 / 2 + C max(0, |5 - 2 w| - 0.5) is minimal at w = min(2 C, 2.25).
    model = LinearRegressor(LOSS, C=C, epsilon=0.5, solver=solver, fit_intercept=False, tol=1e-10)
    assert_allclose(model.fit([[2.0]], [5.0]).coef_, expected, rtol=1e-4)
