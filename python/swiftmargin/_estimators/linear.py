"""The classifier and the regressor with an L2, L1 or elastic-net penalty."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import ArrayLike

from swiftmargin._estimators.base import wrap_fit
from swiftmargin._estimators.streaming import StreamingClassifier, StreamingRegressor
from swiftmargin._training.options import (
    DEFAULT_EPSILON,
    DEFAULT_MAX_PASSES,
    ClassifierLoss,
    RegressorLoss,
    SolverName,
)
from swiftmargin._training.results import FitProgress
from swiftmargin._validation.arrays import MatrixLike, is_dask
from swiftmargin._validation.parameters import Seed
from swiftmargin._validation.targets import ClassWeight


class LinearClassifier(StreamingClassifier):
    """A linear support vector machine or logistic regression, with a certified duality gap.

    It minimizes ``penalty(w) + C * sum(weight * loss(y, x @ w + b))`` with y = -1 or +1. More
    than two classes, and multilabel targets, are fitted one-vs-rest. The multinomial and
    Crammer-Singer losses instead fit all classes together.

    Parameters
    ----------
    loss : str, default="squared_hinge"
        One of "squared_hinge", "hinge", "logistic", "multinomial" and "crammer_singer".
        For a score s: ``max(0, 1 - y s)^2``, ``max(0, 1 - y s)`` or ``log(1 + exp(-y s))``.
        The multinomial loss is ``logsumexp(s) - s[y]``; with two classes it is the logistic loss.
        Crammer-Singer is ``max(s[k] + (k != y)) - s[y]``; with two classes, the hinge at ``2 C``.
    C : float, default=1.0
        The inverse regularization strength, from 1e-20 to 1e20.
    l1_ratio : float, default=0.0
        The r in ``penalty(w) = (1 - r) ||w||^2 / 2 + r ||w||_1``, from 0 to 1. Above 0, the
        coefficients of unselected columns are exactly zero. The hinge needs a value below 1, and
        Crammer-Singer 0.
    tol : float, default=1e-4
        The largest relative duality gap at which a fit has converged.
    solver : {"auto", "dual", "newton"}, default="auto"
        ``"auto"`` selects by estimated cost, and switches to Newton's method if the dual stalls.
        ``l1_ratio > 0`` always uses proximal Newton, and rejects ``"dual"``.
    fit_intercept : bool, default=True
        Whether to fit b. If not, it is 0.
    intercept_scaling : float, optional
        By default b is not penalized. A number B adds ``penalty(b / B)``, as LIBLINEAR's ``-B``.
    standardize : bool, default=False
        Whether to multiply each coefficient in the penalty by its column's weighted standard
        deviation. This equals fitting on scaled columns, but ``X`` is not copied and ``coef_``
        applies to the unscaled columns.
    prune_threshold : float, default=0.0
        Above 0, each finished problem drops its weights of a smaller magnitude, and ``coef_`` is a
        float32 ``csc_array``. ``gap_`` then describes the solution before pruning.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each row of a class. ``"balanced"`` gives every class the same
        total weight; for multilabel targets, the positive and the negative rows of each label.
    probability : bool, default=False
        Whether to calibrate ``predict_proba`` on out-of-fold scores, which takes five more fits.
        The coefficients and predictions do not change. The hinge losses have no probabilities
        without it; the other losses have uncalibrated ones.
    max_passes : float, default=20000
        The maximum number of passes over the rows. Reaching it gives a ``ConvergenceWarning``.
    max_seconds : float, optional
        The time limit for all classes and calibration folds together, with the same warning. A
        pass that has started is completed.
    warm_start : bool, default=False
        Whether to start from the previous fit. It stores a dual variable per row and problem,
        and the precision from which ``partial_fit`` continues.
    forgetting_factor : float, default=1.0
        Each ``partial_fit`` multiplies the weights of all earlier rows by this, from above 0 to 1.
    n_threads : int, optional
        By default OpenMP's count, which ``OMP_NUM_THREADS`` and threadpoolctl can limit.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the order of the rows. The same seed and ``n_threads`` give identical results.
    verbose : bool, default=False
        Whether to draw a progress bar on standard error.
    callback : callable, optional
        Called after each pass, from any thread, with an object that has ``problems``, ``solver``,
        ``passes``, ``seconds``, ``objective``, ``gap``, ``is_exact``, ``coef`` and ``intercept``.
        Return True to stop.

    Attributes
    ----------
    coef_ : ndarray or csc_array of shape (n_problems, n_features)
        The weights. Two classes make one problem, in which ``classes_[1]`` is positive.
    intercept_ : ndarray of shape (n_problems,)
        Each problem's b.
    classes_ : ndarray of shape (n_classes,)
        The sorted distinct labels of ``y``, including those whose rows all have weight 0.
    gap_ : ndarray of shape (n_problems,)
        The relative duality gap, which is at least ``(objective - optimum) / objective``. The
        multinomial and Crammer-Singer losses have one objective and one gap for all classes.
    result_ : object
        Has ``converged``, ``stop_reason``, ``passes``, ``seconds`` and a cluster's ``rounds``, and
        for each problem its ``objective``, ``gap`` and ``solver``.
    n_iter_ : int
        ``result_.passes``, rounded up.
    n_samples_seen_ : int
        The number of rows given to ``partial_fit`` since the last ``fit``, if any.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.
    """

    __module__ = "swiftmargin"

    def __init__(
        self,
        loss: ClassifierLoss = "squared_hinge",
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        tol: float = 1e-4,
        solver: SolverName = "auto",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        standardize: bool = False,
        prune_threshold: float = 0.0,
        class_weight: ClassWeight = None,
        probability: bool = False,
        max_passes: float = DEFAULT_MAX_PASSES,
        max_seconds: float | None = None,
        warm_start: bool = False,
        forgetting_factor: float = 1.0,
        n_threads: int | None = None,
        random_state: Seed = 0,
        verbose: bool | int = False,
        callback: Callable[[FitProgress], bool | None] | None = None,
    ) -> None:
        self.loss = loss
        self.C = C
        self.l1_ratio = l1_ratio
        self.tol = tol
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.standardize = standardize
        self.prune_threshold = prune_threshold
        self.class_weight = class_weight
        self.probability = probability
        self.max_passes = max_passes
        self.max_seconds = max_seconds
        self.warm_start = warm_start
        self.forgetting_factor = forgetting_factor
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    @wrap_fit
    def fit(self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train until the relative duality gap of every problem is at most ``tol``.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or Dask array of shape (n_samples, n_features)
            Training rows. CSR matrices and C-ordered arrays of floats are read in place.
            The rows of a Dask array stay on the workers of the current ``Client``.
        y : array of shape (n_samples,), or a 0/1 matrix of shape (n_samples, n_labels)
            Labels of any type, or a dense or sparse multilabel indicator matrix.
        sample_weight : array of shape (n_samples,), optional
            Multiplies each row's loss: 0 drops a row, and 2 counts it twice.
        """
        if is_dask(X):
            return self._fit_distributed(
                X,
                y,
                sample_weight,
                encode_classes=self._encode_classes,
                class_weight=self.class_weight,
            )
        return self._fit_local(X, self._build_training_set(X, y, sample_weight))


