"""The dual solver on ill-conditioned wide data: block steps and column preconditioning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from swiftmargin import LinearClassifier

from .reference import CLASSIFIER_LOSSES, INTERCEPTS, compute_objective, create_estimator

MAX_PASSES = 150


def make_counts(loss, n_rows=300, n_columns=4000):
    """Zipf-distributed counts in rows of very different lengths, with informative targets."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, n_columns + 1)
    lengths = rng.lognormal(5, 0.8, (n_rows, 1))
    X = rng.poisson(lengths * frequencies / frequencies.sum()).astype(float)
    scores = np.sqrt(X) @ rng.normal(size=n_columns)
    scores = (scores - np.median(scores)) / scores.std()
    return X, np.sign(scores) if loss in CLASSIFIER_LOSSES else scores


def assert_agrees_with_newton(model, X, y, problem=0, reference_X=None):
    """The two solvers share no iteration, and each objective is recomputed in NumPy."""
    assert model.result_.converged
    reference = create_estimator(model.loss).set_params(**model.get_params())
    reference_X = X if reference_X is None else reference_X
    reference.set_params(solver="newton", max_passes=20_000, tol=1e-6).fit(reference_X, y)
    objective = compute_objective(model, X, y, problem=problem)
    upper_bound = compute_objective(reference, reference_X, y)
    assert_allclose(model.result_.objective[problem], objective, rtol=1e-6)
    assert 1 - upper_bound / objective <= model.gap_[problem] + 1e-9


@pytest.mark.parametrize("C", [1, 1000])
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_conflicting_duplicate_rows(loss, C):
    X, y = make_counts(loss)
    X, y = sparse.csr_array(np.vstack([X, X[:10]])), np.append(y, -y[:10])
    model = LinearClassifier(loss, C=C, solver="dual", max_passes=MAX_PASSES).fit(X, y)
    # Rotating the columns onto the row space keeps the optimum, and allows a Cholesky solve.
    rotated = np.linalg.qr(X.toarray().T, mode="r").T
    assert_agrees_with_newton(model, X, y, reference_X=rotated)


@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", ["squared_hinge", "hinge", "logistic", "squared"])
def test_price_and_timestamp_columns(loss, intercept):
    X, y = make_counts(loss)
    rng = np.random.default_rng(1)
    prices, timestamps = rng.lognormal(8, 1, len(y)), 1.7e9 + rng.uniform(0, 3e7, len(y))
    X = sparse.csr_array(np.column_stack([prices, X, timestamps]))
    model = create_estimator(loss, solver="dual", max_passes=MAX_PASSES, **INTERCEPTS[intercept])
    assert_agrees_with_newton(model.fit(X, y), X, y)


def test_warm_start_keeps_dominant_weights():
    X, y = make_counts("squared_hinge")
    X = sparse.csr_array(
        np.column_stack([X, 1e6 * (y + np.random.default_rng(1).normal(size=300))])
    )
    model = LinearClassifier(solver="dual", warm_start=True).fit(X, y)
    cold_passes = model.result_.passes
    assert model.fit(X, y).result_.passes < cold_passes
    assert_agrees_with_newton(model, X, y)


@pytest.mark.parametrize("has_timestamp", [False, True])
def test_fused_classes_with_duplicate_rows(has_timestamp):
    X, _ = make_counts("squared_hinge")
    y = np.arange(len(X)) % 6
    X, y = np.vstack([X, X[:10]]), np.append(y, (y[:10] + 1) % 6)
    if has_timestamp:
        X = np.column_stack([X, 1.7e9 + np.random.default_rng(1).uniform(0, 3e7, len(y))])
    X = sparse.csr_array(X)
    model = LinearClassifier(C=10, solver="dual", n_threads=1, max_passes=2 * MAX_PASSES).fit(X, y)
    assert_agrees_with_newton(model, X, np.where(y == 2, 1.0, -1.0), problem=2)


def test_auto_uses_dual_solver_on_separable_dense_rows():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2000, 20))
    X = 100 + 10 * factors @ rng.normal(size=(20, 400)) + 25 * rng.normal(size=(2000, 400))
    model = LinearClassifier().fit(X, factors[:, 0] > 1.5)
    assert model.result_.solver[0].endswith("dual")
    assert model.result_.passes < 100


def test_frequent_columns_are_preconditioned_from_start():
    X, y = make_counts("logistic")
    X = sparse.csr_array(X)
    model = create_estimator("logistic", C=0.1, solver="dual", max_passes=25, random_state=0).fit(
        X, y
    )
    assert_agrees_with_newton(model, X, y)
