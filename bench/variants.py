"""Data sets that are derived from another one, whether that is real or generated."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack

from bench.generated import LabeledData, Matrix

Transform = Callable[[Matrix, NDArray[np.integer]], LabeledData]


def sample_rows(X: Matrix, y: NDArray[np.integer], n_rows: int) -> LabeledData:
    rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return X[rows], y[rows]


def merge_classes(X: Matrix, y: NDArray[np.integer]) -> LabeledData:
    """Return two classes: the lower and the upper half of the class indices."""
    return X, (y > y.max() // 2).astype(np.int64)


def add_conflicting_duplicates(X: Matrix, y: NDArray[np.integer]) -> LabeledData:
    """Repeat every hundredth row, labeled with the next class."""
    rows = np.arange(len(y))
    return X[np.append(rows, rows[::100])], np.append(y, (y[::100] + 1) % (y.max() + 1))


def append_column(X: Matrix, y: NDArray[np.integer], median: float, spread: float) -> LabeledData:
    """Append an uninformative log-normal column."""
    column = median * np.random.default_rng(0).lognormal(0, spread, (len(y), 1))
    return hstack([csr_matrix(X), csr_matrix(column)], format="csr"), y


def convert_to_byte_range(X: Matrix, y: NDArray[np.integer]) -> LabeledData:
    """Map dense entries to the integers from 0 to 255."""
    shifted = np.asarray(X) - X.min()
    return np.round(255 * shifted / shifted.max()), y


VARIANTS: dict[str, tuple[str, list[Transform]]] = {
    "small-text": ("news20", [partial(sample_rows, n_rows=11_000), merge_classes]),
    "counts-duplicates": ("news20-counts", [merge_classes, add_conflicting_duplicates]),
    "counts-20-classes": ("news20-counts", [add_conflicting_duplicates]),
    "counts-price": (
        "news20-counts",
        [merge_classes, partial(append_column, median=1e5, spread=0.5)],
    ),
    "counts-timestamp": (
        "news20-counts",
        [merge_classes, partial(append_column, median=1.7e9, spread=0.01)],
    ),
    "fashion-bytes": ("fashion_mnist", [partial(sample_rows, n_rows=6_000), convert_to_byte_range]),
}
"""Each one's source data set, and the transforms to apply in order."""
