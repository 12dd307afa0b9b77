"""The result of `check_growth`."""

import math
from dataclasses import fields
from typing import Any

from swiftmargin._diagnostics.findings import Advice, Findings, ReportData
from swiftmargin._diagnostics.formatting import format_html, format_text
from swiftmargin._diagnostics.plotting import plot_bounds


class GrowthReport(ReportData):
    """Proven bounds on the margin and growth constants of a data set, with recommendations.

    Losses are in `FiniteSum`'s scale, and with an intercept each row has a 1 appended. With several
    problems, each field is the worst case over them.

    Attributes
    ----------
    interpolates : bool or None
        Whether a model separates the rows or, for least squares, fits every target. False means
        that the margin is proved to be below 1e-6 of the largest row norm. None means undecided.
    margin : (lower, upper) or None
        None for least squares.
    residual : (lower, upper) or None
        For least squares, bounds on the minimax residual, min over w of max abs(y - X w). The lower
        bound holds for weights up to a million times the ratio of the scales of y and X.
    rho_strong, rho_weak : (lower, upper)
        The growth constants. The upper bounds are infinite unless the model interpolates.
    noise : float or None
        The mean squared norm of a row's gradient at the optimum, a lower bound on sigma squared.
        None if the fits did not reach the optimum within the limits.
    L, L_max : float
        The smoothness constant of the mean loss, to about six digits, and the largest of one row.
    rank, rank_tolerance : int and float, or None
        Set when the constants of least squares are exact. Singular values below that fraction of
        the largest are treated as zero.
    problem_options : dict
        ``loss`` and ``fit_intercept``: ``FiniteSum(X, y, **report.problem_options)`` is the problem
        that was checked.
    settings : dict
        Keyword arguments, such as ``settings["accelerated_sgd"]["theory"]``, for `sgd` and
        `accelerated_sgd`. ``"theory"`` is present only when proved; ``"practical"`` is a heuristic.
        Both include ``problem_options``, so the solvers reject a different loss or intercept.
    advice : tuple of Advice
        The most important first. Each has a ``kind``, a ``text``, ``rows`` and ``columns``.
    problems : tuple of ProblemReport
        The same fields, with their certificates, for each class, label or output.
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the report in strict JSON types, with None for an infinite bound.

        The vectors ``coef`` and ``mixture`` are omitted, because they grow with the data.
        """
        content: dict[str, Any] = _convert_to_json(self)
        return content

    def plot(self, ax: Any = None) -> Any:
        """Plot the bounds on the margin or residual, and return the Matplotlib axes.

        For one problem it shows the bounds after each fit; for several, their final intervals.
        """
        return plot_bounds(self, ax)

    def __repr__(self) -> str:
        return format_text(self)

    def _repr_html_(self) -> str:
        return format_html(self)


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, Findings | Advice):
        names = [field.name for field in fields(value) if field.name not in ("coef", "mixture")]
        value = {name: getattr(value, name) for name in names}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, dict):
        return {key: _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_convert_to_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
