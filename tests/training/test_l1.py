"""L1 and elastic-net fits, against optimality conditions and other solvers."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet
from sklearn.svm import LinearSVC

from swiftmargin import LinearClassifier, LinearRegressor
from swiftmargin._core import base

from .reference import (
    INTERCEPTS,
    LOSSES,
    assert_certified_optimum,
    assert_valid_gap,
    compute_objective,
    create_estimator,
    get_solution,
    make_problem,
)

SMOOTH_LOSSES = [name for name in LOSSES if base.LOSSES[name].is_smooth]
NON_SMOOTH_LOSSES = [name for name in LOSSES if name not in SMOOTH_LOSSES]


def assert_kkt_conditions(model, X, y, weights=1.0, problem=0, atol=1e-4):
    """Assert that minus the loss's gradient is a subgradient of the penalty."""
    loss, (w, b), ratio = LOSSES[model.loss], get_solution(model, problem), model.l1_ratio
    slopes = model.C * weights * loss.compute_slope(X @ w + b, y, **loss.get_parameters(model))
    gradient = X.T @ slopes
    if model.intercept_scaling:
        w = np.append(w, b / model.intercept_scaling)
        gradient = np.append(gradient, model.intercept_scaling * slopes.sum())
    elif model.fit_intercept:
        assert abs(slopes.sum()) <= atol
    expected = -(1 - ratio) * w - ratio * np.sign(w)
    np.testing.assert_allclose(gradient[w != 0], expected[w != 0], rtol=0, atol=atol)
    assert (abs(gradient[w == 0]) <= ratio + atol).all()


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize("loss", SMOOTH_LOSSES)
def test_kkt_conditions(loss, l1_ratio, intercept):
    X, y = make_problem(loss, n_rows=50, n_columns=80)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = create_estimator(loss, C=0.2, l1_ratio=l1_ratio, tol=1e-12, **INTERCEPTS[intercept])
    for layout in (np.asarray, sparse.csr_array):
        model.fit(layout(X), y, weights)
        assert model.result_.converged
        assert model.result_.solver == ("proximal_newton",)
        assert 0 < np.count_nonzero(model.coef_) < X.shape[1]
        assert_kkt_conditions(model, X, y, weights)


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", NON_SMOOTH_LOSSES)
def test_elastic_net_with_non_smooth_loss(loss, intercept):
    X, y = make_problem(loss, n_rows=60, n_columns=30)
    model = create_estimator(loss, C=0.2, l1_ratio=0.8, tol=1e-7, **INTERCEPTS[intercept])
    assert_certified_optimum(model.fit(X, y), X, y)
    assert 0 < np.count_nonzero(model.coef_) < X.shape[1]


@pytest.mark.parametrize("l1_ratio", [0.1, 0.9, 1.0])
def test_matches_elastic_net(l1_ratio):
    X, y = make_problem("squared", n_rows=40, n_columns=100)
    model = LinearRegressor(C=0.1, l1_ratio=l1_ratio, tol=1e-11).fit(X, y)
    alpha = 1 / (2 * model.C * len(y))
    expected = ElasticNet(alpha, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**5).fit(X, y)
    np.testing.assert_array_equal(model.coef_ != 0, expected.coef_ != 0)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=1e-5)


def test_matches_l1_linear_svc():
    X, y = make_problem("squared_hinge", n_rows=80, n_columns=30)
    model = LinearClassifier(C=0.1, l1_ratio=1, intercept_scaling=2, tol=1e-11).fit(X, y)
    expected = LinearSVC("l1", C=0.1, intercept_scaling=2, tol=1e-11, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    np.testing.assert_allclose(model.intercept_, expected.intercept_, atol=1e-6)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("loss", ["squared", "logistic", "squared_hinge"])
def test_large_sparse_support(loss, n_threads, thread_policy):
    # The support exceeds both the first working set and the size limit of a Gram matrix.
    thread_policy("forced")
    rng = np.random.default_rng(0)
    X = sparse.random_array((6000, 12_000), density=0.003, format="csr", rng=rng)
    y = X @ rng.normal(size=X.shape[1])
    y = y if loss == "squared" else np.sign(y)
    model = create_estimator(loss, C=3.0, l1_ratio=1, tol=1e-6, n_threads=n_threads).fit(X, y)
    assert model.result_.converged
    assert np.count_nonzero(model.coef_) > 2048
    assert_kkt_conditions(model, X, y, atol=1e-3)


@pytest.mark.parametrize(
    ("loss", "layout"), [("squared", np.asarray), ("logistic", sparse.csr_array)]
)
def test_threaded_sweep_matches_serial_sweep(loss, layout, thread_policy):
    # Every other column is long enough for threads to share it.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 400)) * (rng.random((4000, 400)) < [0.5, 0.05] * 200)
    y = X @ rng.normal(size=400) + 20 * rng.normal(size=4000)
    y = y if loss == "squared" else np.sign(y)
    model = create_estimator(loss, l1_ratio=1, tol=1e-8, n_threads=2)
    thread_policy("forced")
    threaded = clone(model).fit(layout(X), y)
    assert base.get_peak_thread_count(base.ParallelRegion.concurrent) == 2
    thread_policy("serial")
    np.testing.assert_array_equal(threaded.coef_, model.fit(layout(X), y).coef_)
    assert_kkt_conditions(threaded, X, y, atol=0.1)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["hinge", "quantile", "poisson"])
