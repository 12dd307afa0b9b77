"""File arguments: ``-`` for the standard streams, and protection against overwriting data."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from swiftmargin._io import archive, liblinear
from swiftmargin._io.atomic import atomic_write
from swiftmargin._io.sources import open_source
from swiftmargin._io.store import is_store

FileKind = Literal["store", "model", "svmlight"]
_SVMLIGHT_ROW = re.compile(
    rb"^[-+\d.,eE \t]*?(?:[ \t]qid:\d+[ \t]*?)?[ \t]\d+:[ \t]*[-+.\d]", re.MULTILINE
)


def resolve_source(name: str) -> str | IO[bytes]:
    return sys.stdin.buffer if name == "-" else name


def check_output_path(output: str, *inputs: str, may_replace: FileKind | None = None) -> None:
    """Reject an ``output`` that is the same file as an input, or that holds data or a model.

    ``train train.svm test.svm`` is a common mistake, which would overwrite the test file.
    """
    output_status = _stat_regular_file(output, sys.stdout)
    if output_status is None:
        return
    for name in inputs:
        input_status = _stat_regular_file(name, sys.stdin)
        if input_status is not None and os.path.samestat(input_status, output_status):
            display_name = "Standard output" if output == "-" else output
            raise ValueError(f"{display_name} is also an input. Give the output another name.")
    if output != "-" and (kind := _detect_file_kind(output)) not in (None, may_replace):
        raise ValueError(
            f"{output} holds {'a model' if kind == 'model' else 'data'}, which the output would "
            "replace. Check the order of the file names, or remove it first."
        )


@contextmanager
def open_output(name: str) -> Iterator[IO[bytes]]:
    """Yield standard output, or a file that is written atomically."""
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic_write(name) as file:
            yield file


def _stat_regular_file(name: str, standard_stream: IO[str]) -> os.stat_result | None:
    try:
        status = os.fstat(standard_stream.fileno()) if name == "-" else Path(name).stat()
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _detect_file_kind(name: str) -> FileKind | None:
    if is_store(name):
        return "store"
    buffer, size = bytearray(4096), 0
    try:
        with open_source(name) as read_into:
            while count := read_into(memoryview(buffer)[size:]):
                size += count
    except OSError, ValueError:
        return None
    head = bytes(buffer[:size])
    is_archive = head.startswith(archive.MAGIC) and archive.DOCUMENT_NAME.encode() in head
    if is_archive or liblinear.is_model(head):
        return "model"
    return "svmlight" if b"\0" not in head and _SVMLIGHT_ROW.search(head) else None
