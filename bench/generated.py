"""Seeded data: substitutes for the real data sets, and shapes that those do not cover."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack
from sklearn.preprocessing import normalize

Matrix = csr_matrix | NDArray[np.floating]
LabeledData = tuple[Matrix, NDArray[np.integer]]


def draw_labels(
    X: Matrix,
    rng: np.random.Generator,
    n_classes: int,
    positive_rate: float = 0.5,
    noise: float = 0.3,
) -> LabeledData:
    """Label the rows by a random linear model with standardized scores and Gaussian noise."""
    scores = X @ rng.normal(size=(X.shape[1], 1 if n_classes == 2 else n_classes))
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    scores += noise * rng.normal(size=scores.shape)
    if n_classes > 2:
        return X, scores.argmax(axis=1)
    return X, (scores[:, 0] > np.quantile(scores, 1 - positive_rate)).astype(np.int64)


def draw_counts(
    rng: np.random.Generator, n_rows: int, n_columns: int, row_size: tuple[int, int]
) -> csr_matrix:
    """Draw columns by Zipf's law, as for word frequencies, and return their counts."""
    indptr = np.append(0, np.cumsum(rng.integers(*row_size, size=n_rows, endpoint=True)))
    ranks = (n_columns ** rng.random(indptr[-1])).astype(np.int32) - 1
    columns = rng.permutation(n_columns).astype(np.int32)[ranks]
    X = csr_matrix((np.ones(len(columns)), columns, indptr), shape=(n_rows, n_columns))
    X.sum_duplicates()
    return X


