"""A stochastic problem defined by Python functions."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from swiftmargin._core import sgd as core_sgd
from swiftmargin._validation.arrays import MAX_COLUMNS, Floats, Integers
from swiftmargin._validation.parameters import check_integer, check_number


class Objective:
    """The mean of ``n_samples`` losses, convex or not, given by two Python functions.

    It is accepted by the same solvers, schedules and line search as `FiniteSum`.

    Parameters
    ----------
    value : callable
        ``value(coef, rows)`` returns the mean loss of the samples whose indices are in the
        integer array ``rows``, which may contain repeats.
    gradient : callable
        ``gradient(coef, rows)`` returns the gradient of that mean, of shape (n_parameters,).
    n_samples, n_parameters : int
        The number of losses, and the length of ``coef``.
    L, L_max : float, optional
        The smoothness constant of the mean, and the largest one of a single loss.
        ``step="auto"`` uses them if they are given, and a line search otherwise.

    Notes
    -----
    A NaN or a wrong shape from either function is an error. Infinity means that the step is too
    large: the line search reduces it, and a run with a constant step stops as diverged.
    """

    def __init__(
        self,
        value: Callable[[Floats, Integers], ArrayLike],
        gradient: Callable[[Floats, Integers], ArrayLike],
        *,
        n_samples: int,
        n_parameters: int,
        L: float | None = None,
        L_max: float | None = None,
    ) -> None:
        for name, function in (("value", value), ("gradient", gradient)):
            if not callable(function):
                raise TypeError(f"{name} must be a function of (coef, rows), not {function!r}.")
        self._value, self._gradient = value, gradient
        self.n_samples = check_integer("n_samples", n_samples, high=MAX_COLUMNS)
        self.n_parameters = check_integer("n_parameters", n_parameters, high=MAX_COLUMNS)
        self.L = None if L is None else check_number("L", L, positive=True)
        self.L_max = None if L_max is None else check_number("L_max", L_max, positive=True)

    def value(self, coef: ArrayLike, rows: ArrayLike | None = None) -> float:
        """Return the mean loss at ``coef`` of ``rows``, or of all samples."""
        point = as_coef(coef, self.n_parameters)
        return self._call_value(point, as_row_indices(rows, self.n_samples))

    def gradient(self, coef: ArrayLike, rows: ArrayLike | None = None) -> Floats:
        """Return the gradient of `value`."""
        point = as_coef(coef, self.n_parameters)
        return self._call_gradient(point, as_row_indices(rows, self.n_samples))

    def __repr__(self) -> str:
        return f"Objective(n_samples={self.n_samples}, n_parameters={self.n_parameters})"

    _loss_scale = 1.0

    @property
    def _core(self) -> core_sgd.Objective:
        return core_sgd.CallbackObjective(
            self._call_value, self._call_gradient, self.n_samples, self.n_parameters
        )

    def _select_automatic_step(
        self, batch_size: int, *, precondition: bool, is_exact_gradient: bool
    ) -> tuple[core_sgd.Objective, float | None]:
        """Return the core's objective, and the initial step or None if it needs a line search."""
        row_bound = self.L if is_exact_gradient else self.L_max
        if row_bound is None:
            return self._core, None
        return self._core, compute_batch_step(self.L or row_bound, row_bound, batch_size)

    def _call_value(self, coef: Floats, rows: Integers) -> float:
        return float(_check_output("value", self._value(coef, rows), (), coef, rows))

    def _call_gradient(self, coef: Floats, rows: Integers) -> Floats:
        gradient = self._gradient(coef, rows)
        return _check_output("gradient", gradient, (self.n_parameters,), coef, rows)


def compute_batch_step(L: float, L_max: float, batch_size: int) -> float:
    """Return the inverse of the expected smoothness of a batch's mean loss."""
    return 1.0 / (L + (L_max - L) / batch_size)


def as_coef(coef: ArrayLike, n_parameters: int, name: str = "coef") -> Floats:
    values = np.asarray(coef, dtype=np.float64)
    if values.shape != (n_parameters,):
        raise ValueError(f"{name} must have shape ({n_parameters},), not {values.shape}.")
    finite = np.isfinite(values)
    if not finite.all():
        index = int(np.argmin(finite))
        raise ValueError(f"{name} contains {values[index]} at index {index}.")
    return values


def as_row_indices(rows: ArrayLike | None, n_samples: int) -> Integers:
    if rows is None:
        return np.arange(n_samples)
    indices = np.atleast_1d(rows)
    if indices.dtype.kind not in "iu" or indices.ndim != 1 or indices.size == 0:
        raise ValueError(f"rows must be a 1-d array of one or more integers, not {rows!r}.")
    invalid = indices[(indices < 0) | (indices >= n_samples)]
    if invalid.size:
        raise ValueError(f"rows contains {invalid[0]}; expected 0 <= index < {n_samples}.")
    return indices.astype(np.int64)


def _check_output(
    name: str, returned: ArrayLike, shape: tuple[int, ...], coef: Floats, rows: Integers
) -> Floats:
    values = np.asarray(returned)
    if values.dtype.kind not in "fiu":
        raise TypeError(f"The objective's {name} must return real numbers, not {returned!r}.")
    if values.shape != shape:
        expected = f"shape {shape}" if shape else "one number, the mean over the rows"
        raise ValueError(f"The objective's {name} returned shape {values.shape}, not {expected}.")
    if math.isnan(values.max()):
        raise ValueError(
            f"The objective's {name} returned NaN for rows {np.array2string(rows, threshold=6)}, "
            f"with max(abs(coef)) = {np.abs(coef).max():.3g}."
        )
    return values.astype(np.float64, copy=False)
