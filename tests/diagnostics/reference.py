"""Independent implementations of the checker's quantities, in SciPy and NumPy."""

import json
import math

import numpy as np
from scipy.optimize import linprog, nnls

from tests.sgd.reference import get_loss_functions


def append_ones(X, fit_intercept):
    return np.column_stack([X, np.ones(len(X))]) if fit_intercept else X


def is_separable(A):
    """Whether A w >= 1 is feasible. Scaling the columns only improves the LP's conditioning."""
    scaled = A / np.maximum(np.abs(A).max(axis=0), 1e-300)
    solved = linprog(np.zeros(A.shape[1]), -scaled, -np.ones(len(A)), bounds=(None, None))
    assert solved.status in (0, 2)
    return solved.status == 0


def compute_margin(A):
    """The distance from 0 to the hull of A's rows, by Lawson and Hanson's least distance method."""
    target = np.eye(A.shape[1] + 1)[-1]
    weights, _ = nnls(np.vstack([A.T, np.ones(len(A))]), target, maxiter=10_000)
    return np.linalg.norm(A.T @ weights) / weights.sum()


def compute_losses_and_gradients(X, y, coef, loss):
    scores = X @ coef
    value, derivative = get_loss_functions(loss)
    return value(scores, y), derivative(scores, y)[:, None] * X


def compute_second_moment(gradients):
    return np.mean(np.sum(gradients**2, axis=1))


def assert_consistent(report):
    """Assert that lower <= upper for all bounds, and that no output format contains NaN."""
    for findings in (report, *report.problems):
        for lower, upper in (
            findings.margin or findings.residual,
            findings.rho_strong,
            findings.rho_weak,
        ):
            assert 0 <= lower <= upper
        assert findings.noise is None or 0 <= findings.noise < math.inf
    assert 0 <= report.L <= report.L_max * (1 + 1e-9) < math.inf
    content = report.to_dict()
    assert json.loads(json.dumps(content, allow_nan=False)) == content
    assert "nan" not in f"{report} {report._repr_html_()}".lower()
