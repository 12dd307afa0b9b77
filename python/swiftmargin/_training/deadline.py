"""One ``max_seconds`` for a call that consists of several fits."""

import time

from swiftmargin._validation.parameters import check_number


class Deadline:
    def __init__(self, max_seconds: float | None) -> None:
        self._end = None
        if max_seconds is not None:
            self._end = time.monotonic() + check_number("max_seconds", max_seconds)

    def allocate_seconds(self, fraction: float = 1.0) -> float | None:
        """Return ``fraction`` of the remaining time, or None if there is no limit."""
        if self._end is None:
            return None
        return min(fraction, 1.0) * max(self._end - time.monotonic(), 0.0)
