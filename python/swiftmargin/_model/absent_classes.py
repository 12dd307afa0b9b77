"""Keeps a class without training weight in the model, but never predicts it."""

from dataclasses import replace

import numpy as np

from swiftmargin._model.linear_model import LinearModel
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.targets import Targets

ABSENT_CLASS_SCORE = -100.0
"""For the hinge, -1 would be optimal too, but would win where every other class scores below -1."""


def exclude_absent_classes(model: LinearModel, targets: Targets, weights: Floats) -> bool:
    """Give each class of total weight 0 a constant, losing score. Return whether there is one.

    This sets an intercept even if the fit had none. It cannot increase the loss, since no row has
    that class, nor the penalty on the coefficients.
    """
    if targets.codes is None:
        return False
    is_absent = np.bincount(targets.codes, weights, max(targets.n_problems, 2)) == 0
    if not is_absent.any():
        return False
    sign = 1.0
    if targets.n_problems == 1:  # The only score is that of the second class.
        sign, is_absent = (1.0 if is_absent[1] else -1.0), np.array([True])
    losing_scores = sign * np.minimum(sign * model.intercept, ABSENT_CLASS_SCORE)
    model.intercept[is_absent] = losing_scores[is_absent]
    if model.is_sparse:
        model.coef.data[is_absent[model.coef.indices]] = 0
        model.coef.eliminate_zeros()
    else:
        model.coef[is_absent] = 0
    return True


def reset_absent_classes(model: LinearModel) -> LinearModel:
    """Zero the intercepts that ``exclude_absent_classes`` set, so that a stream can learn them."""
    if model.task != "classes":
        return model
    intercept = model.intercept.copy()
    for problem in np.flatnonzero(abs(intercept) >= -ABSENT_CLASS_SCORE):
        if abs(model.coef[[problem]]).max() == 0:
            intercept[problem] = 0
    return replace(model, intercept=intercept)
