"""Splits a byte stream or a file at line boundaries. LF, CRLF and CR each end a line."""

import io
import os
import re
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from swiftmargin._io.sources import ReadInto

MAX_LINE_BYTES = 2**28
_SEARCH_BYTES = 2**16
_LINE_BREAK = re.compile(rb"\r\n?|\n")
_LF, _CR = b"\n\r"


class LineTooLongError(Exception):
    """The next line exceeds MAX_LINE_BYTES. The caller adds the line number."""


def read_line_blocks(read_into: ReadInto, block_bytes: int) -> Iterator[NDArray[np.uint8]]:
    """Yield blocks that end with a line break. Each is valid until the next is requested.

    Blocks have at most ``block_bytes`` bytes until a longer line enlarges the buffer.
    """
    buffer = np.empty(block_bytes, np.uint8)
    size = 0
    while True:
        while size < len(buffer) and (count := read_into(buffer[size:].data)):
            size += count
        if size < len(buffer):
            if size and buffer[size - 1] != _LF:
                buffer[size] = _LF
                size += 1
            yield buffer[:size]
            return
        # A CR in the last byte may be the first half of a CRLF.
        end = _find_last_line_end(buffer[:-1] if buffer[-1] == _CR else buffer)
        if end:
            yield buffer[:end]
            size -= end
            buffer[:size] = buffer[end:]
        elif size > MAX_LINE_BYTES:
            raise LineTooLongError
        else:
            larger_buffer = np.empty(min(4 * size, MAX_LINE_BYTES + 1), np.uint8)
            larger_buffer[:size] = buffer
            buffer = larger_buffer


def _find_last_line_end(text: NDArray[np.uint8]) -> int:
    for stop in range(len(text), 0, -_SEARCH_BYTES):
        start = max(stop - _SEARCH_BYTES, 0)
        window = text[start:stop].tobytes()
        if (position := max(window.rfind(_LF), window.rfind(_CR))) >= 0:
            return start + position + 1
    return 0


def find_line_start(file: IO[bytes], offset: int) -> int:
    """Return the first line start at or after ``offset``, or the size of the file."""
    size = os.fstat(file.fileno()).st_size
    if offset == 0 or offset >= size:
        return min(offset, size)
    for start in range(offset - 1, min(size, offset + MAX_LINE_BYTES), _SEARCH_BYTES):
        file.seek(start)
        window = file.read(_SEARCH_BYTES + 1)  # The extra byte completes a CRLF.
        match = _LINE_BREAK.search(window)
        if match and match.start() < _SEARCH_BYTES:
            return start + match.end()
    # Any offset is acceptable within a line that is too long: the range that owns it rejects it.
    return min(size, offset + MAX_LINE_BYTES)


def create_range_reader(file: io.BufferedReader, start: int, stop: int) -> ReadInto:
    file.seek(start)
    return lambda buffer: file.readinto(buffer[: stop - file.tell()])


def count_lines(file: io.BufferedReader, stop: int) -> int:
    """Return the number of lines before the offset ``stop``, which must be a line start."""
    blocks = read_line_blocks(create_range_reader(file, 0, stop), 16 * _SEARCH_BYTES)
    return sum(len(block.tobytes().splitlines()) for block in blocks)
