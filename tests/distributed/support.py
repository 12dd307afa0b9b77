"""Seeded problems, their partition into blocks, and a check of the reported gap."""

from itertools import pairwise

import dask
import dask.array as da
import numpy as np
from scipy import sparse
from sklearn.base import clone

from tests.training.reference import CLASSIFIER_LOSSES, assert_valid_gap, compute_objective

TWO_BLOCKS = (0, 250, 600)
UNEVEN_BLOCKS = (0, 100, 100, 330, 600)


def make_sparse_problem(n_rows=600, n_columns=3000, seed=0):
    """Return unit-norm rows with a few frequent and many rare columns, sorted by noisy score."""
    rng = np.random.default_rng(seed)
    columns = (n_columns ** rng.random((n_rows, 20))).astype(int)
    rows = np.repeat(np.arange(n_rows), 20)
    X = sparse.csr_array((np.ones(rows.size), (rows, columns.ravel())), shape=(n_rows, n_columns))
    X = sparse.csr_array(X / np.sqrt(X.multiply(X).sum(axis=1))[:, None])
    scores = X @ rng.normal(size=n_columns) + 0.2 * rng.normal(size=n_rows)
    order = np.argsort(scores)
    return X[order], scores[order]


def make_dense_problem(n_rows=600, seed=0):
    """Return columns of scales from 1 to 1e5 with large means, sorted in the same way."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n_rows, 8))
    scores = Z @ rng.normal(size=8) + rng.normal(size=n_rows)
    order = np.argsort(scores)
    return (Z[order] + 10) * np.logspace(0, 5, 8), scores[order]


def make_targets(loss, scores):
    return (
        np.where(scores > np.median(scores), 1, -1) if loss in CLASSIFIER_LOSSES else scores + 100
    )


def split_rows(X, offsets=TWO_BLOCKS):
    """Return a Dask array whose blocks start at ``offsets``. Blocks may be empty."""
    blocks = [X[start:stop] for start, stop in pairwise(offsets)]
    return da.concatenate(
        [da.from_delayed(dask.delayed(block), block.shape, meta=X[:0]) for block in blocks]
    ).rechunk({0: tuple(np.diff(offsets).tolist())})


def assert_gap_bounds_excess(model, X, y, weights=None, problem=0):
    """Check one problem's objective and gap against an accurate fit on one machine."""
    options = {"tol": 1e-8, "solver": "auto", "max_passes": 1e5}
    local = clone(model).set_params(**options, callback=None, max_seconds=None)
    local.set_params(**{"class_weight": None} if hasattr(model, "classes_") else {})
    weights = np.ones(len(y)) if weights is None else weights
    optimum = compute_objective(local.fit(X, y, weights), X, y, weights)
    assert_valid_gap(model, X, y, weights, problem, optimum)
    assert model.gap_[problem] <= 1
    assert model.result_.converged == (model.gap_ <= model.tol).all()
