"""Formats a growth report as text or HTML."""

import html
import math
import textwrap
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from swiftmargin._diagnostics.findings import Findings, ReportData

Table = list[list[str]]
INTERPOLATION_LABELS = {True: "yes", False: "no", None: "undecided"}


def format_text(report: ReportData) -> str:
    blocks = [_format_title(report)]
    for table in _build_tables(report):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        blocks.append(
            "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in table)
        )
    items = (
        textwrap.fill(advice.text, 96, initial_indent=f"{number}. ", subsequent_indent="   ")
        for number, advice in enumerate(report.advice, 1)
    )
    return "\n\n".join([*blocks, "\n".join(items)])


def format_html(report: ReportData) -> str:
    def wrap_in_tags(name: str, texts: list[str]) -> str:
        style = 'style="text-align: left"'
        return "".join(f"<{name} {style}>{html.escape(text)}</{name}>" for text in texts)

    tables = (
        "".join(
            f"<tr>{wrap_in_tags('th', row[:1])}{wrap_in_tags('td', row[1:])}</tr>" for row in table
        )
        for table in _build_tables(report)
    )
    body = "".join(f"<table>{table}</table>" for table in tables)
    advice = wrap_in_tags("li", [advice.text for advice in report.advice])
    return f"<div>{wrap_in_tags('p', [_format_title(report)])}{body}<ol>{advice}</ol></div>"


def _format_title(report: ReportData) -> str:
    intercept = "with an" if report.fit_intercept else "no"
    return (
        f"{report.n_samples:,} rows x {report.n_features:,} columns, "
        f"{report.loss} loss, {intercept} intercept"
    )


def get_property_name(report: ReportData) -> str:
    return "separable" if report.loss == "logistic" else "interpolates"


def get_bounded_quantity(report: ReportData) -> str:
    return "minimax residual" if report.margin is None else "margin"


def get_margin_or_residual(findings: Findings) -> tuple[float, float]:
    return findings.margin or findings.residual or (0.0, 0.0)


def _build_tables(report: ReportData) -> list[Table]:
    names = [
        get_property_name(report),
        get_bounded_quantity(report),
        "strong rho",
        "weak rho",
        "noise",
    ]
    summary = [list(pair) for pair in zip(names, _format_cells(report), strict=True)]
    summary.append(["L, L_max", f"{report.L:.6g}, {report.L_max:.6g}"])
    if report.rank is not None:
        summary.append(["rank", f"{report.rank}, at a tolerance of {report.rank_tolerance:.1e}"])
    if len(report.problems) > 1:
        lines = [[repr(problem.label), *_format_cells(problem)] for problem in report.problems]
        return [summary, [["output" if report.margin is None else "class", *names], *lines]]
    problem = report.problems[0]
    if problem.interpolates is not None:
        summary[0][1] += f": {_describe_certificate(report)}"
    if problem.noise_source == "conflicts":
        summary[4][1] += " or more, from the conflicting rows alone"
    return [summary]


def _describe_certificate(report: ReportData) -> str:
    problem = report.problems[0]
    tolerance = f"{problem.tolerance:.2g}"
    if problem.interpolates:
        exact = f"a fit is within {tolerance} of every target"
        return exact if problem.margin is None else "a separator was verified on every row"
    if problem.conflicts:
        return "identical rows have different targets"
    if problem.margin is None:
        return f"a mixture of rows rules out a fit to within {tolerance}"
    return f"a mixture of rows cancels to within {tolerance}"


def _format_cells(findings: Findings) -> list[str]:
    intervals = get_margin_or_residual(findings), findings.rho_strong, findings.rho_weak
    noise = (
        "not reached" if findings.noise is None else _format_rounded(findings.noise, ROUND_FLOOR)
    )
    return [INTERPOLATION_LABELS[findings.interpolates], *map(_format_interval, intervals), noise]


def _format_interval(bounds: tuple[float, float]) -> str:
    if bounds[0] == math.inf:
        return "infinite"
    lower = _format_rounded(bounds[0], ROUND_FLOOR)
    if bounds[1] == math.inf:
        return f"at least {lower}"
    upper = _format_rounded(bounds[1], ROUND_CEILING)
    return lower if lower == upper else f"{lower} to {upper}"


def _format_rounded(value: float, direction: str) -> str:
    """Round to four digits in ``direction``, so that a printed bound remains valid."""
    return f"{float(Context(prec=4, rounding=direction).create_decimal(value)):.4g}"
