"""The mean loss of a linear model, in the paper's convention."""

from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse.linalg import LinearOperator, eigsh

from swiftmargin._core import base
from swiftmargin._core import sgd as core_sgd
from swiftmargin._sgd.objective import as_coef, as_row_indices, compute_batch_step
from swiftmargin._validation.arrays import (
    Floats,
    MatrixLike,
    as_dataset,
    as_finite,
    as_labels,
    as_row_weights,
    check_length,
)
from swiftmargin._validation.errors import DataError
from swiftmargin._validation.parameters import check_choice, check_flag, resolve_thread_count
from swiftmargin._validation.targets import encode_labels

SmoothLoss = Literal["squared_hinge", "logistic", "squared"]
_MIN_ROW_NORM = 1e-50
"""Line searches and growth ratios use fourth powers of the entries, which must not underflow."""


class FiniteSum:
    """The problem f(w) = mean of loss(x_i . w, y_i), with no penalty.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
        CSR matrices and C-ordered float arrays are read in place, and must not change while the
        problem is in use.
    y : array of shape (n_samples,)
        Real targets for the squared loss. Otherwise -1 and +1, or any two labels, of which the
        greater is +1.
    loss : {"squared_hinge", "squared", "logistic", "hinge"}, default="squared_hinge"
        For a score s: max(0, 1 - ys)^2 / 2, (s - y)^2 / 2, log(1 + exp(-ys)), max(0, 1 - ys).
        The hinge is not smooth: its L is infinite, and no theorem or line search applies to it.
    fit_intercept : bool, default=False
        Append a 1 to each row. The intercept is then the last coefficient.
    sample_weight : array of shape (n_samples,), optional
        Makes f a weighted mean. A row of large weight is visited several times per pass, so small
        integer weights give the same run as dropping and repeating rows.
    n_threads : int, optional
        Threads for full gradients and large batches, here and in the solvers.

    Attributes
    ----------
    n_samples : int
        The number of row visits per pass, which is the number of rows if they are unweighted.
    n_parameters : int
        The length of a coefficient vector.
    L_max : float
        The largest smoothness constant of one row's loss.
    """

    def __init__(
        self,
        X: MatrixLike,
        y: ArrayLike,
        *,
        loss: Literal[SmoothLoss, "hinge"] = "squared_hinge",
        fit_intercept: bool = False,
        sample_weight: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.loss = check_choice("loss", loss, (*get_args(SmoothLoss), "hinge"))
        self.fit_intercept = check_flag("fit_intercept", fit_intercept)
        self.n_threads = resolve_thread_count(n_threads)
        data = as_dataset(X, self.n_threads)
        check_min_scale(data)
        targets = _encode_targets(y, self.loss, data.n_rows)
        weights = as_row_weights(sample_weight, data.n_rows)
        self._core = core_sgd.FiniteSum(data, base.Loss(loss), targets, weights, self.fit_intercept)
        squared_norms = self._core.compute_weighted_squared_norms()
        self._row_count = data.n_rows
        self.n_samples = len(squared_norms)
        self.n_parameters = self._core.parameter_count
        self.L_max = (
            self._core.loss_smoothness * float(squared_norms.max()) if squared_norms.any() else 0.0
        )
        # Approximately the loss of the zero model.
        self._loss_scale = float(np.average(targets**2, weights=weights / weights.max())) / 2

    @cached_property
    def L(self) -> float:
        """The smoothness constant of f, to at least six digits, by the Lanczos method."""
        if self.L_max == 0:
            return 0.0
        return self._core.loss_smoothness * compute_largest_eigenvalue(self._core, self.n_threads)

    def value(self, coef: ArrayLike, rows: ArrayLike | None = None) -> float:
        """Return f at ``coef``, or the mean of the losses f_i of ``rows``."""
        return self._evaluate(coef, rows, with_gradient=False)[0].loss

    def gradient(self, coef: ArrayLike, rows: ArrayLike | None = None) -> Floats:
        """Return the gradient of `value`."""
        return self._evaluate(coef, rows, with_gradient=True)[1]

    def error_rate(self, coef: ArrayLike) -> float:
        """Return the fraction of rows with y * score <= 0, as in the mistake bounds."""
        return self._evaluate(coef, None, with_gradient=False)[0].error_rate

    def __repr__(self) -> str:
        return (
            f"FiniteSum(loss={self.loss!r}, n_samples={self.n_samples}, "
            f"n_parameters={self.n_parameters})"
        )

    def _evaluate(
        self, coef: ArrayLike, rows: ArrayLike | None, *, with_gradient: bool
    ) -> tuple[core_sgd.Evaluation, Floats]:
        indices = None if rows is None else as_row_indices(rows, self._row_count)
        point = as_coef(coef, self.n_parameters)
        return self._core.evaluate(point, indices, with_gradient, self.n_threads)

    def _select_automatic_step(
        self, batch_size: int, *, precondition: bool, is_exact_gradient: bool
    ) -> tuple[core_sgd.Objective, float | None]:
        """Return the core's objective for ``step="auto"``, and the initial step."""
        core = self._core
        if precondition:
            core = core.create_preconditioned(batch_size, self.n_threads)
        squared_norms = core.compute_weighted_squared_norms()
        if not squared_norms.any():
            return core, 1.0
        if batch_size == 1 and not is_exact_gradient:
            # The core caps the step on rows of larger norm.
            step = 1 / float(np.median(squared_norms[squared_norms > 0]))
        else:
            eigenvalue = compute_largest_eigenvalue(core, self.n_threads)
            row_bound = eigenvalue if is_exact_gradient else float(squared_norms.max())
            step = compute_batch_step(eigenvalue, row_bound, batch_size)
        return core, step / min(core.loss_smoothness, 1.0)


def check_min_scale(data: base.Dataset, min_row_norm: float = _MIN_ROW_NORM) -> None:
    """Raise DataError if X is nonzero, but no row has a norm of at least ``min_row_norm``."""
    if data.squared_norms.max() >= min_row_norm**2:
        return
    row, column, value = data.find_largest_entry()
    if value != 0:
        problem = f"is too small: its largest entry is {value:g},"
        advice = f"Rescale X so that some row has a norm of at least {min_row_norm:g}."
        raise DataError("X", problem, row, column, advice=advice)


def compute_largest_eigenvalue(objective: core_sgd.FiniteSum, n_threads: int) -> float:
    """Return the largest eigenvalue of the weighted mean of x x' over the rows of ``objective``."""
    size = objective.parameter_count
    trace = float(objective.compute_weighted_squared_norms().mean())
    if size == 1 or trace == 0:
        return trace
    # Dividing by the trace keeps ARPACK's tolerance relative, whatever the scale of X.
    gram = LinearOperator(
        (size, size), lambda vector: objective.multiply_gram(vector, n_threads) / trace, dtype=float
    )
    # ARPACK tests convergence only after a product for each Lanczos vector, and stores them all.
    vector_count = 5 if size > 10_000 else min(size, 10)
    eigenvalues = eigsh(gram, 1, ncv=vector_count, tol=1e-6, return_eigenvectors=False, rng=0)
    return trace * float(eigenvalues[0])


def _encode_targets(y: ArrayLike, loss: str, row_count: int) -> Floats:
    labels = as_labels(y)
    if labels.ndim != 1:
        raise DataError("y", f"must be a 1-d array, not of shape {labels.shape}")
    check_length("y", len(labels), row_count)
    if loss == "squared":
        return as_finite(labels, "y")
    classes, codes = encode_labels(labels)
    if len(classes) == 2:
        return 2.0 * codes - 1.0
    if classes.tolist() in ([-1], [1]):
        return labels.astype(np.float64)
    listed = np.array2string(classes, threshold=6)
    raise DataError("y", f"has {len(classes)} class(es), {listed}, but loss={loss!r} needs two")
