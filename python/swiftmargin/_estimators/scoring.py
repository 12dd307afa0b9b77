"""Adapts scikit-learn's scorers to the fits of a search."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing, indexable

from swiftmargin._estimators.linear import LinearClassifier, LinearRegressor
from swiftmargin._estimators.penalized import PenalizedEstimator, PenalizedRegressor
from swiftmargin._estimators.splitting import make_group_folds
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model_selection.calibration import calibrate_model
from swiftmargin._model_selection.folds import DEFAULT_FOLD_COUNT, Fold
from swiftmargin._model_selection.merging import expand_fit
from swiftmargin._model_selection.metrics import Scorer
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import PenalizedFit
from swiftmargin._validation.arrays import Integers, MatrixLike
from swiftmargin._validation.errors import ParameterError


def adapt_scorer(
    search: PenalizedEstimator,
    scoring: object,
    X: MatrixLike,
    training: TrainingSet,
    groups: NDArray[Any] | None,
    score_params: dict[str, Any],
) -> Scorer:
    """Each of ``score_params`` that has an entry per row is indexed by a fold's test rows."""
    if not isinstance(scoring, str) and not callable(scoring):
        raise ParameterError("scoring", f"must be one name, a callable or None, not {scoring!r}")
    scorer, config = check_scoring(search, scoring), get_config()
    # Named scorers only pass X on to the estimator, so a view is enough for them.
    X_indexable = indexable(X)[0] if callable(scoring) else None
    n_rows = training.data.n_rows
    is_regression = isinstance(search, PenalizedRegressor)
    prototype = LinearRegressor() if is_regression else LinearClassifier()
    shared_names = prototype.get_params().keys() & search.get_params().keys()
    parameters = {name: getattr(search, name) for name in shared_names}

    def score_rows(
        estimator: PenalizedEstimator, fit_training: TrainingSet, rows: Integers, **overrides: Any
    ) -> float:
        X_test = (
            fit_training.view_rows(rows)
            if X_indexable is None
            else _safe_indexing(X_indexable, rows)
        )
        arguments = {
            name: _safe_indexing(value, rows) if np.shape(value)[:1] == (n_rows,) else value
            for name, value in score_params.items()
        }
        y_test = training.targets.select_y(rows)
        # The configuration is thread-local. Routing is off because it has been done already.
        with config_context(**config | {"enable_metadata_routing": False}):
            return float(scorer(estimator, X_test, y_test, **arguments | overrides))

    def score_fold(
        fit_training: TrainingSet, fit: PenalizedFit, fold: Fold, options: PenalizedOptions
    ) -> float:
        if X_indexable is not None:
            fit = expand_fit(fit_training, fit)
        if is_regression:
            regressor = LinearRegressor(C=options.C, **parameters)
            regressor._set_fit(fit, X_indexable)
            return score_rows(regressor, fit_training, fold.test)
        estimator = _FoldClassifier(C=options.C, **parameters)
        estimator._set_fit(fit, X_indexable)
        estimator._fold = fit_training.restrict_to_rows(fold.train), options, groups
        try:
            return score_rows(estimator, fit_training, fold.test)
        except AttributeError as error:
            if not estimator._lacks_probabilities:
                raise
            advice = "Pass probability=True, or loss='logistic'."
            raise ParameterError(
                f"scoring={scoring!r}", "needs probabilities", advice=advice
            ) from error
        except ValueError:
            # Metrics such as the log loss need every class in y, so add rows of weight 0.
            padding = _find_rows_of_missing_classes(training, fold.test)
            if not len(padding) or not hasattr(scorer, "get_metadata_routing"):
                raise
            is_weighted = "sample_weight" in score_params
            weights = training.row_weights[fold.test] if is_weighted else np.ones(len(fold.test))
            rows = np.append(fold.test, padding)
            return score_rows(
                estimator, fit_training, rows, sample_weight=np.pad(weights, (0, len(padding)))
            )

    return score_fold


def _find_rows_of_missing_classes(training: TrainingSet, rows: Integers) -> Integers:
    """Return the first row of each class that does not occur in ``rows``."""
    if training.targets.codes is None:
        return rows[:0]
    codes, first_rows = np.unique(training.targets.codes, return_index=True)
    return first_rows[~np.isin(codes, training.targets.codes[rows])]


class _FoldClassifier(LinearClassifier):
    """The estimator that a scorer receives. It calibrates on first use, which takes five fits."""

    _fold: tuple[TrainingSet, PenalizedOptions, NDArray[Any] | None]
    _lacks_probabilities = False

    def _has_probabilities(self) -> bool:
        self._lacks_probabilities = not (self.probability or super()._has_probabilities())
        return not self._lacks_probabilities

    def _apply_model(self, method: Callable[..., NDArray[Any]], X: MatrixLike) -> NDArray[Any]:
        if method is LinearModel.predict_probabilities and self.probability:
            self._calibration = self._fold_calibration
        return super()._apply_model(method, X)

    @cached_property
    def _fold_calibration(self) -> NDArray[Any] | None:
        training, options, groups = self._fold
        folds = None
        if groups is not None and (count := len(np.unique(groups[training.row_weights > 0]))) > 1:
            folds = make_group_folds(training, min(count, DEFAULT_FOLD_COUNT), groups)
        return calibrate_model(self._get_model(), training, options, folds)[0].calibration
