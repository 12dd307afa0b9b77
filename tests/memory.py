"""Measures resident memory, which unlike tracemalloc includes the core's allocations."""

import ctypes
import os
import re
from pathlib import Path

import pytest

PR_SET_THP_DISABLE = 41

skip_under_tsan = pytest.mark.skipif(
    "tsan" in os.environ.get("LD_PRELOAD", ""), reason="TSan's shadow memory is resident too"
)


def measure_peak_growth(call):
    """Return by how many bytes ``call`` raises the resident set size at its peak."""

    def read_peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    # Transparent huge pages round each array up to 2 MB, depending on the machine's settings.
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to the current size.
    before = read_peak()
    call()
    return read_peak() - before
