"""The solvers for many labels, against tight fits of the general solvers."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from swiftmargin import LinearClassifier

METHODS = {"wide": "working-set dual", "tall": "lbfgs"}
LOSSES = {
    "squared_hinge": lambda margins: np.maximum(1 - margins, 0) ** 2,
    "hinge": lambda margins: np.maximum(1 - margins, 0),
    "logistic": lambda margins: np.logaddexp(0, -margins),
}


def make_problem(shape, n_labels=36):
    """Rows with Zipf-distributed columns. A label's positives are its highest noisy scores."""
    rng = np.random.default_rng(0)
    n_rows, n_columns, max_positives = (700, 400, 7) if shape == "wide" else (2800, 130, 200)
    frequencies = 1 / np.arange(3, n_columns + 3)
    is_stored = rng.random((n_rows, n_columns)) < 10 * frequencies / frequencies.sum()
    X = sparse.csr_array(is_stored * rng.uniform(0.5, 1.5, is_stored.shape))
    scores = X @ rng.normal(size=(n_columns, n_labels)) + rng.normal(size=(n_rows, n_labels))
    counts = np.linspace(1 if shape == "wide" else 20, max_positives, n_labels).round()
    return X, (-scores).argsort(axis=0).argsort(axis=0) < counts


def check_certificate(model, X, y, weights=None):
    """The objective is that of the model on all rows, and the gap bounds its excess."""
    losses = LOSSES[model.loss]((2 * y - 1) * (X @ model.coef_.T + model.intercept_))
    costs = np.full(len(y), model.C) * (1 if weights is None else weights)
    objective = (model.coef_**2).sum(axis=1) / 2 + costs @ losses
    if model.intercept_scaling:
        objective += (model.intercept_ / model.intercept_scaling) ** 2 / 2
    assert_allclose(model.result_.objective, objective, rtol=1e-11)
    changes = {"tol": 1e-8, "max_passes": 1e5, "max_seconds": None, "callback": None}
    reference = LinearClassifier(**model.get_params() | changes).fit(X, y[:, ::5], weights)
    assert (reference.result_.objective >= ((1 - model.gap_) * objective)[::5]).all()


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ("wide", {}),
        ("wide", {"loss": "hinge"}),
        ("wide", {"C": 3}),
        ("wide", {"C": 10, "tol": 1e-6}),
        ("wide", {"fit_intercept": False}),
        ("wide", {"intercept_scaling": 2}),
        ("tall", {"C": 0.1}),
        ("tall", {"C": 0.1, "fit_intercept": False}),
        ("tall", {"loss": "logistic"}),
        ("tall", {"loss": "logistic", "intercept_scaling": 0.5}),
    ],
)
def test_certificate(shape, options):
    X, y = make_problem(shape)
    weights = np.arange(len(y)) % 4 * 1.0
    model = LinearClassifier(**options).fit(X, y, weights)
    assert model.result_.converged
    assert model.result_.solver.count(METHODS[shape]) >= 16
    check_certificate(model, X, y, weights)


@pytest.mark.parametrize("shape", METHODS)
@pytest.mark.parametrize(
    "limit", [{"max_passes": 3}, {"max_seconds": 0}, {"callback": lambda state: state.passes > 2}]
)
def test_early_stop(shape, limit):
    X, y = make_problem(shape)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LinearClassifier(**limit).fit(X, y)
    assert not model.result_.converged
    assert model.coef_.any(axis=1).all()
    check_certificate(model, X, y)


def make_classes(n_rows, n_columns, n_classes, noise=1.0):
    """Dense, correlated and uncentered columns of different scales."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) + 3 * rng.normal(size=(n_rows, 1))
    scores = X @ rng.normal(size=(n_columns, n_classes))
    scores = scores / scores.std(axis=0) + noise * rng.normal(size=scores.shape)
    return (X + 1) * np.logspace(-1, 1, n_columns), scores.argmax(axis=1)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [14, 40])
def test_dense_classes_match_scikit_learn(n_classes, dtype, n_threads):
    X, y = make_classes(2000, 40, n_classes)
    X = X.astype(dtype)
    model = LinearClassifier(loss="logistic", n_threads=n_threads).fit(X, y)
    assert set(model.result_.solver) == {"lbfgs"}
    assert model.result_.passes < 40
    for label in (0, n_classes - 1):
        reference = LogisticRegression(solver="newton-cholesky", tol=1e-10)
        reference.fit(X.astype(np.float64), y == label)
        margins = np.where(y == label, 1, -1) * reference.decision_function(X.astype(np.float64))
        optimum = (reference.coef_**2).sum() / 2 + LOSSES["logistic"](margins).sum()
        assert -1e-12 <= 1 - optimum / model.result_.objective[label] <= model.gap_[label] <= 1e-4


def test_slow_lbfgs_falls_back():
    X, y = make_classes(1500, 100, 14, noise=0.0)
    methods = set()
    model = LinearClassifier(loss="logistic", C=100)
    model.set_params(callback=lambda state: methods.add(state.solver))
    assert model.fit(X, y).result_.converged
    assert "lbfgs" in methods
    assert "newton" in model.result_.solver
    check_certificate(model, X, y[:, None] == np.arange(14))


def test_large_working_sets_fall_back():
    _, y = make_problem("wide")
    methods = set()
    # So small an intercept feature leaves every negative row inside the margin.
    model = LinearClassifier(intercept_scaling=0.01)
    model.set_params(callback=lambda state: methods.add(state.solver))
    X = 4 * sparse.eye_array(len(y), format="csr")
    assert model.fit(X, y).result_.converged
    assert METHODS["wide"] in methods
    assert METHODS["wide"] not in model.result_.solver
    check_certificate(model, X, y)


@pytest.mark.parametrize("scale", [1e-14, 1e-4, 1e3])
def test_scaled_rows(scale):
    X, y = make_problem("wide")
    model = LinearClassifier(C=min(scale**-2, 1e20)).fit(scale * X, y)
    assert model.result_.converged
    check_certificate(model, scale * X, y)


@pytest.mark.parametrize("shape", METHODS)
def test_storage_and_warm_start(shape):
    X, y = make_problem(shape)
    X = X.astype(np.float32)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    C = 1 if shape == "wide" else 0.1
    model = LinearClassifier(C=C, warm_start=True).fit(X, y)
    assert METHODS[shape] in model.result_.solver
    assert_array_equal(model.coef_, LinearClassifier(C=C).fit(X, y).coef_)
    check_certificate(model, X, y)
    cold_passes = LinearClassifier(C=C, solver="dual").fit(X, y).result_.passes
    assert model.set_params(solver="dual").fit(X, y).result_.passes < cold_passes / 2
