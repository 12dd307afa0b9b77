"""Fits one-vs-rest problems in batches, for pruning after each batch or for per-problem costs."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
lazy from tqdm import tqdm

from swiftmargin._core import base
from swiftmargin._model.coefficients import check_threshold
from swiftmargin._model.linear_model import LinearModel, check_model_size
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.fit import fit_penalized, select_loss
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitProgress, PenalizedFit
from swiftmargin._validation.arrays import Floats, Integers
from swiftmargin._validation.parameters import (
    check_callback,
    resolve_seed,
    resolve_thread_count,
)
from swiftmargin._validation.targets import RealTargets, Targets, check_target_domain

BATCH_BYTES = 32 * 2**20
"""The size of a batch's dense weights, unless one group of fused problems exceeds it."""
_FUSED_PROBLEM_COUNT = 16
_MAX_BATCH_SIZE = 1024


def fit_in_batches(
    data: base.Dataset,
    targets: Targets,
    row_weights: Floats,
    options: PenalizedOptions,
    *,
    cost_factors: Floats | None = None,
    positive_factors: Floats | None = None,
    start: PenalizedFit | None = None,
    same_rows: bool = False,
    keep_duals: bool = False,
) -> PenalizedFit:
    """Extend ``fit_penalized`` with ``options.prune_threshold`` and a factor on each problem's C.

    Each thread holds the dense weights of one batch, so memory scales with the pruned model.
    """
    start_time, deadline = time.perf_counter(), Deadline(options.max_seconds)
    threshold = check_threshold("prune_threshold", options.prune_threshold)
    if start is not None and start.model.coef.shape != (targets.n_problems, data.n_columns):
        start = None

    def fit_batch(problems: Integers | None, batch_options: PenalizedOptions) -> PenalizedFit:
        selection = slice(None) if problems is None else problems
        fit = fit_penalized(
            data,
            targets if problems is None else targets.select_problems(problems),
            row_weights if cost_factors is None else cost_factors[selection][0] * row_weights,
            batch_options,
            positive_factors=None if positive_factors is None else positive_factors[selection],
            start=start if start is None or problems is None else start.select_problems(problems),
            same_rows=same_rows,
            keep_duals=keep_duals,
        )
        if threshold == 0:
            return fit
        result = replace(fit.result, prune_threshold=threshold)
        return replace(fit, model=fit.model.to_sparse(threshold), result=result)

    if threshold == 0 and cost_factors is None:
        return fit_batch(None, options)
    loss, _ = options.resolve_loss(is_regression=isinstance(targets, RealTargets))
    check_target_domain(targets, loss)  # A batch would report its own column indices.
    if threshold == 0:
        check_model_size(targets.n_problems, data.n_columns)
    n_threads = resolve_thread_count(options.n_threads)
    sources = _find_first_duplicates(targets, positive_factors)
    distinct = np.unique(sources)
    if not isinstance(targets, RealTargets):  # Labels of a similar frequency need the same solver.
        distinct = distinct[np.argsort(-np.diff(targets.positive_offsets)[distinct], kind="stable")]
    batches = _split_problems(distinct, data.n_columns, n_threads, cost_factors)
    is_coupled = base.LOSSES[select_loss(loss, targets)].target_kind == base.TargetKind.multiclass
    if is_coupled or len(batches[0]) == targets.n_problems:
        return fit_batch(None, options)
    fits = _run_batches(fit_batch, batches, options, deadline, start_time)
    return _combine_fits(fits, batches, sources, targets, start_time)


def _find_first_duplicates(targets: Targets, positive_factors: Floats | None) -> Integers:
    """Map each problem to the first identical one. Rare labels often have equal positive rows."""
    if isinstance(targets, RealTargets):
        return np.arange(targets.n_problems)
    first_problems: dict[tuple[bytes, float], int] = {}
    factors = [1.0] * targets.n_problems if positive_factors is None else positive_factors.tolist()
    return np.array(
        [
            first_problems.setdefault(
                (targets.get_positive_rows(problem).tobytes(), factor), problem
            )
            for problem, factor in enumerate(factors)
        ]
    )


