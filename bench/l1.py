"""Time L1 fits and paths against skglm, celer, adelie, LIBLINEAR and scikit-learn.

A peer gets the loosest tolerance at which its objective is within 1e-4 of the optimum. The
workload "memory" measures the peak memory that a fit adds instead. It needs Linux.
"""

import argparse
import ctypes
import statistics
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from bench import peer_comparison
from bench.generated import Matrix
from bench.memory import read_peak_resident_bytes
from bench.peer_comparison import Floats, Problem
from bench.workloads import Source

PATH_SIZE = 100
# The data set, the loss and C. A path spans two decades from the largest C with zero weights.
WORKLOADS: dict[str, tuple[str, str, float | None]] = {
    "a9a-logistic": ("a9a", "logistic", 1.0),
    "mice-lasso": ("mice", "squared", 0.02),
    **{f"imdb-logistic-{C:g}": ("imdb", "logistic", C) for C in (0.2, 1.0, 10.0)},
    **{f"imdb-lasso-{C:g}": ("imdb", "squared", C) for C in (0.05, 0.25, 2.0)},
    "imdb-squared-hinge": ("imdb", "squared_hinge", 1.0),
    "mice-path": ("mice", "squared", None),
    "imdb-path": ("imdb", "squared", None),
}
MEMORY_WORKLOADS = ("mice-lasso", "imdb-lasso-0.05", "imdb-logistic-1")
# Tuning is shortest if the fastest peer comes first.
PEERS = {
    "logistic": ["skglm", "liblinear-multicore", "celer", "adelie", "scikit-learn"],
    "squared": ["skglm", "celer", "adelie", "scikit-learn"],
    "squared_hinge": ["liblinear-multicore"],
}


@cache
def load_dataset(name: str, source: Source) -> tuple[Matrix, Floats]:
    if name != "mice":
        X, classes = source.load(name)
        return X, 2.0 * classes - 1
    if source.data is None:
        raise SystemExit("The mice workloads need --data.")
    with np.load(source.data / "wide" / "mice.npz") as arrays:
        X, y = np.ascontiguousarray(arrays["X"], dtype=float), arrays["y"]
    # The compared fits have no intercept, so the means are removed here.
    return X - X.mean(axis=0), (y - y.mean()) / y.std()


def load_problem(name: str, source: Source) -> Problem:
    dataset, loss, C = WORKLOADS[name]
    X, y = load_dataset(dataset, source)
    Cs = np.array([C]) if C else np.logspace(0, 2, PATH_SIZE) / (2 * abs(X.T @ y).max())
    return Problem(X, y, np.ones(len(y)), loss, Cs, l1_ratio=1.0)


def measure_extra_bytes(problem: Problem) -> tuple[int, Floats]:
    """Return by how much a fit raises the resident set size, and its weights."""
    ctypes.CDLL(None).malloc_trim(0)  # Freed heap memory would hide allocations.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the current size.
    initial_bytes = read_peak_resident_bytes()
    coefs = problem.fit_swiftmargin()
    return read_peak_resident_bytes() - initial_bytes, coefs


def print_memory_table(source: Source) -> None:
    print(
        "| Workload | X | 8 bytes for each row and column | Selected columns "
        f"| Extra, row-major X | Extra, column-major X |\n{'|---' * 6}|"
    )
    for name in MEMORY_WORKLOADS:
        problem = load_problem(name, source)
        X, is_sparse = problem.X, sparse.issparse(problem.X)
        column_major = X.tocsc() if is_sparse else np.asfortranarray(X)
        row_major_bytes, coefs = measure_extra_bytes(problem)
        column_major_bytes, _ = measure_extra_bytes(replace(problem, X=column_major))
        entry_bytes = 12 if is_sparse else 8
        sizes = (
            entry_bytes * X.size,
            8 * sum(X.shape),
            entry_bytes * column_major[:, coefs[0] != 0].size,
            row_major_bytes,
            column_major_bytes,
        )
        print(f"| {name} | {' | '.join(f'{size / 1e6:.1f} MB' for size in sizes)} |", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = ["memory", *WORKLOADS]
    parser.add_argument("workloads", nargs="*", choices=choices, help="(default: all)")
    peer_comparison.add_arguments(parser)
    arguments = parser.parse_args()
    source, names = Source.from_arguments(arguments), arguments.workloads or choices
    if "memory" in names:
        print_memory_table(source)
    workloads = (
        (name, load_problem(name, source), PEERS[WORKLOADS[name][1]])
        for name in names
        if name in WORKLOADS
    )
    results = peer_comparison.compare_workloads(workloads, arguments)
    if ratios := [ratio for problem, ratio in results if len(problem.Cs) == 1]:
        print(f"\nGeometric mean of {len(ratios)} fits: {statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
