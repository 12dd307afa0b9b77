"""``partial_fit`` of the penalized estimators."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from swiftmargin._estimators.base import emit_warning, wrap_fit
from swiftmargin._estimators.batch_targets import encode_batch_targets, resolve_classes
from swiftmargin._estimators.penalized import (
    PenalizedClassifier,
    PenalizedEstimator,
    PenalizedRegressor,
)
from swiftmargin._model.absent_classes import reset_absent_classes
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.diagnosis import format_convergence_warning
from swiftmargin._training.precision import Precision
from swiftmargin._training.results import PenalizedFit
from swiftmargin._training.streaming import (
    check_forgetting_factor,
    compute_batch_update,
    compute_fit_precision,
    find_unsupported_setting,
)
from swiftmargin._validation.arrays import MatrixLike
from swiftmargin._validation.errors import DataError
from swiftmargin._validation.targets import as_class_array, encode_class_targets


class StreamingEstimator(PenalizedEstimator):
    """Keeps the precision from which ``partial_fit`` continues."""

    forgetting_factor: float
    n_samples_seen_: int
    _precision: Precision | None = None

    def _require_streaming(self) -> bool:
        if name := find_unsupported_setting(self.__dict__):
            raise AttributeError(
                f"partial_fit is not available with {name}={getattr(self, name)!r}."
            )
        return True

    def _fit_local(self, X: MatrixLike, training: TrainingSet) -> Self:
        check_forgetting_factor(self.forgetting_factor)
        super()._fit_local(X, training)
        if self._get_flag("warm_start") and not find_unsupported_setting(self.__dict__):
            self._precision = compute_fit_precision(
                training.data,
                training.targets,
                training.compute_weights(),
                self._build_options(),
                self._get_model(),
            )
        return self

    def _set_fit(self, fit: PenalizedFit, X: MatrixLike = None) -> None:
        super()._set_fit(fit, X)
        for name in ("_precision", "n_samples_seen_"):
            self.__dict__.pop(name, None)

    def _fit_batch(self, X: MatrixLike, batch: TrainingSet) -> Self:
        model = self._get_model() if self.__sklearn_is_fitted__() else None
        if model is not None and not hasattr(self, "n_samples_seen_"):  # It is from fit.
            model = reset_absent_classes(model)
        options, weights = self._build_options(), batch.compute_weights()
        update = compute_batch_update(
            batch.data,
            batch.targets,
            weights,
            options,
            self.forgetting_factor,
            model,
            self._precision,
            getattr(self, "result_", None),
        )
        with update.transaction:
            self._set_model(update.model, None if model else X)
            self.result_, self._precision, self._duals = update.result, update.precision, None
            self.n_samples_seen_ = getattr(self, "n_samples_seen_", 0) + batch.data.n_rows
            if message := format_convergence_warning(
                update.result, replace(options, solver="auto")
            ):
                emit_warning(f"On this batch: {message}")
        return self


class StreamingClassifier(PenalizedClassifier, StreamingEstimator):
    @available_if(StreamingEstimator._require_streaming)
    @wrap_fit
    def partial_fit(
        self,
        X: MatrixLike,
        y: Any,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Update the model with a batch, to approximate ``fit`` on all batches so far.

        It needs a smooth loss and the L2 penalty, and modifies ``coef_`` in place. ``gap_`` then
        describes this batch's subproblem, not the whole stream.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array of shape (n_samples,), or a 0/1 matrix of shape (n_samples, n_labels)
        classes : array of shape (n_classes,), optional
            All the labels of the stream. Required in the first call, unless ``y`` is a matrix.
        sample_weight : array of shape (n_samples,), optional
            Multiplies each row's loss, as in ``fit``.
        """
        is_fitted = self.__sklearn_is_fitted__()
        if is_fitted:
            self._check_columns(X)
        matrix, data, weights = self._validate_training_input(X, y, sample_weight)
        labels = as_class_array(y)
        is_multilabel = labels.ndim == 2
        if is_fitted and is_multilabel != (self._task == "label_sets"):
            expected = "one label per row" if is_multilabel else "a 0/1 matrix"
            raise DataError("y", f"has shape {np.shape(labels)}, but the model needs {expected}")
        if is_multilabel:
            targets = encode_class_targets(labels, weights)
        else:
            classes = resolve_classes(classes, self.classes_ if is_fitted else None)
            targets = encode_batch_targets(labels, classes, data.n_rows)
        return self._fit_batch(X, TrainingSet(matrix, data, targets, weights, self.class_weight))


class StreamingRegressor(PenalizedRegressor, StreamingEstimator):
    @available_if(StreamingEstimator._require_streaming)
    @wrap_fit
    def partial_fit(self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Update the model with a batch, as ``LinearClassifier.partial_fit`` does.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array of shape (n_samples,), optional
            Multiplies each row's loss, as in ``fit``.
        """
        if self.__sklearn_is_fitted__():
            self._check_columns(X)
        return self._fit_batch(X, self._build_training_set(X, y, sample_weight))
