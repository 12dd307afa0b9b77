"""The benchmark's objective function, which shares no code with any timed library."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from bench.workloads import Problem

MAX_EXCESS = 1e-4
# The optimum counts as confirmed once it is known to a tenth of MAX_EXCESS.
MAX_OPTIMUM_GAP = MAX_EXCESS / 10


def evaluate_objective(problem: Problem, coef: NDArray[np.floating]) -> tuple[float, float]:
    """Return the objective f at ``coef``, one row per output, and a lower bound on its minimum.

    The penalty makes f 1-strongly convex, so min f >= f(w) - ||grad f(w)||^2 / 2 at every w.
    """
    X = problem.X.astype(np.float64, copy=False)
    w = np.ascontiguousarray(np.reshape(coef, (problem.n_outputs, X.shape[1])).T, dtype=np.float64)
    scores = X @ w
    if problem.loss == "squared":
        residuals = scores - problem.y.reshape(scores.shape)
        losses, slopes = residuals**2, 2 * residuals
    else:
        classes = np.arange(problem.n_outputs) if problem.n_outputs > 1 else 1
        signs = np.where(problem.y[:, None] == classes, 1.0, -1.0)
        margins = signs * scores
        if problem.loss == "logistic":
            losses, slopes = np.logaddexp(0, -margins), -signs * expit(-margins)
        else:
            violations = np.maximum(1 - margins, 0)
            losses, slopes = violations**2, -2 * signs * violations
    value = float(np.vdot(w, w) / 2 + problem.C * losses.sum())
    if not math.isfinite(value):
        return math.inf, 0.0
    gradient = w + problem.C * (X.T @ slopes)
    return value, max(0.0, value - float(np.vdot(gradient, gradient)) / 2)


@dataclass
class Optimum:
    """The lowest objective of any fit so far, and the highest lower bound on the optimum."""

    lowest: float = math.inf
    bound: float = 0.0

    def update(self, value: float, bound: float) -> None:
        self.lowest, self.bound = min(self.lowest, value), max(self.bound, bound)

    @property
    def relative_gap(self) -> float:
        """An upper bound on (lowest - optimum) / lowest."""
        return max(0.0, 1 - self.bound / self.lowest)

    @property
    def is_confirmed(self) -> bool:
        return self.relative_gap <= MAX_OPTIMUM_GAP

    def compute_excess(self, value: float) -> float:
        return value / self.lowest - 1

    def accepts(self, value: float) -> bool:
        return self.compute_excess(value) <= MAX_EXCESS
