"""Validates the options that the paper's solvers share, and runs the core's solver."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from swiftmargin._core import base
from swiftmargin._core import sgd as core_sgd
from swiftmargin._sgd.finite_sum import FiniteSum
from swiftmargin._sgd.objective import Objective, as_coef
from swiftmargin._sgd.result import History, Result, Snapshot
from swiftmargin._training.progress import open_progress_bar
from swiftmargin._validation.parameters import (
    check_callback,
    check_number,
    create_stopping_criteria,
)

Problem = FiniteSum | Objective
Callback = Callable[[Snapshot], bool | None]


def check_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be a FiniteSum or an Objective, not {type(problem)}.")


def count_steps(name: str, passes: object, problem: Problem, options: core_sgd.SgdOptions) -> int:
    """Validate the parameter ``name``, a number of passes, and convert it to steps."""
    pass_count = check_number(name, passes, positive=True)
    return core_sgd.count_steps(pass_count, problem.n_samples, options.batch_size)


def run_solver(
    method: str,
    problem: Problem,
    objective: core_sgd.Objective,
    options: core_sgd.SgdOptions,
    coef_init: ArrayLike | None,
    tol: float,
    max_passes: float,
    max_seconds: float | None,
    measure_every: float,
    callback: Callback | None,
    verbose: bool,
) -> Result:
    initial_coef = np.zeros(problem.n_parameters)
    if coef_init is not None:
        initial_coef = as_coef(coef_init, problem.n_parameters, "coef_init")
    criteria = create_stopping_criteria(tol, max_passes, max_seconds)
    options.max_steps = count_steps("max_passes", max_passes, problem, options)
    options.steps_per_evaluation = count_steps("measure_every", measure_every, problem, options)
    options.loss_scale = problem._loss_scale
    check_callback(callback)
    solver = core_sgd.SgdSolver(objective, options, initial_coef)
    n_threads = problem.n_threads if isinstance(problem, FiniteSum) else 1

    with open_progress_bar(verbose, error_name="gradient", total_passes=max_passes) as show:

        def monitor(progress: base.Progress) -> bool:
            if show:
                show(progress, 0)
            if callback is None or not progress.is_exact or math.isinf(progress.objective):
                return False
            latest = solver.latest
            snapshot = Snapshot(
                latest.coef, progress.passes, progress.seconds, latest.loss, latest.gradient_norm
            )
            return bool(callback(snapshot))

        trace = base.run(solver, criteria, monitor if show or callback else None, n_threads)

    solution = solver.get_solution(trace.stop_reason)
    evaluations = [entry for entry in trace.history if entry.is_exact]
    passes = np.array([entry.passes for entry in evaluations])
    return Result(
        method=method,
        coef=solution.coef,
        loss=solution.loss,
        gradient_norm=solution.gradient_norm,
        stop_reason=trace.stop_reason.name,
        step=solver.step,
        rho=options.rho or None,
        mu=options.mu or None,
        batch_size=options.batch_size,
        sampling=options.sampling.name,
        n_restarts=solver.restart_count,
        history=History(
            passes=passes,
            steps=np.rint(passes * problem.n_samples / options.batch_size).astype(np.int64),
            seconds=np.array([entry.seconds for entry in evaluations]),
            loss=np.array([entry.objective for entry in evaluations]),
            gradient_norm=np.array(solver.gradient_norms),
        ),
    )
