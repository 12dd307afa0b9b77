"""Validation of the options that the public functions share."""

import math
from collections.abc import Collection
from contextlib import suppress
from numbers import Integral, Real

import numpy as np

from swiftmargin._core import base
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.resources import get_cpu_limit

Seed = int | np.random.Generator | np.random.RandomState | None
MAX_THREADS = 1024
# The built-in types come first, because isinstance is many times slower on abstract types.
_REALS, _INTEGERS = (float, int, Real), (int, Integral)
_SKLEARN_LOSS_NAMES = {"log_loss": "logistic", "squared_error": "squared"}


def check_number(
    name: str, value: object, *, low: float = 0.0, high: float = math.inf, positive: bool = False
) -> float:
    """Return ``value`` as a finite float in [low, high], and above 0 if ``positive``."""
    if isinstance(value, _REALS) and not isinstance(value, bool):
        with suppress(OverflowError):  # From an int beyond the range of float64.
            number = float(value)
            if math.isfinite(number) and low <= number <= high and (number > 0 or not positive):
                return number
    lower = "above 0" if positive and low <= 0 else f"of at least {low:g}"
    upper = f" and at most {high:g}" if high < math.inf else ""
    raise ParameterError(name, f"must be a finite number {lower}{upper}, not {value!r}")


def check_integer(name: str, value: object, *, low: int = 1, high: int = 2**63 - 1) -> int:
    """Return ``value`` as an int in [low, high]."""
    if isinstance(value, _INTEGERS) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise ParameterError(name, f"must be an integer from {low} to {high}, not {value!r}")


def check_flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ParameterError(name, f"must be True or False, not {value!r}")


def check_choice[Choice](name: str, value: object, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    problem = f"must be one of {', '.join(map(repr, choices))}, not {value!r}"
    equivalent = _SKLEARN_LOSS_NAMES.get(str(value))
    has_equivalent = equivalent is not None and equivalent in choices
    advice = f"scikit-learn's {value!r} is {equivalent!r} here." if has_equivalent else ""
    raise ParameterError(name, problem, advice=advice)


def check_callback[Callback](callback: Callback) -> Callback:
    if callback is not None and not callable(callback):
        raise ParameterError("callback", f"must be callable or None, not {callback!r}")
    return callback


def resolve_thread_count(n_threads: int | None) -> int:
    """Resolve ``n_threads``. None and -1 mean OpenMP's default, capped by a container's quota."""
    if n_threads is None or n_threads == -1:
        return min(base.get_default_thread_count(), get_cpu_limit() or MAX_THREADS)
    return check_integer("n_threads", n_threads, high=MAX_THREADS)


def resolve_seed(random_state: Seed) -> int:
    """Return the core's seed. None draws one from OS entropy, never from global state."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**63, dtype=np.int64))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**63))
    return check_integer("random_state", random_state, low=0)


def create_stopping_criteria(
    tol: float, max_passes: float, max_seconds: float | None
) -> base.StoppingCriteria:
    """Validate the stopping criteria, and start the timer for ``max_seconds``."""
    return base.StoppingCriteria(
        check_number("tol", tol),
        check_number("max_passes", max_passes, positive=True),
        math.inf if max_seconds is None else check_number("max_seconds", max_seconds),
    )
