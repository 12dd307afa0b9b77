"""A few unscaled columns add few rounds to a fit on wide data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from swiftmargin import LinearClassifier
from swiftmargin._distributed.rotation import ColumnRotation
from tests.distributed.support import (
    UNEVEN_BLOCKS,
    assert_gap_bounds_excess,
    make_sparse_problem,
    split_rows,
)
from tests.training.reference import INTERCEPTS

pytestmark = pytest.mark.usefixtures("client")


def add_unscaled_columns(X, scores):
    """Prepend a price that predicts the score, and three correlated timestamps."""
    rng = np.random.default_rng(0)
    price = 1e5 * np.exp(0.2 * scores + 0.5 * rng.normal(size=len(scores)))
    created = 1.7e9 + 1e7 * rng.random(len(scores))
    updated = created + 1e5 * rng.random(len(scores))
    viewed = updated + 1e6 * rng.random(len(scores))
    columns = sparse.csr_array(np.column_stack([price, created, updated, viewed]))
    return sparse.hstack([columns, X], format="csr")


@pytest.mark.parametrize(("solver", "method"), [("auto", "block dual"), ("newton", "block newton")])
def test_unscaled_columns_add_few_rounds(solver, method):
    X, scores = make_sparse_problem()
    y, unscaled = np.sign(scores), add_unscaled_columns(X, scores)
    baseline = LinearClassifier(solver=solver).fit(split_rows(X), y)
    model = LinearClassifier(solver=solver).fit(split_rows(unscaled), y)

    assert model.result_.converged
    assert model.result_.solver == (method,)
    assert model.result_.rounds <= 1.5 * baseline.result_.rounds
    assert_gap_bounds_excess(model, unscaled, y)


@pytest.mark.parametrize("intercept", ["none", "penalized"])
def test_intercept_modes_with_column_absent_from_block(intercept):
    X, scores = make_sparse_problem()
    X, y = add_unscaled_columns(X, scores).tolil(), np.sign(scores)
    X[:100, 0] = 0
    model = LinearClassifier("logistic", solver="dual", **INTERCEPTS[intercept])
    model.fit(split_rows(X.tocsr(), UNEVEN_BLOCKS), y)

    assert model.result_.converged
    assert_gap_bounds_excess(model, X.tocsr(), y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_rotation_preserves_scores_and_penalty(layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6)).astype(np.float32) @ np.triu(np.ones((6, 6), np.float32))
    columns, penalties, model = np.array([4, 1, 2]), rng.uniform(1, 9, 6), rng.normal(size=7)
    values = X[:, columns].astype(np.float64)
    factor = np.linalg.cholesky(np.cov(values.T) + np.diag(penalties[columns]))
    rotation = ColumnRotation.from_factor(columns, values.mean(axis=0), factor, penalties[columns])
    rotated, restored = rotation.rotate_rows(layout(X)), rotation.restore_model(model)

    assert_allclose(rotated @ model[:-1] + model[-1], X @ restored[:-1] + restored[-1])
    assert penalties @ restored[:-1] ** 2 == pytest.approx(penalties @ model[:-1] ** 2)
    assert_allclose(np.corrcoef((rotated @ np.eye(6))[:, columns].T), np.eye(3), atol=1e-12)
