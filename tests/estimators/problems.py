"""Small seeded problems."""

import numpy as np
from scipy import sparse

KINDS = ["binary", "multiclass", "multilabel"]


def make_classes(kind="binary", n_rows=300, n_columns=10, seed=0):
    """Labels drawn from a logistic model, so that the classes overlap."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    logits = X @ rng.normal(size=(n_columns, 4)) * (2 / np.sqrt(n_columns))
    if kind == "multiclass":
        return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    labels = (logits + rng.logistic(size=logits.shape) > 0.5).astype(int)
    return X, labels if kind == "multilabel" else labels[:, 0]


def make_sparse_problem(n_classes=2, n_rows=3000, n_columns=5000, per_row=40):
    """Sparse rows with random labels: enough work to keep two threads busy."""
    rng = np.random.default_rng(0)
    indices = np.repeat(np.arange(n_rows), per_row), rng.integers(n_columns, size=n_rows * per_row)
    values = rng.random(n_rows * per_row) / np.sqrt(per_row)
    X = sparse.csr_array((values, indices), shape=(n_rows, n_columns))
    return X, rng.integers(n_classes, size=n_rows)
