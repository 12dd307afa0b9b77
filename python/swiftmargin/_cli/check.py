"""Report whether a linear model can interpolate DATA, the growth constants, and what to run."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from swiftmargin._cli import flags
from swiftmargin._cli.console import Console
from swiftmargin._cli.input_data import read_labeled_data, summarize_size
from swiftmargin._validation.targets import ClassTargets
lazy from swiftmargin._diagnostics.check import check_growth


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    parser.add_argument(
        "--loss",
        choices=("squared_hinge", "logistic", "squared"),
        default="squared_hinge",
        help="squared reads the labels as regression targets (default: squared_hinge)",
    )
    parser.add_argument("--no-intercept", action="store_true", help="fit no intercept")
    flags.add_limit_flags(parser.add_argument)
    flags.add_data_flags(parser, has_multilabel=True)


def run(arguments: Namespace) -> None:
    console = Console(arguments)
    data = read_labeled_data(arguments, console, is_regression=arguments.loss == "squared")
    summary, size = summarize_size(data.rows)
    console.report(summary, f"Read {size}. The report counts rows and columns from 0.\n")
    with console.show_status("checking"):
        report = check_growth(
            data.rows.X,
            data.y,
            loss=arguments.loss,
            fit_intercept=not arguments.no_intercept,
            max_passes=arguments.max_passes,
            max_seconds=arguments.max_seconds,
            n_threads=arguments.threads,
            random_state=arguments.seed,
        )
    if isinstance(data.targets, ClassTargets) and data.targets.codes is None:
        # Replace the column indices of y with the file's labels.
        labels = data.targets.classes.tolist()
        problems = (replace(problem, label=labels[problem.label]) for problem in report.problems)
        report = replace(report, problems=tuple(problems))
    console.report(report.to_dict(), repr(report), is_result=True)
    console.finish()
