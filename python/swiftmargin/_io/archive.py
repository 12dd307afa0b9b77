"""Stores nested values in a zip file, as JSON and .npy arrays. See docs/model-format.md."""

import json
import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

MAGIC = b"PK\x03\x04"
DOCUMENT_NAME = "swiftmargin.json"
_ALIGNMENT = 64
_MIN_ALIGNED_BYTES = 2**16
"""Memory-mapping a smaller array saves nothing, so it needs no padding."""
_LOCAL_HEADER = struct.Struct("<26x2H")
"""A member's header, which ends with the lengths of its name and of its extra fields."""
_PADDING_FIELD = struct.Struct("<3H")
"""The extra field of Android's zipalign: its identifier, its length and the alignment."""
_PADDING_FIELD_ID = 0xD935
_ZIP64_FIELD_BYTES = 20


def can_store(value: Any) -> bool:
    try:
        _encode(value, "", {})
    except TypeError:
        return False
    return True


def write_archive(file: IO[bytes], content: Mapping[str, Any]) -> None:
    """``file`` need not be seekable. The same content gives the same bytes."""
    arrays: dict[str, NDArray[Any]] = {}
    document = {key: _encode(value, key, arrays) for key, value in content.items()}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT_NAME), json.dumps(document, indent=1))
        for name, array in arrays.items():
            info = zipfile.ZipInfo(name)
            if array.nbytes >= _MIN_ALIGNED_BYTES:
                info.extra = _create_padding_field(name, archive.start_dir)
            with archive.open(info, "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


class ArchiveReader:
    """An open archive. Members are checked against their CRC-32 as they are read.

    Aligned arrays whose names start with ``mapped_prefix`` are read-only views of the file.
    """

    def __init__(self, file: IO[bytes], mapped_prefix: str | None = None) -> None:
        self._file, self._mapped_prefix = file, mapped_prefix
        self._size = file.seek(0, 2)
        self._zip = zipfile.ZipFile(file)
        self._arrays: dict[str, NDArray[Any]] = {}

    def read_document(self) -> Any:
        """Return the undecoded JSON, so that its version can be checked first, or None."""
        if DOCUMENT_NAME not in self._zip.namelist():
            return None
        return json.loads(self._zip.read(self._get_member(DOCUMENT_NAME)))

    def decode(self, value: Any) -> Any:
        match value:
            case {"$array": name}:
                if name not in self._arrays:
                    self._arrays[name] = self._read_array(name)
                return self._arrays[name]
            case {"$objects": items}:
                return np.array(self.decode(items), dtype=object)
            case {"$tuple": items}:
                return tuple(self.decode(items))
            case {"$pairs": pairs}:
                return dict(self.decode(pairs))
            case {"$float": text}:
                return float(text)
            case dict():
                return {key: self.decode(item) for key, item in value.items()}
            case list():
                return [self.decode(item) for item in value]
        return value

    def _get_member(self, name: str) -> zipfile.ZipInfo:
        """Reject compressed members, so that a small file cannot expand to a large model."""
        info = self._zip.getinfo(name)
        if info.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        if info.file_size > self._size:
            raise ValueError(f"{name} is larger than the file")
        return info

    def _read_array(self, name: str) -> NDArray[Any]:
        info = self._get_member(name)
        with self._zip.open(info) as member:
            npy.read_magic(member)
            shape, is_fortran, dtype = npy.read_array_header_1_0(member)
            # NumPy would allocate any size that the header declares.
            if member.tell() + math.prod(shape) * max(dtype.itemsize, 1) != info.file_size:
                raise ValueError(f"{name} does not have the size of an array of shape {shape}")
            header_size = member.tell()
        if self._mapped_prefix and name.startswith(self._mapped_prefix):
            values = np.frombuffer(self._map_member(info)[header_size:], dtype)
            if values.flags.aligned:
                return values.reshape(shape, order="F" if is_fortran else "C")
        with self._zip.open(info) as member:
            array: NDArray[Any] = npy.read_array(member, allow_pickle=False)
        return array

    def _map_member(self, info: zipfile.ZipInfo) -> memoryview:
        mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        lengths = _LOCAL_HEADER.unpack_from(mapping, info.header_offset)
        start = info.header_offset + _LOCAL_HEADER.size + sum(lengths)
        content = memoryview(mapping)[start : start + info.file_size]
        if zlib.crc32(content) != info.CRC:
            raise ValueError(f"{info.filename} has a wrong CRC-32")
        return content


def _create_padding_field(name: str, header_offset: int) -> bytes:
    """Return an extra field that aligns the content of a member. A .npy header is aligned too."""
    size = _LOCAL_HEADER.size + len(name.encode()) + _PADDING_FIELD.size + _ZIP64_FIELD_BYTES
    padding = -(header_offset + size) % _ALIGNMENT
    return _PADDING_FIELD.pack(_PADDING_FIELD_ID, 2 + padding, _ALIGNMENT) + bytes(padding)


def _encode(value: Any, key_path: str, arrays: dict[str, NDArray[Any]]) -> Any:
    def encode_items(items: Any) -> list[Any]:
        return [_encode(item, f"{key_path}.{index}", arrays) for index, item in enumerate(items)]

    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"$objects": encode_items(value.tolist())}
        arrays[f"{key_path}.npy"] = value
        return {"$array": f"{key_path}.npy"}
    if isinstance(value, list):
        return encode_items(value)
    if isinstance(value, tuple):
        return {"$tuple": encode_items(value)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key.isidentifier() for key in value):
            return {key: _encode(item, f"{key_path}.{key}", arrays) for key, item in value.items()}
        return {"$pairs": encode_items(map(list, value.items()))}
    raise TypeError(
        f"A model file cannot store the {type(value).__name__} in {key_path}; it supports numbers, "
        "strings and arrays."
    )
