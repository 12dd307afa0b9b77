"""A classifier and a regressor that select C by cross-validation."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import MethodMapping, process_routing

from swiftmargin._estimators.base import wrap_fit
from swiftmargin._estimators.penalized import (
    PenalizedClassifier,
    PenalizedEstimator,
    PenalizedRegressor,
)
from swiftmargin._estimators.scoring import adapt_scorer
from swiftmargin._estimators.splitting import resolve_folds
from swiftmargin._model_selection.pipeline import train_model
from swiftmargin._model_selection.search import SearchOptions
from swiftmargin._training.options import (
    DEFAULT_EPSILON,
    DEFAULT_MAX_PASSES,
    ClassifierLoss,
    RegressorLoss,
    SolverName,
)
from swiftmargin._training.results import FitProgress
from swiftmargin._validation.arrays import MatrixLike, check_length
from swiftmargin._validation.parameters import Seed
from swiftmargin._validation.targets import ClassWeight


class SearchEstimator(PenalizedEstimator):
    """An estimator that has a grid ``Cs`` in place of ``C``."""

    Cs: int | ArrayLike | None
    cv: Any
    scoring: str | Callable[..., float] | None
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    @wrap_fit
    def fit(
        self,
        X: MatrixLike,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Score every value of ``C`` on every fold, and refit with the best.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            Training rows.
        y : array of shape (n_samples,) or (n_samples, n_outputs)
            As in ``LinearClassifier.fit`` or ``LinearRegressor.fit``.
        sample_weight : array of shape (n_samples,), optional
            Weights the rows, in training and in scoring.
        groups : array of shape (n_samples,), optional
            Each row's group, for the splitter.
        **params : dict
            Metadata that the splitter or the scorer requests, if metadata routing is enabled.
        """
        training = self._build_training_set(X, y, sample_weight)
        if groups is not None:
            groups = np.atleast_1d(groups)
            check_length("groups", len(groups), training.data.n_rows)
        weights = None if sample_weight is None else training.row_weights
        split_params, score_params = self._route_metadata(weights, groups, params)
        folds, scorer = resolve_folds(self.cv, X, training, split_params), None
        if self.scoring is not None:
            scorer = adapt_scorer(
                self, self.scoring, X, training, split_params.get("groups"), score_params
            )
        result = train_model(
            training,
            self._build_options(),
            search=SearchOptions(folds=folds, Cs=self.Cs, scorer=scorer),
            probability=self._get_flag("probability"),
        )
        assert result.search is not None
        self.__dict__.update(result.search.to_attributes())
        return self._finish_fit(result, X)

    def get_metadata_routing(self) -> Any:
        """Return the router that passes metadata to the splitter, the scorer and callbacks."""
        router = super().get_metadata_routing()
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        mapping = MethodMapping().add(caller="fit", callee="score")
        return router.add(scorer=self.scoring, method_mapping=mapping)

    def _route_metadata(
        self, sample_weight: Any, groups: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the arguments of the splitter and of the scorer."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise TypeError(
                    f"fit got the unexpected keyword arguments {sorted(params)}. To route "
                    "metadata, call sklearn.set_config(enable_metadata_routing=True)."
                )
            return {"groups": groups}, weights
        routed = process_routing(self, "fit", groups=groups, **weights, **params)
        split_params = {"groups": groups} | routed.splitter.split
        if split_params["groups"] is not None:
            split_params["groups"] = np.asarray(split_params["groups"])
        # Scorer names and plain functions cannot declare requests, so they always get the weights.
        has_requests = hasattr(self.scoring, "get_metadata_routing")
        return split_params, routed.scorer.score if has_requests else weights