class LinearRegressor(StreamingRegressor):
    """Ridge, lasso, support vector, quantile or Poisson regression, with a certified gap.

    It minimizes ``penalty(w) + C * sum(weight * loss(y, x @ w + b))`` for each output.

    Parameters
    ----------
    loss : str, default="squared"
        For a score s and r = y - s, ``"squared"`` is ``r^2``. ``"epsilon_insensitive"`` is
        ``max(0, |r| - epsilon)``, and ``"squared_epsilon_insensitive"`` its square. ``"huber"`` is
        ``r^2`` up to ``|r| = delta``, and linear beyond. ``"quantile"`` is
        ``max(quantile * r, (quantile - 1) * r)``. ``"poisson"`` is half the deviance of the rate
        ``exp(s)``, which ``predict`` returns, and needs y >= 0.
    C : float, default=1.0
        The inverse regularization strength. Ridge's ``alpha`` is ``1 / (2 C)``, and that of
        ``Lasso`` and ``ElasticNet`` is ``1 / (2 C n_samples)``.
    l1_ratio : float, default=0.0
        As in ``LinearClassifier``. ``"epsilon_insensitive"`` and ``"quantile"`` need a value
        below 1.
    epsilon : float, default=0.1
        The largest residual with zero loss, for the epsilon-insensitive losses.
    delta : float, default=1.0
        The residual at which the Huber loss becomes linear, in the units of y.
    quantile : float, default=0.5
        The quantile of y that the quantile loss estimates, strictly between 0 and 1.
    tol, solver, fit_intercept, intercept_scaling, standardize, max_passes, max_seconds
        As in ``LinearClassifier``.
    prune_threshold, warm_start, forgetting_factor, n_threads, random_state, verbose, callback
        As in ``LinearClassifier``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_outputs, n_features)
        The weights: a vector if ``y`` was one. Sparse weights are always a 2-d ``csc_array``.
    intercept_ : float or ndarray of shape (n_outputs,)
        Each output's b.
    gap_, result_, n_iter_, n_samples_seen_, n_features_in_, feature_names_in_
        As in ``LinearClassifier``, with a problem for each output.
    """

    __module__ = "swiftmargin"

    def __init__(
        self,
        loss: RegressorLoss = "squared",
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        epsilon: float = DEFAULT_EPSILON,
        delta: float = 1.0,
        quantile: float = 0.5,
        tol: float = 1e-4,
        solver: SolverName = "auto",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        standardize: bool = False,
        prune_threshold: float = 0.0,
        max_passes: float = DEFAULT_MAX_PASSES,
        max_seconds: float | None = None,
        warm_start: bool = False,
        forgetting_factor: float = 1.0,
        n_threads: int | None = None,
        random_state: Seed = 0,
        verbose: bool | int = False,
        callback: Callable[[FitProgress], bool | None] | None = None,
    ) -> None:
        self.loss = loss
        self.C = C
        self.l1_ratio = l1_ratio
        self.epsilon = epsilon
        self.delta = delta
        self.quantile = quantile
        self.tol = tol
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.standardize = standardize
        self.prune_threshold = prune_threshold
        self.max_passes = max_passes
        self.max_seconds = max_seconds
        self.warm_start = warm_start
        self.forgetting_factor = forgetting_factor
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback

    @wrap_fit
    def fit(self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train until the relative duality gap of every output is at most ``tol``.

        Parameters
        ----------
        X : array, sparse matrix, DataFrame or Dask array of shape (n_samples, n_features)
            Training rows. CSR matrices and C-ordered arrays of floats are read in place.
            The rows of a Dask array stay on the workers of the current ``Client``.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            Real targets.
        sample_weight : array of shape (n_samples,), optional
            Multiplies each row's loss: 0 drops a row, and 2 counts it twice.
        """
        if is_dask(X):
            return self._fit_distributed(X, y, sample_weight)
        return self._fit_local(X, self._build_training_set(X, y, sample_weight))
