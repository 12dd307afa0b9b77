"""Conversion and validation of X, sample weights and other numeric arrays."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from swiftmargin._core import base
from swiftmargin._validation.errors import DataError, DataTypeError, name_error_columns

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
MatrixLike = Any
"""A 2-d array, a SciPy sparse matrix or array, a DataFrame, or nested lists."""

MAX_COLUMNS = 2**31 - 1
MAX_MAGNITUDE = 1e20
"""The core's limit on entries of X, applied to targets and weights too."""


@dataclass(frozen=True)
class RowSubset:
    """A view of ``matrix[rows]`` for prediction."""

    matrix: base.Matrix
    rows: Integers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.matrix.n_columns


def is_sparse(values: object) -> bool:
    """SciPy's ``issparse``, whose own annotation narrows to a class with no attributes."""
    return sparse.issparse(values)


def is_dask(values: Any) -> bool:
    """Return whether ``values`` is a Dask collection, without importing Dask."""
    # An xarray DataArray always has the method, which returns None for in-memory data.
    has_method = "dask" in sys.modules and hasattr(values, "__dask_graph__")
    return has_method and values.__dask_graph__() is not None


def reject_dask_input(X: object, caller: str) -> None:
    """Raise TypeError for a Dask collection, which NumPy would gather into this process."""
    if is_dask(X):
        raise TypeError(
            f"{caller} cannot take a Dask collection: only LinearClassifier.fit and "
            "LinearRegressor.fit train on one. If the rows fit in memory, pass X.compute()."
        )


def compute_dot_product(first: Floats, second: Floats) -> float:
    """Avoid BLAS, whose idle threads would spin on the cores that the solver's threads use."""
    return float(np.einsum("i,i", first, second))


def as_matrix(X: MatrixLike, *, allow_column_major: bool = False) -> base.Matrix:
    """View ``X`` as a core matrix, without checking its entries.

    CSR matrices and C-ordered arrays of float32 or float64 are read in place. So are CSC matrices
    and Fortran-ordered arrays with ``allow_column_major``. Anything else is converted, and ``X``
    is never modified.
    """
    if isinstance(X, base.Matrix):
        return X
    reject_dask_input(X, "This call")
    if _is_sparse_frame(X):
        X = X.sparse.to_coo()
    if not is_sparse(X):
        values = as_array(X, "X")
        if values.ndim == 1 and values.size and isinstance(values[0], str | bytes):
            advice = "Vectorize text first, for example with TfidfVectorizer."
            raise DataError("X", "is a sequence of strings, not a 2-d array", advice=advice)
        _check_shape(values.shape)
        is_column_major = values.flags.f_contiguous and not values.flags.c_contiguous
        if allow_column_major and is_column_major and values.dtype.kind == "f":
            return base.Matrix.dense(_as_real(values.T, "X")).transpose()
        return base.Matrix.dense(_as_real(values, "X"))
    _check_shape(X.shape)
    if allow_column_major and X.format == "csc":
        if (is_decreasing := np.diff(X.indptr) < 0).any():
            raise DataError("X.indptr", f"decreases at column {is_decreasing.argmax()}")
        return _view_as_csr(X, X.shape[::-1], "columns").transpose()
    return _view_as_csr(X if X.format == "csr" else _convert_to_csr(X), X.shape, "rows")


def as_dataset(X: MatrixLike, n_threads: int) -> base.Dataset:
    """Validate every entry of ``X`` and compute its row norms, for training."""
    return validate_matrix(X, n_threads)[1]


def validate_matrix(
    X: MatrixLike, n_threads: int, *, allow_column_major: bool = False
) -> tuple[base.Matrix, base.Dataset]:
    """Return views of ``X`` for prediction and for training, with at most one conversion."""
    with name_error_columns(X):
        matrix = as_matrix(X, allow_column_major=allow_column_major)
        check_not_empty((matrix.n_rows, matrix.n_columns))
        with translate_entry_errors(matrix):
            dataset = base.Dataset(matrix, n_threads)
    if not dataset.has_duplicate_entries:
        return matrix, dataset
    # Duplicates would make the row norms wrong. Summing in float64 avoids integer overflow.
    summed = sparse.csr_array(X, dtype=np.float64, copy=True)
    summed.has_canonical_format = summed.has_sorted_indices = False
    summed.sum_duplicates()
    return validate_matrix(summed, n_threads)


@contextmanager
def translate_entry_errors(matrix: base.Matrix) -> Iterator[None]:
    """Convert the core's error for an invalid entry of ``matrix`` to a DataError."""
    try:
        yield
    except base.InvalidEntryError as error:
        if 0 <= error.row < matrix.n_rows and 0 <= error.column < matrix.n_columns:
            raise _create_value_error("X", error.value, error.row, error.column) from None
        limit = matrix.n_rows if matrix.is_column_major else matrix.n_columns
        advice = f"X.indices is corrupt: expected 0 <= index < {limit}."
        raise DataError("X", "has an entry", error.row, error.column, advice=advice) from None


