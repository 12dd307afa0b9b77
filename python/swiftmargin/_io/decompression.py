"""Decompresses gzip, bzip2, xz and zstd files, which may consist of several streams."""

import io
import re
from collections.abc import Callable
from typing import Any
lazy import bz2
lazy import gzip
lazy import lzma
lazy from compression import zstd

SIGNATURE_BYTES = 6
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # A data frame or a skippable frame.
}
_INPUT_BYTES = 2**16


def detect_compression(head: bytes) -> str | None:
    """Return the name of the compression format of a file that starts with ``head``, if any."""
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head)), None)


def open_decompressed(file: io.RawIOBase, compression: str) -> io.RawIOBase | gzip.GzipFile:
    """Return a reader that raises an exception at the first corrupt or truncated stream."""
    if compression == "gzip":
        return gzip.GzipFile(fileobj=io.BufferedReader(file))
    if compression == "bzip2":
        return _MultiStreamReader(file, bz2.BZ2Decompressor)
    if compression == "xz":
        return _MultiStreamReader(file, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ))
    return _MultiStreamReader(file, zstd.ZstdDecompressor)


def is_decompression_error(error: Exception) -> bool:
    """The decompressors share no exception type. Their OSErrors have no errno."""
    if isinstance(error, OSError):
        return error.errno is None and not isinstance(error, io.UnsupportedOperation)
    modules = ("zlib", "_lzma", "compression.zstd")
    return isinstance(error, EOFError) or type(error).__module__ in modules


class _MultiStreamReader(io.RawIOBase):
    """Decodes concatenated streams and skips null padding between them.

    ``bz2.open`` and ``lzma.open`` cannot be used: they report end of file at a corrupt later
    stream or at padding, which silently loses rows.
    """

    def __init__(self, file: io.RawIOBase, create_decompressor: Callable[[], Any]) -> None:
        self._file = file
        self._create_decompressor = create_decompressor
        self._decompressor = create_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while len(buffer):
            compressed = b""
            if self._decompressor.eof:
                if not (compressed := self._read_past_padding()):
                    break
                self._decompressor = self._create_decompressor()
            elif self._decompressor.needs_input and not (compressed := self._read_input()):
                raise EOFError("the file ends before the end-of-stream marker")
            if data := self._decompressor.decompress(compressed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
        return 0

    def _read_input(self) -> bytes:
        return self._file.read(_INPUT_BYTES) or b""

    def _read_past_padding(self) -> bytes:
        """Return the first bytes of the next stream, or nothing at the end of the file."""
        data: bytes = self._decompressor.unused_data.lstrip(b"\0")
        while not data and (chunk := self._read_input()):
            data = chunk.lstrip(b"\0")
        return data
