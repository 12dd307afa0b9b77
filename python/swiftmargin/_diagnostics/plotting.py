"""Plots the bounds of a growth report."""

from typing import Any

from swiftmargin._diagnostics.findings import ReportData
from swiftmargin._diagnostics.formatting import (
    INTERPOLATION_LABELS,
    get_bounded_quantity,
    get_margin_or_residual,
    get_property_name,
)


def plot_bounds(report: ReportData, ax: Any) -> Any:
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("Plots need Matplotlib: pip install 'swiftmargin[plot]'.") from error
        _, ax = pyplot.subplots()
    problems = report.problems
    final = [get_margin_or_residual(problem) for problem in problems]
    if len(problems) == 1:
        positions, lowers, uppers = zip(*(problems[0].history or [(0.0, *final[0])]), strict=True)
        ax.set_xlabel("passes")
    else:
        positions, (lowers, uppers) = tuple(range(len(problems))), zip(*final, strict=True)
        ax.set_xticks(positions, [str(problem.label) for problem in problems], parse_math=False)
    line_style = "-" if len(problems) == 1 else ""
    ax.vlines(positions, lowers, uppers, color="lightgray")
    ax.plot(positions, uppers, f"v{line_style}", label="upper bound", clip_on=False)
    ax.plot(positions, lowers, f"^{line_style}", label="lower bound", clip_on=False)
    tolerance = max(problem.tolerance for problem in problems)
    ax.axhline(tolerance, color="gray", linestyle=":", label="tolerance")
    ax.set_yscale("symlog", linthresh=tolerance or 1.0)
    ax.set_ylim(0, 3 * max(*uppers, tolerance) or 1.0)
    ax.set_ylabel(get_bounded_quantity(report))
    ax.set_title(f"{get_property_name(report)}: {INTERPOLATION_LABELS[report.interpolates]}")
    ax.legend()
    return ax
