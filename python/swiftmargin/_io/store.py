"""Reads a store: a CSR matrix and its labels in one memory-mapped file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from swiftmargin._io.layout import IndexRange, Layout
from swiftmargin._io.rows import Labels, RawRows, Rows, wrap_canonical_csr
from swiftmargin._io.sources import PathLike, Source
from swiftmargin._io.store_format import MAGIC, Section, read_header

_BLOCK_ITEMS = 2**20


def is_store(source: Source) -> bool:
    """Whether ``source`` is the path of a store. Nothing is read from a pipe or an open file."""
    if not isinstance(source, str | os.PathLike) or not Path(source).is_file():
        return False
    with Path(source).open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def open_store(path: PathLike) -> Rows:
    """Map a store read-only. Its entries are not read until they are used."""
    with Path(path).open("rb") as file:
        header = read_header(file, path)
        sections = header.locate_sections()
        arrays = {name: _map_section(file, section) for name, section in sections.items()}
    for name, total in (("offsets", header.n_entries), ("label_offsets", header.n_labels)):
        if arrays[name][0] != 0 or arrays[name][-1] != total or not _is_sorted(arrays[name]):
            raise ValueError(f"{path} is corrupt: its {name} do not increase from 0 to {total:,}.")
    is_multilabel = bool(header.is_multilabel)
    return Rows(
        wrap_canonical_csr(
            arrays["values"], arrays["columns"], arrays["offsets"], header.n_columns
        ),
        Labels(
            arrays["labels"], arrays["label_offsets"], is_multilabel, header.declared_label_count
        ),
        Layout(bool(header.zero_based), header.n_columns),
    )


class StoredRows:
    """A store with the interface of ``RawRows``, so that it can share a layout with other files."""

    def __init__(self, path: PathLike) -> None:
        rows = open_store(path)
        self._X, self._zero_based = rows.X, rows.layout.zero_based
        self.labels, self.n_rows = rows.labels, rows.X.shape[0]
        max_index = rows.layout.n_features - self._zero_based
        self.index_range = IndexRange(os.fspath(path), self._zero_based, max_index)

    def apply_layout(self, layout: Layout) -> Rows:
        """Copies the matrix only to change the index base or to drop columns."""
        X = self._X
        if self._zero_based and not layout.zero_based:
            raise ValueError(
                f"{self.index_range.file_name} was stored with 0-based indices, but "
                "zero_based=False."
            )
        if layout.zero_based != self._zero_based or layout.n_features < X.shape[1]:
            return self._copy_rows(0, self.n_rows).apply_layout(layout)
        padded = wrap_canonical_csr(X.data, X.indices, X.indptr, layout.n_features)
        return Rows(padded, self.labels, layout)

    def read_blocks(self) -> Iterator[RawRows]:
        """Yield the rows in order, in blocks of bounded size."""
        start = 0
        while start < self.n_rows:
            offsets = self._X.indptr[start : start + _BLOCK_ITEMS // 8 + 1].astype(np.int64)
            n_rows = int(np.searchsorted(offsets, offsets[0] + _BLOCK_ITEMS, "right")) - 1
            stop = start + max(n_rows, 1)
            yield self._copy_rows(start, stop)
            start = stop

    def _copy_rows(self, start: int, stop: int) -> RawRows:
        X = self._X
        offsets = X.indptr[start : stop + 1].astype(np.int64)
        entries = slice(offsets[0], offsets[-1])
        columns = X.indices[entries]
        if len(columns) and not 0 <= columns.min() <= columns.max() < X.shape[1]:
            raise ValueError(
                f"{self.index_range.file_name} is corrupt: a column index is outside "
                f"[0, {X.shape[1]})."
            )
        indices = np.array(columns, np.int32)
        indices += not self._zero_based
        labels = self.labels.slice_rows(start, stop)
        return RawRows(X.data[entries], indices, offsets - offsets[0], labels, self.index_range)


def _map_section(file: IO[bytes], section: Section) -> NDArray[Any]:
    # One map per array, because SciPy copies a view that is less than half of its base array.
    if section.length == 0:
        return np.empty(0, section.dtype)
    return np.memmap(file, section.dtype, "r", section.offset, (section.length,))


def _is_sorted(offsets: NDArray[Any]) -> bool:
    starts = range(0, len(offsets), _BLOCK_ITEMS)
    blocks = (offsets[start : start + _BLOCK_ITEMS + 1] for start in starts)
    return all((block[1:] >= block[:-1]).all() for block in blocks)
