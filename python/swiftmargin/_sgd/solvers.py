"""The paper's solvers. Each translates its arguments into options of the core's SGD solver."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from swiftmargin._core import sgd as core_sgd
from swiftmargin._sgd.finite_sum import FiniteSum
from swiftmargin._sgd.result import Result
from swiftmargin._sgd.runner import Callback, Problem, check_problem, count_steps, run_solver
from swiftmargin._validation.parameters import (
    Seed,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    resolve_seed,
)

Step = float | Literal["auto", "line_search"]
Sampling = Literal["auto", "replacement", "shuffle", "cyclic"]
Restart = float | Literal["adaptive"] | None


def sgd(
    problem: Problem,
    *,
    step: Step = "auto",
    average: bool = False,
    batch_size: int = 1,
    sampling: Sampling = "auto",
    coef_init: ArrayLike | None = None,
    tol: float = 1e-4,
    max_passes: float = 1000,
    max_seconds: float | None = None,
    measure_every: float = 1,
    random_state: Seed = 0,
    callback: Callback | None = None,
    verbose: bool = False,
    problem_options: Mapping[str, Any] | None = None,
) -> Result:
    """Minimize ``problem`` by stochastic gradient descent, w <- w - step * g(w).

    On a `FiniteSum` a step costs O(nonzeros of its rows), with any options.

    Parameters
    ----------
    problem : FiniteSum or Objective
    step : float, "auto" or "line_search", default="auto"
        A number is the paper's constant step; `swiftmargin.bounds` gives those of Theorems 3 to 6.
        ``"line_search"`` is Appendix C's: it starts at 1 and only ever halves.
        ``"auto"`` is a heuristic: it centers and rescales the columns of a `FiniteSum` implicitly,
        takes the step from the row norms, and restarts from the best iterate with a smaller step
        whenever the loss stalls.
    average : bool, default=False
        Evaluate and return the mean of the iterates, as in Theorem 6.
    batch_size : int, default=1
        The number of rows whose gradients a step averages. Large batches use the problem's threads.
    sampling : {"auto", "replacement", "shuffle", "cyclic"}, default="auto"
        ``"auto"`` shuffles for ``step="auto"``, and otherwise draws with replacement, as the
        theorems assume. ``"cyclic"`` takes the rows in order.
    coef_init : array of shape (n_parameters,), optional
        The starting point, by default zero.
    tol : float, default=1e-4
        Stop when the gradient norm is this fraction of its initial value, from which rows with
        over 100 times the median norm are excluded. With ``step="auto"``, the preconditioned
        gradient must pass the same test.
    max_passes : float, default=1000
        A pass visits ``problem.n_samples`` rows. Fractions are allowed.
    max_seconds : float, optional
        Checked after each pass.
    measure_every : float, default=1
        The number of passes between evaluations of the full loss and gradient, each of which costs
        up to a pass. The history, ``tol``, the callback and the safeguard use these evaluations.
    random_state : int, Generator, RandomState or None, default=0
    callback : callable, optional
        Called at each evaluation with an object that has ``coef``, ``passes``, ``seconds``,
        ``loss`` and ``gradient_norm``. It may return True to stop the run.
    verbose : bool, default=False
        Show a progress bar.
    problem_options : dict, optional
        The ``loss`` and ``fit_intercept`` for which the other arguments were chosen. A `FiniteSum`
        with other values raises ValueError. `GrowthReport.settings` includes this argument.

    Returns
    -------
    Result
    """
    check_problem(problem)
    _check_problem_options(problem, problem_options)
    objective, options = _configure_steps(problem, step, batch_size, sampling, random_state)
    options.average = check_flag("average", average)
    run_options = coef_init, tol, max_passes, max_seconds, measure_every, callback, verbose
    return run_solver("sgd", problem, objective, options, *run_options)


def accelerated_sgd(
    problem: Problem,
    *,
    step: Step = "auto",
    rho: float | Literal["auto"] = "auto",
    mu: float | None = None,
    restart: Restart = None,
    batch_size: int = 1,
    sampling: Sampling = "auto",
    coef_init: ArrayLike | None = None,
    tol: float = 1e-4,
    max_passes: float = 1000,
    max_seconds: float | None = None,
    measure_every: float = 1,
    random_state: Seed = 0,
    callback: Callback | None = None,
    verbose: bool = False,
    problem_options: Mapping[str, Any] | None = None,
) -> Result:
    """Minimize ``problem`` by SGD with Nesterov's momentum, the paper's equations 3 to 5.

    Numbers for ``step`` and ``rho`` run exactly the paper's method. Its theorems take
    ``step = 1 / (rho * L)``.

    Parameters
    ----------
    problem : FiniteSum or Objective
    step : float, "auto" or "line_search", default="auto"
        As for `sgd`.
    rho : float or "auto", default="auto"
        The strong growth constant of one row's gradient. A batch of b rows uses
        ``1 + (rho - 1) / b``. ``"auto"`` is the number of samples, which is a heuristic.
    mu : float, optional
        The strong convexity constant, for Theorem 1's schedule. Without it the schedule is Theorem
        2's. It refers to the columns as given, so ``step="auto"`` then does not precondition.
    restart : float or "adaptive", optional
        Reset the momentum at this interval in passes, or whenever the evaluated loss increases.
    batch_size, sampling, coef_init, tol, max_passes, max_seconds, measure_every
        As for `sgd`.
    random_state, callback, verbose, problem_options
        As for `sgd`.

    Returns
    -------
    Result
    """
    check_problem(problem)
    _check_problem_options(problem, problem_options)
    objective, options = _configure_steps(problem, step, batch_size, sampling, random_state, mu=mu)
    if isinstance(rho, str):
        check_choice("rho", rho, ["auto"])
        rho = problem.n_samples
        options.keep_best |= options.step_rule is core_sgd.StepRule.line_search
    rho = _compute_batch_rho(check_number("rho", rho, positive=True), options.batch_size)
    _configure_momentum(problem, options, rho, restart)
    run_options = coef_init, tol, max_passes, max_seconds, measure_every, callback, verbose
    return run_solver("accelerated_sgd", problem, objective, options, *run_options)


def accelerated_gd(
    problem: Problem,
    *,
    step: Step = "auto",
    mu: float | None = None,
    restart: Restart = None,
    coef_init: ArrayLike | None = None,
    tol: float = 1e-4,
    max_passes: float = 10_000,
    max_seconds: float | None = None,
    measure_every: float = 1,
    callback: Callback | None = None,
    verbose: bool = False,
) -> Result:
    """Minimize ``problem`` by Nesterov's method: the full gradient, rho = 1, one step per pass.

    Parameters
    ----------
    problem : FiniteSum or Objective
    step : float, "auto" or "line_search", default="auto"
        ``"auto"`` is 1 / L of the problem after preconditioning as in `sgd`, or the line search for
        an `Objective` without L.
    mu, restart
        As for `accelerated_sgd`.
    coef_init, tol, max_passes, max_seconds, measure_every, callback, verbose
        As for `sgd`.

    Returns
    -------
    Result
    """
    check_problem(problem)
    if isinstance(step, str) and step == "auto":
        _check_smooth(problem, step)
    objective, options = _configure_steps(
        problem, step, problem.n_samples, "cyclic", 0, mu=mu, is_exact_gradient=True
    )
    _configure_momentum(problem, options, 1.0, restart)
    run_options = coef_init, tol, max_passes, max_seconds, measure_every, callback, verbose
    return run_solver("accelerated_gd", problem, objective, options, *run_options)


def search_rho(
    problem: Problem,
    rhos: Iterable[float] | None = None,
    *,
    L: float | None = None,
    max_passes: float = 20,
    **options: Any,
) -> list[Result]:
    """Run `accelerated_sgd` at ``step = 1 / (rho * L)`` for each rho of a grid.

    Parameters
    ----------
    problem : FiniteSum or Objective
    rhos : iterable of float, optional
        By default half decades, from a tenth to a thousand times ``L_max / L``. For an
        `Objective` with no L_max, that ratio counts as 1.
    L : float, optional
        By default ``problem.L``. The paper's experiments use n times that.
    max_passes : float, default=20
        For each run.
    **options
        For `accelerated_sgd`. With a ``batch_size``, the step uses the adjusted rho.

    Returns
    -------
    list of Result
        Sorted best first: converged runs by passes, then the others by loss, and diverged runs
        last.
    """
    check_problem(problem)
    if L is None:
        _check_smooth(problem, "1 / (rho * L)")
    L = check_number("L", problem.L if L is None else L, positive=True)
    if rhos is None:
        ratio = problem.L_max / L if problem.L_max and problem.L_max < math.inf else 1.0
        rhos = (ratio * np.logspace(-1, 3, 9)).tolist()
    grid = [check_number("Each of rhos", rho, positive=True) for rho in rhos]
    if not grid:
        raise ValueError("rhos must contain at least one number.")
    size = check_integer("batch_size", options.get("batch_size", 1))
    results = [
        accelerated_sgd(
            problem,
            step=1 / (_compute_batch_rho(rho, size) * L),
            rho=rho,
            max_passes=max_passes,
            **options,
        )
        for rho in grid
    ]
    return sorted(
        results,
        key=lambda result: (
            result.stop_reason == "diverged",
            result.passes if result.converged else math.inf,
            result.loss,
        ),
    )


def _compute_batch_rho(rho: float, batch_size: int) -> float:
    return (rho + (batch_size - 1)) / batch_size


def _check_smooth(problem: Problem, step: str) -> None:
    if problem.L_max == math.inf:
        raise ValueError(
            f"step={step!r} needs a smooth loss, but loss='hinge'. "
            "Pass a number as step, or use loss='squared_hinge'."
        )


def _check_problem_options(problem: Problem, expected: Mapping[str, Any] | None) -> None:
    if expected is None or not isinstance(problem, FiniteSum):
        return
    for name, value in expected.items():
        actual = getattr(problem, check_choice("problem_options", name, ["loss", "fit_intercept"]))
        if actual != value:
            raise ValueError(
                f"These settings are for a problem with {name}={value!r}, but this one has "
                f"{name}={actual!r}. Create it with FiniteSum(X, y, **report.problem_options)."
            )


def _configure_steps(
    problem: Problem,
    step: Step,
    batch_size: int,
    sampling: str,
    random_state: Seed,
    *,
    mu: float | None = None,
    is_exact_gradient: bool = False,
) -> tuple[core_sgd.Objective, core_sgd.SgdOptions]:
    """Return the core's objective, and options with the step rule and the sampling set."""
    options = core_sgd.SgdOptions()
    options.batch_size = check_integer("batch_size", batch_size, high=problem.n_samples)
    options.seed = resolve_seed(random_state)
    options.mu = 0.0 if mu is None else check_number("mu", mu, positive=True)
    objective: core_sgd.Objective = problem._core
    if not isinstance(step, str):
        options.step = check_number("step", step, positive=True)
    elif check_choice("step", step, ["auto", "line_search"]) == "line_search":
        _check_smooth(problem, step)
        options.step_rule = core_sgd.StepRule.line_search
    else:
        # mu refers to the original coordinates, so it rules out preconditioning.
        objective, initial_step = problem._select_automatic_step(
            options.batch_size, precondition=mu is None, is_exact_gradient=is_exact_gradient
        )
        options.step = initial_step or 1.0
        options.use_safeguard = options.keep_best = not is_exact_gradient
        if initial_step is None:
            options.step_rule = core_sgd.StepRule.line_search
        elif not is_exact_gradient:
            options.step_rule = core_sgd.StepRule.capped
    if check_choice("sampling", sampling, ["auto", *core_sgd.Sampling.__members__]) == "auto":
        sampling = "shuffle" if options.use_safeguard else "replacement"
    options.sampling = core_sgd.Sampling[sampling]
    return objective, options


def _configure_momentum(
    problem: Problem, options: core_sgd.SgdOptions, rho: float, restart: Restart
) -> None:
    options.rho = rho
    is_constant = options.step_rule is core_sgd.StepRule.constant
    if is_constant and options.mu * options.step > rho * (1 + 1e-9):
        raise ValueError(
            f"mu={options.mu:g} is too large for step={options.step:g} and rho={rho:g}: "
            "Theorem 1 needs mu * step <= rho."
        )
    if isinstance(restart, str):
        check_choice("restart", restart, ["adaptive"])
        options.adaptive_restart = True
    elif restart is not None:
        options.steps_per_restart = count_steps("restart", restart, problem, options)
