"""The memory and CPU limits of this process, including those of its container."""

import functools
import math

lazy import proclimits


@functools.cache
def get_memory_limit() -> float:
    """Return the container's limit, or else the physical memory, in bytes."""
    budget = proclimits.get_memory_budget()
    return budget.limit if budget else proclimits.get_machine_memory_bytes() or math.inf


@functools.cache
def get_cpu_limit() -> int | None:
    """Return the container's CPU quota, rounded up to whole cores, or None if it has none."""
    cores = proclimits.get_cpu_limit()
    return None if cores is None else math.ceil(cores)
