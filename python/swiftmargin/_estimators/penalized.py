"""Base classes of the estimators that minimize a penalized loss."""

import math
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from swiftmargin._core import base
from swiftmargin._estimators.base import LinearClassifierBase, LinearEstimator, emit_warning
from swiftmargin._model.coefficients import check_threshold
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model_selection.pipeline import TrainingResult, train_model
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.diagnosis import format_constant_model_warning
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitProgress, FitResult, PenalizedFit
from swiftmargin._validation.arrays import Floats, MatrixLike
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import check_flag, check_number
from swiftmargin._validation.targets import ClassWeight, encode_real_targets
lazy from swiftmargin._distributed.fit import fit_blocks


class PenalizedEstimator(LinearEstimator):
    """An estimator whose parameters include the fields of PenalizedOptions."""

    result_: FitResult
    _duals: Floats | None = None
    _report_pass: Callable[[FitProgress], bool] | None = None
    """Replaces ``callback`` during a fit that has scikit-learn callbacks."""

    @property
    def gap_(self) -> Floats:
        return self.result_.gap

    @property
    def n_iter_(self) -> int:
        return math.ceil(self.result_.passes)

    def _build_options(self) -> PenalizedOptions:
        names = [field.name for field in fields(PenalizedOptions) if hasattr(self, field.name)]
        options = PenalizedOptions(**{name: getattr(self, name) for name in names})
        return replace(options, callback=self._report_pass) if self._report_pass else options

    def _get_flag(self, name: str) -> bool:
        """Return a boolean parameter, or False if this estimator does not have it."""
        return check_flag(name, getattr(self, name, False))

    def _reads_columns(self) -> bool:
        options = self._build_options()
        if check_number("l1_ratio", options.l1_ratio, high=1) == 0:
            return False
        loss, _ = options.resolve_loss(is_regression=isinstance(self, RegressorMixin))
        # Held-out rows of a column-major matrix cannot be scored with sparse weights.
        is_pruned = check_threshold("prune_threshold", options.prune_threshold) > 0
        return base.LOSSES[loss].target_kind != base.TargetKind.multiclass and not is_pruned

    def _build_training_set(
        self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None
    ) -> TrainingSet:
        raise NotImplementedError

    def _fit_local(self, X: MatrixLike, training: TrainingSet) -> Self:
        warm_start, start = self._get_flag("warm_start"), None
        if warm_start and hasattr(self, "result_"):
            model = self._get_model()
            # Without positive rows the loss is 0 at an extreme intercept, which is a bad start.
            model.intercept = np.where(self.result_.objective > 0, model.intercept, 0.0)
            start = PenalizedFit(model, self.result_, self._duals)
        result = train_model(
            training,
            self._build_options(),
            probability=self._get_flag("probability"),
            start=start,
            keep_duals=warm_start,
        )
        return self._finish_fit(result, X)

    def _fit_distributed(self, X: Any, y: Any, sample_weight: Any, **class_options: Any) -> Self:
        self._require_targets(y)
        options = self._build_options()
        if check_number("l1_ratio", options.l1_ratio, high=1) > 0:
            raise ParameterError("l1_ratio > 0", "is not available for a Dask array")
        if check_threshold("prune_threshold", options.prune_threshold) > 0:
            problem = "is not available for a Dask array"
            raise ParameterError("prune_threshold > 0", problem, advice="Call sparsify after fit.")
        if self._get_flag("warm_start"):
            raise ParameterError("warm_start=True", "is not available for a Dask array")
        if self._get_flag("probability"):
            problem = "is not available for a Dask array"
            if options.loss not in ("logistic", "multinomial"):
                raise ParameterError("probability=True", problem, advice="Use loss='logistic'.")
            message = f"probability=True {problem}, so the probabilities are not calibrated."
            emit_warning(message, UserWarning)
        fit = fit_blocks(X, y, sample_weight, options, **class_options)
        return self._finish_fit(TrainingResult(fit, options), X)

    def _finish_fit(self, result: TrainingResult, X: MatrixLike) -> Self:
        self._set_fit(result.fit, X)
        for message in result.warnings:
            emit_warning(message)
        if advice := format_constant_model_warning(result.fit.result, result.options):
            emit_warning(advice, UserWarning)  # The fit has converged.
        return self

    def _set_fit(self, fit: PenalizedFit, X: MatrixLike = None) -> None:
        self._set_model(fit.model, X)
        self.result_, self._duals, self._is_loaded = fit.result, fit.duals, False


class PenalizedClassifier(LinearClassifierBase, PenalizedEstimator):
    """Adds class weights and probabilities."""

    loss: str
    class_weight: ClassWeight
    probability: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.loss not in ("multinomial", "crammer_singer")
        return tags

    def _has_probabilities(self) -> bool:
        """A fitted model takes precedence over parameters that were set after the fit."""
        if self.__sklearn_is_fitted__():
            return self._get_model().has_probabilities
        return self.loss in ("logistic", "multinomial") or bool(self.probability)

    def _require_probabilities(self) -> bool:
        if not self._has_probabilities():
            raise AttributeError(
                "Probabilities need a fit with probability=True, or a logistic or multinomial loss."
            )
        return True

    @available_if(_require_probabilities)
    def predict_proba(self, X: MatrixLike) -> Floats:
        """Return the probability of each of ``classes_`` for each row of ``X``.

        Needs the logistic or multinomial loss, or ``probability=True``. The most probable class is
        the predicted one. Rows sum to 1, except for multilabel targets, whose probabilities are
        independent.
        """
        return self._apply_model(LinearModel.predict_probabilities, X)

    @available_if(_require_probabilities)
    def predict_log_proba(self, X: MatrixLike) -> Floats:
        """Return the logarithm of ``predict_proba``, clipped to be finite where that is 0."""
        logarithms: Floats = np.log(np.maximum(self.predict_proba(X), math.ulp(0.0)))
        return logarithms

    def _build_training_set(
        self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None
    ) -> TrainingSet:
        matrix, data, weights = self._validate_training_input(X, y, sample_weight)
        targets = self._encode_classes(y, weights)
        return TrainingSet(matrix, data, targets, weights, self.class_weight)


class PenalizedRegressor(RegressorMixin, PenalizedEstimator):
    """Adds real targets, with one or several outputs."""

    loss: str

    def score(self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination R^2, averaged over the outputs."""
        y, predicted, weights = self._predict_for_scoring(X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _build_training_set(
        self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None
    ) -> TrainingSet:
        matrix, data, weights = self._validate_training_input(X, y, sample_weight)
        return TrainingSet(matrix, data, encode_real_targets(y, data.n_rows, weights), weights)
