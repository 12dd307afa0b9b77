"""Converts the flags of ``train`` to estimator parameters."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from swiftmargin._cli.console import Console
from swiftmargin._core import base
from swiftmargin._io.liblinear_solvers import ONE_CLASS_LOSS, SOLVERS
from swiftmargin._model_selection.metrics import REGRESSOR_METRICS
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.options import REGRESSOR_LOSSES, PenalizedOptions
from swiftmargin._validation.targets import ClassTargets

Parameters = dict[str, Any]
EPSILON_LOSSES = tuple(
    loss for loss in REGRESSOR_LOSSES if base.LOSSES[loss].parameter_name == "epsilon"
)
_MIN_TOL = 1e-12
_SHORT_FLAGS = {
    "liblinear_solver": "-s",
    "bias": "-B",
    "unpenalized_bias": "-R",
    "C": "-c",
    "find_parameters": "-C",
    "epsilon": "-p",
    "weight": "-w",
    "gradient_tolerance": "-e",
    "nu": "-n",
}
_PENALIZED_FLAGS = (
    "loss",
    "l1_ratio",
    "tol",
    "solver",
    "probability",
    "standardize",
    "prune_threshold",
    "search",
    "Cs",
    "scoring",
)
_LOSS_FLAGS = "delta", "quantile"
_MUTUALLY_EXCLUSIVE = {
    "perceptron": [*_SHORT_FLAGS, *_PENALIZED_FLAGS, *_LOSS_FLAGS],
    "liblinear_solver": ["loss", "l1_ratio"],
    "bias": ["no_intercept"],
    "gradient_tolerance": ["tol"],
    "weight": ["class_weight"],
    "search": ["C", "find_parameters"],
    "Cs": ["C", "find_parameters"],
}


def resolve_parameters(arguments: Namespace, console: Console) -> Parameters:
    """Return the parameters that the flags set. A flag without effect is an error or a warning."""
    for name, others in _MUTUALLY_EXCLUSIVE.items():
        if _is_set(arguments, name):
            reject_flags(arguments, others, f"cannot be combined with {get_flag(name)}")
    parameters = {
        "max_passes": arguments.max_passes,
        "max_seconds": arguments.max_seconds,
        "n_threads": arguments.threads,
        "random_state": arguments.seed,
        "fit_intercept": None if is_one_class(arguments) else not arguments.no_intercept,
        "tol": _resolve_tol(arguments),
        "solver": arguments.solver,
    }
    if is_one_class(arguments):
        _check_one_class_flags(arguments, console)
        parameters["nu"] = arguments.nu
    elif not arguments.perceptron:
        loss, l1_ratio = _resolve_loss_and_l1_ratio(arguments)
        _check_flags_apply(arguments, loss, console)
        parameters |= _resolve_intercept(arguments) | {
            "loss": loss,
            "C": arguments.C,
            "epsilon": arguments.epsilon if loss in EPSILON_LOSSES else None,
            "delta": arguments.delta,
            "quantile": arguments.quantile,
            # Format version 1 lacks these keys.
            "standardize": arguments.standardize or None,
            "prune_threshold": arguments.prune_threshold or None,
            "l1_ratio": l1_ratio or None,
        }
    return {name: value for name, value in parameters.items() if value is not None}


def is_one_class(arguments: Namespace) -> bool:
    solver = SOLVERS.get(arguments.liblinear_solver)
    return solver is not None and solver.loss == ONE_CLASS_LOSS


def apply_label_weights(
    training: TrainingSet, arguments: Namespace, console: Console
) -> TrainingSet:
    """Apply --class-weight or -w. In one-vs-rest, -w affects only the class's own problem."""
    targets = training.targets
    if not isinstance(targets, ClassTargets) or not (arguments.weight or arguments.class_weight):
        return training
    if arguments.class_weight == "balanced" and not (
        arguments.perceptron and targets.codes is None
    ):
        return replace(training, class_weight="balanced")
    if arguments.class_weight and targets.codes is None:
        raise ValueError(
            "--class-weight needs one label per row. For multilabel data, use -w or "
            "--class-weight balanced, without --perceptron."
        )
    factors = dict.fromkeys(targets.classes.tolist(), 1.0)
    for label, factor in arguments.weight or arguments.class_weight.items():
        if label in factors:
            factors[label] *= factor
        elif arguments.weight:
            console.warn(f"-w names the label {label:.17g}, which no row has.")
        else:
            raise ValueError(f"--class-weight names the label {label:.17g}, which no row has.")
    if arguments.class_weight or len(factors) > targets.n_problems:
        return replace(training, class_weight=factors)
    return replace(training, positive_factors=np.array(list(factors.values())))


