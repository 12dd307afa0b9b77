"""Unusual storage formats, scales, labels and options."""

import multiprocessing
import os
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from swiftmargin import check_growth
from swiftmargin._core import training as core_training
from swiftmargin._validation.errors import DataError
from tests.memory import measure_peak_growth, skip_under_tsan

from .reference import append_ones, assert_consistent, is_separable

LOSSES = ["squared_hinge", "logistic", "squared"]


@pytest.fixture
def data():
    X = np.random.default_rng(0).integers(-3, 4, size=(60, 12)).astype(float)
    return X, np.where(X[:, :3].sum(axis=1) > 0, 1, -1)


def split_entries(X):
    canonical = sparse.csr_array(X)
    parts = canonical.data.repeat(8) / 8, canonical.indices.repeat(8), 8 * canonical.indptr
    return sparse.csr_array(parts, shape=X.shape)


def reverse_with_zeros(X):
    columns = np.tile(np.arange(X.shape[1], dtype=np.int64)[::-1], len(X))
    return sparse.csr_array((X[:, ::-1].ravel(), columns, np.arange(len(X) + 1) * X.shape[1]))


def view_read_only(X):
    return np.lib.stride_tricks.as_strided(X, writeable=False)


@pytest.mark.parametrize(
    "layout",
    [
        *(sparse.csr_matrix, sparse.csc_array, sparse.coo_array, np.asfortranarray, np.float32),
        *(np.int8, pd.DataFrame, split_entries, reverse_with_zeros, view_read_only),
    ],
)
def test_storage_formats_give_same_bounds(data, layout):
    X, y = data
    stored = layout(X.copy())
    report, expected = check_growth(stored, y), check_growth(X, y)
    assert report.interpolates is True
    assert max(report.margin[0], expected.margin[0]) <= min(report.margin[1], expected.margin[1])
    assert_allclose([report.L, report.L_max], [expected.L, expected.L_max])
    assert_array_equal(stored.toarray() if sparse.issparse(stored) else stored, X)


def measure_relative_memory():
    """Return the peak memory of a check, and that of a copy of X, relative to the size of X."""
    X = np.random.default_rng(0).standard_normal((40_000, 400), dtype=np.float32)
    check_growth(X[:9], X[:9, 0] > 0)  # Exclude the memory of lazy imports.
    calls = (lambda: check_growth(X, X[:, 0] > 0, max_passes=5, n_threads=1), X.copy)
    return [measure_peak_growth(call) / X.nbytes for call in calls]


@skip_under_tsan
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan retains freed memory")
def test_x_is_not_copied():
    # In a new process, so that the allocator has no free memory to reuse.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        check_memory, copy_memory = pool.apply(measure_relative_memory)
    assert check_memory < 0.5 < copy_memory


def test_report_is_reproducible(data):
    assert check_growth(*data).to_dict() == check_growth(*data).to_dict()


@pytest.mark.parametrize(
    "labels", [["no", "yes"], [False, True], [1, 2], [0, 1234567], [0.2, 0.7], [b"a", b"b"]]
)
def test_labels_are_preserved(data, labels):
    X, y = data
    report = check_growth(X, np.array(labels)[(y > 0).astype(int)])
    assert_consistent(report)
    assert (report.interpolates, report.problems[0].label) == (True, labels[1])


def test_multilabel_and_multioutput(data):
    X, y = data
    indicators = np.column_stack([y > 0, np.arange(60) % 2, np.zeros(60)])
    labels = check_growth(X, indicators)
    assert [problem.interpolates for problem in labels.problems] == [True, False, True]
    outputs = check_growth(X, np.column_stack([X[:, 0], y]), loss="squared")
    assert [problem.interpolates for problem in outputs.problems] == [True, False]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("X", "y", "fit_intercept", "interpolates"),
    [
        (np.zeros((4, 3)), [1, -1, 1, -1], False, False),
        (np.zeros((4, 3)), [1, -1, 1, -1], True, False),
        (sparse.csr_array((4, 3)), [1, -1, 1, -1], True, False),
        (np.ones((4, 3)), [1, -1, 1, -1], True, False),
        ([[1.0], [2.0]], [1, -1], True, True),
        ([[1.0], [2.0]], [1, -1], False, False),
        ([[0.0], [2.0]], [1, -1], False, False),
        ([[0.0], [2.0]], [1, -1], True, True),
    ],
)
def test_degenerate_data(X, y, fit_intercept, interpolates, loss):
    report = check_growth(X, y, loss=loss, fit_intercept=fit_intercept)
    assert_consistent(report)
    assert report.interpolates is interpolates


@pytest.mark.parametrize("value", [0.0, 3.0, 1e-200, 1e20])
def test_constant_target_interpolates(data, value):
    for X in (data[0], data[0][:1], np.zeros((3, 2))):
        report = check_growth(X, np.full(len(X), value), loss="squared")
        assert_consistent(report)
        assert report.interpolates is True


