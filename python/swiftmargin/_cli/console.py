"""Progress bars, warnings and the summary of a command."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
lazy from tqdm import tqdm

from swiftmargin._io.sources import is_seekable_text
from swiftmargin._io.svmlight import ProgressCallback

Summary = dict[str, Any]
"""Keys and values of the ``--json`` output."""


class Console:
    def __init__(self, arguments: Namespace, *, output_name: str | None = None) -> None:
        """The summary goes to standard error if ``output_name`` is standard output."""
        self._is_quiet, self._is_json = arguments.quiet, arguments.json
        self._stream = sys.stderr if output_name == "-" else sys.stdout
        self._warnings: list[str] = []
        self._summary: Summary = {}
        self._pending_lines: list[str] = []
        self.shows_progress = not self._is_quiet and sys.stderr.isatty()

    def warn(self, message: str) -> None:
        self._warnings.append(message)
        # If the JSON goes to standard error, nothing else may.
        if not self._is_quiet and not (self._is_json and self._stream is sys.stderr):
            print(f"swiftmargin: warning: {message}", file=sys.stderr)

    def report(self, summary: Summary, text: str, *, is_result: bool = False) -> None:
        """Add to the summary. ``is_result`` marks the command's main output, which -q keeps."""
        self._summary |= summary
        if not self._is_json and (is_result or not self._is_quiet):
            self._pending_lines.append(text)
        # A pipe is written only in `finish`, so that a broken pipe cannot discard a trained model.
        if self._stream.isatty():
            self._flush_lines()

    def finish(self) -> None:
        if self._is_json:
            summary = self._summary | {"warnings": self._warnings}
            text = json.dumps(summary, default=lambda array: np.asarray(array).tolist())
            self._pending_lines.append(text)
        self._flush_lines()

    def _flush_lines(self) -> None:
        while self._pending_lines:
            print(self._pending_lines.pop(0), file=self._stream)

    def show_read_progress(self, name: str) -> AbstractContextManager[ProgressCallback]:
        has_size = self.shows_progress and name != "-" and is_seekable_text(name)
        return self.show_progress("reading", "B", Path(name).stat().st_size if has_size else None)

    def show_status(self, title: str) -> AbstractContextManager[ProgressCallback]:
        """Show the name of a step that reports no progress."""
        return self.show_progress(title, "", None, bar_format="{desc}...")

    @contextmanager
    def show_progress(
        self, title: str, unit: str, total: int | None, **style: Any
    ) -> Iterator[ProgressCallback]:
        if not self.shows_progress:
            yield None
            return
        with tqdm(desc=title, total=total, unit=unit, unit_scale=True, leave=False, **style) as bar:
            yield bar.update


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
