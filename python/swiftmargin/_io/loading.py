"""``load_svmlight``, which reads svmlight text files and binary store files."""

import warnings
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from scipy import sparse

from swiftmargin._io.layout import FlagOrAuto, LayoutRequest, check_flag_or_auto
from swiftmargin._io.rows import RawRows
from swiftmargin._io.sources import Source, get_source_name
from swiftmargin._io.store import StoredRows, is_store
from swiftmargin._io.svmlight import SvmlightReader
from swiftmargin._validation.arrays import MAX_COLUMNS, Floats

type _Matrix = sparse.csr_array[np.float64]
type _Sources = list[Source] | tuple[Source, ...]
type _Data = tuple[_Matrix, Floats | Any]
"""``Any`` covers the label matrix of multilabel="auto", so callers need not narrow the type."""
type _MultilabelData = tuple[_Matrix, sparse.csr_array[Any]]


class _Options(TypedDict, total=False):
    zero_based: FlagOrAuto
    n_features: int | None
    n_threads: int | None


@overload
def load_svmlight(
    path: Source, *, multilabel: Literal[True], **options: Unpack[_Options]
) -> _MultilabelData: ...
@overload
def load_svmlight(
    path: Source, *, multilabel: FlagOrAuto = ..., **options: Unpack[_Options]
) -> _Data: ...
@overload
def load_svmlight(
    path: _Sources, *, multilabel: Literal[True], **options: Unpack[_Options]
) -> list[_MultilabelData]: ...
@overload
def load_svmlight(
    path: _Sources, *, multilabel: FlagOrAuto = ..., **options: Unpack[_Options]
) -> list[_Data]: ...
def load_svmlight(
    path: Source | _Sources,
    *,
    zero_based: FlagOrAuto = "auto",
    n_features: int | None = None,
    multilabel: FlagOrAuto = "auto",
    n_threads: int | None = None,
) -> _Data | list[_Data] | list[_MultilabelData]:
    """Read a file in the svmlight (LIBSVM) format, or several with the same columns.

    Parameters
    ----------
    path : path, open file or pipe, or a list of them
        gzip, bzip2, xz and zstd are detected from the content. The files of a list share their
        index base, column count and form of ``y``. A store from ``swiftmargin convert`` is mapped
        read-only, and is copied only to drop columns or to change its index base.
    zero_based : bool or "auto", default="auto"
        Whether the first column has index 0 or 1. "auto" selects 0 if an index 0 occurs, and 1
        otherwise. With ``n_features``, it selects 1 only if the maximum index is ``n_features``,
        and raises ValueError if neither applies.
    n_features : int, optional
        The number of columns; by default, inferred from the maximum index. Entries beyond it are
        dropped with a warning.
    multilabel : bool or "auto", default="auto"
        Whether a row may have several labels, as in ``2,5``. "auto" is True if one has.
    n_threads : int, optional
        By default, all cores. The result does not depend on it.

    Returns
    -------
    X : csr_array of shape (n_samples, n_features)
        In float64, with sorted indices.
    y : ndarray of shape (n_samples,), or csr_array of shape (n_samples, n_labels)
        The labels in float64, with NaN for a row that has none. If multilabel, the 0/1 matrix
        that the estimators take, in which label k is column k; it has at least as many columns
        as a count header declares. For a list of files, the result is a list of pairs ``(X, y)``.

    Raises
    ------
    ValueError
        If a file is empty or malformed. The message names the file, the line and the token.

    Examples
    --------
    >>> (X, y), (X_test, y_test) = load_svmlight(["train.svm", "test.svm.gz"])  # doctest: +SKIP
    """
    request = LayoutRequest.from_arguments(zero_based, n_features)
    force_multilabel = check_flag_or_auto("multilabel", multilabel)
    sources = path if isinstance(path, list | tuple) else [path]
    if not sources:
        raise ValueError("path is an empty list; expected at least one file.")
    files: list[RawRows | StoredRows] = [
        StoredRows(get_source_name(source))
        if is_store(source)
        else SvmlightReader(source, request, n_threads=n_threads).read_all()
        for source in sources
    ]
    ranges = [file.index_range for file in files]
    request.reject_ambiguous_base(ranges)
    layout = request.resolve(ranges)
    multilabel_names = [file.index_range.file_name for file in files if file.labels.is_multilabel]
    if multilabel_names and force_multilabel is False:
        raise ValueError(
            f"{multilabel_names[0]} has rows with several labels, but multilabel=False."
        )
    n_labels = max(map(_count_label_columns, files)) if force_multilabel or multilabel_names else 0
    datasets: list[_Data] = []
    for file in files:
        rows, labels = file.apply_layout(layout), file.labels
        if rows.n_dropped:
            warnings.warn(
                f"Dropped {rows.n_dropped:,} of the entries in {file.index_range.file_name}, which "
                f"are beyond n_features={n_features}.",
                stacklevel=2,
            )
        if n_labels:
            datasets.append((rows.X, labels.to_indicator(labels.values.astype(np.int64), n_labels)))
        else:
            datasets.append((rows.X, labels.to_vector()))
    return datasets if isinstance(path, list | tuple) else datasets[0]


def _count_label_columns(file: RawRows | StoredRows) -> int:
    """Return the width of an indicator matrix in which label k is column k."""
    name, labels = file.index_range.file_name, file.labels
    is_invalid = (labels.values < 0) | (labels.values >= MAX_COLUMNS) | (labels.values % 1 != 0)
    if is_invalid.any():
        index = int(np.argmax(is_invalid))
        raise ValueError(
            f"{name} has the label {labels.values[index]:.17g} in row "
            f"{labels.find_row(index) + 1:,}. In a multilabel file, "
            f"labels are column indices of y: integers from 0 to {MAX_COLUMNS - 1:,}."
        )
    if labels.declared_count > MAX_COLUMNS:
        raise ValueError(
            f"The count header of {name} declares {labels.declared_count:,} labels; the maximum "
            f"is {MAX_COLUMNS:,}."
        )
    return max(int(labels.values.max(initial=0)) + 1, labels.declared_count)
