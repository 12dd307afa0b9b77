"""The linear one-class SVM."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from swiftmargin._estimators.base import emit_warning, wrap_fit
from swiftmargin._estimators.penalized import PenalizedEstimator
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._training.diagnosis import format_convergence_warning
from swiftmargin._training.one_class import DEFAULT_NU, fit_one_class, format_centering_warning
from swiftmargin._training.options import DEFAULT_MAX_PASSES, SolverName
from swiftmargin._training.results import FitProgress
from swiftmargin._validation.arrays import Floats, MatrixLike
from swiftmargin._validation.parameters import Seed


class LinearOneClassSVM(OutlierMixin, PenalizedEstimator):
    """An outlier detector that separates the rows from the origin, with a certified duality gap.

    It minimizes ``||w||^2 / 2 + sum(weight * (max(0, rho - x @ w) - nu * rho))``, as
    ``OneClassSVM(kernel="linear")`` does. ``predict`` is +1 where ``x @ w > rho``, and else -1.
    On centered data the optimum is w = 0, which gives a warning.

    Parameters
    ----------
    nu : float, default=0.5
        The largest weighted fraction of the training rows that are outliers, from 1e-9 to 1.
    tol, solver, max_passes, max_seconds, n_threads, random_state, verbose, callback
        As in ``LinearClassifier``.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        The weights.
    offset_ : ndarray of shape (1,)
        The threshold rho.
    intercept_ : ndarray of shape (1,)
        ``-offset_``.
    gap_ : ndarray of shape (1,)
        The duality gap. The objective is negative or 0, so the gap is relative to the larger of
        its magnitude and ``sum((nu * weight * ||x||)^2) / 2``.
    result_, n_iter_, n_features_in_, feature_names_in_
        As in ``LinearClassifier``. The solver is ``"mean"`` where w is a multiple of the mean row.
    """

    __module__ = "swiftmargin"

    def __init__(
        self,
        nu: float = DEFAULT_NU,
        *,
        tol: float = 1e-4,
        solver: SolverName = "auto",
        max_passes: float = DEFAULT_MAX_PASSES,
        max_seconds: float | None = None,
        n_threads: int | None = None,
        random_state: Seed = 0,
        verbose: bool | int = False,
        callback: Callable[[FitProgress], bool | None] | None = None,
    ) -> None:
        self.nu = nu
        self.tol = tol
        self.solver = solver
        self.max_passes = max_passes
        self.max_seconds = max_seconds
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    @property
    def offset_(self) -> Floats:
        return -self.intercept_

    @wrap_fit
    def fit(self, X: MatrixLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train until the relative duality gap is at most ``tol``.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            Training rows. CSR matrices and C-ordered arrays of floats are read in place.
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            Multiplies each row's term: 0 drops a row, and 2 counts it twice.
        """
        _, data, weights = self._validate_training_input(X, y, sample_weight)
        options = self._build_options()
        fit = fit_one_class(data, weights, self.nu, options)
        self._set_fit(fit, X)
        if message := format_convergence_warning(fit.result, options, fit.largest_entry):
            emit_warning(message)
        if message := format_centering_warning(fit.result):
            emit_warning(message, UserWarning)
        return self

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return ``score_samples(X) - offset_``, which is positive for an inlier."""
        return self._apply_model(LinearModel.compute_scores, X)[:, 0]

    def score_samples(self, X: MatrixLike) -> Floats:
        """Return ``X @ coef_[0]``, which is lower for a more abnormal row."""
        return self.decision_function(X) + self.offset_

    def _require_targets(self, y: Any) -> None:
        """It takes none."""
