"""Writes LIBLINEAR's model file."""

from typing import IO

import numpy as np

from swiftmargin._io.class_order import permute_classes, reverse_if_binary
from swiftmargin._io.liblinear_solvers import ONE_CLASS_LOSS, SOLVERS
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._model.linear_model import LinearModel

_WEIGHTS_PER_WRITE = 2**16


def check_writable(model: LinearModel, zero_based: bool | None) -> None:
    """Reject a model that the format cannot represent. Its weights are not inspected."""
    if model.calibration is not None:
        raise ValueError("LIBLINEAR's model file cannot store calibrated probabilities.")
    if model.link in ("log", "softmax"):
        raise ValueError(
            f"LIBLINEAR's model file cannot store the {model.link} link of this loss. Use "
            "swiftmargin's own format."
        )
    if model.task in ("label_sets", "numbers"):
        raise ValueError("LIBLINEAR's model file cannot store a multilabel or multi-output model.")
    if zero_based:
        raise ValueError(
            "LIBLINEAR's model file needs 1-based feature indices, but the data is 0-based. Use "
            "swiftmargin's own format, or add 1 to every index."
        )
    for label in [] if model.classes is None else model.classes.tolist():
        if type(label) not in (int, float) or label % 1 or not -(2**31) <= label < 2**31:
            raise ValueError(
                f"LIBLINEAR's model file stores labels as 32-bit integers; got {label!r}."
            )


def write_model(file: IO[bytes], saved: SavedModel, solver_number: int | None = None) -> None:
    """``solver_number`` defaults to the first of LIBLINEAR's solvers with the model's loss."""
    model = permute_classes(saved.model, saved.class_order)
    check_writable(model, saved.zero_based)
    model = model.to_dense()
    solver = SOLVERS[_select_solver(saved) if solver_number is None else solver_number]
    fit_intercept = saved.parameters.get("fit_intercept", True)
    is_one_class = solver.loss == ONE_CLASS_LOSS
    has_bias = (fit_intercept or model.intercept.any()) and not is_one_class
    bias = (saved.parameters.get("intercept_scaling") or 1) if has_bias else -1
    n_problems, n_features = model.coef.shape

    header = [f"solver_type {solver.name}"]
    if model.classes is None or is_one_class:
        header.append("nr_class 2")
    else:
        labels = " ".join(str(int(label)) for label in reverse_if_binary(model.classes))
        header += [f"nr_class {len(model.classes)}", f"label {labels}"]
    header += [f"nr_feature {n_features}", f"bias {bias:.17g}"]
    if is_one_class:
        header.append(f"rho {-model.intercept[0]:.17g}")
    file.write("\n".join([*header, "w", ""]).encode())
    step = max(_WEIGHTS_PER_WRITE // n_problems, 1)
    blocks = [model.coef.T[start : start + step] for start in range(0, n_features, step)]
    # For two classes, Crammer-Singer stores a column for each, and the score is their difference.
    has_two_columns = solver.name == "MCSVM_CS" and n_problems == 1 and not saved.has_single_class
    factors = np.array([0.5, -0.5] if has_two_columns else [1.0] * n_problems)
    line_format = b"%.17g " * len(factors) + b"\n"
    for block in [*blocks, model.intercept[None] / bias] if has_bias else blocks:
        file.write(line_format * len(block) % tuple((block * factors).ravel().tolist()))


def _select_solver(saved: SavedModel) -> int:
    """The file has no elastic net, so that gets the name of an L2 solver, which predicts alike."""
    is_l1 = saved.parameters.get("l1_ratio") == 1
    numbers: dict[str, int] = {}
    for number, solver in SOLVERS.items():
        if solver.loss not in numbers or (is_l1 and solver.l1_ratio == 1):
            numbers[solver.loss] = number
    loss = saved.parameters.get("loss", "")
    if saved.estimator_name == "LinearOneClassSVM":
        return numbers[ONE_CLASS_LOSS]
    if saved.model.classes is None:
        return numbers.get(loss, numbers["squared_epsilon_insensitive"])
    if saved.model.link == "logit":
        return numbers["logistic"]
    return numbers[loss if loss in ("hinge", "crammer_singer") else "squared_hinge"]
