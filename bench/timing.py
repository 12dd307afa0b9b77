"""Wall-clock times of several calls, alternated so that drift affects all of them equally."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

LONG_CALL_SECONDS = 10.0
LONG_CALL_REPEATS = 2
# A sample is the median time of as many repetitions of a call as take this long.
MIN_SAMPLE_SECONDS = 0.05
# Idle OpenMP and BLAS threads spin-wait, which would slow down the next call.
COOLDOWN_SECONDS = 0.1


@dataclass
class Timing:
    """The timed samples of one call, in seconds, and its last return value."""

    samples: list[float] = field(default_factory=list)
    result: Any = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)

    def is_complete(self, repeats: int) -> bool:
        if len(self.samples) >= repeats:
            return True
        return len(self.samples) >= LONG_CALL_REPEATS and self.seconds > LONG_CALL_SECONDS


def time_once(call: Callable[[], Any]) -> tuple[float, Any]:
    """Return the seconds that ``call()`` took, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def time_alternately(
    calls: Mapping[str, Callable[[], Any]],
    *,
    repeats: int = 5,
    setup: Mapping[str, Callable[[], Any]] | None = None,
) -> dict[str, Timing]:
    """Time ``calls`` in round-robin order, ``repeats`` times each (twice if over 10 s).

    Each call first runs once as a warm-up. That run counts only if it took over 10 s, where
    imports and cold caches no longer matter.

    Parameters
    ----------
    calls : mapping of str to callable
        The calls to time, by name. They take no arguments.
    repeats : int, default=5
        Samples of each call.
    setup : mapping of str to callable, optional
        Runs, untimed, before every call of the same name; to restore an input, for example.

    Returns
    -------
    dict of str to Timing
        ``.seconds`` is the median sample and ``.result`` the last value returned.
    """
    timings = {name: Timing() for name in calls}

    def time_call(name: str) -> float:
        timings[name].result = None  # Frees the last model outside the timed region.
        if setup and name in setup:
            setup[name]()
        seconds, timings[name].result = time_once(calls[name])
        return seconds

    for name, timing in timings.items():
        if (seconds := time_call(name)) > LONG_CALL_SECONDS:
            timing.samples.append(seconds)
    while pending := [name for name in calls if not timings[name].is_complete(repeats)]:
        for name in pending:
            time.sleep(COOLDOWN_SECONDS)
            deadline = time.perf_counter() + MIN_SAMPLE_SECONDS
            durations = [time_call(name)]
            while time.perf_counter() < deadline:
                durations.append(time_call(name))
            timings[name].samples.append(statistics.median(durations))
    return timings
