"""Recommends estimators and solver settings, and reports data that cause slow convergence."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swiftmargin._diagnostics.design_matrix import DesignMatrix, compute_positive_median
from swiftmargin._diagnostics.findings import Advice, ReportData, SolverSettings
from swiftmargin._diagnostics.margin import TARGET_BOUND_RATIO

_MAX_ROW_NORM_RATIO = 10.0
_MAX_COLUMN_SCALE_RATIO = 1e3
_MAX_MEAN_RATIO = 100.0
_MAX_LISTED_ITEMS = 5


def build_settings(report: ReportData) -> SolverSettings:
    """Return keyword arguments for the paper's solvers, or nothing if interpolation fails."""
    if report.interpolates is False or report.L == 0:
        return {}
    settings: SolverSettings = {"sgd": {}, "accelerated_sgd": {}}
    if report.rho_weak.upper < math.inf:  # Theorem 6
        step = 1 / (4 * report.rho_weak.upper * report.L)
        settings["sgd"]["theory"] = {"step": step, "average": True}
    if (rho := report.rho_strong.upper) < math.inf:  # Theorem 2
        settings["accelerated_sgd"]["theory"] = {"step": 1 / (rho * report.L), "rho": rho}
    settings["sgd"]["practical"] = {"step": "auto"}
    settings["accelerated_sgd"]["practical"] = {"step": "auto", "rho": report.n_samples}
    for choices in settings.values():
        for arguments in choices.values():
            arguments["problem_options"] = report.problem_options
    return settings


def build_advice(
    report: ReportData,
    matrix: DesignMatrix,
    column_names: Sequence[Any] | None,
    *,
    perceptron_separates: bool,
) -> tuple[Advice, ...]:
    """Return advice on the estimator, then on the data, then on the solvers' settings."""
    return (
        Advice("estimator", _recommend_estimator(report, perceptron_separates)),
        *_report_conflicts(report),
        *_report_column_scales(matrix, column_names),
        *_report_column_means(matrix, column_names),
        *_report_row_norms(matrix),
        *_report_critical_rows(report),
        *_report_loose_bounds(report),
        *_report_settings(report),
    )


def _recommend_estimator(report: ReportData, perceptron_separates: bool) -> str:
    intercept = [] if report.fit_intercept else ["fit_intercept=False"]
    loss = ['loss="logistic"'] if report.loss == "logistic" else []
    name = "LinearRegressor" if report.margin is None else "LinearClassifier"
    penalized = f"{name}({', '.join(loss + intercept)})"
    if report.interpolates is None:
        return f"Use {penalized}, which certifies its accuracy whether or not an exact fit exists."
    if not report.interpolates:
        return (
            f"Use {penalized}. No model fits every row, so constant-step SGD stalls at a noise "
            "floor, and momentum accumulates that noise. If a fit is slow, decrease C."
        )
    if report.margin is None:
        return (
            "An exact fit exists: coef in each of report.problems. "
            f"Use {penalized} for a regularized model."
        )
    separator = (
        f"Use AcceleratedPerceptron({''.join(intercept)}) for zero training error."
        if perceptron_separates
        else "The perceptron did not find a separator within the limits of this check, but coef "
        "in each of report.problems is one."
    )
    text = f"The rows are separable. {separator} Use {penalized} for a regularized model."
    if report.loss == "logistic":
        text += " Without a penalty the logistic loss has no minimizer here: its weights diverge."
    return text


def _report_conflicts(report: ReportData) -> Iterator[Advice]:
    by_first_row = {
        int(group[0]): group for problem in report.problems for group in problem.conflicts
    }
    groups = [by_first_row[row] for row in sorted(by_first_row)]
    if groups:
        listed = [f"({_format_list(group.tolist())})" for group in groups[:_MAX_LISTED_ITEMS]]
        yield Advice(
            "conflicts",
            f"Identical rows have different targets, in {len(groups):,} group(s): rows "
            f"{_format_list(listed, len(groups))}. For an exact fit, correct or drop them.",
            rows=tuple(np.concatenate(groups).tolist()),
        )


def _report_column_scales(matrix: DesignMatrix, names: Sequence[Any] | None) -> Iterator[Advice]:
    scales, columns = matrix.column_scales, matrix.nonzero_columns
    if scales.size == 0:
        return
    # Among very many columns, as in text, a few of tiny scale are harmless. One huge scale is not.
    ignored_count = len(scales) // 1000
    largest, smallest = np.argmax(scales), np.argpartition(scales, ignored_count)[ignored_count]
    if scales[largest] <= _MAX_COLUMN_SCALE_RATIO * scales[smallest]:
        return
    high, low = (
        f"{scales[index]:.2g} in column {_format_columns(columns[[index]], names)}"
        for index in (largest, smallest)
    )
    # Any pair that exceeds the ratio has a member at least this far from the median.
    distances = np.abs(np.log(np.maximum(scales, 1e-300) / matrix.median_column_scale))
    outliers = np.flatnonzero(distances >= math.log(_MAX_COLUMN_SCALE_RATIO) / 2)
    outliers = outliers[np.argsort(-distances[outliers], kind="stable")]
    yield Advice(
        "column_scales",
        f"Column scales differ widely: nonzeros are about {high} and {low}. This slows gradient "
        "methods and reduces the margin relative to the largest row norm. Rescale the columns, "
        "for example with MaxAbsScaler.",
        columns=tuple(columns[outliers].tolist()),
    )


