"""Estimates the precision of a fit that did not store it, from the batches that follow.

The fit's Hessian is taken to be that of those batches, times the ratio r of its objective to their
loss. So the curvature is (1 + r) times their Hessian. A batch is included before its own update,
which constrains every direction in which it can move the model, even if it has one row.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from swiftmargin._training.precision import Precision
from swiftmargin._validation.arrays import Floats

_MIN_RATIO, _MAX_RATIO = 1e-12, 1e12
_MAX_BATCH_LOSS_FACTOR = 100
"""A batch whose loss exceeds the fit's objective by this factor ends the estimate unchanged. Either
the fit is negligible, or the batch has an outlier whose Hessian at the old model may overflow."""


def start_estimate(precision: Precision, fit_objectives: Floats) -> Precision:
    return replace(precision, loss_sums=np.stack([fit_objectives, np.zeros_like(fit_objectives)]))


def refine_estimate(
    precision: Precision,
    batch_losses: Floats,
    forgetting_factor: float,
    add_batch_hessian: Callable[[Precision], Precision],
) -> Precision:
    """Return the precision for the batch's update, without modifying ``precision``."""
    assert precision.loss_sums is not None
    fit_objectives, stream_losses = precision.loss_sums
    if batch_losses.sum() > _MAX_BATCH_LOSS_FACTOR * fit_objectives.sum():
        return replace(precision, loss_sums=None)
    if len(fit_objectives) != len(batch_losses):  # The loss changed to or from the multinomial.
        fit_objectives = np.full_like(batch_losses, fit_objectives.sum() / len(batch_losses))
        stream_losses = np.zeros_like(batch_losses)
    old_ratios = _compute_ratios(fit_objectives, stream_losses)
    stream_losses = forgetting_factor * stream_losses + batch_losses
    ratios = _compute_ratios(fit_objectives, stream_losses)
    scales = (1 + forgetting_factor * ratios) / (1 + old_ratios)

    # scales * curvature + ratios * Hessian. The core adds a Hessian only with a factor of 1.
    shape = (-1,) if precision.is_diagonal else (-1, 1, 1)
    curvature = (scales / ratios).reshape(shape) * precision.curvature
    discounts = precision.log_discounts.copy()
    precision = add_batch_hessian(replace(precision, curvature=curvature, log_discounts=discounts))
    curvature *= ratios.reshape(shape)

    loss_sums = np.stack([forgetting_factor * fit_objectives, stream_losses])
    is_final = loss_sums[1].sum() >= loss_sums[0].sum()
    return replace(precision, loss_sums=None if is_final else loss_sums)


def _compute_ratios(fit_objectives: Floats, stream_losses: Floats) -> Floats:
    """A loss that is negligible against the objective gives no estimate, and the minimum ratio."""
    ratios = np.zeros_like(stream_losses)
    is_known = stream_losses > fit_objectives / _MAX_RATIO
    np.divide(fit_objectives, stream_losses, out=ratios, where=is_known)
    return np.maximum(ratios, _MIN_RATIO)
