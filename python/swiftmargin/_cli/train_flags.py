"""The flags of ``train``, including LIBLINEAR's."""

import argparse
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from swiftmargin._cli import flags, stream_flags
from swiftmargin._cli.flags import create_argument_type, parse_non_negative, parse_positive
from swiftmargin._io.liblinear_solvers import SOLVERS
from swiftmargin._model.coefficients import check_threshold
from swiftmargin._model_selection.folds import DEFAULT_FOLD_COUNT
from swiftmargin._model_selection.grid import validate_grid
from swiftmargin._model_selection.metrics import CLASSIFIER_METRICS, REGRESSOR_METRICS
from swiftmargin._training.one_class import DEFAULT_NU, check_nu
from swiftmargin._training.options import (
    CLASSIFIER_LOSSES,
    REGRESSOR_LOSSES,
    PenalizedOptions,
    check_cost,
    check_delta,
    check_quantile,
)
from swiftmargin._validation.parameters import check_integer, check_number

_WEIGHT_FLAG = re.compile(r"-w([-+]?[\d.]+)")
_NUMBER = re.compile(r"[\d.]+(e[-+]?\d+)?")
_parse_weight = create_argument_type(float, check_number, high=1e20)
_parse_grid = create_argument_type(
    lambda text: int(text) if text.isdigit() else [float(C) for C in text.split(",")],
    lambda _, Cs: validate_grid(Cs),
)


def preprocess_flags(argv: Sequence[str]) -> list[str]:
    """Rewrite ``-w-1 5`` as ``--weight=-1=5``, since argparse has no flags with variable names."""
    for flag, value in pairwise(argv):
        # Otherwise the 10 in "-C 10" would be read as the name of DATA.
        if flag == "-C" and _NUMBER.fullmatch(value) and not Path(value).exists():
            raise ValueError(f"-C searches for C and takes no value. To set C, use -c {value}.")
    tokens = iter(argv)
    rewritten: list[str] = []
    for token in tokens:
        if token == "--":
            return [*rewritten, token, *tokens]
        if token == "-w":
            raise ValueError("-w must be followed directly by a label, as in -w1 5 or -w-1 5.")
        match = _WEIGHT_FLAG.fullmatch(token)
        rewritten.append(f"--weight={match[1]}={next(tokens, '')}" if match else token)
    return rewritten


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=flags.DATA_HELP)
    parser.add_argument(
        "model",
        metavar="MODEL",
        type=flags.parse_output_name,
        nargs="?",
        help="the file to write, or - for standard output (default: DATA's name plus .model, in "
        "the current directory)",
    )
    _add_model_flags(parser)
    _add_validation_flags(parser)
    stream_flags.add_arguments(parser)
    add_argument = parser.add_argument_group("solver").add_argument
    add_argument(
        "--tol",
        type=parse_non_negative,
        help=f"the relative duality gap to certify (default: {PenalizedOptions.tol:g})",
    )
    add_argument("--solver", choices=("auto", "dual", "newton"), help="(default: auto)")
    flags.add_limit_flags(add_argument)
    _add_liblinear_flags(parser)
    flags.add_data_flags(parser, has_multilabel=True)


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    defaults = PenalizedOptions()
    add_argument = parser.add_argument_group("model").add_argument
    add_argument(
        "--loss",
        choices=(*CLASSIFIER_LOSSES, *REGRESSOR_LOSSES),
        metavar="LOSS",
        help=f"{', '.join(CLASSIFIER_LOSSES)}; or for regression {', '.join(REGRESSOR_LOSSES)} "
        f"(default: {defaults.loss})",
    )
    add_argument(
        "-c",
        "--C",
        type=create_argument_type(float, check_cost),
        help=f"the weight of the loss against the penalty (default: {defaults.C:g})",
    )
    add_argument(
        "--l1-ratio",
        type=create_argument_type(float, check_number, high=1),
        metavar="R",
        help="the penalty, from 0 for L2 through the elastic net to 1 for L1 (default: 0)",
    )
    add_argument(
        "-p",
        "--epsilon",
        type=parse_non_negative,
        metavar="P",
        help=f"the epsilon of an epsilon-insensitive loss (default: {defaults.epsilon:g})",
    )
    add_argument(
        "--delta",
        type=create_argument_type(float, check_delta),
        help=f"the residual at which the huber loss becomes linear (default: {defaults.delta:g})",
    )
    add_argument(
        "--quantile",
        type=create_argument_type(float, check_quantile),
        metavar="Q",
        help=f"the quantile that the quantile loss estimates (default: {defaults.quantile:g})",
    )
    add_argument(
        "--no-intercept", action="store_true", help="fit no intercept (default: an unpenalized one)"
    )
    add_argument(
        "--standardize",
        action="store_true",
        help="penalize the weights as if each column had unit variance",
    )
    add_argument(
        "--prune-threshold",
        type=create_argument_type(float, check_threshold),
        metavar="T",
        help="drop weights of a magnitude below T, and store the others sparsely (default: 0)",
    )
    add_argument(
        "--class-weight",
        type=_parse_class_weight,
        metavar="WEIGHTS",
        help="a weight per class: balanced, or a list as in --class-weight=-1=2,1=0.5",
    )
    add_argument(
        "--probability", action="store_true", help="calibrate probabilities by cross-validation"
    )
    add_argument(
        "--perceptron", action="store_true", help="the accelerated perceptron, with no penalty"
    )
    add_argument(
        "--format",
        choices=("swiftmargin", "liblinear"),
        default="swiftmargin",
        help="the format of MODEL (default: swiftmargin)",
    )


