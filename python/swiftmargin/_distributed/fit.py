"""Fits a penalized model on the blocks of a Dask array."""

import math
import time
from functools import partial
from typing import Any

import dask
import numpy as np

from swiftmargin._core import base
from swiftmargin._core import distributed as core_distributed
from swiftmargin._core import training as core_training
from swiftmargin._distributed.arrays import as_row_blocks, resolve_task_thread_count
from swiftmargin._distributed.block import Block, Bytes, Settings
from swiftmargin._distributed.cluster import Cluster, Future, get_client
from swiftmargin._distributed.coordinator import Coordinator, add_responses
from swiftmargin._distributed.loading import ClassEncoder, load_blocks
from swiftmargin._distributed.metric import MetricCache
from swiftmargin._model.absent_classes import exclude_absent_classes
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.diagnosis import diagnose_scaling
from swiftmargin._training.fit import create_zero_model
from swiftmargin._training.options import PenalizedOptions, check_cost
from swiftmargin._training.progress import create_monitor
from swiftmargin._training.results import PenalizedFit, summarize_fit
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import check_flag, create_stopping_criteria, resolve_seed
from swiftmargin._validation.targets import ClassWeight

_MAX_CONCURRENT_PROBLEMS = 16
_MAX_CONCURRENT_MESSAGE_SIZE = 2**25
# A request holds a model-sized vector, which would trigger Dask's large-graph warning.
_DASK_CONFIG = {"distributed.admin.large-graph-warning-threshold": "1 TB"}


def fit_blocks(
    X: Any,
    y: Any,
    sample_weight: Any,
    options: PenalizedOptions,
    *,
    encode_classes: ClassEncoder | None = None,
    class_weight: ClassWeight = None,
) -> PenalizedFit:
    """Like ``fit_penalized``, from unvalidated input. ``encode_classes`` is None for regression."""
    start_time, deadline = time.perf_counter(), Deadline(options.max_seconds)
    criteria = create_stopping_criteria(options.tol, options.max_passes, options.max_seconds)
    solver, C = options.resolve_solver(), check_cost("C", options.C)
    seed = resolve_seed(options.random_state)
    standardize = check_flag("standardize", options.standardize)
    X = as_row_blocks(X, "X")
    settings = Settings(
        *options.resolve_loss(is_regression=encode_classes is None),
        *options.resolve_intercept(),
        X.shape[1],
        resolve_task_thread_count(options.n_threads),
    )
    is_coupled = _check_vector_loss(options)
    cluster, targets, summary_weights = load_blocks(
        get_client(), X, y, sample_weight, settings, C, encode_classes, class_weight
    )
    model = create_zero_model(targets, settings.n_columns, options)
    column_weights = weights_future = np.empty(0)
    if standardize:
        weights_future = _submit_column_weights(cluster, settings.n_columns)
        cluster = Cluster(cluster.client, cluster.map(Block.with_column_weights, weights_future))
        column_weights = cluster.fetch(weights_future)

    metrics = MetricCache(cluster, settings, weights_future)
    message_size = core_distributed.get_max_message_size(settings.n_columns)
    concurrency = min(
        max(_MAX_CONCURRENT_MESSAGE_SIZE // message_size, 1), _MAX_CONCURRENT_PROBLEMS
    )
    is_coupled &= targets.n_problems > 1
    summaries: dict[int, core_training.SolverSummary] = {}
    round_counts = [0] * targets.n_problems
    durations: dict[int, float] = {}

    def fit_problem(problems: list[int], index: int, _thread_count: int) -> None:
        problem, problem_start = problems[index], time.perf_counter()
        coordinator = Coordinator(cluster, settings, metrics, problem, seed)
        solution = np.empty(settings.n_columns + 1)
        summary = core_distributed.fit_problem(
            coordinator,
            settings.create_loss(targets),
            column_weights,
            settings.create_intercept(),
            len(cluster.blocks),
            solver,
            criteria,
            math.ceil((len(problems) - index) / concurrency),
            lambda progress: monitor is not None and monitor(progress, [problem]),
            solution,
        )
        durations[problem] = time.perf_counter() - problem_start
        round_counts[problem] += coordinator.round_count
        if problem not in summaries or summary.relative_gap < summaries[problem].relative_gap:
            summaries[problem] = summary
            model.coef[problem], model.intercept[problem] = solution[:-1], solution[-1]

    def fit_each_problem() -> None:
        """Refit problems that timed out, while the unused time at least doubles their share."""
        problems = list(range(targets.n_problems))
        while problems:
            base.run_tasks(len(problems), partial(fit_problem, problems), concurrency)
            problems = [p for p in problems if summaries[p].stop_reason.name == "max_seconds"]
            wave_count = max(math.ceil(len(problems) / concurrency), 1)
            seconds = deadline.allocate_seconds(1 / wave_count) or 0
            problems = [problem for problem in problems if seconds > 2 * durations[problem]]

    def fit_all_classes() -> None:
        coordinator = Coordinator(cluster, settings, metrics, 0, seed)
        summaries[0] = core_distributed.fit_multiclass(
            coordinator,
            settings.create_loss(targets),
            column_weights,
            settings.create_intercept(),
            len(cluster.blocks),
            criteria,
            lambda progress: (
                monitor is not None and monitor(progress, [*range(targets.n_problems)])
            ),
            model.coef.T,
            model.intercept,
        )
        round_counts[0] = coordinator.round_count

    def find_largest_entry() -> tuple[int, int, float]:
        entries: list[tuple[int, int, float]]
        entries = cluster.client.gather(cluster.map(Block.find_largest_entry))
        return max(entries, key=lambda entry: abs(entry[2]))

    with create_monitor(options) as monitor, dask.config.set(_DASK_CONFIG):
        if is_coupled:
            fit_all_classes()
        else:
            fit_each_problem()
    exclude_absent_classes(model, targets, summary_weights)
    ordered = [summaries[problem] for problem in sorted(summaries)]
    result = summarize_fit(ordered, start_time, max(round_counts))
    largest_entry = diagnose_scaling(result, find_largest_entry)
    return PenalizedFit(model, result, largest_entry=largest_entry)


def _check_vector_loss(options: PenalizedOptions) -> bool:
    """Return whether the loss couples the classes. Only Newton's method on a smooth one can run."""
    info, problem = base.LOSSES[options.loss], "is not available for a Dask array"
    if info.target_kind != base.TargetKind.multiclass:
        return False
    if not info.is_smooth:
        advice = f"Use loss='multinomial' or loss={info.binary_name!r}."
        raise ParameterError(f"loss={options.loss!r}", problem, advice=advice)
    if options.solver == "dual":
        name = f"solver='dual' with loss={options.loss!r}"
        raise ParameterError(name, problem, advice="Use solver='auto'.")
    return True


def _submit_column_weights(cluster: Cluster, n_columns: int) -> Future:
    moments = cluster.map(Block.compute_column_moments)
    total = cluster.reduce(0, add_responses, moments, n_columns)
    return cluster.submit(0, _compute_standardization_weights, total)


def _compute_standardization_weights(moments: Bytes) -> Floats:
    return core_distributed.compute_standardization_weights(moments)
