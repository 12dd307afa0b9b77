"""The flags of ``train --stream``, and the parameters of the model that it continues."""

import argparse
from dataclasses import fields

from swiftmargin._cli.console import Console
from swiftmargin._cli.flags import create_argument_type
from swiftmargin._cli.train_options import (
    Parameters,
    get_flag,
    is_one_class,
    reject_flags,
    resolve_parameters,
)
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._training.options import REGRESSOR_LOSSES, PenalizedOptions
from swiftmargin._training.streaming import find_unsupported_setting
from swiftmargin._validation.parameters import check_integer, check_number

DEFAULT_BATCH_SIZE = 10_000
STREAM_FLAGS = ("batch_size", "classes", "forgetting_factor")
_UNSUPPORTED_FLAGS = (
    *("perceptron", "search", "Cs", "cv", "find_parameters"),
    *("weight", "solver", "max_seconds", "probability"),
)
_RESUMED_PARAMETERS = {field.name for field in fields(PenalizedOptions)} | {
    "class_weight",
    "forgetting_factor",
    "probability",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument_group("streaming").add_argument
    add_argument(
        "--stream", action="store_true", help="read DATA once, in batches and in bounded memory"
    )
    add_argument(
        "--resume",
        metavar="MODEL",
        help="--stream, continuing from this model with its parameters and classes",
    )
    add_argument(
        "--batch-size",
        type=create_argument_type(int, check_integer),
        metavar="N",
        help=f"the maximum number of rows in an update (default: {DEFAULT_BATCH_SIZE})",
    )
    add_argument(
        "--classes",
        type=create_argument_type(
            lambda text: [float(label) for label in text.split(",")],
            lambda name, labels: [check_number(name, label, low=-1e20) for label in labels],
        ),
        metavar="LABELS",
        help="all labels, as in --classes=-1,1 (default: from the first 8 MB of DATA)",
    )
    add_argument(
        "--forgetting-factor",
        type=create_argument_type(float, check_number, high=1, positive=True),
        metavar="F",
        help="multiply the weight of earlier rows by F at each update (default: 1)",
    )


def resolve_stream_parameters(
    arguments: argparse.Namespace, resumed: SavedModel | None, console: Console
) -> Parameters:
    """Return the parameters of ``resumed``, overridden by the flags that were given."""
    reason = f"cannot be combined with {'--stream' if arguments.stream else '--resume'}"
    reject_flags(arguments, _UNSUPPORTED_FLAGS, reason)
    if arguments.format != "swiftmargin":
        raise ValueError(f"--format {arguments.format} cannot store the state of --stream.")
    if is_one_class(arguments):
        raise ValueError(f"The one-class SVM {reason}.")
    stored = {} if resumed is None else _get_resumed_parameters(resumed, arguments.resume)
    if arguments.loss is None and arguments.liblinear_solver is None:
        arguments.loss = stored.get("loss")
    given = resolve_parameters(arguments, console)
    if given["fit_intercept"] and arguments.bias is None:
        del given["fit_intercept"]
    names = ("class_weight", "forgetting_factor")
    given |= {name: value for name in names if (value := getattr(arguments, name)) is not None}
    parameters = stored | given
    if name := find_unsupported_setting(parameters):
        setting = f"{get_flag(name)} {parameters[name]}".removesuffix(" True")
        if name in ("loss", "l1_ratio") and name in given and arguments.liblinear_solver:
            raise ValueError(
                f"-s {arguments.liblinear_solver} {reason}, which needs a smooth loss and the L2 "
                "penalty. Use -s 0, 2 or 11."
            )
        if parameters[name] == stored.get(name):
            raise ValueError(
                f"{arguments.resume} was trained with {setting}, which --resume cannot continue."
            )
        raise ValueError(f"{setting} {reason}.")
    is_regression = parameters["loss"] in REGRESSOR_LOSSES
    if is_regression:
        reject_flags(arguments, ["classes"], "does not apply to regression")
    if resumed is not None and is_regression != (resumed.model.classes is None):
        raise ValueError(f"The {parameters['loss']} loss does not apply to {arguments.resume}.")
    return parameters


def _get_resumed_parameters(resumed: SavedModel, name: str) -> Parameters:
    if resumed.estimator_name == "AcceleratedPerceptron":
        raise ValueError(f"{name} holds a perceptron, which --resume cannot continue.")
    if resumed.estimator_name == "LinearOneClassSVM":
        raise ValueError(f"{name} holds a one-class SVM, which --resume cannot continue.")
    parameters = {"loss": "squared" if resumed.model.classes is None else "squared_hinge"} | {
        key: value for key, value in resumed.parameters.items() if key in _RESUMED_PARAMETERS
    }
    return parameters | ({"C": resumed.training["C_"]} if "C_" in resumed.training else {})
