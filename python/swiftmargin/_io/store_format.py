"""The header and the array offsets of a store (a binary CSR file), as docs/files.md specifies."""

import os
import struct
from typing import IO, Any, NamedTuple

import numpy as np

from swiftmargin._io import rows
from swiftmargin._io.sources import PathLike
from swiftmargin._validation.arrays import MAX_COLUMNS

MAGIC = b"\x89swiftmarginCSR\n"
VERSION = 1
ALIGNMENT = 4096
_HEADER_STRUCT = struct.Struct("<16s8Q")


class Section(NamedTuple):
    """The location of one array in the file."""

    offset: int
    dtype: np.dtype[Any]
    length: int

    @property
    def end(self) -> int:
        return self.offset + self.length * self.dtype.itemsize


class Header(NamedTuple):
    n_rows: int
    n_columns: int
    n_entries: int
    n_labels: int
    zero_based: int
    is_multilabel: int
    declared_label_count: int

    def locate_sections(self) -> dict[str, Section]:
        index_dtype = rows.select_index_dtype(self.n_rows, self.n_columns, self.n_entries)
        sections, offset = {}, ALIGNMENT
        for name, dtype, length in (
            ("values", np.dtype("<f8"), self.n_entries),
            ("columns", index_dtype, self.n_entries),
            ("offsets", index_dtype, self.n_rows + 1),
            ("labels", np.dtype("<f8"), self.n_labels),
            ("label_offsets", np.dtype("<i8"), self.n_rows + 1),
        ):
            sections[name] = Section(offset, dtype, length)
            offset = -(-sections[name].end // ALIGNMENT) * ALIGNMENT
        return sections

    def to_bytes(self) -> bytes:
        return _HEADER_STRUCT.pack(MAGIC, VERSION, *self)


def read_header(file: IO[bytes], path: PathLike) -> Header:
    """Read the header, and validate it against the size of the file."""
    data = file.read(_HEADER_STRUCT.size)
    if not data.startswith(MAGIC):
        raise ValueError(f"{path} is not a swiftmargin store.")
    if len(data) < _HEADER_STRUCT.size:
        raise ValueError(f"{path} is truncated within its header.")
    _, version, *fields = _HEADER_STRUCT.unpack(data)
    if version != VERSION:
        raise ValueError(
            f"{path} is a store of version {version}, but this release reads version {VERSION}. "
            "Upgrade swiftmargin, or convert the data again."
        )
    header = Header(*fields)
    if not 0 < header.n_columns <= MAX_COLUMNS or max(header.zero_based, header.is_multilabel) > 1:
        raise ValueError(f"{path} is corrupt: its header is invalid.")
    size = os.fstat(file.fileno()).st_size
    expected_size = header.locate_sections()["label_offsets"].end
    if size != expected_size:
        raise ValueError(
            f"{path} is truncated or corrupt: it has {size:,} bytes; expected {expected_size:,}."
        )
    return header
