"""Prediction is correct for every number of classes, and beyond 2^31 nonzeros."""

import ctypes
import mmap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from swiftmargin import LinearClassifier
from swiftmargin._model.linear_model import LinearModel


def make_random_classifier(n_problems, n_features):
    rng = np.random.default_rng(0)
    coef, intercept = rng.random((n_features, n_problems)).T, rng.random(n_problems)
    coef -= 0.5
    classifier = LinearClassifier()
    classifier._set_model(LinearModel(coef, intercept, "classes", np.arange(max(n_problems, 2))))
    return classifier


@pytest.mark.parametrize("layout", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [3, 4, 7, 8, 10, 16, 31, 33, 70])
def test_scores_match_matrix_product(n_classes, layout):
    model = make_random_classifier(n_classes, 37)
    X = layout(np.random.default_rng(1).normal(size=(203, 37)))
    scores = model.decision_function(X)
    assert_allclose(scores, X @ model.coef_.T + model.intercept_, atol=1e-13)
    assert_array_equal(model.predict(X), scores.argmax(axis=1))
    assert_array_equal(model.decision_function(X[5:6]), scores[5:6])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_blocked_product_matches_single_rows(dtype):
    model = make_random_classifier(131, 601)
    X = np.random.default_rng(1).normal(size=(203, 601)).astype(dtype)
    scores = model.decision_function(X)
    assert_allclose(scores, X @ model.coef_.T + model.intercept_, atol=1e-12)
    assert_array_equal(np.vstack([model.decision_function(row[None]) for row in X]), scores)
    assert_array_equal(model.predict(X), scores.argmax(axis=1))


@pytest.mark.parametrize(
    ("row_scale", "weight_scale"),
    [(1, 1), (1e-44, 1e30), (1e15, 1e-44), (1e-22, 1e-22), (1e15, 1e30)],
)
def test_predict_resolves_differences_below_float32(row_scale, weight_scale):
    model, rng = make_random_classifier(64, 40), np.random.default_rng(1)
    # Half of the classes have a near duplicate, which float32 would often rank wrongly.
    model.coef_[48:] = model.coef_[:16] * (1 + 1e-7 * rng.normal(size=(16, 40)))
    model.coef_ *= weight_scale
    model.intercept_[:] = 0
    X = row_scale * rng.normal(size=(500, 40))
    assert_array_equal(model.predict(X), (X @ model.coef_.T).argmax(axis=1))


@pytest.mark.parametrize("tied_classes", [[0, 49], [7, 30], [49]])
def test_tie_among_many_classes_selects_first(tied_classes):
    model = make_random_classifier(50, 5)
    model.intercept_[tied_classes] = 2.0
    assert_array_equal(model.predict(np.zeros((40, 5))), tied_classes[0])


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_invalid_entry_in_blocked_product(value, name):
    X = np.ones((99, 300))
    X[98, 299] = value
    with pytest.raises(ValueError, match=f"{name} at row 98, column 299"):
        make_random_classifier(50, 300).predict(X)


@pytest.mark.parametrize("row", range(6))
def test_nan_in_each_row_of_dense_block(row):
    X = np.ones((6, 5))
    X[row, 3] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row {row}, column 3"):
        make_random_classifier(10, 5).predict(X)


def map_repeated_block(path, block, n_repeats, last_block):
    """Map one stored block at consecutive addresses, so that 8 GB take a few MB of disk."""
    np.concatenate([block, last_block]).tofile(path)
    array = np.frombuffer(mmap.mmap(-1, (n_repeats + 1) * block.nbytes), block.dtype)
    map_file = ctypes.CDLL(None).mmap
    map_file.restype = ctypes.c_size_t
    map_file.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_long]
    flags = mmap.MAP_SHARED | 0x10  # MAP_FIXED, which the mmap module does not offer.
    with path.open("rb") as file:
        for repeat, offset in enumerate([0] * n_repeats + [block.nbytes]):
            address = array.ctypes.data + repeat * block.nbytes
            assert (
                map_file(address, block.nbytes, mmap.PROT_READ, flags, file.fileno(), offset)
                == address
            )
    array.flags.writeable = False
    return array


@pytest.mark.slow
def test_more_than_int32_nonzeros(tmp_path):
    width, block_rows = 2**14, 2**6
    n_repeats = 2**31 // (width * block_rows)
    n_rows = (n_repeats + 1) * block_rows
    zeros = np.zeros((block_rows, width), np.float32)
    last = zeros.copy()
    last[-2:, 5] = 1, -1
    columns = np.tile(np.arange(width, dtype=np.int32), (block_rows, 1))
    # SciPy's constructor would widen the indices into a copy.
    X = sparse.csr_array((n_rows, width), dtype=np.float32)
    X.data = map_repeated_block(tmp_path / "values", zeros, n_repeats, last)
    X.indices = map_repeated_block(tmp_path / "columns", columns, n_repeats, columns)
    X.indptr = width * np.arange(n_rows + 1)
    assert X.nnz > 2**31

    model = LinearClassifier(fit_intercept=False, tol=1e-9).fit(X, np.arange(n_rows) % 2 == 0)

    # Only the two rows past entry 2^31 move w, to the minimum of w^2 / 2 + 2 (1 - w)^2.
    assert_allclose(model.coef_[0], 0.8 * (np.arange(width) == 5), atol=0.02)
    assert_allclose(model.decision_function(X)[-3:], [0, 0.8, -0.8], atol=0.02)