@pytest.mark.parametrize("scale", [1e-9, 1e-4, 1e6, 1e12])
def test_margin_scales_with_data(data, scale):
    X, y = data
    expected = check_growth(X, y, fit_intercept=False).margin
    scaled = check_growth(scale * X, y, fit_intercept=False).margin
    assert_allclose(np.divide(scaled, scale), expected, rtol=0.05)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("scale", [1e5, 1e9, 1e15, 1e19])
@pytest.mark.parametrize("index", [np.s_[7, 5], np.s_[7], np.s_[:, 5], np.s_[:]])
def test_huge_values_give_no_false_negative(data, index, scale, loss):
    X, y = data
    X[index] *= scale
    report = check_growth(X, X[:, 0] / 4 if loss == "squared" else y, loss=loss, max_passes=2000)
    assert_consistent(report)
    assert report.interpolates is True or (report.interpolates is None and scale > 1e9)


@pytest.mark.parametrize("is_noisy", [False, True])
@pytest.mark.parametrize(("scales", "shift"), [(np.logspace(0, 5, 12), 0), (1, 1e3)])
def test_interpolation_is_invariant_to_scale_and_shift(data, scales, shift, is_noisy):
    X, y = data
    y = np.resize([1, -1], 60) if is_noisy else y
    report = check_growth(X * scales + shift, y)
    assert report.interpolates is is_separable(y[:, None] * append_ones(X, True)) is (not is_noisy)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ([[1, 2], [3, np.nan]], [0, 1], {}, "NaN at row 1, column 1"),
        ([[1, 1e30], [3, 4]], [0, 1], {}, "row 0, column 1"),
        ([[1e-30], [2e-30]], [0, 1], {}, "row 1, column 0"),
        ([[1], [2]], [0, np.inf], {"loss": "squared"}, "infinity at row 1"),
        ([[1], [2]], [1, 1], {}, "one class"),
        ([[1], [2]], [1], {}, "inconsistent"),
        ([[1], [2]], None, {}, "needs the labels"),
        (np.empty((0, 2)), [], {}, "0 sample"),
        (
            sparse.csr_array(([1.0], [5], [0, 1, 1]), shape=(2, 2)),
            [0, 1],
            {},
            "X.indices is corrupt",
        ),
        ([[1], [2]], [0, 1], {"loss": "hinge"}, "loss must be one of"),
        ([[1], [2]], [0, 1], {"max_passes": np.nan}, "max_passes"),
        ([[1], [2]], [0, 1], {"max_seconds": -1}, "max_seconds"),
        ([[1], [2]], [0, 1], {"fit_intercept": "no"}, "fit_intercept"),
    ],
)
def test_invalid_input_is_rejected(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        check_growth(X, y, **options)


def test_memory_error_states_size():
    with pytest.raises(MemoryError, match="GB"):
        check_growth(sparse.eye_array(5000, 2**31 - 1, format="csr"), np.arange(5000))


def test_keyboard_interrupt_stops_check(interrupt_core_call):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4000, 2000)).astype(np.float32), rng.integers(0, 2, 4000)
    results = interrupt_core_call(core_training, "fit_problems")
    with pytest.raises(KeyboardInterrupt):
        check_growth(X, y, max_passes=1e78, n_threads=1)
    assert not results


@pytest.mark.parametrize("is_noisy", [False, True])
def test_interpolation_with_timestamp_column(data, is_noisy):
    X, y = data
    timestamps = np.random.default_rng(0).uniform(1.69e9, 1.7e9, 60)
    report = check_growth(
        np.column_stack([X, timestamps]), np.resize([1, -1], 60) if is_noisy else y
    )
    assert report.interpolates is (not is_noisy)
    assert report.advice[1].columns == (12,)


@pytest.mark.parametrize("dtype", [float, object])
def test_continuous_targets_suggest_squared_loss(dtype):
    with pytest.raises(ValueError, match=r"continuous.*loss='squared'"):
        check_growth(np.eye(3), np.array([0.1, 0.2, 0.3], dtype=dtype))


@pytest.mark.parametrize("error", [ValueError("unexpected"), DataError("y", "is unexpected")])
def test_unrelated_fit_error_propagates(data, error, monkeypatch):
    monkeypatch.setattr("swiftmargin._diagnostics.fitter.fit_penalized", Mock(side_effect=error))
    with pytest.raises(ValueError, match="unexpected"):
        check_growth(*data)


def test_precision_error_leaves_interpolation_undecided(data, monkeypatch):
    error = DataError("X", "contains 1e+19", row=0, column=0)
    monkeypatch.setattr("swiftmargin._diagnostics.fitter.fit_penalized", Mock(side_effect=error))
    assert check_growth(*data).interpolates is None
