"""The rows and labels of a data file, before and after a Layout is applied."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swiftmargin._io.layout import IndexRange, Layout
from swiftmargin._validation.arrays import Floats, Integers


@dataclass(frozen=True)
class Labels:
    """The labels of row i are ``values[offsets[i] : offsets[i + 1]]``: none, one or several."""

    values: Floats
    offsets: Integers
    is_multilabel: bool
    """Whether any row read so far from the file has several labels."""
    declared_count: int = 0
    """``n_labels`` from the optional header line ``n_rows n_features n_labels``, or 0."""

    def to_vector(self) -> Floats:
        """Return one label per row, NaN where it is missing. Requires ``not is_multilabel``."""
        n_rows = len(self.offsets) - 1
        if len(self.values) == n_rows:
            return self.values
        y = np.full(n_rows, np.nan)
        y[np.diff(self.offsets) > 0] = self.values
        return y

    def to_tuples(self) -> list[tuple[float, ...]]:
        """Return the sorted labels of each row."""
        values = self.values.tolist()
        return [tuple(sorted(values[start:end])) for start, end in pairwise(self.offsets.tolist())]

    def to_indicator(self, columns: Integers, n_columns: int) -> sparse.csr_array[np.int64]:
        """Return a 0/1 matrix, given the column of each of ``values``."""
        arrays = np.ones(len(columns), np.int64), columns, self.offsets
        y = sparse.csr_array(arrays, shape=(len(self.offsets) - 1, n_columns), copy=True)
        y.sum_duplicates()
        y.data[:] = 1
        return y

    def find_row(self, index: int) -> int:
        """Return the row of ``values[index]``."""
        return int(np.searchsorted(self.offsets, index, side="right")) - 1

    def slice_rows(self, start: int, stop: int) -> Labels:
        offsets = self.offsets[start : stop + 1]
        values = self.values[offsets[0] : offsets[-1]]
        return replace(self, values=values, offsets=offsets - offsets[0])


@dataclass(frozen=True)
class Rows:
    """A matrix with sorted indices and no duplicates, and its labels."""

    X: sparse.csr_array[np.float64]
    labels: Labels
    layout: Layout
    n_dropped: int = 0
    """The number of entries beyond ``layout.n_features``."""


@dataclass(frozen=True)
class RawRows:
    """CSR arrays with the file's own feature indices."""

    values: Floats
    indices: NDArray[np.int32]
    offsets: Integers
    labels: Labels
    index_range: IndexRange

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    def apply_layout(self, layout: Layout) -> Rows:
        """Convert the indices to columns in place. This object must not be used afterwards."""
        if not layout.zero_based:
            np.subtract(self.indices, 1, out=self.indices)
        n_columns = max(self.index_range.max_index + layout.zero_based, layout.n_features)
        X = wrap_canonical_csr(self.values, self.indices, self.offsets, n_columns)
        if n_columns > layout.n_features:
            X = X[:, : layout.n_features]
        return Rows(X, self.labels, layout, len(self.values) - X.nnz)


def select_index_dtype(n_rows: int, n_columns: int, n_entries: int) -> np.dtype[Any]:
    """Return the dtype of both index arrays. SciPy copies one array if their dtypes differ."""
    return np.dtype("<i4" if max(n_rows, n_columns, n_entries) < 2**31 else "<i8")


def wrap_canonical_csr(
    values: Floats, columns: NDArray[Any], offsets: NDArray[Any], n_columns: int
) -> sparse.csr_array[np.float64]:
    """Requires strictly increasing columns in each row. Copies only to change a dtype."""
    shape = (len(offsets) - 1, n_columns)
    dtype = select_index_dtype(*shape, len(values))
    arrays = (values, columns.astype(dtype, copy=False), offsets.astype(dtype, copy=False))
    X = sparse.csr_array(arrays, shape=shape)
    X.has_canonical_format = True
    return X
