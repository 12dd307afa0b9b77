"""Seeded problems that vary in shape, density, scale, noise, imbalance, C, loss and class count."""

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from bench.generated import Matrix, draw_counts, draw_labels, draw_real_targets
from bench.workloads import Problem

KINDS = ("tf-idf", "counts", "indicators", "dense", "correlated", "unscaled")


def _draw_integer(rng: np.random.Generator, low: float, high: float) -> int:
    """Draw from the log-uniform distribution."""
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def _draw_matrix(rng: np.random.Generator, kind: str, entry_count: int) -> Matrix:
    if kind in ("tf-idf", "counts"):
        row_size = _draw_integer(rng, 20, 300)
        shape = entry_count // row_size, _draw_integer(rng, 5e3, 5e5)
        X = draw_counts(rng, *shape, (row_size // 2, 2 * row_size))
        return TfidfTransformer().fit_transform(X) if kind == "tf-idf" else X
    if kind == "indicators":
        row_size = _draw_integer(rng, 8, 40)
        shape = entry_count // row_size, _draw_integer(rng, 100, 1e5)
        return draw_counts(rng, *shape, (row_size, row_size)).sign()
    column_count = _draw_integer(rng, 10, min(2000, entry_count / 100))
    X = rng.normal(size=(entry_count // column_count, column_count))
    if kind == "correlated":
        X += rng.normal(size=(len(X), 5)) @ rng.normal(size=(5, column_count))
    return X


def draw_problem(seed: int) -> tuple[str, Problem]:
    """Return a description, and a problem with 1e5 to 3e6 entries times classes."""
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    loss = str(rng.choice(["squared_hinge", "logistic", "squared"], p=[0.45, 0.4, 0.15]))
    class_count = 2 if loss == "squared" else int(rng.choice([2, 2, 2, 3, 5, 10, 20]))
    work = _draw_integer(rng, 1e5, 3e6)
    X = _draw_matrix(rng, kind, max(work // (class_count - 1), 50_000))
    positive_rate, noise = rng.choice([0.5, 0.2, 0.03]), rng.choice([0.0, 0.3, 1.0])
    y = np.unique(draw_labels(X, rng, class_count, positive_rate, noise)[1], return_inverse=True)[1]
    if loss == "squared":
        y = draw_real_targets(X, 1).ravel()
    if kind == "unscaled":
        X = (X + rng.uniform(0, 3, X.shape[1])) * 10 ** rng.uniform(-1, 3, X.shape[1])
    C = float(10.0 ** rng.integers(-2, 2, endpoint=True))
    shape = f"{X.shape[0]} x {X.shape[1]}"
    targets = "" if loss == "squared" else f", {y.max() + 1} classes"
    return f"{kind}, {shape}, {loss}{targets}, C = {C:g}", Problem(X, y, loss, C)
