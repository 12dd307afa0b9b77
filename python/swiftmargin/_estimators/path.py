"""``fit_regularization_path``."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from swiftmargin._estimators.base import emit_warning
from swiftmargin._estimators.linear import LinearClassifier, LinearRegressor
from swiftmargin._model_selection.cross_validation import find_worst_result
from swiftmargin._model_selection.grid import build_grid
from swiftmargin._model_selection.path import RegularizationPath
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.diagnosis import format_convergence_warning
from swiftmargin._validation.arrays import Floats, MatrixLike, reject_dask_input


@dataclass(frozen=True)
class PathResult:
    """The models along a regularization path. Axis 0 of each array follows ``Cs``."""

    Cs: Floats
    """The values of C."""
    sparse_coefs: tuple[sparse.csr_array, ...]
    """For each C, ``coef_`` of shape (n_problems, n_features). Only non-zero values take memory."""
    intercepts: Floats
    """Of shape (n_Cs, n_problems)."""
    gaps: Floats
    """The relative duality gaps, of shape (n_Cs, n_problems)."""

    @cached_property
    def coefs(self) -> Floats:
        """A dense copy of shape (n_Cs, n_problems, n_features), made on first use."""
        coefs = np.zeros((len(self.Cs), *self.sparse_coefs[0].shape))
        for dense_coef, sparse_coef in zip(coefs, self.sparse_coefs, strict=True):
            sparse_coef.toarray(out=dense_coef)
        return coefs


def fit_regularization_path(
    estimator: LinearClassifier | LinearRegressor,
    X: MatrixLike,
    y: Any,
    *,
    Cs: int | ArrayLike = 100,
    sample_weight: ArrayLike | None = None,
) -> PathResult:
    """Fit a model for each value of C, in increasing order with warm starts, each to ``tol``.

    Parameters
    ----------
    estimator : LinearClassifier or LinearRegressor
        Gives the parameters, and is not modified. ``C``, ``warm_start`` and ``probability`` are
        ignored, and ``max_seconds`` limits the whole path.
    X, y, sample_weight
        As in the estimator's ``fit``, except for Dask arrays.
    Cs : int or array of float, default=100
        The values, or how many to take on a log scale. With ``l1_ratio > 0`` those span three
        decades from the largest C at which every weight is zero, and otherwise 1e-3 to 1e3.

    Returns
    -------
    PathResult
        ``swiftmargin.plot.regularization_path`` draws it.
    """
    if not isinstance(estimator, LinearClassifier | LinearRegressor):
        raise TypeError(
            "estimator must be a LinearClassifier or a LinearRegressor, "
            f"got {type(estimator).__name__}."
        )
    reject_dask_input(X, "fit_regularization_path")
    options = estimator._build_options()
    deadline = Deadline(options.max_seconds)
    training = estimator._build_training_set(X, y, sample_weight)
    grid = build_grid(Cs, training, options)
    intercepts, gaps = np.empty((2, len(grid), training.targets.n_problems))
    coefs = {}
    path, fit_results = RegularizationPath(training), []
    for index in np.argsort(grid, kind="stable"):
        seconds = deadline.allocate_seconds()
        fit = path.fit_next(replace(options, C=float(grid[index]), max_seconds=seconds))
        coefs[index] = _convert_to_csr(fit.model.coef)
        intercepts[index], gaps[index] = fit.model.intercept, fit.result.gap
        fit_results.append(fit.result)
    if message := format_convergence_warning(find_worst_result(fit_results), options):
        emit_warning(f"On the path: {message}")
    return PathResult(grid, tuple(coefs[index] for index in sorted(coefs)), intercepts, gaps)


def _convert_to_csr(coef: Floats | sparse.csc_array) -> sparse.csr_array:
    if not isinstance(coef, np.ndarray):
        rows: sparse.csr_array = coef.tocsr().astype(np.float64)  # Pruned weights are float32.
        return rows
    # SciPy's conversion searches the 2-d array of floats, which takes several times as long.
    indices = np.unravel_index(np.flatnonzero(coef != 0), coef.shape)
    return sparse.csr_array((coef[indices], indices), shape=coef.shape)
