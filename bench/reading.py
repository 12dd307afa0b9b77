"""Time and peak memory of reading an svmlight file."""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from bench.memory import read_peak_resident_bytes
from bench.tables import print_header, print_row
from bench.timing import time_alternately
from bench.workloads import TEXT_SETS, Source
from swiftmargin import load_svmlight
from swiftmargin._io.atomic import atomic_write

PEER = "scikit-learn"
READERS: dict[str, Callable[[Path], Any]] = {
    "swiftmargin": load_svmlight,
    "swiftmargin, one thread": partial(load_svmlight, n_threads=1),
    PEER: load_svmlight_file,
}


def ensure_svmlight_file(source: Source, name: str) -> Path:
    """Return the data set as a file with sorted 1-based indices, cached on first use."""
    path = source.cache / (f"{name}.svm" if source.is_real(name) else f"{name}-generated.svm")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            dump_svmlight_file(*source.load(name), file, zero_based=False)
    return path


def measure_peak_bytes(reader: str, path: Path) -> tuple[int, int]:
    """Return a new process's peak resident memory after its imports, and after one read."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure_peaks_in_child, (reader, path))


def _measure_peaks_in_child(reader: str, path: Path) -> tuple[int, int]:
    initial_bytes = read_peak_resident_bytes()
    READERS[reader](path)
    return initial_bytes, read_peak_resident_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument("--set", choices=TEXT_SETS, default="tripadvisor")
    arguments = parser.parse_args()
    path = ensure_svmlight_file(Source.from_arguments(arguments), arguments.set)

    timings = time_alternately({name: partial(read, path) for name, read in READERS.items()})
    expected_X, expected_y = timings[PEER].result
    for name, timing in timings.items():
        X, y = timing.result
        pairs = [
            (getattr(X, part), getattr(expected_X, part)) for part in ("data", "indices", "indptr")
        ]
        if not all(np.array_equal(*pair) for pair in [*pairs, (y, expected_y)]):
            raise SystemExit(f"{name} and {PEER} read {path} differently.")

    X = timings["swiftmargin"].result[0]
    matrix_bytes = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    print(
        f"{path.name}: {path.stat().st_size / 1e6:,.0f} MB of text, "
        f"{matrix_bytes / 1e6:,.0f} MB as a matrix"
    )
    memory_titles = "Peak memory / matrix", "Without imports"
    print_header("Reader", "Seconds", f"Speed against {PEER}", *memory_titles)
    for name, timing in timings.items():
        import_bytes, peak = measure_peak_bytes(name, path)
        ratios = (f"{size / matrix_bytes:.2f}" for size in (peak, peak - import_bytes))
        speedup = timings[PEER].seconds / timing.seconds
        print_row(name, f"{timing.seconds:.3g}", f"{speedup:.1f}x", *ratios)


if __name__ == "__main__":
    main()
