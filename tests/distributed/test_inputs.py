"""Invalid input, lazy prediction and files."""

import gzip
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from swiftmargin import AcceleratedPerceptron, LinearClassifier, LinearClassifierCV, LinearRegressor
from swiftmargin._validation.errors import DataError
from swiftmargin.dask import load_svmlight
from tests.distributed.support import (
    UNEVEN_BLOCKS,
    assert_gap_bounds_excess,
    make_dense_problem,
    make_sparse_problem,
    split_rows,
)

pytestmark = pytest.mark.usefixtures("client")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", np.nan, "X contains NaN at row 412, column 0"),
        ("y", np.inf, "y contains infinity at row 412"),
        ("y", 0.5, "y is continuous"),
        ("sample_weight", -1, "sample_weight is negative at row 412"),
    ],
)
def test_errors_report_global_row(name, value, message):
    X, scores = make_dense_problem()
    arrays = {"X": X, "y": np.sign(scores), "sample_weight": np.ones(600)}
    arrays[name][412] = value
    with pytest.raises(ValueError, match=message):
        LinearClassifier().fit(
            **{key: split_rows(array, UNEVEN_BLOCKS) for key, array in arrays.items()}
        )


@pytest.mark.parametrize(
    ("model", "y", "weights", "message"),
    [
        (LinearClassifier(), np.ones(600), None, "only one class"),
        (LinearClassifier(), np.ones(599), None, "600 rows in X, 599 in y"),
        (LinearRegressor(), np.ones(600), np.zeros(600), "All sample weights are zero"),
        (LinearRegressor(), np.full(600, 1e-163), None, "largest magnitude of 1e-163"),
        (LinearRegressor(), None, None, "requires y"),
        (LinearRegressor(l1_ratio=0.5), np.ones(600), None, "l1_ratio > 0 is not available"),
        (LinearRegressor(warm_start=True), np.ones(600), None, "warm_start=True is not"),
        (LinearClassifier(probability=True), np.ones(600), None, "probability=True is not"),
    ],
)
def test_invalid_fit_is_rejected(model, y, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(split_rows(make_dense_problem()[0]), y, weights)


def replace_entry(values, value):
    values[412] = value
    return values


INVALID_INPUTS = {
    "nan_label": {"y": replace_entry(np.array(["a", "b"] * 300, object), np.nan)},
    "masked_label": {"y": replace_entry(np.ma.arange(600) % 2, np.ma.masked)},
    "masked_weight": {"sample_weight": replace_entry(np.ma.ones(600), np.ma.masked)},
    "continuous_objects": {"y": np.linspace(0, 1, 600).astype(object)},
    "indicator_matrix": {"y": replace_entry(np.zeros((600, 2)), 2)},
}


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize("name", INVALID_INPUTS)
def test_errors_match_one_machine(name, is_lazy):
    X, inputs = make_dense_problem()[0], {"y": np.arange(600) % 2} | INVALID_INPUTS[name]
    with pytest.raises(DataError) as expected:
        LinearClassifier().fit(X, **inputs)
    if is_lazy:
        inputs = {key: da.from_array(values, 200) for key, values in inputs.items()}
    with pytest.raises(DataError) as actual:
        LinearClassifier().fit(split_rows(X), **inputs)

    assert str(actual.value) == str(expected.value)


def test_nan_in_list_of_string_labels():
    with pytest.raises(DataError, match="missing label, nan, at row 412"):
        LinearClassifier().fit(da.ones((600, 2)), replace_entry(["a", "b"] * 300, np.nan))


@pytest.mark.parametrize("estimator", [AcceleratedPerceptron, LinearClassifierCV])
def test_other_estimators_reject_dask(estimator):
    with pytest.raises(TypeError, match=f"{estimator.__name__} cannot take a Dask"):
        estimator().fit(da.ones((10, 2)), np.arange(10) % 2)


def test_lazy_import_and_missing_client():
    script = """
import sys, swiftmargin
model = swiftmargin.LinearClassifier().fit([[0], [1]], [0, 1])
print(model.predict([[1]]), "dask" in sys.modules)
import dask.array
model.fit(dask.array.ones((2, 1)), [0, 1])
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "[1] False\n"
    assert "needs a dask.distributed Client" in process.stderr


def test_blocks_of_unknown_length():
    X, scores = make_dense_problem()
    keep = da.from_array(np.arange(600) % 3 > 0, 300)
    lazy_X, lazy_y = da.from_array(X, (300, 8))[keep], da.from_array(scores, 300)[keep]
    model = LinearRegressor().fit(lazy_X, lazy_y)

    assert_gap_bounds_excess(model, X[keep], scores[keep])
    assert_allclose(model.predict(lazy_X).compute(), model.predict(X[keep]))
    assert model.score(lazy_X, lazy_y) == pytest.approx(model.score(X[keep], scores[keep]))
    classifier = LinearClassifier().fit(X, scores > 0)
    expected = classifier.score(X[keep], scores[keep] > 0, X[keep, 0])
    assert classifier.score(lazy_X, lazy_y > 0, lazy_X[:, 0]) == pytest.approx(expected)


def test_lazy_prediction():
    X, _ = make_sparse_problem()
    model = LinearClassifier("logistic").fit(X, np.repeat(["a", "b", "c"], 200))
    methods = (model.predict, model.decision_function, model.predict_log_proba)
    pairs = [(method(split_rows(X, UNEVEN_BLOCKS)), method(X)) for method in methods]
    X.data[X.indptr[412]] = np.nan
    failing = model.predict(split_rows(X, UNEVEN_BLOCKS))
    model.coef_[:] = 0

    for lazy, expected in pairs:
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(lazy.compute(), expected)
    with pytest.raises(ValueError, match="NaN at row 412"):
        failing.compute()


def test_files_share_index_base_and_width(tmp_path):
    X, scores = make_sparse_problem(200)
    X, y = X.tolil(), np.sign(scores)
    X[199, 0] = X[0, 2999] = 0.5  # Only the last file shows the base, and the first the width.
    X = sparse.csr_matrix(X)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    dump_svmlight_file(X[:150], y[:150], str(tmp_path / "part-0"), zero_based=True)
    with gzip.open(tmp_path / "part-1.gz", "wb") as file:
        dump_svmlight_file(X[150:], y[150:], file, zero_based=True)

    lazy_X, lazy_y = load_svmlight(tmp_path / "part-*", block_bytes=30_000)

    assert lazy_X.numblocks[0] > 2
    assert_allclose(lazy_X.compute().toarray(), X.toarray(), rtol=1e-14)
    assert_gap_bounds_excess(LinearClassifier().fit(lazy_X, lazy_y), X, y)
    with pytest.warns(UserWarning, match="beyond n_features=100"):
        narrow, _ = load_svmlight(tmp_path / "part-*", n_features=100, block_bytes=30_000)
    assert_allclose(narrow.compute().toarray(), X[:, :100].toarray(), rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:1\n" * 9 + "1 x\n", "line 10"),
        ("# Only a comment, in more than one block.\n", "is empty"),
        ("1,2 1:1\n", "several labels"),
    ],
)
def test_file_errors_name_the_file(tmp_path, text, message):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(ValueError, match=f"bad.*{message}"):
        load_svmlight(tmp_path / "b*", block_bytes=25)
    with pytest.raises(FileNotFoundError, match="No file matches"):
        load_svmlight(tmp_path / "absent*")


def test_negative_poisson_target_reports_global_row():
    X, y = make_dense_problem()[0], np.where(np.arange(600) == 412, -2.0, 1.0)
    with pytest.raises(DataError, match="y contains -2 at row 412"):
        LinearRegressor("poisson").fit(split_rows(X), split_rows(y))
