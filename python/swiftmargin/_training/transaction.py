"""Applies an update in place, and undoes it after an exception."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def apply_update(swap: Callable[[Any, Any], None], update: Any, state: object) -> Iterator[None]:
    """``swap(update, state)`` is its own inverse, and toggles ``update.is_applied``."""
    try:
        swap(update, state)  # KeyboardInterrupt may arrive just before or after this.
        yield
    except BaseException:
        if update.is_applied:
            swap(update, state)
        raise