def _add_validation_flags(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group("cross-validation").add_argument
    add_argument(
        "-v",
        "--cv",
        type=create_argument_type(int, check_integer, low=2),
        metavar="K",
        help="score by K-fold cross-validation, and write no model. With --search or -C, sets "
        f"their number of folds (default: {DEFAULT_FOLD_COUNT})",
    )
    add_argument(
        "--search", action="store_true", help="select C by cross-validation, then train with it"
    )
    add_argument(
        "--Cs",
        type=_parse_grid,
        metavar="GRID",
        help="--search over these values, as in 0.1,1,10, or over this many from 0.001 to 1000, "
        "or with an L1 term from the largest C at which all weights are zero "
        "(default: 10, extended if the best is at an end)",
    )
    add_argument(
        "--scoring",
        choices=(*CLASSIFIER_METRICS, *REGRESSOR_METRICS),
        metavar="METRIC",
        help=f"the metric of --search, -C and -v: {', '.join(CLASSIFIER_METRICS)}; or for "
        f"regression {', '.join(REGRESSOR_METRICS)} (default: the first)",
    )


def _add_liblinear_flags(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group(
        "LIBLINEAR's flags", "-c, -p, -v, -m and -q also have LIBLINEAR's meaning."
    ).add_argument
    add_argument(
        "-s",
        dest="liblinear_solver",
        type=int,
        metavar="N",
        help=f"the problem of solver N ({', '.join(map(str, SOLVERS))}), with no "
        "intercept unless -B is given",
    )
    add_argument(
        "-B",
        dest="bias",
        type=create_argument_type(float, check_number, low=-1e12, high=1e12),
        help="a penalized intercept, as a feature of this value; none if it is negative",
    )
    add_argument(
        "-R",
        dest="unpenalized_bias",
        action="store_true",
        help="with -B 1, do not penalize the intercept",
    )
    add_argument(
        "-e",
        dest="gradient_tolerance",
        type=parse_positive,
        metavar="EPS",
        help="LIBLINEAR's tolerance: sets --tol to EPS^2 / 100, within 1e-12 to 1e-4",
    )
    add_argument(
        "-n",
        dest="nu",
        type=create_argument_type(float, check_nu),
        help=f"the largest fraction of outliers with -s 21 (default: {DEFAULT_NU})",
    )
    add_argument(
        "--weight",
        type=_parse_label_weight,
        action="append",
        metavar="LABEL=X",
        help="or -wLABEL X, as in -w-1 5: multiply C for that label, in its own problem only",
    )
    add_argument(
        "-C",
        dest="find_parameters",
        action="store_true",
        help="report the best C among powers of two, and write no model",
    )


def _parse_label_weight(text: str) -> tuple[float, float]:
    label, _, weight = text.partition("=")
    try:
        return float(label), _parse_weight(weight)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected LABEL=WEIGHT, not {text!r}") from None


def _parse_class_weight(text: str) -> str | dict[float, float]:
    return text if text == "balanced" else dict(map(_parse_label_weight, text.split(",")))
