"""Measure a default fit under CPU contention and with ten times the rows. Linux only."""

import ctypes
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

import swiftmargin
from bench.generated import Matrix
from bench.memory import read_peak_resident_bytes
from bench.results import Results, create_parser
from bench.timing import time_alternately
from bench.workloads import Source

CONTENTION_SETS = ("imdb", "news20", "protein", "a9a")
MEGABYTE = 1e6


def _fit_classifier(X: Matrix, y: np.ndarray, **options: Any) -> Any:
    return swiftmargin.LinearClassifier(**options).fit(X, y)


@contextmanager
def _occupy_one_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def measure_extra_megabytes(X: Matrix, y: np.ndarray) -> float:
    """Return by how much a fit raises the resident memory of this process, at its peak."""
    ctypes.CDLL(None).malloc_trim(0)  # Otherwise the fit could reuse freed resident pages.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the current size.
    initial_bytes = read_peak_resident_bytes()
    _fit_classifier(X, y)
    return (read_peak_resident_bytes() - initial_bytes) / MEGABYTE


def measure_contention(source: Source, results: Results, repeats: int) -> None:
    for name in CONTENTION_SETS:
        X, y = source.load(name)
        calls = {
            "default": partial(_fit_classifier, X, y),
            "one": partial(_fit_classifier, X, y, n_threads=1),
        }
        with _occupy_one_core():
            timings = time_alternately(calls, repeats=repeats)
        results.add_comparison(
            "scaling",
            f"{source.get_label(name)}, another process on one core",
            measured=timings["default"].seconds,
            baseline=timings["one"].seconds,
            unit="s",
            ratio="default threads / one thread",
        )


def measure_row_scaling(source: Source, results: Results, repeats: int) -> None:
    X, y = source.load("tripadvisor")
    assert isinstance(X, csr_matrix)
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[: len(y) // 10])
    subsets = {"all": (X, y), "tenth": (X[rows], y[rows])}
    timings = time_alternately(
        {name: partial(_fit_classifier, *subsets[name]) for name in subsets}, repeats=repeats
    )
    nanoseconds = {
        name: 1e9 * timing.seconds / (subsets[name][0].nnz * timing.result.result_.passes)
        for name, timing in timings.items()
    }
    megabytes = {name: measure_extra_megabytes(*subsets[name]) for name in subsets}
    growth = "all rows / a tenth"
    size = (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes) / MEGABYTE
    for case, measured, baseline, unit, ratio in (
        ("time per non-zero per pass", nanoseconds["all"], nanoseconds["tenth"], "ns", growth),
        ("extra memory", megabytes["all"], megabytes["tenth"], "MB", growth),
        ("extra memory against the data", megabytes["all"], size, "MB", "extra peak / size of X"),
    ):
        name = f"{source.get_label('tripadvisor')}, {case}"
        results.add_comparison(
            "scaling", name, measured=measured, baseline=baseline, unit=unit, ratio=ratio
        )


def main() -> None:
    arguments = create_parser(__doc__).parse_args()
    source, results = Source.from_arguments(arguments), Results(arguments.output)
    measure_contention(source, results, arguments.repeats)
    measure_row_scaling(source, results, arguments.repeats)


if __name__ == "__main__":
    main()
