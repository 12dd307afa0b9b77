"""Finds the cheapest setting at which a peer is accurate, by bracketing and then bisection."""

import math
from collections.abc import Callable


def find_min_effort(
    run_trial: Callable[[int], tuple[float, bool | None]],
    increase_effort: Callable[[int, float], int],
    max_seconds: float,
    *,
    effort: int = 1,
    max_effort: float = math.inf,
    resolution: float = 1.0,
) -> tuple[int | None, float]:
    """Return the lowest sufficient effort and its time, or None and a lower bound on the time.

    An effort is an integer from 1, such as an iteration count or the rank of a tolerance. A higher
    one is assumed to be slower and more accurate.

    Parameters
    ----------
    run_trial : callable
        Returns the seconds of a fit, and whether it was accurate, or None after a timeout.
    increase_effort : callable
        Returns the effort to try after an insufficient one that took the given seconds.
    max_seconds : float
        An inaccurate fit that takes this long ends the search, unless there is an upper bracket.
    effort, max_effort : int
        The first and the highest effort to try.
    resolution : float
        Bisection ends when the bracket's ends have this ratio.
    """
    low, high, result = 0, max_effort + 1, None
    while high > max(low + 1, resolution * low):
        seconds, is_accurate = run_trial(effort)
        if is_accurate or is_accurate is None:
            high, result = effort, (effort if is_accurate else None, seconds)
        elif seconds >= max_seconds and result is None:
            return None, seconds
        else:
            low = effort
        if result is None:
            effort = int(min(increase_effort(effort, seconds), max_effort))
        else:  # Without a lower bracket, the answer is probably near the first effort.
            effort = int((low + high) // 2 if low else max(high - 2, 1))
    return result or (None, math.inf)
