"""The sparse form of a model file's key "coef". See docs/model-format.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swiftmargin._model.coefficients import Coefficients, prune_coefficients
from swiftmargin._model.linear_model import check_model_size

_MAX_DENSITY = 1 / 3
"""Below this fraction of non-zeros, the sparse form has about half the size of the dense one."""
_MAX_DIMENSION = 2**31 - 1


def pack_coef(coef: Coefficients) -> NDArray[Any] | dict[str, Any]:
    """Return the sparse form, without loss, unless ``coef`` is an array with few zeros."""
    is_dense = isinstance(coef, np.ndarray)
    if isinstance(coef, np.ndarray):
        if np.count_nonzero(coef) > _MAX_DENSITY * coef.size:
            return coef
        coef = prune_coefficients(coef, 0.0)
    counts = np.diff(coef.indptr)
    columns = np.flatnonzero(counts)
    return {
        "shape": [int(size) for size in coef.shape],
        "is_dense": is_dense,
        "column_steps": _narrow_integers(np.diff(columns, prepend=-1)),
        "counts": _narrow_integers(counts[columns]),
        "problems": coef.indices[: coef.nnz],
        "values": coef.data[: coef.nnz],
    }


def unpack_coef(content: NDArray[Any] | Mapping[str, Any]) -> Coefficients:
    """The inverse of ``pack_coef``. The arrays of a sparse result are not copied."""
    if isinstance(content, np.ndarray):
        return content
    n_problems, n_features = content["shape"]
    steps, counts, problems = (content[key] for key in ("column_steps", "counts", "problems"))
    if (
        not 0 < min(n_problems, n_features) <= max(n_problems, n_features) <= _MAX_DIMENSION
        or [array.dtype.kind for array in (steps, counts, problems)] != ["u", "u", "i"]
        or counts.sum() != len(problems)
        or steps.sum() > n_features
    ):
        raise ValueError("the shape, column_steps, counts and problems of coef do not match")
    index_type = sparse.get_index_dtype(maxval=len(problems))
    offsets = np.zeros(n_features + 1, index_type)
    offsets[np.cumsum(steps, dtype=np.intp)] = counts
    np.cumsum(offsets, out=offsets)
    coef = sparse.csc_array((content["values"], problems, offsets), shape=(n_problems, n_features))
    if not content["is_dense"]:
        return coef
    coef.check_format()
    check_model_size(n_problems, n_features)
    return coef.toarray(order="F")


def _narrow_integers(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.min_scalar_type(values.max(initial=0)))