def test_large_column_means(loss, layout):
    X, y = make_problem(loss, n_rows=20, n_columns=12)
    model = create_estimator(loss, C=10.0, l1_ratio=0.5)
    expected = clone(model).fit(1e4 * X, y)
    model.fit(layout(1e4 * X + 1e9), y)
    assert model.result_.converged
    np.testing.assert_allclose(model.result_.objective, expected.result_.objective, rtol=2e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_wide_correlated_columns(dtype):
    rng = np.random.default_rng(0)
    X = (3 + rng.normal(size=(150, 1500)).cumsum(axis=1) / 10).astype(dtype)
    y = X[:, ::100] @ rng.normal(size=15) + rng.normal(size=150)
    model = LinearRegressor(C=2.0, l1_ratio=1, fit_intercept=False, tol=1e-8).fit(X, y)
    assert model.result_.converged
    assert_kkt_conditions(model, X.astype(float), y)


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", SMOOTH_LOSSES)
def test_constant_duplicate_and_empty_columns(loss, intercept):
    X, y = make_problem(loss)
    X = np.column_stack([np.zeros(len(y)), np.full(len(y), 0.1), X, X, -X])
    model = create_estimator(loss, l1_ratio=1, tol=1e-8, **INTERCEPTS[intercept]).fit(X, y)
    assert_certified_optimum(model, X, y)
    assert not get_solution(model)[0][: 2 if intercept == "free" else 1].any()


@pytest.mark.parametrize("C", [1e2, 1e8])
@pytest.mark.parametrize("loss", ["squared_hinge", "logistic"])
def test_separable_data(loss, C):
    X = np.random.default_rng(0).normal(size=(100, 20))
    y = np.sign(X[:, 0] - X[:, 1])
    model = LinearClassifier(loss, C=C, l1_ratio=1).fit(X, y)
    assert_certified_optimum(model, X, y)
    assert model.score(X, y) == 1


@pytest.mark.parametrize("loss", SMOOTH_LOSSES)
def test_unscaled_columns(loss):
    X, y = make_problem(loss)
    X = (X + np.geomspace(1, 1e3, X.shape[1])) * np.geomspace(1e-3, 1e9, X.shape[1])
    assert_certified_optimum(create_estimator(loss, l1_ratio=1).fit(X, y), X, y)


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_standardize_equals_scaled_columns(l1_ratio):
    X, y = make_problem("logistic", n_columns=20)
    X *= np.geomspace(1e-4, 1e4, 20)
    model = LinearClassifier("logistic", C=0.2, l1_ratio=l1_ratio, tol=1e-12)
    expected = clone(model).fit(X / X.std(axis=0), y).coef_
    model.set_params(standardize=True).fit(sparse.csr_array(X), y)
    np.testing.assert_array_equal(model.coef_ != 0, expected != 0)
    np.testing.assert_allclose(model.coef_ * X.std(axis=0), expected, atol=1e-5)


def test_one_vs_rest():
    X, scores = make_problem("squared", n_rows=100, n_columns=20)
    y = np.digitize(scores, np.quantile(scores, [0.2, 0.4, 0.6, 0.8]))
    model = LinearClassifier("logistic", l1_ratio=1, tol=1e-10).fit(X, y)
    for label in range(5):
        assert_kkt_conditions(model, X, np.where(y == label, 1, -1), problem=label)


def test_warm_start():
    X, y = make_problem("logistic", n_rows=100, n_columns=40)
    model = LinearClassifier("logistic", warm_start=True, tol=1e-8).fit(X, y)
    assert_certified_optimum(model.set_params(l1_ratio=1).fit(X, y), X, y)
    cold = clone(model).fit(X, y)
    np.testing.assert_array_equal(model.coef_ != 0, cold.coef_ != 0)
    assert model.fit(X, y).result_.passes < cold.result_.passes / 2
    assert_certified_optimum(model.set_params(l1_ratio=0).fit(X, y), X, y)


def test_strong_penalty_gives_constant_model():
    X, y = make_problem("squared")
    model = LinearRegressor(C=1e-4, l1_ratio=1).fit(X, y)
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(y.mean())
    assert model.result_.solver == ("constant",)


def test_gap_of_interrupted_fit():
    X, y = make_problem("logistic", n_columns=30)
    model = LinearClassifier("logistic", C=10, l1_ratio=1, max_passes=2)
    with pytest.warns(ConvergenceWarning, match="max_passes=2"):
        model.fit(X, y)
    optimum = compute_objective(clone(model).set_params(max_passes=1e4).fit(X, y), X, y)
    assert_valid_gap(model, X, y, optimum=optimum)


@pytest.mark.parametrize("l1_ratio", [-0.1, 1.1, np.nan, "1", None])
def test_invalid_l1_ratio(l1_ratio):
    with pytest.raises(ValueError, match="l1_ratio must be a finite number"):
        LinearRegressor(l1_ratio=l1_ratio).fit(*make_problem("squared"))


@pytest.mark.parametrize("loss", NON_SMOOTH_LOSSES)
def test_pure_l1_rejects_non_smooth_loss(loss):
    with pytest.raises(ValueError, match=f"l1_ratio=1 is not available with .* '{loss}'"):
        create_estimator(loss, l1_ratio=1).fit(*make_problem(loss))


def test_l1_rejects_dual_solver():
    with pytest.raises(ValueError, match="l1_ratio > 0 needs the solver"):
        LinearRegressor(l1_ratio=0.5, solver="dual").fit(*make_problem("squared"))
