"""FiniteSum and Objective."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import swiftmargin as sm
from tests.sgd.reference import LOSSES, make_objective, make_small_data


@pytest.mark.parametrize("loss", LOSSES)
def test_value_gradient_and_constants(loss):
    X, y = make_small_data()
    w = np.random.default_rng(1).normal(size=22)
    problem = sm.FiniteSum(sparse.csr_array(X), y, loss=loss, fit_intercept=True)
    A = np.column_stack([X, np.ones(40)])
    reference = make_objective(A, y, loss)
    for rows in (None, [5, 5, 2]):
        assert_allclose(problem.value(w, rows), reference.value(w, rows), rtol=1e-12)
        assert_allclose(problem.gradient(w, rows), reference.gradient(w, rows), atol=1e-14)
    assert_allclose(problem.error_rate(w), np.mean(y * (A @ w) <= 0))
    smoothness = {"logistic": 0.25, "hinge": np.inf}.get(loss, 1.0)
    assert_allclose(problem.L, smoothness * np.linalg.norm(A, 2) ** 2 / 40, rtol=1e-6)
    assert_allclose(problem.L_max, smoothness * (A**2).sum(axis=1).max())


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (300, 200), (30, 10_001)])
@pytest.mark.parametrize("scale", [1e-40, 1.0, 1e18])
def test_smoothness_at_any_shape_and_scale(shape, scale):
    X = scale * np.random.default_rng(0).normal(size=shape)
    problem = sm.FiniteSum(X, np.ones(len(X)), loss="squared")
    assert_allclose(problem.L, np.linalg.norm(X, 2) ** 2 / len(X), rtol=1e-6)


@pytest.mark.parametrize("solver", [sm.sgd, sm.accelerated_sgd, sm.accelerated_gd])
def test_integer_weights_equal_repeated_rows(solver):
    X, y = make_small_data()
    weights = np.random.default_rng(0).integers(4, size=40)
    weighted = solver(sm.FiniteSum(X, y, sample_weight=weights), max_passes=5)
    repeated = solver(sm.FiniteSum(X.repeat(weights, 0), y.repeat(weights)), max_passes=5)
    assert_array_equal(weighted.coef, repeated.coef)
    assert weighted.coef.any()


def test_real_weights_give_weighted_optimum():
    X, y = make_small_data(200, 5)
    weights = 1e6 * np.random.default_rng(0).random(200) ** 4
    sqrt_weights = np.sqrt(weights)
    problem = sm.FiniteSum(X, y, loss="squared", sample_weight=weights)
    expected = np.linalg.lstsq(X * sqrt_weights[:, None], y * sqrt_weights)[0]
    assert problem.n_samples <= 400
    assert_allclose(sm.accelerated_gd(problem, tol=1e-10).coef, expected, atol=1e-8)
    assert_allclose(sm.accelerated_sgd(problem).coef, expected, atol=1e-2)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [1, 2], [0.2, 0.7]])
def test_greater_label_is_positive(labels):
    X, y = make_small_data()
    problem = sm.FiniteSum(X, np.array(labels)[(y > 0).astype(int)])
    assert_array_equal(problem.gradient(np.zeros(21)), sm.FiniteSum(X, y).gradient(np.zeros(21)))


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[1, 2], [3, np.nan]], [1, -1], {}, "NaN at row 1, column 1"),
        ([[1, 1e30], [3, 4]], [1, -1], {}, "1e\\+30 at row 0, column 1"),
        ([[0, 1e-200], [0, 0]], [1, -1], {}, "1e-200, at row 0, column 1"),
        ([[1], [2]], [1, np.inf], {}, "infinity at row 1"),
        ([[1], [2]], np.array(["a", None]), {}, "missing label, None, at row 1"),
        ([[1], [2]], [1], {}, "inconsistent numbers"),
        (np.empty((0, 2)), [], {}, "0 sample"),
        ([[1], [2], [3]], [0, 1, 2], {}, "y has 3 class.*needs two"),
        ([[1], [2]], [0, 0], {}, "y has 1 class.*needs two"),
        ([[1], [2]], [1, -1], {"loss": "cubic"}, "loss must be one of"),
        ([[1], [2]], [1, -1], {"sample_weight": [1, -1]}, "negative at row 1"),
    ],
)
def test_invalid_data_are_rejected(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        sm.FiniteSum(X, y, **options)


def test_invalid_rows_and_coef_are_rejected():
    problem = sm.FiniteSum(*make_small_data())
    with pytest.raises(ValueError, match="rows contains 40"):
        problem.value(np.zeros(21), [0, 40])
    with pytest.raises(ValueError, match=r"shape \(21,\)"):
        problem.gradient(np.zeros(20))


@pytest.mark.parametrize(
    ("value", "gradient", "message"),
    [
        (np.nan, np.ones(2), "value returned NaN"),
        (1.0, [0, np.nan], "gradient returned NaN"),
        (np.ones(3), np.ones(2), r"value returned shape \(3,\)"),
        (1.0, np.ones((2, 1)), r"gradient returned shape \(2, 1\)"),
        (1.0, None, "gradient must return real numbers"),
        (np.inf, np.ones(2), "not finite at the starting point"),
    ],
)
def test_invalid_callback_output_is_rejected(value, gradient, message):
    problem = sm.Objective(lambda *_: value, lambda *_: gradient, n_samples=3, n_parameters=2)
    with pytest.raises((ValueError, TypeError), match=message):
        sm.sgd(problem)


@pytest.mark.parametrize("offset", [0.0, 1.0])
def test_line_search_stalls_on_incorrect_gradient(offset):
    problem = sm.Objective(
        lambda w, _: w.sum() + offset, lambda w, _: -np.ones(2), n_samples=5, n_parameters=2
    )
    result = sm.sgd(problem, step="line_search")
    assert result.stop_reason == "stalled"
    assert not result.coef.any()


@pytest.mark.parametrize("constants", [{}, {"L_max": 4.0, "L": 0.5}])
@pytest.mark.parametrize("solver", [sm.sgd, sm.accelerated_sgd, sm.accelerated_gd])
def test_objective_converges_with_defaults(solver, constants):
    X, _ = make_small_data(40, 5)
    result = solver(make_objective(X, X @ np.arange(5), "squared", **constants), tol=1e-7)
    assert result.converged
    assert_allclose(result.coef, np.arange(5), atol=1e-4)
