"""Converts between sorted classes and LIBLINEAR's order of first occurrence.

A LinearModel resolves ties in favor of its first class. LIBLINEAR does too, except with two
classes, where a score of 0 selects its second label. So the order of a LinearModel that predicts
as LIBLINEAR does is LIBLINEAR's list of labels, reversed if there are two.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swiftmargin._model.linear_model import LinearModel
from swiftmargin._validation.arrays import Integers


def reverse_if_binary(values: NDArray[Any]) -> NDArray[Any]:
    """Convert LIBLINEAR's list of labels to the order of a LinearModel, or the reverse."""
    return values[::-1] if len(values) == 2 else values


def compute_liblinear_order(classes: NDArray[Any], codes: Integers) -> Integers:
    """Return the order of ``classes`` in the model that LIBLINEAR trains on ``classes[codes]``."""
    if classes.tolist() == [-1, 1]:  # LIBLINEAR always lists these two as "1 -1".
        return np.arange(2)
    return reverse_if_binary(np.argsort(np.unique(codes, return_index=True)[1]))


def permute_classes(model: LinearModel, order: Integers | None) -> LinearModel:
    """Return the model whose classes are ``model.classes[order]``. This affects only ties."""
    if order is None or model.classes is None or (np.diff(order) > 0).all():
        return model
    calibration, coef = model.calibration, model.coef
    if len(order) == 2:
        # Subtraction from 0.0 avoids negative zeros.
        coef, intercept = -coef if model.is_sparse else 0.0 - coef, 0.0 - model.intercept
        calibration = None if calibration is None else calibration * [1, -1]
    else:
        coef = coef[order] if model.is_sparse else np.asfortranarray(coef[order])
        intercept = model.intercept[order]
        calibration = None if calibration is None else calibration[order]
    return replace(
        model, coef=coef, intercept=intercept, classes=model.classes[order], calibration=calibration
    )


def apply_tie_order(model: LinearModel, order: Integers | None) -> LinearModel:
    """Make class ``order[0]`` win ties, and keep the classes sorted as scikit-learn requires.

    Ties occur in rows whose scores are all 0, so a tiny intercept is sufficient.
    """
    if order is None or order[0] == 0:
        return model
    intercept = model.intercept.copy()
    intercept[0 if len(order) == 2 else order[0]] += np.finfo(np.float64).tiny
    return replace(model, intercept=intercept)