def _report_column_means(matrix: DesignMatrix, names: Sequence[Any] | None) -> Iterator[Advice]:
    # The mean must also be large relative to the intercept's 1, which otherwise absorbs it.
    limits = _MAX_MEAN_RATIO**2 * np.maximum(matrix.variances, 1.0)
    columns = matrix.dense_columns[matrix.means**2 > limits]
    if columns.size and matrix.fit_intercept and matrix.n_rows > 1:
        yield Advice(
            "column_means",
            f"The mean is over {_MAX_MEAN_RATIO:g} times the standard deviation in column(s) "
            f"{_format_columns(columns, names)}, so all rows are nearly parallel. Subtract it.",
            columns=tuple(columns.tolist()),
        )


def _report_row_norms(matrix: DesignMatrix) -> Iterator[Advice]:
    squared_norms = matrix.data.squared_norms
    median = compute_positive_median(squared_norms)
    outliers = np.flatnonzero(squared_norms > _MAX_ROW_NORM_RATIO**2 * median)
    if outliers.size:
        outliers = outliers[np.argsort(-squared_norms[outliers], kind="stable")]
        ratio = math.sqrt(squared_norms[outliers[0]]) / math.sqrt(median)
        yield Advice(
            "long_rows",
            f"Row(s) {_format_list(outliers.tolist())} have up to {ratio:.3g} times the median "
            "norm, and the largest norm limits a constant step. Check them, or normalize the rows.",
            rows=tuple(outliers.tolist()),
        )
    if empty := np.flatnonzero(squared_norms == 0).tolist():
        score = "the intercept" if matrix.fit_intercept else "0"
        text = f"Row(s) {_format_list(empty)} are all zero, so their score is always {score}."
        yield Advice("empty_rows", text, rows=tuple(empty))


def _report_critical_rows(report: ReportData) -> Iterator[Advice]:
    """Report the support vectors if unusually few of them determine the margin."""
    worst = min(report.problems, key=lambda problem: (problem.margin or (0, 0))[1])
    if worst.margin is None or worst.mixture is None or not worst.history:
        return
    weights = np.abs(worst.mixture.factors)
    order = np.argsort(-weights, kind="stable")
    count = int(np.searchsorted(np.cumsum(weights[order]), 0.9)) + 1
    # Clean data have about as many support vectors as columns.
    if 2 <= count <= min(2 * _MAX_LISTED_ITEMS, report.n_samples // 20, report.n_features // 5):
        rows = worst.mixture.rows[order[:count]].tolist()
        yield Advice(
            "critical_rows",
            f"Rows {_format_list(rows)} nearly cancel, and have 90% of the weight in the mixture "
            "that bounds the margin. Check their labels.",
            rows=tuple(rows),
        )


def _report_loose_bounds(report: ReportData) -> Iterator[Advice]:
    lower, upper = report.margin or (1.0, 1.0)
    is_loose = report.interpolates and upper > TARGET_BOUND_RATIO * lower
    if is_loose or any(problem.interpolates is None for problem in report.problems):
        yield Advice(
            "unfinished",
            "The bounds are valid but not tight: the search reached its limits or the precision "
            "of float64. Rescale any columns named above, or increase max_passes and max_seconds.",
        )


def _report_settings(report: ReportData) -> Iterator[Advice]:
    for solver, choices in report.settings.items():
        arguments = ", ".join(
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in choices.get("theory", {}).items()
            if name != "problem_options"
        )
        theory = f"theory allows {arguments}" if arguments else "no step is proved"
        yield Advice(
            solver,
            f"For {solver} with fit_intercept={report.fit_intercept}, {theory}. "
            'The default, step="auto", has no guarantee but is usually much faster.',
        )


def _format_columns(columns: NDArray[Any], names: Sequence[Any] | None) -> str:
    listed = [
        f"{column}" if names is None else f"{column} ({str(names[column])!r})"
        for column in columns[:_MAX_LISTED_ITEMS]
    ]
    return _format_list(listed, len(columns))


def _format_list(items: Sequence[object], total_count: int | None = None) -> str:
    omitted_count = (total_count or len(items)) - _MAX_LISTED_ITEMS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(map(str, items[:_MAX_LISTED_ITEMS])) + suffix
