"""Stores an array without its rows of zeros, such as those of columns that a stream never saw."""

import math
from typing import Any

import numpy as np

from swiftmargin._model.linear_model import check_model_size
from swiftmargin._validation.arrays import Floats


def pack_rows(array: Floats, fill_value: float = 0.0) -> dict[str, Any]:
    """Return plain data with the entries along axis 0 that are not all ``fill_value``."""
    is_stored = (array != fill_value).any(axis=tuple(range(1, array.ndim)))
    rows = np.flatnonzero(is_stored).astype(np.uint32)
    return {"row_count": len(array), "rows": rows, "values": array.take(rows, axis=0)}


def unpack_rows(packed: dict[str, Any], fill_value: float = 0.0) -> Floats:
    """The inverse of ``pack_rows``. Raises ValueError or IndexError for inconsistent data."""
    row_count, rows, values = packed["row_count"], packed["rows"], packed["values"]
    if rows.shape != values.shape[:1] or not np.isfinite(values).all():
        raise ValueError(f"expected finite values for {rows.size} rows")
    check_model_size(math.prod(values.shape[1:]), row_count)
    shape = (row_count, *values.shape[1:])
    # Untouched pages of np.zeros take no memory.
    array = np.full(shape, fill_value) if fill_value else np.zeros(shape)
    array[rows] = values
    return array
