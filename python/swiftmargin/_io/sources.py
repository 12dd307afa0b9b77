"""Reads bytes from a path, an open file or a pipe, compressed or not."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from swiftmargin._io import decompression

PathLike = str | os.PathLike[str]
Source = PathLike | IO[bytes] | IO[str] | io.IOBase
ReadInto = Callable[[memoryview], int]
"""Writes the next bytes into a buffer and returns their count, which is 0 only at end of file."""


def get_source_name(source: Source) -> str:
    """Return the name of ``source`` for error messages."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) and name else "<stream>"


def is_seekable_text(path: PathLike) -> bool:
    """Whether ``path`` is an uncompressed regular file, whose offsets are those of its text."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return decompression.detect_compression(file.read(decompression.SIGNATURE_BYTES)) is None


@contextmanager
def open_source(source: Source) -> Iterator[ReadInto]:
    """Yield a reader of the decompressed bytes. A file that the caller opened stays open."""
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            stream = _PeekableReader(stack.enter_context(Path(source).open("rb")))
        elif hasattr(source, "read"):
            stream = _PeekableReader(source)
        else:
            raise TypeError(f"Expected a path or an open file, got {type(source).__name__}.")
        try:
            reader: Any = stream
            head = stream.peek(decompression.SIGNATURE_BYTES)
            if compression := decompression.detect_compression(head):
                reader = stack.enter_context(decompression.open_decompressed(stream, compression))
            yield reader.readinto
        except Exception as error:
            if not decompression.is_decompression_error(error):
                raise
            name = get_source_name(source)
            raise ValueError(f"{name} is truncated or corrupt: {error}") from error


class _PeekableReader(io.RawIOBase):
    """Adapts any object with ``read``. Peeked bytes are buffered, because pipes cannot seek."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._pending = b""

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        while len(self._pending) < size and (data := self._read_bytes(size)):
            self._pending += data
        return self._pending

    def readinto(self, buffer: Any) -> int:
        if not self._pending and isinstance(self._file, io.BufferedIOBase | io.FileIO):
            return _check_blocking(self._file.readinto(buffer))
        pending = self._pending or self._read_bytes(len(buffer))
        count = min(len(buffer), len(pending))
        buffer[:count], self._pending = pending[:count], pending[count:]
        return count

    def _read_bytes(self, size: int) -> bytes:
        data = _check_blocking(self._file.read(size))
        return data.encode(errors="surrogateescape") if isinstance(data, str) else bytes(data)


def _check_blocking[Result](result: Result | None) -> Result:
    if result is None:  # Treating this as end of file would lose the remaining rows.
        raise ValueError("The file is in non-blocking mode. Open it in blocking mode.")
    return result
