"""Dask arrays as blocks of whole rows, and lazy prediction on them."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray
from scipy import sparse

from swiftmargin._model.linear_model import LinearModel
from swiftmargin._validation.arrays import MatrixLike
from swiftmargin._validation.errors import DataError, offset_error_rows
from swiftmargin._validation.parameters import resolve_thread_count

Predict = Callable[[LinearModel, MatrixLike, int], NDArray[Any]]


def as_row_blocks(values: Any, name: str) -> Any:
    """Rechunk a Dask array so that each block spans all columns."""
    if not isinstance(values, da.Array):
        raise TypeError(
            f"{name} is a Dask {type(values).__name__}, but an array is needed. Convert a "
            "DataFrame or Series with .to_dask_array(lengths=True)."
        )
    if name == "X" and values.ndim != 2:
        raise DataError("X", f"must be a 2-d array, not one of shape {values.shape}")
    if np.isnan(values.shape[1:]).any():
        advice = f"Call {name}.compute_chunk_sizes()."
        raise DataError(name, "has an unknown number of columns", advice=advice)
    return values.rechunk({1: -1}) if values.ndim == 2 and values.numblocks[1] > 1 else values


def resolve_task_thread_count(n_threads: int | None) -> int:
    """The default is 1, because Dask already runs a task on each of its threads."""
    return 1 if n_threads in (None, -1) else resolve_thread_count(n_threads)


def convert_block(block: Any) -> MatrixLike:
    """Convert a block of the ``sparse`` package, which Dask uses by default, to SciPy's format."""
    return block.to_scipy_sparse() if hasattr(block, "to_scipy_sparse") else block


def predict_lazily(predict: Predict, model: LinearModel, X: Any, n_threads: int | None) -> Any:
    """Return a Dask array of ``predict(model, block, n_threads)`` for each block of ``X``."""
    X = as_row_blocks(X, "X")
    example = predict(model, sparse.csr_array((1, X.shape[1])), 1)
    return X.map_blocks(
        _predict_block,
        predict,
        delayed(_ModelSnapshot(model), traverse=False),
        np.cumsum((0, *X.chunks[0])),
        resolve_task_thread_count(n_threads),
        drop_axis=1 if example.ndim == 1 else None,
        chunks=(X.chunks[0], *((size,) for size in example.shape[1:])),
        meta=example[:0],
    )


class _ModelSnapshot:
    """A copy that is opaque to Dask. The estimator may change before the result is computed."""

    def __init__(self, model: LinearModel) -> None:
        self.model = deepcopy(model)


def _predict_block(
    block: Any,
    predict: Predict,
    snapshot: _ModelSnapshot,
    first_rows: NDArray[Any],
    n_threads: int,
    block_id: tuple[int, ...] = (0,),
) -> NDArray[Any]:
    first_row = first_rows[block_id[0]]
    try:
        with offset_error_rows(0 if np.isnan(first_row) else int(first_row)):
            return predict(snapshot.model, convert_block(block), n_threads)
    except DataError as error:
        if np.isnan(first_row):
            raise replace(error, name=f"Block {block_id[0]} of X") from None
        raise
