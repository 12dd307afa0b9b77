"""The lazy update against a direct implementation of the recurrence."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import swiftmargin as sm
from tests.sgd.reference import LAYOUTS, LOSSES, make_objective, make_small_data, run_reference_sgd

METHODS = {
    "sgd": {"step": 0.1},
    "averaged": {"step": 0.1, "average": True},
    "sgd_search": {"step": "line_search"},
    "theorem_1": {"step": 0.05, "rho": 4.0, "mu": 20.0},  # Its scale underflows in 200 steps.
    "theorem_2": {"step": 0.02, "rho": 20.0},
    "theorem_1_search": {"step": "line_search", "rho": 40.0, "mu": 0.01},
    "theorem_2_search": {"step": "line_search", "rho": 40.0},
    "restarted": {"step": 0.02, "rho": 20.0, "restart": 2},
}


def solve(problem, passes, **options):
    solver = sm.accelerated_sgd if "rho" in options else sm.sgd
    result = solver(problem, sampling="cyclic", tol=0, max_passes=passes, **options)
    assert result.stop_reason == "max_passes"
    return result.coef


def assert_coef_close(coef, expected, tolerance=1e-11):
    assert np.abs(expected).max() > 0.01
    assert_allclose(coef, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("batch_size", [1, 6])
@pytest.mark.parametrize("method", METHODS)
def test_storage_formats_and_objective_match_reference(method, batch_size):
    X, y = make_small_data(42)
    options = METHODS[method] | {"batch_size": batch_size}
    X = 3 * X if "search" in method else X  # So that the line search reduces the step.
    expected = run_reference_sgd(X, y, 6, **options)

    for layout in LAYOUTS.values():
        assert_coef_close(solve(sm.FiniteSum(layout(X), y), 6, **options), expected)
    assert_coef_close(solve(make_objective(X, y), 6, **options), expected)


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("loss", LOSSES)
def test_intercept_and_coef_init_match_reference(loss, batch_size):
    X, y = make_small_data()
    start = np.random.default_rng(1).normal(size=22)
    problem = sm.FiniteSum(sparse.csr_array(5 * X), y, loss=loss, fit_intercept=True)
    padded = np.column_stack([5 * X, np.ones(40)])
    for step in (0.002,) if loss == "hinge" else (0.002, "line_search"):
        options = {"step": step, "rho": 40.0, "coef_init": start, "batch_size": batch_size}
        assert_coef_close(
            solve(problem, 3, **options), run_reference_sgd(padded, y, 3, loss=loss, **options)
        )


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("method", ["averaged", "theorem_2_search"])
@pytest.mark.parametrize("n_columns", [100, 40_000])
def test_threaded_batches_match_reference(n_columns, method, n_threads):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(
        (rng.normal(size=300_000), rng.integers(n_columns, size=300_000), np.arange(3001) * 100),
        shape=(3000, n_columns),
    )
    y = rng.choice([-1.0, 1.0], 3000)
    options = METHODS[method] | {"batch_size": 1000}
    coef = solve(sm.FiniteSum(X * 4, y, n_threads=n_threads), 2, **options)
    assert_allclose(coef, run_reference_sgd(X * 4, y, 2, **options), rtol=0, atol=1e-12)
    assert coef.any()


@pytest.mark.parametrize("mu", [None, 0.01])
def test_accelerated_gd_matches_full_batch_reference(mu):
    X, y = make_small_data()
    problem = sm.FiniteSum(X, y)
    expected = run_reference_sgd(X, y, 30, step=1 / problem.L, rho=1.0, mu=mu, batch_size=40)
    assert_coef_close(sm.accelerated_gd(problem, mu=mu, tol=0, max_passes=30).coef, expected)


@pytest.mark.parametrize("mu", [None, 0.1])
def test_rounding_error_after_million_steps(mu):
    # The system is inconsistent, so SGD never converges. Complex numbers serve as 2-d vectors,
    # since a NumPy call for each step would take many seconds.
    rows, targets = [1 + 0j, 0.5j, 0.5 + 0.25j, -0.25 + 1j], [1.0, -1.0, 2.0, 0.5]
    step, rho = 0.01, 1000.0
    w = v = 0j
    t = 0.0
    q = math.sqrt((mu or 0) * step / rho)
    for x, target in zip(rows * 250_000, targets * 250_000, strict=True):
        t = (1 + math.sqrt(1 + 4 * t * t)) / 2
        alpha, gamma = (q / (1 + q), 1 / (rho * q)) if mu else (1 / t, t / rho)
        zeta = alpha * v + (1 - alpha) * w
        update = step * (x.real * zeta.real + x.imag * zeta.imag - target) * x
        w, v = zeta - update, (1 - q) * v + q * zeta - gamma * update

    X = np.tile([[x.real, x.imag] for x in rows], (250, 1))
    for name in ("dense", "dense32", "csr", "csr32", "csr_int64", "csr32_int64"):
        problem = sm.FiniteSum(LAYOUTS[name](X), targets * 250, loss="squared")
        coef = solve(problem, 1000, step=step, rho=rho, mu=mu, measure_every=1000)
        assert_coef_close(coef, np.array([w.real, w.imag]), 1e-10)
