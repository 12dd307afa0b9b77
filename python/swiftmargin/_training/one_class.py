"""Fits the one-class SVM."""

import time

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import training as core_training
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._training.diagnosis import diagnose_scaling
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.progress import create_monitor
from swiftmargin._training.results import FitResult, PenalizedFit, summarize_fit
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.errors import DataError
from swiftmargin._validation.parameters import (
    check_number,
    create_stopping_criteria,
    resolve_seed,
    resolve_thread_count,
)

DEFAULT_NU = 0.5
_MIN_MAGNITUDE = 1e-100


def check_nu(name: str, nu: object) -> float:
    return check_number(name, nu, low=1e-9, high=1)


def fit_one_class(
    data: base.Dataset, row_weights: Floats, nu: float, options: PenalizedOptions
) -> PenalizedFit:
    """Return a model of the classes -1 and +1. The loss and penalty of ``options`` are unused."""
    start_time = time.perf_counter()
    criteria = create_stopping_criteria(options.tol, options.max_passes, options.max_seconds)
    solver, n_threads = options.resolve_solver(), resolve_thread_count(options.n_threads)
    nu, seed = check_nu("nu", nu), resolve_seed(options.random_state)
    solution = np.zeros(data.n_columns + 1)
    with create_monitor(options) as monitor:
        summary = core_training.fit_one_class(
            data, row_weights, nu, solution, solver, seed, criteria, monitor, n_threads
        )
    result = summarize_fit([summary], start_time)
    if summary.method == "constant":
        _check_underflow(data, row_weights)
    model = LinearModel(solution[None, :-1], solution[-1:], "classes", np.array([-1, 1]))
    return PenalizedFit(
        model, result, largest_entry=diagnose_scaling(result, data.find_largest_entry)
    )


def _check_underflow(data: base.Dataset, row_weights: Floats) -> None:
    """The objective is quadratic in X and the weights, so tiny ones would give w = 0."""
    row, column, value = data.find_largest_entry()
    if value and abs(value) * row_weights.max() < _MIN_MAGNITUDE:
        advice = f"Times the largest weight it must be at least {_MIN_MAGNITUDE:g}. Rescale X."
        raise DataError("X", f"has the largest entry {value:g}", row, column, advice=advice)


def format_centering_warning(result: FitResult) -> str | None:
    """Report an optimum of w = 0."""
    if result.solver != ("constant",) or not result.converged:
        return None
    return (
        "The optimal weights are zero, so every row is an inlier. A linear one-class SVM separates "
        "the rows from the origin, and here the origin lies among them, as it does after "
        "centering. Scale the columns without centering, or use a kernel approximation."
    )
