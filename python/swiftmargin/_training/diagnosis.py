"""Warnings and errors about the result of a penalized fit."""

import math
from collections.abc import Callable

from swiftmargin._core import base
from swiftmargin._training.options import CLASSIFIER_LOSSES, PenalizedOptions
from swiftmargin._training.results import FitResult
from swiftmargin._validation.errors import DataError


def format_convergence_warning(
    result: FitResult,
    options: PenalizedOptions,
    largest_entry: tuple[int, int, float] | None = None,
) -> str | None:
    """Explain why a fit missed ``tol``. Return None if it converged or its callback stopped it."""
    solver_advice = "" if options.solver == "auto" else " or use solver='auto'"
    causes = {
        "max_passes": f"it reached max_passes={options.max_passes:g}. Increase that or decrease C",
        "max_seconds": f"it reached max_seconds={options.max_seconds}. Increase that or decrease C",
        "stalled": f"solver={options.solver!r} stalled after {result.passes:.0f} passes. "
        f"Increase tol, decrease C, rescale X{solver_advice}",
    }
    if result.stop_reason not in causes:
        return None
    location = ""
    if largest_entry is not None:
        row, column, value = largest_entry
        location = f" The largest entry of X is {value:g}, at row {row}, column {column}."
    return (
        f"The fit stopped at a relative gap of {result.gap.max():.2g}, above tol={options.tol:g}: "
        f"{causes[result.stop_reason]}.{location} swiftmargin.check_growth(X, y) reports what "
        "makes the problem hard."
    )


def format_constant_model_warning(result: FitResult, options: PenalizedOptions) -> str | None:
    """Report classes whose optimum is w = 0 with a positive loss, which the hinge allows."""
    is_smooth = base.LOSSES[options.loss].is_smooth
    if options.loss not in CLASSIFIER_LOSSES or is_smooth or options.l1_ratio > 0:
        return None
    problems = enumerate(zip(result.solver, result.objective, strict=True))
    rows = [row for row, (solver, objective) in problems if solver == "constant" and objective > 0]
    if not rows:
        return None
    location = f"{len(rows)} of {len(result.solver)} rows of coef_, starting with row {rows[0]}"
    if base.LOSSES[options.loss].binary_name:
        location = "all of coef_"
    return (
        f"With loss={options.loss!r}, the optimal weights are zero in {location}, so those "
        "scores are constant. That happens when a class is rare and overlaps the others. Use "
        "class_weight='balanced' or another loss."
    )


def diagnose_scaling(
    result: FitResult, find_largest_entry: Callable[[], tuple[int, int, float]]
) -> tuple[int, int, float] | None:
    """Return (row, column, value) of the largest entry of X if the fit stalled.

    If the objective overflowed, raise a DataError that locates this entry.
    """
    if not math.isfinite(result.objective.sum()):
        row, column, value = find_largest_entry()
        advice = "The objective overflows float64: rescale that column or decrease C."
        raise DataError("X", f"contains {value:g}", row, column, advice=advice)
    return find_largest_entry() if result.stop_reason == "stalled" else None
