"""Warm-started fits along a sequence of increasing C."""

from collections import deque
from dataclasses import replace

import numpy as np

from swiftmargin._model.absent_classes import exclude_absent_classes
from swiftmargin._model_selection.merging import adapt_callback
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.batches import fit_in_batches
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import PenalizedFit
from swiftmargin._validation.arrays import Floats

_MAX_EXTRAPOLATION_PASSES = 8
"""A problem that takes more is ill-conditioned. There, clipping extrapolated duals to their bounds
perturbs the weights so much that it can double the passes of the next fit."""


def fit_training_set(
    training: TrainingSet,
    options: PenalizedOptions,
    *,
    start: PenalizedFit | None = None,
    same_rows: bool = False,
    keep_duals: bool = False,
) -> PenalizedFit:
    """Fit with the class weights applied, so that a class of weight 0 is never predicted."""
    targets, weights = training.targets, training.compute_weights()
    cost_factors, positive_factors = training.compute_problem_factors()
    fit = fit_in_batches(
        training.data,
        targets,
        weights,
        adapt_callback(training, options),
        cost_factors=cost_factors,
        positive_factors=positive_factors,
        start=start,
        same_rows=same_rows,
        keep_duals=keep_duals,
    )
    has_free_intercept = options.fit_intercept and options.intercept_scaling is None
    if targets.n_problems == 1:
        if has_free_intercept:  # The optimum already predicts the other class on every row.
            return fit
        weights = training.row_weights  # As in LIBLINEAR, one class weight of 0 is a valid problem.
    if exclude_absent_classes(fit.model, targets, weights) and not has_free_intercept:
        return replace(fit, duals=None)  # They no longer reproduce the coefficients.
    return fit


class RegularizationPath:
    """Fits one training set repeatedly, warm-starting each fit from the previous solutions."""

    def __init__(self, training: TrainingSet) -> None:
        self._training = training
        self._last_fit: PenalizedFit | None = None
        self._previous_duals: deque[tuple[float, Floats]] = deque(maxlen=2)

    def fit_next(self, options: PenalizedOptions) -> PenalizedFit:
        """Fit at ``options.C``, which must be at least the previous call's."""
        start = self._last_fit
        if start is not None and len(self._previous_duals) == 2:
            start = replace(start, duals=self._extrapolate_duals(options.C))
        self._last_fit = fit_training_set(
            self._training, options, start=start, same_rows=True, keep_duals=True
        )
        if self._last_fit.result.passes > _MAX_EXTRAPOLATION_PASSES:
            self._previous_duals.clear()
        elif self._last_fit.duals is not None:
            self._previous_duals.append((options.C, self._last_fit.duals))
        return self._last_fit

    def _extrapolate_duals(self, C: float) -> Floats:
        """Extrapolate linearly in log C, by at most the last step."""
        (older_C, older_duals), (last_C, last_duals) = self._previous_duals
        last_step, step = np.log(last_C / older_C), np.log(C / last_C)
        ratio = 1.0 if step >= last_step else float(step / last_step)
        return last_duals + ratio * (last_duals - older_duals)
