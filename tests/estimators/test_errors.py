"""Typed errors expose their location as fields and survive pickling."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from swiftmargin import LinearRegressor
from swiftmargin._validation.arrays import as_block_weights, as_finite
from swiftmargin._validation.errors import (
    DataError,
    DataTypeError,
    ParameterError,
    offset_error_rows,
)
from swiftmargin._validation.parameters import check_number
from swiftmargin._validation.targets import as_real_targets, encode_labels


def test_row_offset_and_pickling():
    with pytest.raises(DataTypeError) as caught, offset_error_rows(100):
        as_finite(np.array([[1, 2], [3, {}]]), "y")
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, TypeError)
    assert (error.name, error.row, error.column) == ("y", 101, 1)
    assert str(error).startswith("y contains a non-numeric value at row 101, column 1. ")


def test_renamed_parameter():
    with pytest.raises(ParameterError) as caught:
        check_number("tol", -1)
    message = str(replace(caught.value, name="--tol"))
    assert message == "--tol must be a finite number of at least 0, not -1."


def test_degenerate_blocks_are_valid():
    assert as_block_weights([0, 0], 2).tolist() == [0, 0]
    assert as_block_weights([], 0).shape == (0,)
    assert as_real_targets(np.empty((0, 3)), 0).values.shape == (3, 0)
    assert as_real_targets([1e-200], 1).values.tolist() == [[1e-200]]
    assert encode_labels(np.array(["a", "a"]))[1].tolist() == [0, 0]
    assert encode_labels(np.array([]))[1].shape == (0,)
    with pytest.raises(DataError, match="negative at row 11"), offset_error_rows(10):
        as_block_weights([0, -1], 2)


def test_integer_beyond_float64():
    with pytest.raises(ParameterError, match="C must be a finite number"):
        check_number("C", 10**400)
    with pytest.raises(DataError, match=r"y .* at row 1\. .*too large"):
        as_finite([1, 10**400], "y")


def test_stalled_fit_on_large_entries_keeps_model():
    X, y = 1e15 * np.random.default_rng(0).normal(size=(3, 2)), np.array([1.0, 2.0, 4.0])
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = LinearRegressor(C=1e10).fit(X, y)
    assert model.predict(X) == pytest.approx(y)