def _split_problems(
    problems: Integers, n_columns: int, n_threads: int, cost_factors: Floats | None
) -> list[Integers]:
    """Return each batch's problems, in their given order. A batch has one cost factor."""
    group_count = max(BATCH_BYTES // (8 * n_columns * _FUSED_PROBLEM_COUNT), 1)
    size = min(group_count * _FUSED_PROBLEM_COUNT, _MAX_BATCH_SIZE)
    factors = np.ones(len(problems)) if cost_factors is None else cost_factors[problems]
    order = np.argsort(factors, kind="stable")
    groups = np.split(problems[order], np.flatnonzero(np.diff(factors[order])) + 1)
    # A small group is not split, since the core balances it among the threads.
    batch_sizes = [size if len(group) > size * n_threads else len(group) for group in groups]
    return [
        group[begin : begin + batch_size]
        for group, batch_size in zip(groups, batch_sizes, strict=True)
        for begin in range(0, len(group), batch_size)
    ]


def _run_batches(
    fit_batch: Callable[[Integers, PenalizedOptions], PenalizedFit],
    batches: list[Integers],
    options: PenalizedOptions,
    deadline: Deadline,
    start_time: float,
) -> list[PenalizedFit]:
    """Share the threads, the time limit, the callback and the progress bar among the batches."""
    n_threads, callback = resolve_thread_count(options.n_threads), check_callback(options.callback)
    seed = resolve_seed(options.random_state)
    fits: dict[int, PenalizedFit] = {}
    pending_count = sum(map(len, batches))
    lock, is_stopped = threading.Lock(), False

    def run_batch(index: int, task_threads: int) -> None:
        nonlocal pending_count
        problems = batches[index]

        def report_progress(progress: FitProgress) -> bool:
            nonlocal is_stopped
            indices = tuple(problems[list(progress.problems)].tolist())
            report = replace(progress, problems=indices, seconds=time.perf_counter() - start_time)
            with lock:
                is_stopped = is_stopped or bool(callback and callback(report))
                return is_stopped

        with lock:
            time_fraction = len(problems) * n_threads / task_threads / pending_count
            pending_count -= len(problems)
        batch_options = replace(
            options,
            n_threads=task_threads,
            random_state=seed,
            verbose=False,
            max_seconds=deadline.allocate_seconds(time_fraction),
            callback=None if callback is None else report_progress,
        )
        fit = fit_batch(problems, batch_options)
        if fit.model.is_sparse:  # CSC would hold an offset for each column of each batch.
            fit.model.coef = fit.model.coef.tocsr()
        with lock:
            fits[index] = fit
            progress_bar.update(len(problems))

    with tqdm(total=pending_count, unit=" problems", disable=not options.verbose) as progress_bar:
        base.run_tasks(len(batches), run_batch, n_threads)
    return [fits[index] for index in range(len(batches))]


def _combine_fits(
    fits: list[PenalizedFit],
    batches: list[Integers],
    sources: Integers,
    targets: Targets,
    start_time: float,
) -> PenalizedFit:
    """Give each problem the solution of its entry in ``sources``."""
    fitted, positions = np.concatenate(batches), np.empty_like(sources)
    positions[fitted] = np.arange(len(fitted))
    order = positions[sources]

    def combine_arrays(get_values: Callable[[PenalizedFit], Any]) -> Any:
        return np.concatenate([get_values(fit) for fit in fits])[order]

    worst = max(fits, key=lambda fit: fit.result.gap.max())
    result = replace(
        worst.result,
        objective=combine_arrays(lambda fit: fit.result.objective),
        gap=combine_arrays(lambda fit: fit.result.gap),
        solver=tuple(combine_arrays(lambda fit: fit.result.solver).tolist()),
        passes=max(fit.result.passes for fit in fits),
        seconds=time.perf_counter() - start_time,
    )
    if worst.model.is_sparse:
        coef = sparse.vstack([fit.model.coef for fit in fits], format="csr")[order].tocsc()
    else:
        coef = LinearModel.zeros(targets, worst.model.coef.shape[1]).coef
        for fit, problems in zip(fits, batches, strict=True):
            coef[problems] = fit.model.coef
        for problem in np.flatnonzero(sources != np.arange(len(sources))):
            coef[problem] = coef[sources[problem]]
    model = replace(
        LinearModel.zeros(targets, 0),
        coef=coef,
        intercept=combine_arrays(lambda fit: fit.model.intercept),
        link=worst.model.link,
    )
    duals = None if worst.duals is None else combine_arrays(lambda fit: fit.duals)
    return replace(worst, model=model, result=result, duals=duals, path_cache=None)