def _resolve_loss_and_l1_ratio(arguments: Namespace) -> tuple[str, float | None]:
    number = arguments.liblinear_solver
    if number is None:
        return arguments.loss or PenalizedOptions.loss, arguments.l1_ratio
    if number in SOLVERS:
        return SOLVERS[number].loss, SOLVERS[number].l1_ratio
    choices = ", ".join(
        f"{key} ({'L1, ' if solver.l1_ratio else ''}{solver.loss})"
        for key, solver in SOLVERS.items()
    )
    raise ValueError(f"-s {number} is not supported. Use one of {choices}.")


def _check_flags_apply(arguments: Namespace, loss: str, console: Console) -> None:
    """LIBLINEAR's flags only warn, because scripts pass them to every solver."""
    is_regression = loss in REGRESSOR_LOSSES
    if is_regression:
        names = ("class_weight", "probability", "multilabel")
        reject_flags(arguments, names, "does not apply to regression")
    unused = [name for name in _LOSS_FLAGS if name != base.LOSSES[loss].parameter_name]
    reject_flags(arguments, unused, f"does not apply to the {loss} loss")
    if arguments.scoring and (arguments.scoring in REGRESSOR_METRICS) != is_regression:
        raise ValueError(f"--scoring {arguments.scoring} does not apply to the {loss} loss.")
    if not any(_is_set(arguments, name) for name in ("search", "Cs", "find_parameters", "cv")):
        reject_flags(arguments, ["scoring"], "needs --search, --Cs, -C or -v")
    applies = {"epsilon": loss in EPSILON_LOSSES, "weight": not is_regression, "nu": False}
    for name in applies:
        if _is_set(arguments, name) and not applies[name]:
            console.warn(f"{get_flag(name)} is ignored: it does not apply to the {loss} loss.")


def _check_one_class_flags(arguments: Namespace, console: Console) -> None:
    reason = "does not apply to the one-class SVM"
    names = [name for name in _PENALIZED_FLAGS if name not in ("tol", "solver")]
    names += [*_LOSS_FLAGS, "class_weight", "multilabel", "no_intercept", "find_parameters"]
    reject_flags(arguments, [*names, "unpenalized_bias"], reason)
    if arguments.bias is not None and arguments.bias >= 0:
        raise ValueError(f"-B {reason}.")
    for name in ("C", "epsilon", "weight"):
        if _is_set(arguments, name):
            console.warn(f"{get_flag(name)} is ignored: it {reason}.")


def _resolve_intercept(arguments: Namespace) -> Parameters:
    if arguments.unpenalized_bias and arguments.bias != 1:
        raise ValueError("-R needs -B 1.")
    if arguments.liblinear_solver is None and arguments.bias is None:
        return {}
    fit_intercept = (arguments.bias or 0) > 0  # A feature of value 0 is no intercept either.
    is_penalized = fit_intercept and not arguments.unpenalized_bias
    return {
        "fit_intercept": fit_intercept,
        "intercept_scaling": arguments.bias if is_penalized else None,
    }


def _resolve_tol(arguments: Namespace) -> float | None:
    """-e bounds a relative gradient norm, and the gap is quadratic in that norm.

    The factor 100 leaves a margin for the conditioning of the problem.
    """
    tolerance: float | None = arguments.gradient_tolerance
    if tolerance is None:
        return None if arguments.tol is None else float(arguments.tol)
    return min(max(tolerance * tolerance / 100, _MIN_TOL), PenalizedOptions.tol)


def reject_flags(arguments: Namespace, names: Iterable[str], reason: str) -> None:
    for name in names:
        if _is_set(arguments, name):
            raise ValueError(f"{get_flag(name)} {reason}.")


def _is_set(arguments: Namespace, name: str) -> bool:
    value = getattr(arguments, name)
    return value is not None and value is not False


def get_flag(name: str) -> str:
    return _SHORT_FLAGS.get(name) or "--" + name.replace("_", "-")
