"""Writes a store in one pass and in bounded memory."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from swiftmargin._io.atomic import atomic_write
from swiftmargin._io.layout import Layout, LayoutRequest
from swiftmargin._io.rows import Labels, RawRows, Rows
from swiftmargin._io.sources import PathLike
from swiftmargin._io.store import open_store
from swiftmargin._io.store_format import ALIGNMENT, Header

_COPY_BYTES = 2**22
_SPOOL_DTYPES = {"columns": "<i4", "offsets": "<i8", "labels": "<f8", "label_offsets": "<i8"}


def write_store(blocks: Iterable[RawRows], path: PathLike, request: LayoutRequest) -> Rows:
    """Write at least one block, and return the opened store. An error leaves ``path`` unchanged.

    ``request.n_features`` requires ``request.zero_based``, because entries are dropped before the
    whole file has been read.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        raise ValueError(f"A store must be a regular file, but {target} is not.")
    with atomic_write(target) as file, ExitStack() as stack:
        # The system's temporary directory may be small or held in memory.
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=target.resolve().parent))
            for name in _SPOOL_DTYPES
        }
        writer = _StoreWriter(file, spools)
        for block in blocks:
            layout = request.resolve([block.index_range])
            writer.append_block(block, layout)
        writer.finish(layout, block.labels)
    return replace(open_store(target), n_dropped=writer.n_dropped)


class _StoreWriter:
    """Writes the values directly, and spools the other arrays to temporary files.

    Their offsets, the index base and the index dtype are known only after the last block.
    """

    def __init__(self, file: IO[bytes], spools: Mapping[str, IO[bytes]]) -> None:
        self._file = file
        self._spools = spools
        self._n_rows = self._n_entries = self._n_labels = self.n_dropped = 0
        file.seek(ALIGNMENT)
        for name in ("offsets", "label_offsets"):
            spools[name].write(np.zeros(1, "<i8").data)

    def append_block(self, block: RawRows, layout: Layout) -> None:
        """``layout`` covers the blocks so far. Indices are spooled in the file's own base."""
        values, indices, offsets = block.values, block.indices, block.offsets
        if layout.drops_entries(block.index_range):
            rows = block.apply_layout(layout)
            self.n_dropped += rows.n_dropped
            values, offsets = rows.X.data, rows.X.indptr.astype(np.int64)
            indices = rows.X.indices.astype(np.int32) + layout.index_base
        self._file.write(values.data)
        self._spools["columns"].write(indices.data)
        self._spools["offsets"].write((offsets[1:] + self._n_entries).data)
        self._spools["labels"].write(block.labels.values.data)
        self._spools["label_offsets"].write((block.labels.offsets[1:] + self._n_labels).data)
        self._n_rows += block.n_rows
        self._n_entries += len(values)
        self._n_labels += len(block.labels.values)

    def finish(self, layout: Layout, last_labels: Labels) -> None:
        header = Header(
            self._n_rows,
            layout.n_features,
            self._n_entries,
            self._n_labels,
            layout.zero_based,
            last_labels.is_multilabel,
            last_labels.declared_count,
        )
        sections = header.locate_sections()
        for name, spool in self._spools.items():
            spool.seek(0)
            self._file.seek(sections[name].offset)
            while data := spool.read(_COPY_BYTES):
                items = np.frombuffer(data, _SPOOL_DTYPES[name]).astype(sections[name].dtype)
                if name == "columns":
                    items -= layout.index_base
                self._file.write(items.data)
            spool.close()  # Frees its disk space.
        self._file.seek(0)
        self._file.write(header.to_bytes())
