"""Model quality at convergence: the stopping rule, the exact intercept and time limits."""

import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from swiftmargin import LinearClassifier

from .reference import (
    CLASSIFIER_LOSSES,
    LOSSES,
    compute_objective,
    compute_optimum,
    create_estimator,
    get_solution,
    make_problem,
)
from .test_crammer_singer import compute_objective as compute_crammer_singer_objective

SOLVERS = ["auto", "dual", "newton"]


def make_documents(n_rows, n_classes=2):
    """Return unit-norm sparse rows and balanced classes, each of which favors its own columns."""
    y = np.arange(n_rows) % n_classes
    rates = np.where(np.arange(3000) % 20 == y[:, None], 0.1, 0.01)
    return normalize(sparse.csr_array(np.random.default_rng(0).poisson(rates), dtype=float)), y


@pytest.mark.parametrize("C", [1e-8, 1e-5, 1e-3])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_held_out_accuracy_with_small_c(loss, solver, C):
    X, y = make_documents(600)
    model = LinearClassifier(loss, C=C, solver=solver).fit(X[:400], y[:400])
    # The scores are of order C, so an intercept error of order tol would predict one class.
    assert model.score(X[400:], y[400:]) >= 0.99


@pytest.mark.parametrize("scale", [1e-3, 1e-5])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", LOSSES)
def test_small_values_improve_on_constant_model(loss, solver, scale):
    X, y = make_problem(loss, 100)
    if loss in CLASSIFIER_LOSSES:
        y = np.sign(X[:, 0] + X[:, 1] + 0.5 * np.random.default_rng(1).normal(size=100))
    model = create_estimator(loss, solver=solver).fit(X * scale, y)
    assert_improvement_is_reached(model, X * scale, y)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_weights_that_sum_to_one(loss, solver):
    X, y = make_documents(2400)
    weights = np.full(2000, 1 / 2000)
    model = LinearClassifier(loss, C=0.1, solver=solver).fit(X[:2000], y[:2000], weights)
    assert model.score(X[2000:], y[2000:]) >= 0.99


def assert_improvement_is_reached(model, X, y):
    """Assert that the model attains 99% of the optimum's improvement over the constant model."""
    constant_objective, optimum = compute_optimum(model, 0 * X, y), compute_optimum(model, X, y)
    assert constant_objective - optimum > 1e-11 * optimum  # Above the reference's error.
    assert compute_objective(model, X, y) - optimum <= 0.01 * (constant_objective - optimum)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", LOSSES)
def test_intercept_is_optimal_for_returned_weights(loss, solver):
    X, y = make_problem(loss, 101)
    model = create_estimator(loss, solver=solver, tol=1e-2).fit(X, y)
    (w, b), definition = get_solution(model), LOSSES[loss]
    left, right = (
        definition.compute_slope(X @ w + b + step, y, **definition.parameters).sum()
        for step in (-1e-8, 1e-8)
    )
    assert left <= 0 <= right


@pytest.mark.parametrize("solver", SOLVERS)
def test_hinge_intercept_is_midpoint_of_optimal_interval(solver):
    X, y = np.array([[1.0], [2.0], [6.0], [9.0]]), np.array([-1, -1, 1, 1])
    model = LinearClassifier("hinge", C=1e-3, solver=solver).fit(X, y)
    # Every row violates its margin, so w = C sum(y x), and any b in [-1 - w, 1 - 9 w] is optimal.
    w = model.coef_[0, 0]
    assert_allclose(w, 0.012, rtol=0.05)
    assert_allclose(model.intercept_, -5 * w, rtol=1e-9)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("solver", SOLVERS)
def test_hinge_with_rare_uninformative_positives_gives_zero_weights(solver):
    # The positives' mean is well inside the negatives' convex hull, which makes w = 0 optimal.
    X, y = np.random.default_rng(0).normal(size=(1000, 5)), np.arange(1000) < 30
    with pytest.warns(UserWarning, match="class_weight"):
        model = LinearClassifier("hinge", solver=solver).fit(X, y)
    assert model.result_.converged
    assert_array_equal(model.coef_, 0)
    assert_allclose(model.intercept_, -1, rtol=1e-12)
    assert_allclose(model.result_.objective, 2 * 30, rtol=1e-12)


def test_balanced_class_weight_gives_nonzero_weights_without_warning():
    X, y = np.random.default_rng(0).normal(size=(1000, 5)), np.arange(1000) < 30
    with warnings.catch_warnings(action="error"):
        model = LinearClassifier("hinge", class_weight="balanced").fit(X, y)
    assert roc_auc_score(y, model.decision_function(X)) > 0.55


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_expired_max_seconds_leaves_usable_model_for_every_class(loss, solver, n_threads):
    X, y = make_documents(600, n_classes=20)
    model = LinearClassifier(loss, solver=solver, tol=1e-10, max_seconds=1e-9, n_threads=n_threads)
    with pytest.warns(ConvergenceWarning, match="max_seconds"):
        model.fit(X, y)
    assert model.result_.stop_reason == "max_seconds"
    auc_scores = roc_auc_score(np.eye(20)[y], model.decision_function(X), average=None)
    assert auc_scores.min() > 0.9


@pytest.mark.parametrize("seed", [20, 90, 103])
@pytest.mark.parametrize(
    "options", [{"solver": "dual"}, {"solver": "newton"}, {"l1_ratio": 0.5}], ids=str
)
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_result_describes_the_model_after_a_stop_at_any_iteration(loss, options, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(20, 5))
    y = np.sign(X @ rng.normal(size=5) + rng.normal(size=20))
    X[:, 0] = 1e5 + 1e4 * X[:, 0]
    for iteration_count in range(1, 100):
        counter = itertools.count(1)
        model = LinearClassifier(loss, C=100, random_state=0, n_threads=1, **options)
        model.set_params(callback=lambda _, c=counter, n=iteration_count: next(c) >= n)
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, y)
        assert model.result_.objective[0] == pytest.approx(compute_objective(model, X, y), rel=1e-6)
        if next(counter) <= iteration_count:
            break


@pytest.mark.parametrize(("loss", "n_classes"), [("hinge", 2), ("crammer_singer", 4)])
def test_stop_after_solver_switch_keeps_better_model(loss, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 200)) / np.sqrt(200)
    scores = X @ rng.normal(size=(200, n_classes))
    y = (scores + 0.3 * rng.normal(size=scores.shape)).argmax(axis=1)
    reports = []

    def stop_in_newton(progress):
        reports.append(progress)
        return progress.solver == "newton"

    options = {"C": 1000.0 if n_classes == 2 else 10.0, "random_state": 0, "n_threads": 1}
    model = LinearClassifier(loss, callback=stop_in_newton, **options).fit(X, y)
    dual_report, newton_report = reports[-2:]
    assert newton_report.objective > 1.05 * dual_report.objective
    if n_classes == 2:
        objective = compute_objective(model, X, 2.0 * y - 1)
    else:
        objective = compute_crammer_singer_objective(model, X, y)
    assert objective <= 1.01 * dual_report.objective  # The reported objective is an estimate.
    assert model.result_.objective == pytest.approx([objective])
    assert model.result_.stop_reason == "callback"
    optimum = LinearClassifier(loss, **options).fit(X, y).result_.objective[0]
    assert 1 - optimum / objective <= model.gap_
