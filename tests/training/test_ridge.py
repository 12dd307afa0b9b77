"""Dense ridge regression by one factorization matches an independent least-squares solution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from swiftmargin import LinearRegressor
from swiftmargin._core import base

from .reference import INTERCEPTS, assert_certified_optimum

# Each spans several blocks of rows and of columns, and ends in a partial one.
TALL, WIDE = (701, 270), (103, 601)


def make_outputs(shape, n_outputs, offset=0.5):
    """Return correlated columns, on which the dual solver is slow, and noisy linear targets."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 10)) @ rng.normal(size=(10, shape[1])) + rng.normal(size=shape)
    Y = X @ rng.normal(size=(shape[1], n_outputs)) / 10 + rng.normal(size=(shape[0], n_outputs))
    return X + offset, Y + 3


def solve_least_squares(model, X, Y, weights):
    """Return the optimal (w, b) in columns, and a function that evaluates the objectives."""
    means = np.average(X, axis=0, weights=weights)
    deviations = np.sqrt(np.average((X - means) ** 2, axis=0, weights=weights))
    scales = deviations if model.standardize else np.ones(X.shape[1])
    penalty = np.diag(np.append(scales, 1 / (model.intercept_scaling or np.inf)))
    roots = np.sqrt(2 * model.C * weights)[:, None]
    A = np.vstack([roots * np.column_stack([X, np.full(len(X), model.fit_intercept)]), penalty])
    B = np.vstack([roots * Y, np.zeros((len(penalty), Y.shape[1]))])
    return np.linalg.lstsq(A, B)[0], lambda W: np.sum((A @ W - B) ** 2, axis=0) / 2


def assert_optimal(model, X, Y, weights):
    optimum, compute_objectives = solve_least_squares(model, X.astype(float), Y, weights)
    objectives = compute_objectives(np.vstack([model.coef_.T, model.intercept_]))
    assert model.result_.converged
    assert_allclose(model.result_.objective, objectives, rtol=1e-9)
    assert np.all(objectives - compute_objectives(optimum) <= (model.gap_ + 1e-12) * objectives)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize(("n_outputs", "dtype"), [(2, np.float64), (13, np.float32)])
@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_weighted_outputs_match_least_squares(shape, n_outputs, dtype, intercept, standardize):
    X, Y = make_outputs(shape, n_outputs)
    X, weights = X.astype(dtype), np.arange(len(X)) % 4 / 2

    model = LinearRegressor("squared", C=0.1, standardize=standardize, **INTERCEPTS[intercept])
    model.fit(X, Y, sample_weight=weights)

    assert set(model.result_.solver) == {"cholesky"}
    assert model.result_.passes <= 6
    assert_optimal(model, X, Y, weights)


@pytest.mark.parametrize(("C", "tol"), [(1, 1e-9), (30, 1e-4), (1e3, 1e-4)])
@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_refinement_and_float64_reach_tol(shape, C, tol):
    X, Y = make_outputs(shape, 5)
    model = LinearRegressor("squared", C=C, tol=tol).fit(X, Y)
    assert set(model.result_.solver) == {"cholesky"}
    assert_optimal(model, X, Y, np.ones(len(X)))


@pytest.mark.parametrize("shape", [(60, 8), (8, 30)])
def test_large_offsets_fall_back_to_newton(shape):
    X, Y = make_outputs(shape, 1, offset=1e9)
    solvers = set()
    model = LinearRegressor("squared", callback=lambda progress: solvers.add(progress.solver))

    model.fit(X, Y[:, 0])

    assert {"cholesky", "newton"} <= solvers
    assert_certified_optimum(model, X, Y[:, 0])


def test_constant_output_among_others():
    X, Y = make_outputs(TALL, 4)
    Y[:, 1] = 7.0
    model = LinearRegressor("squared").fit(X, Y)
    assert model.result_.solver == ("cholesky", "constant", "cholesky", "cholesky")
    others = LinearRegressor("squared", solver="newton", tol=1e-10).fit(X, Y)
    assert_allclose(model.result_.objective, others.result_.objective, rtol=1e-4)
    assert_array_equal(model.predict(X)[:, 1], 7.0)


@pytest.mark.parametrize("shape", [(3000, 300), (300, 3000)])
def test_16_threads_match_serial_execution(thread_policy, shape):
    X, Y = make_outputs(shape, 20)
    thread_policy("forced")
    threaded = LinearRegressor("squared", n_threads=16).fit(X, Y)
    assert base.get_peak_thread_count(base.ParallelRegion.loop) == 16
    thread_policy("serial")
    assert_array_equal(LinearRegressor("squared", n_threads=16).fit(X, Y).coef_, threaded.coef_)
    single = LinearRegressor("squared", n_threads=1).fit(X, Y)
    assert set(threaded.result_.solver) == {"cholesky"}
    assert_allclose(threaded.result_.objective, single.result_.objective, rtol=1e-4)
