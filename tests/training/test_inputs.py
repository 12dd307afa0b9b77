"""Every storage format gives the same model, and invalid input raises a specific error."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from swiftmargin import LinearClassifier, LinearRegressor

RNG = np.random.default_rng(0)
X = RNG.integers(0, 4, (80, 30)) * (RNG.random((80, 30)) < 0.4) * 1.0
X[[3, 79]] = 0
Y = X @ RNG.normal(size=30) + RNG.normal(size=80) > 0


def build_csr(transform, index_type=np.int32):
    """Return X as a CSR array, with ``transform`` applied to each row's (values, columns)."""
    rows = [transform(row[row != 0], np.flatnonzero(row)) for row in X]
    matrix = sparse.csr_array(X.shape)
    matrix.data = np.concatenate([values for values, _ in rows])
    matrix.indices = np.concatenate([columns for _, columns in rows]).astype(index_type)
    matrix.indptr = np.cumsum([0] + [len(values) for values, _ in rows]).astype(index_type)
    return matrix


def create_memory_map(directory):
    np.save(directory / "X.npy", X)
    return np.load(directory / "X.npy", mmap_mode="r")


STORAGES = {
    "csr_matrix": lambda _: sparse.csr_matrix(X),
    "csc": lambda _: sparse.csc_array(X),
    "coo": lambda _: sparse.coo_array(X),
    "lil": lambda _: sparse.lil_array(X),
    "sparse float32": lambda _: sparse.csr_array(X, dtype=np.float32),
    "sparse integers": lambda _: sparse.csr_array(X, dtype=np.uint8),
    "int64 indices": lambda _: build_csr(lambda *row: row, np.int64),
    "unsorted": lambda _: build_csr(lambda values, columns: (values[::-1], columns[::-1])),
    "duplicates": lambda _: build_csr(lambda v, c: (np.tile(v / 8, 8), np.tile(c, 8))),
    "explicit zeros": lambda _: build_csr(lambda v, c: (np.bincount(c, v, 30), np.arange(30))),
    "float32": lambda _: X.astype(np.float32),
    "big-endian": lambda _: X.astype(">f8"),
    "integers": lambda _: X.astype(np.int16),
    "fortran": lambda _: np.asfortranarray(X),
    "strided": lambda _: X.repeat(2, axis=1)[:, ::2],
    "lists": lambda _: X.tolist(),
    "data frame": lambda _: pd.DataFrame(X),
    "read-only map": create_memory_map,
}


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("storage", STORAGES)
def test_storage_formats_give_same_model(storage, solver, tmp_path):
    stored = STORAGES[storage](tmp_path)
    indices = stored.indices.copy() if hasattr(stored, "indices") else None
    expected = LinearClassifier(solver=solver, tol=1e-12).fit(X, Y)

    model = LinearClassifier(solver=solver, tol=1e-12).fit(stored, Y)

    assert_allclose(model.coef_, expected.coef_, atol=2e-5)
    assert_allclose(model.decision_function(stored), X @ model.coef_[0] + model.intercept_)
    if indices is not None:
        assert_array_equal(stored.indices, indices)


@pytest.mark.parametrize("length", [5, 400, 5000])
def test_duplicate_in_unsorted_row_is_summed(length):
    columns = np.random.default_rng(0).permutation(100_000)[:length]
    columns[-1] = columns[0]
    matrix = sparse.csr_array((np.ones(length), columns, [0, length]), shape=(1, 100_000))
    model = LinearRegressor(solver="dual", fit_intercept=False).fit(matrix, [1.0])
    # With the correct squared row norm q, one step gives the exact score q / (q + 1 / 2).
    assert_allclose(model.predict(matrix), (length + 2) / (length + 2.5), rtol=1e-12)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "description"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_non_finite_value_error_names_location(layout, value, description):
    invalid = X.copy()
    invalid[41, 6] = value
    with pytest.raises(ValueError, match=f"X contains {description} at row 41, column 6"):
        LinearClassifier().fit(layout(invalid), Y)
    with pytest.raises(ValueError, match=f"X contains {description} at row 41, column 6"):
        LinearClassifier().fit(X, Y).predict(layout(invalid))
    with pytest.raises(ValueError, match=f"y contains {description} at row 41"):
        LinearRegressor().fit(X, invalid[:, 6])
    with pytest.raises(ValueError, match=f"sample_weight contains {description} at row 41"):
        LinearClassifier().fit(X, Y, invalid[:, 6])


@pytest.mark.parametrize(
    ("array", "index", "value", "message"),
    [
        ("indices", 0, -1, "row 0, column -1"),
        ("indices", 1, 30, "row 0, column 30"),
        ("indices", -1, 2**31 - 1, "row 78, column 2147483647"),
        ("indptr", 6, 0, "decreases at row 5"),
        ("indptr", 0, 1, "start with 0"),
        ("indptr", -1, 10**6, "ends at 1000000"),
    ],
)
def test_invalid_csr_structure_is_rejected(array, index, value, message):
    matrix = sparse.csr_array(X)
    getattr(matrix, array)[index] = value
    with pytest.raises(ValueError, match=message):
        LinearClassifier().fit(matrix, Y)
    with pytest.raises(ValueError, match=message):
        LinearClassifier().fit(X, Y).predict(matrix)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, np.ones(80)), "only one class"),
        ((X[:0], Y[:0]), "0 sample"),
        ((X, Y[:-1]), "80 rows in X, 79 in y"),
        ((X[0], Y), "2-d array"),
        ((X, Y, -np.ones(80)), "negative at row 0"),
        ((X, Y, np.zeros(80)), "weights are zero"),
        ((X, np.linspace(0, 1, 80)), "continuous"),
        ((X, np.where(Y, "a", None)), "missing label, None, at row"),
        (([[1, 2], [3, "four"]], [0, 1]), "row 1, column 1"),
    ],
)
def test_invalid_data_error_names_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        LinearClassifier().fit(*arguments)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.5, "1"])
@pytest.mark.parametrize(
    "name",
    ["C", "tol", "max_passes", "max_seconds", "intercept_scaling", "n_threads", "solver", "loss"],
)
def test_invalid_option_error_names_parameter(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        LinearClassifier(**{name: value}).fit(X, Y)


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (1, 2), (7, 1234567)])
def test_labels_are_preserved(labels):
    y = np.array(labels)[Y.astype(int)]
    predicted = LinearClassifier().fit(X, y).predict(X)
    assert predicted.dtype == y.dtype
    assert np.mean(predicted == y) > 0.9


def test_memory_error_states_model_size():
    wide = sparse.csr_array((1000, 2_000_000_000))
    with pytest.raises(MemoryError, match=r"1,000 x 2,000,000,000 weights takes 16,000\.0 GB"):
        LinearClassifier().fit(wide, np.arange(1000))
