"""Matrices whose columns are mostly empty, as with hashed features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from swiftmargin import LinearClassifier

COLUMN_COUNT = 2**17


def make_data(class_count):
    """Return X, the same rows spread over ``COLUMN_COUNT`` columns, those columns, and y."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((120, 60), density=0.2, format="csr", rng=rng)
    columns = rng.choice(COLUMN_COUNT, 60, replace=False)
    wide = sparse.csr_array((X.data, columns[X.indices], X.indptr), shape=(120, COLUMN_COUNT))
    return X, wide, columns, (X @ rng.normal(size=(60, class_count))).argmax(axis=1)


@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize(
    "options", [{}, {"standardize": True}, {"l1_ratio": 0.5}, {"loss": "multinomial"}], ids=str
)
def test_empty_columns_do_not_change_model(class_count, options):
    X, wide, columns, y = make_data(class_count)
    model, expected = (LinearClassifier(tol=1e-10, **options).fit(data, y) for data in (wide, X))
    assert_allclose(model.coef_[:, columns], expected.coef_, atol=1e-3)
    assert_allclose(model.result_.objective, expected.result_.objective, rtol=1e-9)
    assert not np.delete(model.coef_, columns, axis=1).any()


def test_warm_start_clears_weights_of_empty_columns():
    _, wide, columns, y = make_data(3)
    model = LinearClassifier(warm_start=True, tol=1e-10).fit(wide, y)
    assert model.coef_[:, columns[0]].all()
    wide.indices[wide.indices == columns[0]] = 0
    model.fit(wide, y)
    assert not model.coef_[:, columns[0]].any()
    assert_allclose(model.coef_, LinearClassifier(tol=1e-10).fit(wide, y).coef_, atol=1e-3)


def test_callback_reads_original_columns():
    _, wide, _, y = make_data(2)
    snapshots = []
    model = LinearClassifier(callback=lambda progress: snapshots.append(progress.coef)).fit(wide, y)
    assert_array_equal(snapshots[-1], model.coef_)
