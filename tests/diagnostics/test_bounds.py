"""Each bound of a report, against a closed form or another solver."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, eigvalsh, orth
from scipy.optimize import linprog, minimize
from scipy.sparse import csr_array

from swiftmargin import check_growth, load_svmlight
from tests.real_data import SVMLIGHT_DIRECTORY, requires_real_data

from .reference import (
    append_ones,
    assert_consistent,
    compute_losses_and_gradients,
    compute_margin,
    compute_second_moment,
    is_separable,
)


def make_random_problem(seed):
    """About twice as many rows as columns, where random labels are separable half the time."""
    rng = np.random.default_rng(seed)
    column_count = rng.integers(2, 25)
    row_count = rng.integers(column_count, 3 * column_count + 2)
    X = rng.normal(size=(row_count, column_count)) * (
        rng.random((row_count, column_count)) < rng.uniform(0.5, 1.5)
    )
    y = rng.permutation(np.resize([1.0, -1.0], row_count))
    return X * 10 ** rng.uniform(-1, 1), y, bool(seed % 2)


def test_interpolation_and_margins_match_linear_programming():
    outcomes = []
    for seed in range(200):
        X, y, fit_intercept = make_random_problem(seed)
        rows = append_ones(X, fit_intercept)
        report = check_growth(csr_array(X) if seed % 3 else X, y, fit_intercept=fit_intercept)
        assert_consistent(report)
        outcomes.append(report.interpolates)
        assert report.interpolates is is_separable(y[:, None] * rows), seed
        assert_allclose(report.L, eigvalsh(rows.T @ rows)[-1] / len(y), rtol=1e-6)
        assert_allclose(report.L_max, np.sum(rows**2, axis=1).max())
        lower, upper = report.margin
        if report.interpolates:
            assert lower * (1 - 1e-9) <= compute_margin(y[:, None] * rows) <= upper * (1 + 1e-9), (
                seed
            )
            assert upper <= 1.05 * lower, seed
        else:
            assert lower == 0 <= upper <= 1e-6 * math.sqrt(report.L_max)
    assert min(outcomes.count(True), outcomes.count(False)) > 50


@pytest.mark.parametrize("max_passes", [1, 10, None])
def test_certificates_hold_in_exact_arithmetic(max_passes):
    exact = np.vectorize(Fraction, otypes=[object])
    for seed in range(25):
        X, y, fit_intercept = make_random_problem(seed)
        X = X * np.logspace(0, seed % 9, X.shape[1])
        report = check_growth(X, y, fit_intercept=fit_intercept, max_passes=max_passes)
        problem, rows = report.problems[0], exact(append_ones(X, fit_intercept))
        lower, upper = map(Fraction, report.margin)
        indices, factors = problem.mixture
        assert (factors * y[indices] > 0).all()
        mixed, total = exact(factors) @ rows[indices], exact(np.abs(factors)).sum()
        assert mixed @ mixed <= (upper * total) ** 2
        if report.interpolates:
            coef = exact(problem.coef)
            min_margin = min(exact(y) * (rows @ coef))
            assert min_margin > 0
            assert min_margin**2 >= lower**2 * (coef @ coef)


@pytest.mark.parametrize("margin", [0.5, 1e-2, 1e-4, 1e-7])
def test_known_margin_is_bracketed(margin):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 10)), rng.choice([-1.0, 1.0], 500)
    X[:, 0] = y * (margin + np.abs(X[:, 0]))
    X[1], y[:2] = X[0], [1, -1]
    X[:2, 0] = margin, -margin  # The mean of these two signed rows has norm `margin`.

    lower, upper = check_growth(X, y, fit_intercept=False).margin

    assert lower <= margin <= upper <= 1.05 * lower


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_growth_upper_bounds_hold_at_random_points(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 40)) * rng.uniform(0.3, 3, size=(30, 1))
    y = rng.choice([-1.0, 1.0], 30)
    report = check_growth(X, y, loss=loss, fit_intercept=False)
    assert report.rho_strong.lower >= 30 - 1e-9
    assert_allclose(
        report.rho_strong.upper, 30 * np.sum(X**2, axis=1).max() / report.margin[0] ** 2
    )
    for _ in range(300):
        coef = rng.uniform(0, 3) * report.problems[0].coef + rng.uniform(0, 0.3) * rng.normal(
            size=40
        )
        losses, gradients = compute_losses_and_gradients(X, y, coef, loss)
        moment = compute_second_moment(gradients)
        assert moment <= report.rho_strong.upper * np.sum(gradients.mean(axis=0) ** 2)
        assert moment <= 2 * report.rho_weak.upper * report.L * losses.mean()


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
@pytest.mark.parametrize("copies", [1, 3])
def test_orthonormal_rows_have_known_constants(loss, copies):
    # The gradients of distinct rows are orthogonal, so the strong ratio is 8 at every point.
    X, y = np.tile(np.eye(8), (copies, 1)), np.tile([1, -1], 4 * copies)
    report = check_growth(X, y, loss=loss, fit_intercept=False)
    assert report.margin.lower <= 8**-0.5 <= report.margin.upper
    assert 7.999 <= report.rho_strong.lower <= 8 <= report.rho_strong.upper
    assert_allclose(report.rho_weak.upper, 8)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("shape", [(60, 8, 8), (8, 60, 8), (40, 30, 5), (20, 50, 7), (12, 12, 12)])
def test_least_squares_constants_match_generalized_eigenvalues(shape, fit_intercept):
    row_count, column_count, rank = shape
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, rank)) @ rng.normal(size=(rank, column_count))
    rows = append_ones(X, fit_intercept)
    y = rows @ rng.normal(size=rows.shape[1])

    report = check_growth(X, y, loss="squared", fit_intercept=fit_intercept)

    assert report.interpolates is True
    assert np.abs(rows @ report.problems[0].coef - y).max() <= report.residual.upper
    assert report.rank == np.linalg.matrix_rank(rows)
    projected = rows @ orth(rows.T)
    H, B = (
        projected.T @ projected / row_count,
        (projected.T * np.sum(rows**2, axis=1)) @ projected / row_count,
    )
    # The reference works with the fourth power of the condition number.
    assert_allclose(report.rho_strong, eigh(B, H @ H, eigvals_only=True)[-1], rtol=1e-4)
    assert_allclose(report.rho_weak, eigh(B, H, eigvals_only=True)[-1] / report.L, rtol=1e-7)


def test_smoothness_of_wide_data():
    half = np.random.default_rng(0).normal(size=(20, 5000)) / 15
    X = np.vstack([half, -half])  # With the appended 1, the mean row has eigenvalue 1.
    max_eigenvalue = eigvalsh(X @ X.T)[-1] / 40
    assert max_eigenvalue > 1.1
    assert_allclose(check_growth(X, np.repeat([0, 1], 20)).L, max_eigenvalue, rtol=1e-6)


@pytest.mark.parametrize("shape", [(30_000, 40), (40, 30_000)])
def test_least_squares_constants_across_several_blocks(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    report = check_growth(X, X @ rng.normal(size=shape[1]), loss="squared", fit_intercept=False)
    gram = X.T @ X if shape[0] > shape[1] else X @ X.T
    assert_allclose(report.rho_strong, shape[0] / eigvalsh(gram)[0], rtol=1e-8)


@pytest.mark.parametrize("noise", [1.0, 1e-2, 1e-4])
@pytest.mark.parametrize("largest_scale", [1.0, 1e5])
def test_minimax_residual_is_bracketed(noise, largest_scale):
    rng = np.random.default_rng(0)
    unscaled, errors = rng.normal(size=(80, 6)), rng.normal(size=80)
    X, y = unscaled * np.geomspace(1, largest_scale, 6), unscaled.sum(axis=1) + noise * errors

    report = check_growth(X, y, loss="squared", fit_intercept=False)

    assert report.interpolates is False
    constraints = np.column_stack([np.vstack([unscaled, -unscaled]), -np.ones(160)])
    minimax = linprog(
        np.eye(7)[-1], constraints, np.concatenate([errors, -errors]), bounds=(None, None)
    )
    assert report.residual.lower <= noise * minimax.fun <= report.residual.upper
    _, gradients = compute_losses_and_gradients(X, y, np.linalg.lstsq(X, y)[0], "squared")
    assert_allclose(report.noise, compute_second_moment(gradients), rtol=1e-3)


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_noise_equals_second_moment_at_optimum(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 5))
    y = np.sign(X[:, 0] + rng.normal(size=300))

    def compute_loss_and_gradient(coef):
        losses, gradients = compute_losses_and_gradients(X, y, coef, loss)
        return losses.mean(), gradients.mean(axis=0)

    optimum = minimize(compute_loss_and_gradient, np.zeros(5), jac=True, tol=1e-10).x
    report = check_growth(X, y, loss=loss, fit_intercept=False)

    assert report.interpolates is False
    assert report.rho_strong.upper == report.rho_weak.upper == math.inf
    assert report.settings == {}
    expected = compute_second_moment(compute_losses_and_gradients(X, y, optimum, loss)[1])
    assert_allclose(report.noise, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("loss", "derivative"), [("squared_hinge", 1), ("squared", 1), ("logistic", 0.5)]
)
def test_noise_from_conflicts_in_wide_data(loss, derivative):
    # Rows 2 and 7 have an optimal score of 0, and the others can be fitted.
    X, y = np.random.default_rng(0).normal(size=(10, 30)), np.tile([1.0, -1.0], 5)
    X[7] = X[2]
    report = check_growth(X, y, loss=loss, fit_intercept=False)
    assert report.interpolates is False
    assert report.rho_strong == report.rho_weak == (math.inf, math.inf)
    assert_allclose(report.noise, 2 * derivative**2 * (X[2] @ X[2]) / 10)


def test_expired_max_seconds_is_undecided():
    X, y, _ = make_random_problem(0)
    for loss in ("squared_hinge", "squared"):
        report = check_growth(X, y, loss=loss, max_seconds=0)
        assert_consistent(report)
        assert report.interpolates is None
        assert report.rho_strong.upper == math.inf
        assert "theory" not in report.settings["sgd"]
        assert "unfinished" in [advice.kind for advice in report.advice]


@pytest.mark.parametrize("n_classes", [3, 40])
def test_multiclass_is_one_vs_rest(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 60 if n_classes == 3 else 8)), np.arange(120) % n_classes
    report = check_growth(X, y)
    for label, problem in enumerate(report.problems):
        A = np.where(y == label, 1.0, -1.0)[:, None] * append_ones(X, True)
        assert (problem.label, problem.interpolates) == (label, is_separable(A))
        assert problem.margin.lower <= compute_margin(A) <= problem.margin.upper + 1e-12
    assert report.interpolates is all(problem.interpolates for problem in report.problems)
    assert report.margin.upper == min(problem.margin.upper for problem in report.problems)


@requires_real_data
@pytest.mark.parametrize(("name", "interpolates"), [("mushrooms", True), ("a9a", False)])
def test_real_data(name, interpolates):
    assert check_growth(*load_svmlight(SVMLIGHT_DIRECTORY / name)).interpolates is interpolates


def test_perturbed_targets_keep_lower_bound_valid():
    # Too wide for the exact constants. Repeated unit-norm rows have a strong ratio of 1100.
    X = csr_array(np.tile(np.eye(1100), (2, 1)))
    y = np.repeat([1.0, 1 + 1e-7], 1100)
    report = check_growth(X, y, loss="squared", fit_intercept=False)
    assert (report.interpolates, report.rank) == (True, None)
    assert 1099 < report.rho_strong.lower <= 1100
