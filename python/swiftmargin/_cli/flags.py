"""Argument types, and the flags that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

from swiftmargin._validation.arrays import MAX_COLUMNS
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import MAX_THREADS, check_integer, check_number

DATA_HELP = "svmlight text (plain, gzip, bzip2, xz or zstd), a store, or - for standard input"


def create_argument_type(
    parse: Callable[[str], Any], check: Callable[..., Any], **limits: Any
) -> Callable[[str], Any]:
    """Wrap a ``check_*`` function, so that argparse names the flag before any data is read."""

    def convert(text: str) -> Any:
        try:
            value = parse(text)
        except ValueError:
            value = text
        try:
            return check("the value", value, **limits)
        except ParameterError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


parse_non_negative = create_argument_type(float, check_number)
parse_positive = create_argument_type(float, check_number, positive=True)


def parse_output_name(text: str) -> str:
    """After ``>> log``, /dev/stdout is a link to the log, which must not be replaced."""
    return "-" if text in ("/dev/stdout", "/dev/fd/1") else text


def add_limit_flags(add_argument: Callable[..., Any]) -> None:
    add_argument(
        "--max-passes", type=parse_positive, metavar="N", help="stop after N passes over the rows"
    )
    add_argument(
        "--max-seconds",
        type=parse_non_negative,
        metavar="S",
        help="stop after S seconds, excluding the time to read DATA",
    )
    add_argument(
        "--seed",
        type=create_argument_type(int, check_integer, low=0),
        default=0,
        metavar="N",
        help="the random seed for the order of the rows (default: 0)",
    )


def add_data_flags(parser: argparse.ArgumentParser, *, has_multilabel: bool) -> None:
    add_argument = parser.add_argument_group("data").add_argument
    add_argument(
        "--index-base",
        type=int,
        choices=(0, 1),
        help="the index of the first column (default: 0 if that index occurs, else 1)",
    )
    add_argument(
        "--n-features",
        type=create_argument_type(int, check_integer, high=MAX_COLUMNS),
        metavar="N",
        help="the number of columns; entries beyond it are dropped (default: from the data)",
    )
    if has_multilabel:
        add_argument(
            "--multilabel",
            action="store_true",
            help="each row has a set of labels (default: if any row has a list, such as 2,5)",
        )


def add_general_flags(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group("general").add_argument
    add_argument(
        "-m",
        "--threads",
        type=create_argument_type(int, check_integer, high=MAX_THREADS),
        metavar="N",
        help="the number of threads (default: all cores)",
    )
    add_argument("-q", "--quiet", action="store_true", help="no progress, summary or warnings")
    add_argument("--json", action="store_true", help="print the summary as one JSON object")