def make_text(
    n_rows: int, n_columns: int, row_size: int, *, n_classes: int = 2, positive_rate: float = 0.5
) -> LabeledData:
    """Return TF-IDF-like unit-norm rows of about ``row_size`` words, with unsorted indices."""
    rng = np.random.default_rng(0)
    X = draw_counts(rng, n_rows, n_columns, (row_size // 2, 3 * row_size // 2))
    document_frequencies = np.bincount(X.indices, minlength=n_columns)
    X.data = (1 + np.log(X.data)) * (1 + np.log(n_rows / document_frequencies[X.indices]))
    permuted_indices = rng.permutation(n_columns).astype(np.int32)[X.indices]
    X = csr_matrix((X.data, permuted_indices, X.indptr), shape=X.shape)
    return draw_labels(normalize(X, copy=False), rng, n_classes, positive_rate)


def make_word_counts(n_rows: int, n_columns: int, row_size: int, *, n_classes: int) -> LabeledData:
    """Return unnormalized counts of about ``row_size`` words in each row."""
    rng = np.random.default_rng(0)
    X = draw_counts(rng, n_rows, n_columns, (row_size // 10, 2 * row_size))
    return X, draw_labels(X.sign(), rng, n_classes)[1]


def make_one_hot_with_unscaled_columns(n_rows: int, n_columns: int) -> LabeledData:
    """Return indicator columns, followed by an age, a price and a timestamp."""
    X, y = make_indicators(n_rows, n_columns, (10, 20), positive_rate=0.3)
    rng = np.random.default_rng(1)
    unscaled = rng.lognormal(np.log([40, 1e5, 1.7e9]), [0.3, 0.5, 0.01], (n_rows, 3))
    return hstack([csr_matrix(X), csr_matrix(unscaled)], format="csr"), y


def make_indicators(
    n_rows: int,
    n_columns: int,
    row_size: tuple[int, int],
    *,
    positive_rate: float,
    unit_norm: bool = False,
) -> LabeledData:
    """Return binary rows, as from categorical features; normalized if ``unit_norm``."""
    rng = np.random.default_rng(0)
    X = draw_counts(rng, n_rows, n_columns, row_size)
    X.data[:] = 1.0
    return draw_labels(normalize(X, copy=False) if unit_norm else X, rng, 2, positive_rate)


def make_tabular_data(
    n_rows: int, n_columns: int, *, decades: float, n_classes: int = 2, positive_rate: float = 0.5
) -> LabeledData:
    """Return dense columns whose scales spread over ``decades`` powers of ten."""
    rng = np.random.default_rng(0)
    X, y = draw_labels(rng.normal(size=(n_rows, n_columns)), rng, n_classes, positive_rate)
    return X * np.logspace(0, decades, n_columns), y


def make_factor_data(n_rows: int, n_columns: int) -> LabeledData:
    """Return dense columns that are correlated through 20 latent factors."""
    rng = np.random.default_rng(0)
    common = rng.normal(size=(n_rows, 20)) @ rng.normal(size=(20, n_columns))
    return draw_labels(common + rng.normal(size=common.shape), rng, 2)


def draw_real_targets(X: Matrix, n_outputs: int) -> NDArray[np.floating]:
    """Return standardized linear targets with noise of 0.3, in a column for each output."""
    rng = np.random.default_rng(1)
    scores = X @ rng.normal(size=(X.shape[1], n_outputs))
    return np.asarray(scores / scores.std(axis=0) + 0.3 * rng.normal(size=scores.shape))


def make_embeddings(
    n_rows: int, n_columns: int, *, mean_cosine: float, n_classes: int = 2
) -> LabeledData:
    """Return dense unit-norm rows with a decaying spectrum and about the given ``mean_cosine``."""
    rng = np.random.default_rng(0)
    deviations = rng.normal(size=(n_rows, n_columns)) / np.sqrt(np.arange(1, n_columns + 1))
    rotation = np.linalg.qr(rng.normal(size=(n_columns, n_columns))).Q
    X = np.sqrt(1 - mean_cosine) * normalize(deviations @ rotation) + np.sqrt(
        mean_cosine / n_columns
    )
    return draw_labels(normalize(X, copy=False), rng, n_classes)


SUBSTITUTES: dict[str, Callable[[], LabeledData]] = {
    "imdb": partial(make_text, 20_000, 500_000, 300),
    "tripadvisor": partial(make_text, 40_000, 500_000, 250, positive_rate=0.75),
    "news20": partial(make_text, 5_000, 200_000, 300, n_classes=20),
    "news20-counts": partial(make_word_counts, 5_000, 50_000, 250, n_classes=20),
    "sector": partial(make_text, 3_000, 30_000, 150, n_classes=105),
    "fashion_mnist": partial(make_embeddings, 10_000, 784, mean_cosine=0.6, n_classes=10),
    "protein": partial(make_tabular_data, 100_000, 74, decades=3, positive_rate=0.01),
    "covtype": partial(make_tabular_data, 15_000, 54, decades=3, n_classes=7),
    "a9a": partial(make_indicators, 30_000, 123, (15, 20), positive_rate=0.25),
}

SHAPES: dict[str, Callable[[], LabeledData]] = {
    "100-rows": partial(make_text, 100, 20_000, 200),
    "click-log": partial(
        make_indicators, 2_000_000, 1_000_000, (10, 40), positive_rate=0.2, unit_norm=True
    ),
    "10m-columns": partial(make_text, 20_000, 10_000_000, 100),
    "rare-positives": partial(make_text, 100_000, 200_000, 80, positive_rate=0.01),
    "parallel-rows": partial(make_embeddings, 5_000, 2_000, mean_cosine=0.99),
    "1000-classes": partial(make_text, 5_000, 10_000, 40, n_classes=1000),
    "embeddings": partial(make_embeddings, 50_000, 768, mean_cosine=0.3),
}

GENERATED = SHAPES | {
    "sparse-binary": partial(make_indicators, 50_000, 300, (5, 25), positive_rate=0.03),
    "dense-tall": partial(make_factor_data, 20_000, 300),
    "dense-wide": partial(make_factor_data, 400, 6_000),
    "dense-100-classes": partial(make_tabular_data, 20_000, 200, decades=0, n_classes=100),
    "dense-500-classes": partial(make_tabular_data, 20_000, 512, decades=0, n_classes=500),
    "one-hot-unscaled": partial(make_one_hot_with_unscaled_columns, 100_000, 20_000),
}
"""The data sets that have no real counterpart."""
