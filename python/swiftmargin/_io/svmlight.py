"""Reads svmlight files: whole, in blocks, or by byte range."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from swiftmargin._core import svmlight as core_svmlight
from swiftmargin._io import lines
from swiftmargin._io.layout import IndexRange, LayoutRequest
from swiftmargin._io.rows import Labels, RawRows
from swiftmargin._io.sources import PathLike, ReadInto, Source, get_source_name, open_source
from swiftmargin._validation.parameters import resolve_thread_count

ProgressCallback = Callable[[int], object] | None
"""Called with the size in bytes of each block of decompressed text."""

BLOCK_BYTES = 2**23
_CSV_DETECTION_ROWS = 10_000
_MAX_PREAMBLE_BYTES = 2**16
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf|\s|#[^\r\n]*)*+")


class SvmlightReader:
    """Parses one file or one byte range. Call one ``read_*`` method, once.

    ``request.zero_based=False`` makes an index 0 an error. With ``allow_placeholder_labels``, a
    non-numeric label is read as a missing label.
    """

    def __init__(
        self,
        source: Source,
        request: LayoutRequest = LayoutRequest(),  # noqa: B008 (immutable)
        *,
        n_threads: int | None = None,
        on_progress: ProgressCallback = None,
        allow_placeholder_labels: bool = False,
    ) -> None:
        self._source, self._name = source, get_source_name(source)
        self._n_threads, self._on_progress = resolve_thread_count(n_threads), on_progress
        self._grammar = request.zero_based is not False, allow_placeholder_labels
        self._parser = core_svmlight.Parser(*self._grammar, allow_header=True)

    @property
    def declared_rows(self) -> int | None:
        """The row count in the count header, if one has been read."""
        return None if self._parser.header is None else self._parser.header.n_rows

    def read_all(self) -> RawRows:
        for _ in self._parse_source(BLOCK_BYTES):
            pass
        return self._take_rows()

    def read_blocks(self, block_bytes: int = BLOCK_BYTES) -> Iterator[RawRows]:
        """Yield non-empty blocks of about ``block_bytes`` of text, parsing each on demand.

        The ``index_range`` of a block covers the file up to its end.
        """
        for _ in self._parse_source(block_bytes):
            if (block := self._take_rows()).n_rows:
                yield block

    def read_range(self, start: int, stop: int) -> RawRows:
        """Read the lines whose first byte is in [start, stop). Requires ``is_seekable_text``.

        Any partition of the file into ranges yields each row exactly once. A range may be empty,
        so the caller passes the total to ``check_row_count``.
        """
        with Path(self._name).open("rb") as file:
            head = file.read(_MAX_PREAMBLE_BYTES)
            start, stop = (lines.find_line_start(file, offset) for offset in (start, stop))
            allow_header = start <= len(head) and bool(_PREAMBLE.fullmatch(head, 0, start))
            self._parser = core_svmlight.Parser(*self._grammar, allow_header=allow_header)
            read_into = lines.create_range_reader(file, start, max(start, stop))
            for _ in self._parse(read_into, BLOCK_BYTES, lambda: lines.count_lines(file, start)):
                pass
        return self._take_rows()

    def _parse_source(self, block_bytes: int) -> Iterator[None]:
        with open_source(self._source) as read_into:
            yield from self._parse(read_into, block_bytes, lambda: 0)
        check_row_count(self._name, self._parser.statistics.n_rows, self.declared_rows)
        self._reject_csv()

    def _parse(
        self, read_into: ReadInto, block_bytes: int, count_preceding_lines: Callable[[], int]
    ) -> Iterator[None]:
        """Yield after each block."""

        def format_location() -> str:
            line_number = count_preceding_lines() + self._parser.statistics.n_lines + 1
            return f"{self._name}, line {line_number}"

        try:
            for text in lines.read_line_blocks(read_into, block_bytes):
                if message := self._parser.feed(text, self._n_threads):
                    raise ValueError(f"{format_location()}, {message}")
                if self._parser.statistics.n_rows >= _CSV_DETECTION_ROWS:
                    self._reject_csv()
                if self._on_progress:
                    self._on_progress(len(text))
                yield
        except lines.LineTooLongError:
            raise ValueError(
                f"{format_location()}: the line exceeds the maximum of {lines.MAX_LINE_BYTES:,} "
                "bytes. Is this an svmlight file?"
            ) from None

    def _take_rows(self) -> RawRows:
        values, indices, row_ends, label_values, label_ends = self._parser.take_rows()
        statistics, header = self._parser.statistics, self._parser.header
        n_features, n_labels = (header.n_features, header.n_labels) if header else (0, 0)
        label_offsets = np.concatenate(([0], label_ends))
        return RawRows(
            values,
            indices,
            np.concatenate(([0], row_ends)),
            Labels(label_values, label_offsets, statistics.is_multilabel, n_labels),
            IndexRange(self._name, statistics.has_index_zero, statistics.max_index, n_features),
        )

    def _reject_csv(self) -> None:
        """A CSV file of integers matches the grammar, as label lists without any entries."""
        statistics = self._parser.statistics
        if statistics.is_multilabel and statistics.max_index < 0:
            raise ValueError(
                f"{self._name} looks like a CSV file: its lines have commas and no index:value "
                "entries. Expected svmlight lines such as '1 3:0.5 7:2'."
            )


def check_row_count(name: PathLike, n_rows: int, declared_rows: int | None) -> None:
    if declared_rows not in (None, n_rows):
        raise ValueError(
            f"The count header of {name}, 'rows features labels', declares {declared_rows:,} rows, "
            f"but the file has {n_rows:,}. It may be truncated."
        )
    if n_rows == 0:
        raise ValueError(f"{name} is empty: it has no rows.")
