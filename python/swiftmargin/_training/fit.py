"""Fits a penalized model in this process."""

import time
from dataclasses import replace
from typing import cast

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import training as core_training
from swiftmargin._model.linear_model import LinearModel, Link
from swiftmargin._training.diagnosis import diagnose_scaling
from swiftmargin._training.options import PenalizedOptions, check_cost, check_largest_cost
from swiftmargin._training.progress import create_monitor
from swiftmargin._training.results import PenalizedFit, summarize_fit
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import (
    check_flag,
    create_stopping_criteria,
    resolve_seed,
    resolve_thread_count,
)
from swiftmargin._validation.targets import RealTargets, Targets, check_target_domain

_BINARY_COST_FACTORS = {"crammer_singer": 2.0}
"""Two classes have the weights -w / 2 and w / 2, whose penalty is half that of w."""


def fit_penalized(
    data: base.Dataset,
    targets: Targets,
    row_weights: Floats,
    options: PenalizedOptions,
    *,
    positive_factors: Floats | None = None,
    start: PenalizedFit | None = None,
    same_rows: bool = False,
    keep_duals: bool = False,
) -> PenalizedFit:
    """Minimize the penalty plus ``C * sum(row_weights * loss)`` for each problem of ``targets``.

    Rows of weight 0 are never read, so folds can share ``data``. ``positive_factors`` multiplies
    the weights of each problem's positive rows alone, as LIBLINEAR's ``-w`` does.

    ``start`` is a warm start. It is not modified, and is ignored if its shape differs. The dual
    solver first checks that ``start.duals`` reproduce the coefficients of ``start.model``;
    ``same_rows=True`` skips that check, and asserts that ``start`` was fitted on the same rows,
    with the same weights and penalty. The fit then takes over ``start.path_cache``.
    """
    start_time = time.perf_counter()
    criteria = create_stopping_criteria(options.tol, options.max_passes, options.max_seconds)
    solver, n_threads = options.resolve_solver(), resolve_thread_count(options.n_threads)
    problems = _create_problem_set(data, targets, row_weights, options, positive_factors, n_threads)
    model = create_zero_model(targets, data.n_columns, options)
    # A problem that exhausts its share of max_seconds resumes from its duals if time is left.
    may_resume = options.max_seconds is not None and targets.n_problems > 1
    duals = np.zeros((targets.n_problems, data.n_rows if keep_duals or may_resume else 0))
    start_kind = core_training.StartKind.cold
    if start is not None and start.model.coef.shape == model.coef.shape:
        model.coef[:], model.intercept[:] = start.model.to_dense().coef, start.model.intercept
        start_kind = core_training.StartKind.warm
        if start.duals is not None and start.duals.shape == (targets.n_problems, data.n_rows):
            duals = start.duals * (row_weights > 0)
            start_kind = core_training.StartKind.same_rows if same_rows else start_kind

    path_cache = None
    if same_rows:
        path_cache = (start and start.path_cache) or core_training.PathCache()
    seed = resolve_seed(options.random_state)
    with create_monitor(options) as monitor:
        solutions = model.coef.T, model.intercept, duals
        summaries = core_training.fit_problems(
            problems, *solutions, start_kind, solver, seed, criteria, monitor, n_threads, path_cache
        )
    result = summarize_fit(summaries, start_time)
    largest_entry = diagnose_scaling(result, data.find_largest_entry)
    return PenalizedFit(model, result, duals if keep_duals else None, largest_entry, path_cache)


def compute_critical_cost(
    data: base.Dataset,
    targets: Targets,
    row_weights: Floats,
    options: PenalizedOptions,
    positive_factors: Floats | None = None,
) -> float:
    """Return the largest C at which an L1 term keeps every weight at 0, which may be infinite."""
    options, n_threads = replace(options, C=1.0), resolve_thread_count(options.n_threads)
    problems = _create_problem_set(data, targets, row_weights, options, positive_factors, n_threads)
    return core_training.compute_critical_cost_factor(problems, n_threads)


def create_zero_model(targets: Targets, n_features: int, options: PenalizedOptions) -> LinearModel:
    model = LinearModel.zeros(targets, n_features)
    model.link = cast(Link, base.LOSSES[select_loss(options.loss, targets)].link.name)
    return model


def select_loss(name: str, targets: Targets) -> str:
    """Return the loss to minimize. With two classes, a scalar loss replaces a vector loss."""
    info = base.LOSSES[name]
    if info.target_kind != base.TargetKind.multiclass:
        return name
    if targets.codes is None:
        problem = "needs one label per row, but y is multilabel"
        raise ParameterError(f"loss={name!r}", problem, advice=f"Use loss={info.binary_name!r}.")
    return info.binary_name if targets.n_problems == 1 else name


def convert_targets(
    targets: Targets, positive_factors: Floats | None = None
) -> core_training.Targets:
    if isinstance(targets, RealTargets):
        return core_training.Targets.from_values(targets.values)
    factors = np.ones(targets.n_problems) if positive_factors is None else positive_factors
    return core_training.Targets.from_positive_rows(
        targets.positive_offsets, targets.positive_rows, factors
    )


def resolve_objective(
    targets: Targets, row_weights: Floats, options: PenalizedOptions
) -> tuple[Floats, base.Loss, core_training.Intercept]:
    """Validate ``options`` against the targets. Return the row costs, loss and intercept."""
    costs = check_cost("C", options.C) * row_weights
    check_largest_cost(costs.max())
    name, parameter = options.resolve_loss(is_regression=isinstance(targets, RealTargets))
    check_target_domain(targets, name)
    loss = base.Loss(select_loss(name, targets), parameter)
    return costs, loss, core_training.Intercept(*options.resolve_intercept())


def _create_problem_set(
    data: base.Dataset,
    targets: Targets,
    row_weights: Floats,
    options: PenalizedOptions,
    positive_factors: Floats | None,
    n_threads: int,
) -> core_training.ProblemSet:
    costs, loss, intercept = resolve_objective(targets, row_weights, options)
    if targets.n_problems == 1:
        costs *= _BINARY_COST_FACTORS.get(options.loss, 1.0)
    l1_ratio, column_weights = options.resolve_l1_ratio(), np.empty(0)
    if check_flag("standardize", options.standardize):
        column_weights = core_training.compute_standardization_weights(
            data, costs.nonzero()[0], row_weights, n_threads
        )
    core_targets = convert_targets(targets, positive_factors)
    return core_training.ProblemSet(
        data, core_targets, costs, loss, column_weights, intercept, n_threads, l1_ratio
    )
