"""The peak resident set size of this process. Linux only."""

from pathlib import Path


def read_peak_resident_bytes() -> int:
    # getrusage is unsuitable: its maximum is inherited from the parent process.
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
