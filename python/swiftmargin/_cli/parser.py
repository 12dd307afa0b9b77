"""Parses the command line and selects the command."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from swiftmargin import __version__
from swiftmargin._cli import check, convert, inspect, predict, train, train_flags
from swiftmargin._cli.flags import add_general_flags

_COMMANDS = {
    "train": (train, "DATA [MODEL]", train_flags.add_arguments),
    "predict": (predict, "DATA MODEL [OUTPUT]", predict.add_arguments),
    "inspect": (inspect, "MODEL", inspect.add_arguments),
    "check": (check, "DATA", check.add_arguments),
    "convert": (convert, "DATA STORE", convert.add_arguments),
}
_EXAMPLES = """examples:
  swiftmargin train train.svm model
  swiftmargin predict test.svm model predictions.txt
  swiftmargin train --search --loss logistic train.svm.gz model
  swiftmargin train -s 2 -c 4 -B 1 --format liblinear train.svm
  swiftmargin convert huge.svm huge.store && swiftmargin train huge.store model

Run 'swiftmargin COMMAND --help' for a command's options."""


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Return the arguments, whose ``run`` is the command. A usage error raises ValueError."""
    parser = _ArgumentParser(
        prog="swiftmargin",
        description="Train linear models on svmlight files, with a certified duality gap.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"swiftmargin {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module, positionals, add_arguments) in _COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            prog=f"swiftmargin {name}",
            usage=f"%(prog)s [options] {positionals}",
        )
        subparser.set_defaults(run=module.run)
        add_arguments(subparser)
        add_general_flags(subparser)
    if argv and argv[0] in _COMMANDS:
        tokens = train_flags.preprocess_flags(argv[1:]) if argv[0] == "train" else argv[1:]
        # Only parse_intermixed_args allows flags between file names, and it rejects subparsers.
        return subparsers.choices[argv[0]].parse_intermixed_args(tokens)
    if not argv:
        parser.print_help(sys.stderr)
    return parser.parse_args(argv)


class _ArgumentParser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message.rstrip('.')}. See '{self.prog} --help'.")
