"""The Crammer-Singer loss, against LIBLINEAR's solver in scikit-learn and SciPy's SLSQP."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import LinearConstraint, minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from sklearn.svm import LinearSVC

from swiftmargin import LinearClassifier, LinearClassifierCV, load_model, save_model

from .reference import INTERCEPTS
from .test_multinomial import SOLVERS, make_problem


def fit(X, y, weights=None, **options):
    return LinearClassifier("crammer_singer", **options).fit(X, y, weights)


def compute_objective(model, X, y, weights=1.0):
    scores = X @ model.coef_.T + model.intercept_
    violations = scores + (np.arange(scores.shape[1]) != y[:, None])
    losses = violations.max(axis=1) - scores[np.arange(len(y)), y]
    intercept_term = np.sum((model.intercept_ / (model.intercept_scaling or np.inf)) ** 2)
    return (np.sum(model.coef_**2) + intercept_term) / 2 + model.C * np.sum(weights * losses)


def solve_quadratic_program(model, X, y, weights):
    """Return the minimum over the weights and a slack for each row."""
    n_rows, identity = len(y), np.eye(y.max() + 1)
    penalties = X.var(axis=0) if model.standardize else np.ones(X.shape[1])
    if model.fit_intercept:
        X = np.column_stack([X, np.ones(n_rows)])
        penalties = np.append(penalties, (model.intercept_scaling or np.inf) ** -2.0)
    margins = np.einsum("ikl,ij->ikjl", identity[y][:, None] - identity, X)
    slacks = np.repeat(np.eye(n_rows), len(identity), axis=0)
    constraints = np.hstack([margins.reshape(len(slacks), -1), slacks])
    quadratic = np.append(np.repeat(penalties, len(identity)), np.zeros(n_rows))
    linear = np.append(np.zeros(len(quadratic) - n_rows), model.C * weights)
    result = minimize(
        lambda z: (quadratic @ z**2 / 2 + linear @ z, quadratic * z + linear),
        np.sign(linear),
        jac=True,
        method="SLSQP",
        constraints=LinearConstraint(constraints, (1 - identity[y]).ravel()),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return result.fun


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_matches_quadratic_program(solver, intercept):
    X, y = make_problem(n_rows=40)
    weights = np.random.default_rng(1).exponential(size=len(y))
    model = fit(X, y, weights, solver=solver, tol=1e-7, **INTERCEPTS[intercept])
    optimum = solve_quadratic_program(model, X, y, weights)
    assert model.result_.solver == (solver,)
    assert_allclose(compute_objective(model, X, y, weights), optimum, rtol=1e-7)
    with pytest.warns(ConvergenceWarning):
        model.set_params(max_passes=6).fit(X, y, weights)
    assert 1e-7 < 1 - optimum / compute_objective(model, X, y, weights) <= model.gap_[0]


def test_standardize_matches_quadratic_program():
    X, y = make_problem(n_rows=40)
    X = X * np.logspace(-1, 1, 6) + 1
    model = fit(X, y, standardize=True, tol=1e-7)
    optimum = solve_quadratic_program(model, X, y, np.ones(len(y)))
    assert_allclose(model.result_.objective, [optimum], rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_matches_liblinear(n_classes, layout):
    X, y = make_problem(n_rows=150, n_columns=60, n_classes=n_classes)
    options = {"C": 0.05, "fit_intercept": False, "class_weight": {1: 3.0}, "tol": 1e-9}
    expected = LinearSVC(multi_class="crammer_singer", random_state=0, **options).fit(X, y)
    assert_allclose(fit(layout(X), y, **options).coef_, expected.coef_, atol=1e-4)


def test_unscaled_columns_converge():
    X, y = make_problem(n_rows=300, density=1.0)
    X = X * [1e-2, 1, 30, 1e3, 1e4, 1e5] + [0, 2e3, 0, 0, 1e5, 0]
    model = fit(X, y)
    assert model.result_.converged
    assert_allclose(model.result_.objective, [compute_objective(model, X, y)], rtol=1e-7)


@pytest.mark.parametrize("solver", SOLVERS)
def test_dominant_class_gives_constant_model(solver):
    X, _ = make_problem(n_rows=300, n_columns=2)
    y = np.minimum(np.arange(300) % 20, 2)
    with pytest.warns(UserWarning, match="optimal weights are zero.*class_weight"):
        model = fit(X, y, solver=solver)
    assert not model.coef_.any()
    assert_allclose(model.intercept_, [-1 / 3, -1 / 3, 2 / 3])


@pytest.mark.parametrize("solver", SOLVERS)
def test_class_without_weight_is_never_predicted(solver):
    X, y = make_problem()
    model = fit(X, y, y != 1, solver=solver, tol=1e-8)
    assert_allclose(model.coef_[[0, 2, 3]], fit(X[y != 1], y[y != 1], tol=1e-8).coef_, atol=2e-3)
    assert 1 not in model.predict(X)


def test_warm_start():
    X, y = make_problem(n_columns=200)
    model = fit(X, y, solver="dual", warm_start=True)
    cold_passes = model.result_.passes
    assert model.fit(X, y).result_.passes < cold_passes


def test_search_matches_cross_val_score():
    X, y = make_problem()
    search = LinearClassifierCV("crammer_singer", Cs=[0.1, 1], cv=3, tol=1e-9).fit(X, y)
    for C, scores in zip(search.Cs_, search.scores_.T, strict=True):
        model = LinearClassifier("crammer_singer", C=C, tol=1e-9)
        assert_allclose(scores, cross_val_score(model, X, y, cv=3))


def test_calibrated_model_file_and_pickle():
    X, y = make_problem(n_rows=200)
    assert not hasattr(fit(X, y), "predict_proba")
    model, file = fit(X, y, probability=True), io.BytesIO()
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    save_model(model, file)
    for loaded in load_model(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_unsupported_uses_are_rejected():
    X, y = make_problem()
    with pytest.raises(ValueError, match="loss='crammer_singer' needs one label per row"):
        fit(X, np.eye(4)[y])
    with pytest.raises(ValueError, match="l1_ratio > 0 is not available with the loss 'crammer"):
        fit(X, y, l1_ratio=0.5)
