"""step="auto" on columns of unequal scale or large mean."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import swiftmargin as sm
from tests.sgd.reference import run_reference_sgd

SOLVERS = [
    (sm.sgd, {}),
    (sm.accelerated_sgd, {}),
    (sm.accelerated_sgd, {"batch_size": 8}),  # Sparse updates.
    (sm.accelerated_sgd, {"batch_size": 2000}),  # Dense gradients.
    (sm.accelerated_gd, {}),
]


def make_timestamp_data(row_count=4000):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(row_count, 4))
    timestamps = rng.uniform(1.6e9, 1.65e9, row_count)
    return np.column_stack([timestamps, features]), np.where(features[:, 1] > 0.6, 1.0, -1.0)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(("solver", "options"), SOLVERS)
def test_timestamp_column(solver, options, fit_intercept):
    problem = sm.FiniteSum(*make_timestamp_data(), fit_intercept=fit_intercept)
    result = solver(problem, max_passes=300, **options)
    assert problem.error_rate(result.coef) < 0.02  # The majority class alone gives 0.27.


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("solver", "options"), SOLVERS)
def test_coef_is_in_original_units(solver, options, layout):
    standard = np.random.default_rng(0).normal(size=(4000, 5))
    scales, means = np.logspace(-6, 6, 5), np.array([0, 1, 50, 0, 1e8])
    expected = np.arange(1, 6) / scales
    X = standard * scales + means
    problem = sm.FiniteSum(layout(X), X @ expected + 7, loss="squared", fit_intercept=True)

    result = solver(problem, tol=1e-9, **options)

    assert_allclose(result.coef[:-1], expected, rtol=1e-4)
    assert_allclose(result.coef[-1], 7, atol=0.1)
    assert_allclose(result.gradient_norm, np.linalg.norm(problem.gradient(result.coef)))


def test_accelerated_gd_matches_explicit_standardization():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 3)) * [1, 1.2, 1e4] + [0, 5, 1e6], rng.choice([-1.0, 1.0], 50)
    # Only the outlying column is rescaled, to the median standard deviation.
    scales = np.array([1, 1, np.median(X.std(axis=0)) / X[:, 2].std()])
    centered = (X - X.mean(axis=0)) * scales
    intercept_scale = np.sqrt(centered.var(axis=0).mean())
    rows = np.column_stack([centered, np.full(50, intercept_scale)])
    step = 50 / np.linalg.norm(rows, 2) ** 2
    expected = rows @ run_reference_sgd(rows, y, 4, step=step, rho=1.0, batch_size=50)

    coef = sm.accelerated_gd(sm.FiniteSum(X, y, fit_intercept=True), tol=0, max_passes=4).coef

    assert_allclose(X @ coef[:-1] + coef[-1], expected, atol=1e-6)


def test_explicit_step_is_not_preconditioned():
    X, y = make_timestamp_data(50)
    options = {"step": 1e-19, "rho": 50.0}
    result = sm.accelerated_sgd(
        sm.FiniteSum(X, y), sampling="cyclic", tol=0, max_passes=3, **options
    )
    assert_allclose(result.coef, run_reference_sgd(X, y, 3, **options), rtol=1e-9)


def test_rare_sparse_columns_are_not_scaled_up():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 20_000), density=0.002, format="csr", rng=rng)
    problem = sm.FiniteSum(X, rng.integers(2, size=300))
    options = {"tol": 0, "max_passes": 3}
    expected = sm.accelerated_gd(problem, step=1 / problem.L, **options)
    assert_allclose(sm.accelerated_gd(problem, **options).coef, expected.coef)


def test_mu_disables_preconditioning():
    problem = sm.FiniteSum(*make_timestamp_data(50))
    options = {"mu": 1.0, "tol": 0, "max_passes": 5}
    expected = sm.accelerated_gd(problem, step=1 / problem.L, **options)
    assert_array_equal(sm.accelerated_gd(problem, **options).coef, expected.coef)


@pytest.mark.parametrize("row_count", [300, 2600])
def test_kernel_matrix_with_small_bandwidth(row_count):
    # Each column is dominated by its diagonal entry. Omitting that row from the statistics, as an
    # outlier or by sampling, would scale the column up by many orders of magnitude.
    rng = np.random.default_rng(0)
    points = rng.standard_t(4, size=(row_count, 30)).astype(np.float32)
    points[:5] *= 30  # These columns underflow to zero off the diagonal.
    X = sm.datasets.rbf_features(points, bandwidth=sm.datasets.median_bandwidth(points) / 8)
    problem = sm.FiniteSum(X, rng.integers(2, size=row_count))
    assert sm.sgd(problem, max_passes=5).loss < 1e-5


@pytest.mark.parametrize("solver", [sm.sgd, sm.accelerated_sgd])
def test_huge_entries_do_not_rescale_their_column(solver):
    X, y = make_timestamp_data(200)
    X[:6, 2] = 1e8 * y[:6]
    problem = sm.FiniteSum(X, y, fit_intercept=True)
    assert problem.error_rate(solver(problem).coef) < 0.02
