"""The two growth conditions, evaluated at one point."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from swiftmargin._core import sgd as core_sgd
from swiftmargin._sgd.finite_sum import FiniteSum
from swiftmargin._sgd.objective import Objective, as_coef
from swiftmargin._sgd.runner import check_problem
from swiftmargin._validation.arrays import Floats, compute_dot_product
from swiftmargin._validation.parameters import check_number


@dataclass(frozen=True)
class GrowthRatios:
    """The smallest constants that the growth conditions allow at one point.

    Each is a lower bound on its constant, and never a guarantee for a step size.

    Attributes
    ----------
    strong : float or None
        ``second_moment / gradient_norm**2``. None represents 0 / 0.
    weak : float or None
        ``second_moment / (2 * L * (loss - optimum))``. None also if there is no finite L.
    second_moment : float
        The mean squared norm of one sample's gradient.
    gradient_norm, loss : float
        Of the mean over all samples.
    """

    strong: float | None
    weak: float | None
    second_moment: float
    gradient_norm: float
    loss: float


def growth_ratios(
    problem: FiniteSum | Objective, coef: ArrayLike, *, optimum: float = 0.0
) -> GrowthRatios:
    """Measure the strong and weak growth ratios of ``problem`` at ``coef``.

    A `FiniteSum` takes one multithreaded evaluation, and an `Objective` one gradient per sample.
    To track a run, call this on ``snapshot.coef`` in the solver's callback.

    Parameters
    ----------
    problem : FiniteSum or Objective
    coef : array of shape (n_parameters,)
    optimum : float, default=0
        The minimum of the problem. A lower bound on it can only understate the weak ratio.

    Returns
    -------
    GrowthRatios
    """
    check_problem(problem)
    point = as_coef(coef, problem.n_parameters)
    optimum = check_number("optimum", optimum, low=-math.inf)
    if isinstance(problem, FiniteSum):
        moments = compute_gradient_moments(problem._core, point, problem.n_threads)
    else:
        moments = _compute_moments_by_sample(problem, point)
    if not np.isfinite(moments).all():
        raise ValueError(
            f"The loss or its gradient overflows at max(abs(coef)) = {np.abs(point).max():.3g}."
        )
    loss, second_moment, squared_norm = moments
    if optimum - loss > 1e-12 * abs(optimum):
        raise ValueError(
            f"optimum={optimum:g} is above the loss at coef, {loss:g}. Pass a lower bound."
        )
    L = math.inf if problem.L is None else problem.L
    return GrowthRatios(
        strong=_compute_ratio(second_moment, squared_norm),
        weak=_compute_ratio(second_moment, 2 * L * (loss - optimum)) if math.isfinite(L) else None,
        second_moment=second_moment,
        gradient_norm=math.sqrt(squared_norm),
        loss=loss,
    )


def compute_gradient_moments(
    objective: core_sgd.FiniteSum, coef: Floats, n_threads: int
) -> tuple[float, float, float]:
    """Return f, the mean of |grad f_i|^2, and |grad f|^2."""
    evaluation, gradient = objective.evaluate(coef, None, True, n_threads)
    with np.errstate(over="ignore", invalid="ignore"):
        return evaluation.loss, evaluation.second_moment, compute_dot_product(gradient, gradient)


def _compute_moments_by_sample(problem: Objective, point: Floats) -> tuple[float, float, float]:
    total, squares = np.zeros(problem.n_parameters), 0.0
    for sample in range(problem.n_samples):
        gradient = problem.gradient(point.copy(), sample)
        with np.errstate(over="ignore", invalid="ignore"):
            total += gradient
            squares += float(gradient @ gradient)
    mean = total / problem.n_samples
    squared_norm = float(mean @ mean) if squares < math.inf else math.inf
    return problem.value(point.copy()), squares / problem.n_samples, squared_norm


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    if denominator > 0:
        return numerator / denominator
    return math.inf if numerator > 0 else None
