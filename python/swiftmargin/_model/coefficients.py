"""Dense or sparse weights of shape (n_problems, n_features), both stored by feature."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swiftmargin._core import model as core_model
from swiftmargin._validation.arrays import Floats, is_sparse
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import check_number

type SparseCoefficients = sparse.csc_array[Any]
type Coefficients = Floats | SparseCoefficients
_MIN_THRESHOLD = 1e-30
"""Every weight above this is a normal float32."""
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


def as_coefficients(coef: Any) -> Coefficients:
    """Convert any array or sparse matrix. One in the right format is not copied."""
    if isinstance(coef, sparse.csc_array):
        return coef
    return (
        sparse.csc_array(coef.reshape(-1, coef.shape[-1]))
        if is_sparse(coef)
        else np.atleast_2d(coef)
    )


def check_threshold(name: str, threshold: object) -> float:
    value = check_number(name, threshold)
    if 0 < value < _MIN_THRESHOLD:
        raise ParameterError(name, f"must be 0 or at least {_MIN_THRESHOLD:g}, not {threshold!r}")
    return value


def prune_coefficients(coef: Coefficients, threshold: float) -> SparseCoefficients:
    """Drop zeros and magnitudes below ``threshold``. Above a threshold of 0, round to float32."""
    stored = coef.T.ravel() if isinstance(coef, np.ndarray) else coef.data
    # NaN is kept, so that it stays visible. Two masks need less memory than abs().
    is_dropped = (stored < threshold) & (stored > -threshold) if threshold > 0 else stored == 0
    kept = np.flatnonzero(~is_dropped)
    problems: NDArray[Any]
    offsets: NDArray[Any]
    if isinstance(coef, np.ndarray):
        columns, problems = np.divmod(kept, len(coef))
        counts = np.bincount(columns, minlength=coef.shape[1])
        offsets = np.cumulative_sum(counts, include_initial=True)
    else:
        problems, offsets = coef.indices[kept], np.searchsorted(kept, coef.indptr)
    values = stored[kept]
    if threshold > 0 and np.abs(values).max(initial=0.0) <= _MAX_FLOAT32:
        values = values.astype(np.float32)
    index_type = sparse.get_index_dtype(maxval=max(len(kept), *coef.shape))
    problems, offsets = problems.astype(index_type), offsets.astype(index_type)
    return sparse.csc_array((values, problems, offsets), shape=coef.shape)


def create_scorer(coef: Coefficients, intercept: Floats) -> core_model.Scorer:
    """Return the core's view of the weights."""
    if isinstance(coef, np.ndarray):
        return core_model.Scorer.dense(coef.T, intercept)
    if len(coef.indptr) != coef.shape[1] + 1:
        raise ValueError(f"coef_ has {coef.shape[1]} columns, but {len(coef.indptr)} offsets.")
    return core_model.Scorer.csc(coef.indptr, coef.indices, coef.data, intercept)