def check_not_empty(shape: tuple[int, int]) -> None:
    for count, axis in zip(shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise DataError(
                "X", f"has 0 {axis}(s) (shape={shape}) while a minimum of 1 is required"
            )


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Call ``np.asarray``, but reject masked entries and report which row is ragged."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.any(values.mask):
        raise DataError(name, "contains a masked value", *find_first_index(values.mask))
    try:
        return np.asarray(values)
    except ValueError:
        sizes = [np.size(row) for row in values] if isinstance(values, list | tuple) else []
        if len(set(sizes)) < 2:
            raise
    row = next(row for row, size in enumerate(sizes) if size != sizes[0])
    advice = "Give multilabel targets as a 0/1 matrix; see MultiLabelBinarizer." * (name == "y")
    problem = f"has rows of different lengths: {sizes[0]} at row 0, {sizes[row]}"
    raise DataError(name, problem, row, advice=advice)


def as_labels(y: Any) -> NDArray[Any]:
    """Return ``y`` as an array, with object dtype if type promotion would change a label.

    In a mixed list, NumPy converts NaN to the string "nan" and rounds large integers to float64.
    """
    labels = as_array(y, "y")
    is_promoted = isinstance(y, list | tuple) and labels.ndim == 1 and labels.dtype.kind in "fSU"
    return np.array(y, dtype=object) if is_promoted and labels.tolist() != list(y) else labels


def as_finite(values: ArrayLike, name: str) -> Floats:
    """Return ``values`` as float64, each of magnitude at most ``MAX_MAGNITUDE``."""
    numbers = _as_real(as_array(values, name), name).astype(np.float64, copy=False)
    is_invalid = ~(np.abs(numbers) <= MAX_MAGNITUDE)
    if is_invalid.any():
        raise _create_value_error(name, numbers[is_invalid][0], *find_first_index(is_invalid))
    return numbers


def _create_value_error(name: str, value: float, *index: int) -> DataError:
    """Return the error for an entry that is not finite or exceeds ``MAX_MAGNITUDE``."""
    if np.isnan(value):
        text, advice = "NaN", "Impute or drop missing values first."
    else:
        text = "infinity" if np.isinf(value) else f"{value:g}"
        advice = f"The limit on magnitudes is {MAX_MAGNITUDE:g}; rescale or clip such values."
    row, column = (*index, None, None)[:2]
    return DataError(name, f"contains {text}", row, column, advice=advice)


def find_first_index(mask: NDArray[np.bool_]) -> tuple[Any, ...]:
    """Return the row, and for a matrix the column, of the first True entry."""
    return tuple(np.argwhere(mask)[0, :2].tolist())


def check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        problem = f"and X have inconsistent numbers of samples: {n_rows} rows in X, {length} in "
        raise DataError(name, problem + name)


def as_block_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return a non-negative weight for each row of one block, which may be empty."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_finite(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise DataError("sample_weight", f"must be a 1-d array, not of shape {weights.shape}")
    check_length("sample_weight", len(weights), n_rows)
    if (weights < 0).any():
        raise DataError("sample_weight", "is negative", *find_first_index(weights < 0))
    return weights


def as_row_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return a non-negative weight for each row of a training set, at least one positive."""
    weights = as_block_weights(sample_weight, n_rows)
    if not weights.any():
        advice = "All sample weights are zero; at least one must be positive."
        raise DataError("sample_weight", "selects no row", advice=advice)
    return weights


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DataError(
            "X",
            f"must be a 2-d array, not one of shape {shape}",
            advice="Reshape your data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) "
            "for one row.",
        )
    if shape[1] > MAX_COLUMNS:
        raise DataError("X", f"has {shape[1]:,} columns; the maximum is {MAX_COLUMNS:,}")


def _is_sparse_frame(X: Any) -> bool:
    """Return whether ``X`` is a DataFrame whose columns are all sparse with fill value 0."""
    if not hasattr(X, "columns") or not hasattr(X, "sparse") or X.shape[1] == 0:
        return False
    return all(getattr(dtype, "fill_value", None) == 0 for dtype in X.dtypes)


def _view_as_csr(X: Any, shape: tuple[int, int], axis_name: str) -> base.Matrix:
    """View the three arrays of a CSR or CSC matrix as a CSR matrix of ``shape``."""
    if len(X.indptr) != shape[0] + 1:
        problem = f"has {shape[0]} {axis_name}, but X.indptr has length {len(X.indptr)}"
        raise DataError("X", problem)
    indices = _as_contiguous(X.indices, np.int32 if X.indices.dtype == np.int32 else np.int64)
    return base.Matrix.csr(_as_real(X.data, "X"), indices, X.indptr, shape[1])


def _convert_to_csr(X: Any) -> Any:
    """Check the indices first: SciPy's conversion writes out of bounds if they are invalid."""
    copy = X.copy()
    if hasattr(copy, "check_format"):
        copy.check_format(full_check=True)
    return copy.tocsr()


def _as_contiguous(values: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Return a C-contiguous, aligned array, as the core requires."""
    converted: NDArray[Any] = np.asarray(values, dtype, order="C")
    return converted if converted.flags.aligned else converted.copy()


def _as_real(values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.dtype.kind == "c":
        raise DataError(name, f"has dtype {values.dtype}", advice="Complex data not supported.")
    if values.dtype.kind in "mM" and (is_missing := np.isnat(values)).any():
        raise DataError(name, "contains NaT", *find_first_index(is_missing))
    try:
        return _as_contiguous(values, np.float32 if values.dtype == np.float32 else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        index = next((i for i, value in np.ndenumerate(values) if not _is_number(value)), ())
        row, column = (*index, None, None)[:2]
        if index and repr(values[index]) == "<NA>":  # The missing value of pandas' nullable dtypes.
            raise DataError(name, "contains a missing value", row, column) from None
        error_type = DataTypeError if isinstance(error, TypeError) else DataError
        advice = f"Conversion to float64 failed: {error}."
        raise error_type(name, "contains a non-numeric value", row, column, advice=advice) from None


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except TypeError, ValueError, OverflowError:
        return value is None  # NumPy converts None to NaN.
    return True
