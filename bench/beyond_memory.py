"""Train on a store of over 4 GB, sorted by class, with 1 GB of private memory. Linux only.

The store holds copies of tripadvisor, and stays in the cache directory. Its pages are evicted from
the page cache before the fit and after each sweep over the rows, so every sweep reads the disk.
"""

import argparse
import ctypes
import math
import mmap
import os
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from bench.reading import ensure_svmlight_file
from bench.workloads import Source
from swiftmargin import LinearClassifier, load_svmlight

STORE_BYTES = 4.3e9
PRIVATE_BYTES = 10**9


def ensure_sorted_store(source: Source) -> Path:
    text = ensure_svmlight_file(source, "tripadvisor")
    path = text.with_suffix(".sorted-copies.store")
    if path.exists():
        return path
    lines = text.read_bytes().splitlines(keepends=True)
    n_copies = math.ceil(STORE_BYTES / (12 * sum(line.count(b":") for line in lines)))
    command = [sys.executable, "-m", "swiftmargin", "convert", "-", str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as converter:
        assert converter.stdin is not None
        for label in (b"0", b"1"):
            class_lines = b"".join(line for line in lines if line.startswith(label))
            for _ in range(n_copies):
                converter.stdin.write(class_lines)
    return path


def get_bytes_read() -> int:
    return int(Path("/proc/self/io").read_text().split("\nread_bytes:")[1].split()[0])


def drop_pages(path: Path, X: Any) -> None:
    # The page cache does not evict mapped pages, so unmap them first.
    for array in (X.data, X.indices):
        start, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        if ctypes.CDLL(None).madvise(start, size, mmap.MADV_DONTNEED) != 0:
            raise SystemExit("madvise(MADV_DONTNEED) failed on the store's mapping.")
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    # In another process, so that the text does not count against this one's memory.
    with ProcessPoolExecutor(1) as pool:
        path = pool.submit(ensure_sorted_store, Source.from_arguments(parser.parse_args())).result()
    resource.setrlimit(resource.RLIMIT_DATA, (PRIVATE_BYTES, PRIVATE_BYTES))
    X, y = load_svmlight(path)
    size = path.stat().st_size
    print(f"{size / 1e9:.2f} GB: {X.shape[0]:,} rows, {X.nnz:,} non-zeros")
    drop_pages(path, X)
    byte_counts = [get_bytes_read()]

    def report_step(progress: Any) -> None:
        byte_counts.append(get_bytes_read())
        gigabytes = (byte_counts[-1] - byte_counts[-2]) / 1e9
        print(f"  {progress.passes:5.1f} passes, gap {progress.gap:.1e}, read {gigabytes:.2f} GB")
        drop_pages(path, X)

    result = LinearClassifier(callback=report_step).fit(X, y).result_
    n_sweeps = len(byte_counts) - 1
    per_sweep = (byte_counts[-1] - byte_counts[0]) / n_sweeps
    print(
        f"{result.stop_reason} at a gap of {result.gap[0]:.1e} in {result.seconds:.0f} s: "
        f"{n_sweeps} sweeps, each reading {per_sweep / 1e9:.2f} GB, or {per_sweep / size:.2f} "
        "times the store"
    )


if __name__ == "__main__":
    main()
