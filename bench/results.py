"""results.json, which accumulates the measurements of all runs, and the common options."""

import argparse
import json
from pathlib import Path
from typing import Any

from bench import machine, report
from bench.workloads import Source


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    Source.add_arguments(parser)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/bench"),
        metavar="DIRECTORY",
        help="receives results.json, results.md and training.svg (default: %(default)s)",
    )
    parser.add_argument("--repeats", type=int, default=5, help="timed samples of each call")
    return parser


class Results:
    def __init__(self, output_directory: Path) -> None:
        self._path = output_directory / "results.json"
        environment = machine.describe_environment()
        exists = self._path.exists()
        self.content = json.loads(self._path.read_text()) if exists else {"machine": environment}
        if self.content["machine"] != environment:
            raise SystemExit(
                f"{self._path} was measured on other hardware or versions. "
                "Delete it, or choose another --output."
            )

    def add(self, section: str, name: str, record: dict[str, Any]) -> None:
        """Store one record, replacing any earlier one of that name, and rewrite the tables."""
        self.content.setdefault(section, {})[name] = record
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text(json.dumps(self.content, indent=1) + "\n")
        self._path.with_suffix(".md").write_text(
            report.format_markdown(self.content), encoding="utf-8"
        )

    def add_comparison(
        self, section: str, name: str, *, measured: float, baseline: float, unit: str, ratio: str
    ) -> None:
        """Store and print two measurements. ``ratio`` says what ``measured / baseline`` means."""
        record = {"measured": measured, "against": baseline, "unit": unit, "ratio": ratio}
        self.add(section, name, record)
        print(" | ".join(report.format_comparison_row(name, record)), flush=True)
