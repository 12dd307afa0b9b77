"""The multinomial loss, against scikit-learn and exact objectives."""

import io
import pickle
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from swiftmargin import (
    LinearClassifier,
    LinearClassifierCV,
    fit_regularization_path,
    load_model,
    save_model,
)

from .multinomial_reference import MultinomialObjective
from .reference import INTERCEPTS

SOLVERS = ["dual", "newton"]


def make_problem(n_rows=80, n_columns=6, n_classes=4, seed=0, density=0.6):
    """Return X and class indices that follow a softmax model with unequal intercepts."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    scores = X @ rng.normal(size=(n_columns, n_classes)) + np.linspace(0, 1.5, n_classes)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:n_classes] = range(n_classes)
    return X, y


def fit(X, y, weights=None, **options):
    return LinearClassifier("multinomial", **options).fit(X, y, weights)


def compute_objective(model, X, y, C=1.0):
    scores = X @ model.coef_.T + model.intercept_
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return np.sum(model.coef_**2) / 2 + C * losses.sum()


def assert_valid_gap(model, X, y, weights=1.0):
    exact = MultinomialObjective(model, X, y, weights)
    objective, upper_bound = exact.evaluate(model), exact.find_upper_bound()
    assert -1e-9 <= (objective - upper_bound) / objective <= Decimal(model.gap_.item())
    assert_allclose(model.result_.objective, [float(objective)], rtol=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_matches_scikit_learn(solver, fit_intercept, layout):
    X, y = make_problem()
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    options = {"fit_intercept": fit_intercept, "class_weight": {0: 3.0, 2: 0.5}}
    model = fit(layout(X), y, weights, solver=solver, tol=1e-11, **options)
    expected = LogisticRegression(solver="newton-cg", tol=1e-12, **options).fit(X, y, weights)
    assert model.result_.solver == (solver,)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-4)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-4)


@pytest.mark.filterwarnings("ignore", category=ConvergenceWarning)
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("max_passes", [1, 6, 20_000])
def test_gap_is_upper_bound(solver, intercept, max_passes):
    X, y = make_problem(n_rows=40)
    weights = np.random.default_rng(1).exponential(size=len(y))
    model = fit(X, y, weights, solver=solver, max_passes=max_passes, **INTERCEPTS[intercept])
    assert model.result_.converged or max_passes < 20_000
    assert_valid_gap(model, X, y, weights)


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("standardize", [False, True])
def test_unscaled_columns(intercept, standardize):
    X, y = make_problem(density=1.0)
    X = X * [1e-4, 1, 30, 1e3, 1e6, 1e9] + [0, 2e3, 0, 0, 1.7e9, 1.7e12]
    model = fit(X, y, standardize=standardize, **INTERCEPTS[intercept])
    assert model.result_.converged
    assert_valid_gap(model, X, y)


@pytest.mark.parametrize(
    ("shape", "density", "scale", "expected_solver"),
    [
        pytest.param((6000, 10, 5), 1.0, 1.0, "newton", id="sampled start"),
        pytest.param((600, 120, 20), 1.0, 5.0, "newton", id="block for each class"),
        pytest.param((300, 3000, 7), 0.01, 0.2, "dual", id="wide"),
        pytest.param((1500, 1700, 7), 0.002, 30.0, "newton", id="fallback"),
    ],
)
def test_automatic_solver(shape, density, scale, expected_solver):
    X, y = make_problem(*shape, density=density)
    X = scale * (X if density == 1.0 else sparse.csr_array(X))
    model = fit(X, y, n_threads=2)
    reference = LogisticRegression(solver="newton-cg", tol=1e-8).fit(X, y)
    objective = compute_objective(model, X, y)
    assert model.result_.solver == (expected_solver,)
    assert 1 - compute_objective(reference, X, y) / objective <= model.gap_[0] <= model.tol
    assert_allclose(model.result_.objective, [objective], rtol=1e-9)


@pytest.mark.filterwarnings("ignore", category=ConvergenceWarning)
@pytest.mark.parametrize("solver", SOLVERS)
def test_intercepts_are_solved_jointly(solver):
    X, y = make_problem()
    model = fit(X, y, solver=solver, max_passes=1)
    assert_allclose(model.predict_proba(X).sum(axis=0), np.bincount(y), rtol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_strong_penalty_gives_accurate_weights(solver):
    X, y = make_problem()
    model = fit(X, y, C=1e-7, solver=solver)
    residuals = np.eye(4)[y] - np.bincount(y) / len(y)
    assert_allclose(model.coef_ / 1e-7, residuals.T @ X, atol=0.05 * abs(residuals.T @ X).max())


@pytest.mark.parametrize("solver", SOLVERS)
def test_zero_matrix_gives_class_frequencies(solver):
    X, y = make_problem()
    model = fit(0 * X, y, solver=solver)
    assert not model.coef_.any()
    assert_allclose(softmax(model.intercept_), np.bincount(y) / len(y))


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_l1_matches_scikit_learn(l1_ratio, fit_intercept, layout):
    X, y = make_problem(n_classes=5)  # With an even count, the L1 optimum is not unique.
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    options = {"l1_ratio": l1_ratio, "fit_intercept": fit_intercept, "tol": 1e-9}
    model = fit(layout(X), y, weights, C=0.25, **options)
    expected = LogisticRegression(alpha=4, solver="saga", max_iter=10**4, random_state=0, **options)
    expected.fit(X, y, weights)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)
    assert_array_equal(model.coef_ == 0, expected.coef_ == 0)
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size


def test_l1_converges_on_wide_uncentered_data():
    X, y = np.random.default_rng(0).normal(100, size=(25, 60)), np.arange(25) % 4
    model = LinearClassifier(
        "multinomial", C=1000, l1_ratio=1, fit_intercept=False, tol=1e-6, max_passes=500
    ).fit(X, y)
    assert model.result_.converged
    gradient = model.C * (model.predict_proba(X) - np.eye(4)[y]).T @ X
    support = model.coef_ != 0
    assert abs(gradient).max() <= 1.01
    assert_allclose(gradient[support], -np.sign(model.coef_[support]), atol=0.01)


def test_l1_converges_with_large_column_means():
    X, y = make_problem()
    centered, shifted = (fit(X + mean, y, l1_ratio=1, tol=1e-7) for mean in (0, 1e6))
    assert shifted.result_.converged
    assert_allclose(shifted.result_.objective, centered.result_.objective, rtol=2e-7)


def test_l1_intercepts_sum_to_zero():
    X, y = np.random.default_rng(0).normal(3, size=(40, 10)), np.arange(40) % 4
    model = LinearClassifier("multinomial", C=10, l1_ratio=0.5).fit(X, y)
    assert abs(model.intercept_.sum()) < 1e-10 < abs(model.intercept_).max()


def test_l1_path_starts_at_largest_C_with_zero_weights():
    X, y = make_problem(n_classes=5)
    path = fit_regularization_path(LinearClassifier("multinomial", l1_ratio=1), X, y, Cs=20)
    residuals = np.eye(5)[y] - np.bincount(y) / len(y)
    assert_allclose(path.Cs[0], 1 / abs(residuals.T @ X).max(), rtol=1e-3)
    assert not path.coefs[0].any()
    assert path.coefs[1].any()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("tol", [1e-5, 1e-9])
def test_dense_blocks_match_sparse_rows(solver, standardize, tol):
    X, y = make_problem(n_rows=301, n_columns=290, n_classes=53)
    options = {"solver": solver, "standardize": standardize, "tol": tol, "n_threads": 2, "C": 0.01}
    dense, expected = fit(X, y, **options), fit(sparse.csr_array(X), y, **options)
    assert_allclose(dense.result_.objective, expected.result_.objective, rtol=tol)
    assert abs(dense.result_.passes - expected.result_.passes) <= 4


def test_momentum_reduces_dual_passes():
    X, y = make_problem(n_rows=1000, n_columns=20, density=1.0)
    model = fit(X, y, C=10, solver="dual", fit_intercept=False)
    assert model.result_.passes < 100  # Plain epochs need about 400.
    assert_allclose(
        model.result_.objective, fit(X, y, C=10, fit_intercept=False).result_.objective, rtol=1e-4
    )


def test_column_shards_match_one_thread():
    X, y = make_problem(n_rows=300, n_columns=400, n_classes=20)
    X = sparse.csr_array(X / 20)
    serial, threaded = (fit(X, y, solver="dual", n_threads=count) for count in (1, 2))
    assert_allclose(threaded.coef_, serial.coef_, atol=1e-9)


def test_merged_columns_keep_optimum_and_warm_start():
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 60_000), density=1e-3, format="csr", rng=rng)
    y, weights = np.arange(300) % 10, rng.integers(0, 3, 300)
    model = fit(X, y, weights, tol=1e-6, warm_start=True)
    expected = fit(X[:, np.unique(X.indices)], y, weights, tol=1e-9)
    assert_allclose(
        model.predict_proba(X), expected.predict_proba(X[:, np.unique(X.indices)]), atol=2e-3
    )
    assert_allclose(np.linalg.norm(model.coef_), np.linalg.norm(expected.coef_), rtol=1e-3)
    assert model.set_params(solver="newton").fit(X, y, weights).result_.passes < 15


def test_two_classes_use_logistic_loss():
    X, y = make_problem(n_classes=2)
    model, expected = fit(X, y), LinearClassifier("logistic").fit(X, y)
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("solver", SOLVERS)
def test_class_without_weight_has_probability_zero(solver):
    X, y = make_problem()
    model = fit(X, y, y != 1, solver=solver, tol=1e-10)
    expected = fit(X[y != 1], y[y != 1], tol=1e-10)
    assert_allclose(model.coef_[[0, 2, 3]], expected.coef_, atol=1e-3)
    assert model.predict_proba(X)[:, 1].max() == 0


@pytest.mark.parametrize("solver", SOLVERS)
def test_warm_start(solver):
    X, y = make_problem()
    model = fit(X, y, solver=solver, warm_start=True)
    cold_passes = model.result_.passes
    assert model.fit(X, y).result_.passes < cold_passes
    assert model.fit(X[::-1] * 3, y).result_.converged
    assert_valid_gap(model, X[::-1] * 3, y)


def test_search_matches_cross_val_score():
    X, y = make_problem()
    options = {"cv": 3, "scoring": "neg_log_loss"}
    search = LinearClassifierCV("multinomial", Cs=[0.01, 1, 30], tol=1e-10, **options).fit(X, y)
    for C, scores in zip(search.Cs_, search.scores_.T, strict=True):
        model = LinearClassifier("multinomial", C=C, tol=1e-10)
        assert_allclose(scores, cross_val_score(model, X, y, **options), rtol=1e-3)


def test_calibration_corrects_underconfidence():
    X, y = make_problem(n_rows=400)
    plain, calibrated = (fit(X, y, C=0.01, probability=flag) for flag in (False, True))
    losses = [-model.predict_log_proba(X)[range(400), y].mean() for model in (plain, calibrated)]
    assert losses[1] < 0.95 * losses[0]
    assert_array_equal(calibrated.predict_proba(X).argmax(axis=1), plain.predict(X))


def test_probabilities_of_huge_scores():
    X, y = make_problem(density=1.0)
    model = fit(X, y)
    assert_array_equal(model.predict_proba(X * 1e18), np.eye(4)[model.predict(X * 1e18)])


@pytest.mark.parametrize(("n_classes", "version"), [(2, 1), (4, 2)])
def test_model_file_and_pickle(n_classes, version):
    X, y = make_problem(n_classes=n_classes)
    model, file = fit(X, y), io.BytesIO()
    save_model(model, file)
    assert f'"version": {version}'.encode() in file.getvalue()
    for loaded in load_model(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_unsupported_uses_are_rejected():
    X, y = make_problem()
    with pytest.raises(ValueError, match="loss='multinomial' needs one label per row"):
        fit(X, np.eye(4)[y])
    with pytest.raises(ValueError, match="cannot store the softmax link"):
        save_model(fit(X, y), io.BytesIO(), format="liblinear")
