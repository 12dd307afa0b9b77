"""Reads svmlight files into Dask arrays. Needs the ``dask`` extra."""

import glob
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
lazy import dask.array as da
lazy from dask.delayed import delayed

from swiftmargin._io.layout import FlagOrAuto, IndexRange, Layout, LayoutRequest
from swiftmargin._io.sources import PathLike, is_seekable_text
from swiftmargin._io.svmlight import SvmlightReader, check_row_count
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.parameters import check_integer

__all__ = ["load_svmlight"]


def load_svmlight(
    path: PathLike | Sequence[PathLike],
    *,
    zero_based: FlagOrAuto = "auto",
    n_features: int | None = None,
    block_bytes: int = 2**29,
) -> tuple[Any, Any]:
    """Read svmlight files as Dask arrays, with a common index base and column count.

    The workers scan the files immediately, to validate them and count rows and columns. The
    arrays are lazy, and read the files again when they are computed.

    Parameters
    ----------
    path : path or glob pattern, or a list of them
        The matches of a pattern are read in sorted order. Workers must see the same paths.
    zero_based : bool or "auto", default="auto"
        Whether the first column has index 0 or 1. "auto" is as in ``swiftmargin.load_svmlight``.
    n_features : int, optional
        The number of columns; by default, inferred from the maximum index. Entries beyond it are
        dropped with a warning.
    block_bytes : int, default=2**29
        Larger files are split into blocks of about this much text, unless they are compressed.

    Returns
    -------
    X : dask array of shape (n_samples, n_features)
        With a float64 ``csr_array`` for each block.
    y : dask array of shape (n_samples,)
        The labels in float64, with NaN for a row that has none.

    Raises
    ------
    FileNotFoundError
        If a pattern matches no file.
    ValueError
        If a file is empty or malformed, or has rows with several labels.
    """
    request = LayoutRequest.from_arguments(zero_based, n_features)
    block_bytes = check_integer("block_bytes", block_bytes)
    files = [_split_file(file, block_bytes) for file in _expand_patterns(path)]
    file_scans = delayed([[delayed(chunk.scan)(request) for chunk in file] for file in files])
    scans: list[_Scan] = []
    for file_scan in file_scans.compute():
        declared_rows = [scan.declared_rows for scan in file_scan if scan.declared_rows is not None]
        n_rows = sum(scan.n_rows for scan in file_scan)
        check_row_count(file_scan[0].partition.path, n_rows, next(iter(declared_rows), None))
        scans += file_scan
    ranges = [scan.index_range for scan in scans]
    request.reject_ambiguous_base(ranges)
    layout = request.resolve(ranges)
    if too_wide := next(filter(layout.drops_entries, ranges), None):
        message = f"Dropping the entries of {too_wide.file_name} beyond n_features={n_features}."
        warnings.warn(message, stacklevel=2)

    meta = sparse.csr_array((0, layout.n_features))
    matrices, labels = [], []
    for scan in scans:
        if scan.n_rows:
            X, y = delayed(scan.partition.read, nout=2)(layout)
            matrices.append(da.from_delayed(X, (scan.n_rows, layout.n_features), meta=meta))
            labels.append(da.from_delayed(y, (scan.n_rows,), np.float64))
    return da.concatenate(matrices), da.concatenate(labels)


class _Scan(NamedTuple):
    partition: _Partition
    n_rows: int
    declared_rows: int | None
    index_range: IndexRange


@dataclass(frozen=True)
class _Partition:
    """The lines that start in a byte range, or a whole file. Each task uses one thread."""

    path: Path
    byte_range: tuple[int, int] | None = None

    def scan(self, request: LayoutRequest) -> _Scan:
        reader = SvmlightReader(self.path, request, n_threads=1)
        n_rows = 0
        for block in (
            [reader.read_range(*self.byte_range)] if self.byte_range else reader.read_blocks()
        ):
            if block.labels.is_multilabel:
                raise ValueError(
                    f"{self.path} has rows with several labels, which "
                    "swiftmargin.dask.load_svmlight does not support."
                )
            n_rows += block.n_rows
        return _Scan(self, n_rows, reader.declared_rows, block.index_range)

    def read(self, layout: Layout) -> tuple[sparse.csr_array[np.float64], Floats]:
        reader = SvmlightReader(self.path, LayoutRequest(layout.zero_based), n_threads=1)
        block = reader.read_range(*self.byte_range) if self.byte_range else reader.read_all()
        return block.apply_layout(layout).X, block.labels.to_vector()


def _expand_patterns(path: PathLike | Sequence[PathLike]) -> list[Path]:
    patterns = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not patterns:
        raise ValueError("path is an empty list; expected at least one file.")
    files: list[Path] = []
    for pattern in map(str, patterns):
        # Path.glob does not accept absolute patterns.
        names = [pattern] if Path(pattern).is_file() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        matches = [Path(name).absolute() for name in sorted(names) if Path(name).is_file()]
        if not matches:
            raise FileNotFoundError(f"No file matches {pattern}.")
        files += matches
    return files


def _split_file(path: Path, block_bytes: int) -> list[_Partition]:
    size = path.stat().st_size
    if size <= block_bytes or not is_seekable_text(path):
        return [_Partition(path)]
    count = -(-size // block_bytes)
    offsets = (size * index // count for index in range(count + 1))
    return [_Partition(path, byte_range) for byte_range in pairwise(offsets)]
