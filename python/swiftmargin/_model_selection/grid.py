"""The values of C for a search or a path."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.fit import compute_critical_cost
from swiftmargin._training.options import PenalizedOptions, check_cost
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import check_integer, check_number

MAX_GRID_SIZE = 10_000
_DEFAULT_GRID_SIZE = 10
_L1_GRID_DECADES = 3
_MIN_L1_GRID_START, _MAX_L1_GRID_START = 1e-20, 1e15
"""These keep the grid and its extensions within the limits of C."""


def validate_grid(Cs: int | ArrayLike | None) -> int | Floats:
    """Return a count or an array of values."""
    if Cs is None or isinstance(Cs, Integral):
        return _DEFAULT_GRID_SIZE if Cs is None else check_integer("Cs", Cs, high=MAX_GRID_SIZE)
    values = np.asarray(Cs, dtype=object)
    if values.ndim != 1 or not 0 < len(values) <= MAX_GRID_SIZE:
        problem = f"must be a count, or 1 to {MAX_GRID_SIZE:,} values of C, not {Cs!r}"
        raise ParameterError("Cs", problem)
    return np.array([check_cost(f"Cs[{index}]", C) for index, C in enumerate(values)])


def build_grid(
    Cs: int | ArrayLike | None, training: TrainingSet, options: PenalizedOptions
) -> Floats:
    """Return the given values, or that many on a log scale.

    They start from the largest C at which every weight is zero, or else span 1e-3 to 1e3.
    """
    grid = validate_grid(Cs)
    if not isinstance(grid, int):
        return grid
    if check_number("l1_ratio", options.l1_ratio, high=1) > 0:
        weights, (cost_factors, factors) = (
            training.compute_weights(),
            training.compute_problem_factors(),
        )
        start = compute_critical_cost(training.data, training.targets, weights, options, factors)
        start /= 1.0 if cost_factors is None else cost_factors.max()
        if np.isfinite(start):
            start = min(max(start, _MIN_L1_GRID_START), _MAX_L1_GRID_START)
            return start * np.logspace(0, _L1_GRID_DECADES, grid)
    return np.logspace(-3, 3, grid) if grid > 1 else np.ones(1)
