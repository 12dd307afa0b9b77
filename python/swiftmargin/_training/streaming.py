"""Updates a penalized model with one batch. See docs/streaming.md."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import streaming as core_streaming
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._training.fit import convert_targets, create_zero_model, resolve_objective
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.precision import FrequentColumns, Precision
from swiftmargin._training.precision_estimate import refine_estimate, start_estimate
from swiftmargin._training.results import FitResult, summarize_fit
from swiftmargin._training.transaction import apply_update
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.errors import DataError, ParameterError
from swiftmargin._validation.parameters import (
    check_number,
    create_stopping_criteria,
    resolve_thread_count,
)
from swiftmargin._validation.targets import RealTargets, Targets


@dataclass(frozen=True)
class BatchUpdate:
    """A solved batch. Entering ``transaction`` writes it into ``model`` and ``precision``."""

    model: LinearModel
    precision: Precision
    result: FitResult
    initial_loss: float
    """The weighted sum of the batch's losses before the update, over all problems."""
    transaction: AbstractContextManager[None]


def check_forgetting_factor(factor: object) -> float:
    return check_number("forgetting_factor", factor, high=1, positive=True)


def find_unsupported_setting(parameters: dict[str, object]) -> str | None:
    """Return the first of an estimator's ``parameters`` that rules out streaming, if any."""
    loss, class_weight = parameters.get("loss"), parameters.get("class_weight")
    if isinstance(loss, str) and loss in base.LOSSES and not base.LOSSES[loss].is_smooth:
        return "loss"
    if isinstance(class_weight, str):
        return "class_weight"
    names = ("l1_ratio", "standardize", "probability", "prune_threshold")
    return next((name for name in names if parameters.get(name) not in (None, 0)), None)


def compute_batch_update(
    data: base.Dataset,
    targets: Targets,
    row_weights: Floats,
    options: PenalizedOptions,
    forgetting_factor: float,
    model: LinearModel | None,
    precision: Precision | None,
    fit_result: FitResult | None,
) -> BatchUpdate:
    """Solve a batch's subproblem without modifying an argument. The result shares their arrays.

    If ``precision`` is None, it is estimated from the ``fit_result`` of ``model``. Without either,
    the proximal term around ``model`` uses only the penalty's Hessian.
    """
    start_time = time.perf_counter()
    criteria = create_stopping_criteria(options.tol, options.max_passes, options.max_seconds)
    factor = check_forgetting_factor(forgetting_factor)
    n_threads = resolve_thread_count(options.n_threads)
    batch = _create_batch(data, targets, row_weights, options)
    is_continued = model is not None
    model = _prepare_model(model, targets, data.n_columns, options)
    if precision is None:
        precision = _create_precision(batch, model, options)
        has_free_intercept = options.resolve_intercept() == (True, 0.0)
        if is_continued and has_free_intercept:
            # Otherwise the intercept would fit this batch alone, even if that is one row.
            precision.add_to_intercepts(targets.n_problems, 1.0)
        elif has_free_intercept and isinstance(targets, RealTargets) and model.link == "identity":
            # The intercept is tied to its last value, and 0 would bias targets with a large mean.
            model.intercept[:] = np.median(targets.values[:, row_weights > 0], axis=1)
        if fit_result is not None and fit_result.scope != "last_batch":
            precision = start_estimate(precision, fit_result.objective)
    for name, value in precision.settings.items():
        if getattr(options, name) != value:
            problem = f"cannot change from {value!r} between calls of partial_fit"
            raise ParameterError(name, problem)
    if factor < 1 and precision.is_diagonal and not precision.log_discounts.size:
        precision = replace(precision, log_discounts=np.zeros(data.n_columns + 1))
    if precision.loss_sums is not None:
        state = _create_state(model, precision)
        losses = core_streaming.compute_curvature_update(batch, state, n_threads).initial_losses
        add_batch_hessian = partial(_add_hessian, batch, model, n_threads=n_threads)
        precision = refine_estimate(precision, np.array(losses), factor, add_batch_hessian)
    state = _create_state(model, precision)
    update = core_streaming.compute_update(batch, state, factor, criteria, n_threads)
    return BatchUpdate(
        model,
        _store_frequent_columns(precision, update),
        replace(summarize_fit(update.summaries, start_time), scope="last_batch"),
        sum(update.initial_losses) / options.C,
        apply_update(core_streaming.swap_update, update, state),
    )


def compute_fit_precision(
    data: base.Dataset,
    targets: Targets,
    row_weights: Floats,
    options: PenalizedOptions,
    model: LinearModel,
) -> Precision:
    """Return the precision of a ``model`` that was fitted on these rows."""
    batch = _create_batch(data, targets, row_weights, options)
    precision = _create_precision(batch, model, options)
    return _add_hessian(batch, model, precision, resolve_thread_count(options.n_threads))


def _add_hessian(
    batch: core_streaming.Batch, model: LinearModel, precision: Precision, n_threads: int
) -> Precision:
    """Add the batch's Hessian at ``model`` to the arrays of ``precision``, in place."""
    state = _create_state(model, precision)
    update = core_streaming.compute_curvature_update(batch, state, n_threads)
    core_streaming.swap_update(update, state)
    return _store_frequent_columns(precision, update)


def _store_frequent_columns(precision: Precision, update: core_streaming.Update) -> Precision:
    if not precision.is_diagonal:
        return precision
    return replace(precision, frequent=FrequentColumns(*update.frequent.to_arrays()))


def _create_batch(
    data: base.Dataset, targets: Targets, row_weights: Floats, options: PenalizedOptions
) -> core_streaming.Batch:
    objective = resolve_objective(targets, row_weights, options)
    return core_streaming.Batch(data, convert_targets(targets), *objective)


def _prepare_model(
    model: LinearModel | None, targets: Targets, n_features: int, options: PenalizedOptions
) -> LinearModel:
    """Return a model that the core can update. Arrays are copied only if it cannot write them."""
    if model is None:
        return create_zero_model(targets, n_features, options)
    if len(model.intercept) != targets.n_problems:
        problem = f"has {targets.n_problems} column(s), but the model has {len(model.intercept)}"
        raise DataError("y", problem)
    expected = (targets.n_problems, n_features)
    if model.coef.shape != expected:
        raise ValueError(f"coef_ has shape {model.coef.shape}; expected {expected}.")
    return replace(
        model,
        coef=np.require(model.to_dense().coef, np.float64, ["F", "W", "A"]),
        intercept=np.array(model.intercept, np.float64),
        link=create_zero_model(targets, 0, options).link,
        calibration=None,
    )


def _create_precision(
    batch: core_streaming.Batch, model: LinearModel, options: PenalizedOptions
) -> Precision:
    n_problems, n_features = model.coef.shape
    precision = Precision.zeros((n_problems, n_features), options, is_joint=model.link == "softmax")
    if not precision.is_diagonal:
        n_threads = resolve_thread_count(options.n_threads)
        precision.shift[:] = core_streaming.compute_shift(batch, n_threads)
    return precision


def _create_state(model: LinearModel, precision: Precision) -> core_streaming.State:
    precision.check_shape(*model.coef.shape, is_joint=model.link == "softmax")
    arrays = precision.curvature, precision.log_discounts, precision.shift
    frequent = precision.frequent and core_streaming.FrequentColumns(*precision.frequent)
    return core_streaming.State(model.coef.T, model.intercept, *arrays, frequent)