class LinearClassifierCV(PenalizedClassifier, SearchEstimator):
    """A ``LinearClassifier`` that selects ``C`` by cross-validation, then refits on all rows.

    Each fold fits ``Cs`` in increasing order with warm starts, each to ``tol``. Folds run
    concurrently and share ``X``, or one smaller copy of it if it is sparse and wide.

    Parameters
    ----------
    loss : str, default="squared_hinge"
        As in ``LinearClassifier``.
    Cs : int or array of float, optional
        The values to try, or how many to take from 1e-3 to 1e3 on a log scale. By default ten
        such values, extended by at most four steps while the best one is at an end.
        With ``l1_ratio > 0``, a count spans three decades from the largest C at which every
        weight is zero, and the default grid is extended only upward.
    cv : int, splitter, or iterable of (train, test) row indices, default=5
        A number gives the unshuffled, stratified folds of ``GridSearchCV``, which keep each of
        ``groups`` whole if those are passed to ``fit``. Calibration uses the same folds.
    scoring : str or callable, optional
        The name of a scikit-learn scorer, or ``scorer(estimator, X, y)``, where higher is better.
        The default is accuracy. Only a callable gets a copy of the held-out rows. If ``fit`` has
        ``sample_weight``, the scorer gets that keyword too.
    l1_ratio, tol, solver, fit_intercept, intercept_scaling, standardize, class_weight, probability
        As in ``LinearClassifier``. Standard deviations and ``"balanced"`` weights are computed on
        each fold's training rows.
    prune_threshold : float, default=0.0
        As in ``LinearClassifier``. It applies to the folds too.
    max_passes, callback
        As in ``LinearClassifier``. They apply to each fit separately.
    max_seconds : float, optional
        The time limit for the search, the refit and the calibration together.
    n_threads, random_state, verbose
        As in ``LinearClassifier``.

    Attributes
    ----------
    C_ : float
        The value with the best mean score. Ties go to the lowest held-out log loss (for the
        logistic and multinomial losses) or squared hinge loss, and then to the smallest value.
    Cs_ : ndarray of shape (n_Cs,)
        The values that were tried, in the order given or, by default, in increasing order.
    scores_ : ndarray of shape (n_folds, n_Cs)
        The score of each fold at each value.
    best_score_ : float
        The mean score at ``C_``, without folds whose score is NaN at every value.
    coef_, intercept_, classes_, gap_, result_, n_iter_, n_features_in_, feature_names_in_
        Those of the refit, which equals ``LinearClassifier(C=C_)`` on all rows.
    """

    __module__ = "swiftmargin"

    def __init__(
        self,
        loss: ClassifierLoss = "squared_hinge",
        *,
        Cs: int | ArrayLike | None = None,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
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
        n_threads: int | None = None,
        random_state: Seed = 0,
        verbose: bool | int = False,
        callback: Callable[[FitProgress], bool | None] | None = None,
    ) -> None:
        self.loss = loss
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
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
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback


class LinearRegressorCV(PenalizedRegressor, SearchEstimator):
    """A ``LinearRegressor`` that selects ``C`` by cross-validation, then refits on all rows.

    Parameters
    ----------
    loss, l1_ratio, epsilon, delta, quantile
        As in ``LinearRegressor``.
    Cs : int or array of float, optional
        As in ``LinearClassifierCV``. All outputs share one value.
    cv : int, splitter, or iterable of (train, test) row indices, default=5
        A number gives the folds of ``KFold``, or of ``GroupKFold`` if ``fit`` has ``groups``.
    scoring : str or callable, optional
        As in ``LinearClassifierCV``. The default is ``"neg_mean_squared_error"``, or minus the mean
        loss for the Huber, quantile and Poisson losses.
    tol, solver, fit_intercept, intercept_scaling, standardize, max_passes, max_seconds
        As in ``LinearClassifierCV``.
    prune_threshold, n_threads, random_state, verbose, callback
        As in ``LinearClassifierCV``.

    Attributes
    ----------
    C_, Cs_, scores_, best_score_
        As in ``LinearClassifierCV``. Ties go to the lowest held-out squared error.
    coef_, intercept_, gap_, result_, n_iter_, n_features_in_, feature_names_in_
        Those of the refit, which equals ``LinearRegressor(C=C_)`` on all rows.
    """

    __module__ = "swiftmargin"

    def __init__(
        self,
        loss: RegressorLoss = "squared",
        *,
        Cs: int | ArrayLike | None = None,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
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
        n_threads: int | None = None,
        random_state: Seed = 0,
        verbose: bool | int = False,
        callback: Callable[[FitProgress], bool | None] | None = None,
    ) -> None:
        self.loss = loss
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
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
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
