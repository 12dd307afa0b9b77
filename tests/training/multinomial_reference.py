"""Objectives of vector losses in exact arithmetic, and an upper bound on a multinomial minimum."""

import decimal

import numpy as np
from scipy.linalg import qr, solve_triangular

from .exact_objective import EXACT_CONTEXT, ExactObjective, to_decimal, to_longdouble
from .reference import LOSSES
from .reference_solver import MAX_ITERATIONS, RELATIVE_TOLERANCE, CenteredProblem


def _compute_losses(differences, y):
    """Return logsumexp of each row of s - s[y], without cancellation near 0."""
    others = np.where(np.arange(differences.shape[1]) == y[:, None], -np.inf, differences)
    return np.logaddexp(0, np.logaddexp.reduce(others, axis=1))


class VectorObjective:
    """The objective of an estimator's parameters, for class indices y.

    A point Z has a column for each class, in the layout of ``ExactObjective``.
    """

    def __init__(self, model, X, y, weights=1.0):
        self._exact = ExactObjective(LOSSES["logistic"], model, X, y, weights)
        self._loss = model.loss
        self._y, self._n_classes = self._exact.y.astype(int), int(y.max()) + 1

    def evaluate(self, model):
        """Return the objective of a fitted model, as a Decimal."""
        point = np.vstack([model.coef_.T, model.intercept_])[: self._exact.A.shape[1]]
        return self._evaluate_point(to_decimal(point))

    def _subtract_label_scores(self, scores):
        return scores - scores[np.arange(len(scores)), self._y][:, None]

    def _evaluate_point(self, Z):
        exact = self._exact
        with decimal.localcontext(EXACT_CONTEXT):
            differences = self._subtract_label_scores(exact.exact_A @ Z)
            if self._loss == "crammer_singer":
                losses = (differences + (np.arange(Z.shape[1]) != self._y[:, None])).max(axis=1)
            else:
                differences = to_longdouble(differences.ravel()).reshape(differences.shape)
                losses = to_decimal(_compute_losses(differences, self._y))
            penalties = exact.exact_penalties @ (Z * Z) / 2 + exact.exact_l1_weights @ abs(Z)
            return penalties.sum() + exact.exact_costs @ losses


class MultinomialObjective(VectorObjective):
    """Adds a solver for the multinomial loss without an L1 term."""

    def __init__(self, model, X, y, weights=1.0):
        super().__init__(model, X, y, weights)
        self._centered = CenteredProblem(self._exact)

    def find_upper_bound(self):
        """Return the exact objective after Newton's method with least-squares steps."""
        Z = np.zeros((self._exact.A.shape[1], self._n_classes), np.longdouble)
        value = self._evaluate_in_longdouble(Z)
        with np.errstate(all="ignore"), decimal.localcontext(EXACT_CONTEXT):
            for _ in range(MAX_ITERATIONS):
                step = self._compute_step(Z)
                trials = [Z + size * step for size in 2.0 ** np.arange(-12, 6)]
                values = np.nan_to_num(
                    [self._evaluate_in_longdouble(trial) for trial in trials], nan=np.inf
                )
                if not values.min() < value * (1 - RELATIVE_TOLERANCE):
                    break
                Z, value = trials[values.argmin()], values.min()
            columns = [self._centered.to_exact_point(column) for column in Z.T]
            return self._evaluate_point(np.column_stack(columns))

    def _evaluate_in_longdouble(self, Z):
        losses = _compute_losses(self._subtract_label_scores(self._centered.A @ Z), self._y)
        return (self._exact.penalties @ Z**2).sum() / 2 + self._exact.costs @ losses

    def _compute_step(self, Z):
        """The Hessian of a row is B' B for B = diag(sqrt(p)) (I - 1 p')."""
        differences = self._subtract_label_scores(self._centered.A @ Z)
        p = np.exp(differences - _compute_losses(differences, self._y)[:, None])
        identity, labels = np.eye(self._n_classes), np.eye(self._n_classes)[self._y]
        # The floor bounds the residual of a misclassified row.
        p = np.maximum(p, 1e-6 * labels)
        roots = np.sqrt(self._exact.costs[:, None] * p)
        B = roots[:, :, None] * (identity - p[:, None, :])
        B -= labels[:, None, :] * B.sum(axis=2, keepdims=True)
        duals = labels * (p * (1 - labels)).sum(axis=1, keepdims=True) - p * (1 - labels)
        residuals = self._exact.costs[:, None] * duals / np.maximum(roots, 1e-300)
        rows = np.einsum("ikl,ij->ikjl", B, self._centered.A).reshape(-1, Z.size)
        scales = np.repeat(np.sqrt(self._exact.penalties), self._n_classes)
        stacked = np.vstack([rows, np.diag(scales)]).astype(float)
        right_side = np.concatenate([residuals.ravel(), -scales * Z.ravel()]).astype(float)
        if self._exact.has_free_intercept:  # Fixes the last intercept, which is redundant.
            stacked = stacked[:, :-1]
        order = np.argsort(-abs(stacked).max(axis=1))
        Q, R, pivots = qr(stacked[order], mode="economic", pivoting=True, check_finite=False)
        R[np.diag_indices_from(R)] += np.diag(R) == 0
        step = np.zeros(Z.size)
        step[pivots] = solve_triangular(R, right_side[order] @ Q, check_finite=False)
        return step.reshape(Z.shape)
