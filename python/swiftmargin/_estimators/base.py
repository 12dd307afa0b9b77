"""Base classes of all estimators: input validation, prediction and pickling."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d, validate_data

from swiftmargin._core import base
from swiftmargin._estimators import pickling
from swiftmargin._estimators.callbacks import fit_with_callbacks
from swiftmargin._model.coefficients import as_coefficients, check_threshold
from swiftmargin._model.linear_model import LinearModel, Task
from swiftmargin._training.results import FitResult
from swiftmargin._validation.arrays import (
    Floats,
    MatrixLike,
    as_array,
    as_finite,
    as_row_weights,
    is_dask,
    reject_dask_input,
    validate_matrix,
)
from swiftmargin._validation.errors import name_error_columns
from swiftmargin._validation.parameters import resolve_thread_count
from swiftmargin._validation.targets import (
    ClassTargets,
    encode_class_targets,
    find_fractional_label,
)
lazy from swiftmargin._distributed.arrays import predict_lazily


def wrap_fit[Method: Callable[..., Any]](fit: Method) -> Method:
    """Make ``fit`` atomic, and report it to the callbacks of ``set_callbacks``.

    ``fit`` must rebind attributes, or else modify their arrays within ``apply_update``.
    """

    @functools.wraps(fit)
    def fit_atomically(self: object, *args: Any, **kwargs: Any) -> Any:
        attributes = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = attributes
            raise

    @functools.wraps(fit)
    def wrapper(self: object, *args: Any, **kwargs: Any) -> Any:
        if hasattr(self, "_skl_callbacks"):
            return fit_with_callbacks(self, fit_atomically, *args, **kwargs)
        return fit_atomically(self, *args, **kwargs)

    return cast(Method, wrapper)


def emit_warning(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """Attribute the warning to the first caller outside this package."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def _get_shape(values: Any, name: str) -> tuple[int, ...]:
    """Unlike ``np.shape``, this needs no method of an array-like other than ``__array__``."""
    shape: tuple[int, ...] = (values if hasattr(values, "shape") else as_array(values, name)).shape
    return shape


class LinearEstimator(CallbackSupportMixin, BaseEstimator):
    """An estimator whose fitted state is a LinearModel.

    Public subclasses set ``__module__`` to "swiftmargin", so that pickles name a public path.
    """

    n_threads: int | None
    zero_based_: bool | str
    _is_loaded = False
    """Whether ``zero_based_`` still applies: the data of a later ``fit`` may have another base."""
    _has_sparse_labels = False

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """Return the prediction for each row of ``X``, lazily if ``X`` is a Dask array."""
        return self._apply_model(LinearModel.predict, X)

    def sparsify(self, threshold: float = 0.0) -> Self:
        """Convert ``coef_`` to a ``csc_array`` of shape (n_problems, n_features).

        Parameters
        ----------
        threshold : float, default=0.0
            Weights of a smaller magnitude are dropped, and the others rounded to float32; ``gap_``
            still describes the unpruned solution. At 0, only zeros are dropped.
        """
        threshold = check_threshold("threshold", threshold)
        self._set_model(self._get_model().to_sparse(threshold))
        result = vars(self).get("result_")
        if isinstance(result, FitResult) and threshold > result.prune_threshold:
            self.__dict__["result_"] = replace(result, prune_threshold=threshold)
        return self

    def densify(self) -> Self:
        """Convert ``coef_`` to a dense float64 array. Pruned weights stay 0."""
        self._set_model(self._get_model().to_dense())
        return self

    def __getstate__(self) -> dict[str, Any]:
        return pickling.get_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickling.set_state(self, state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _apply_model(
        self, method: Callable[[LinearModel, MatrixLike, int], Any], X: MatrixLike
    ) -> NDArray[Any]:
        model = self._get_validated_model(X)
        if is_dask(X):
            dask_array: NDArray[Any] = predict_lazily(method, model, X, self.n_threads)
            return dask_array
        with name_error_columns(X):
            result: NDArray[Any] = method(model, X, resolve_thread_count(self.n_threads))
        return result

    def _predict_for_scoring(self, X: MatrixLike, y: Any, sample_weight: Any) -> list[Any]:
        """Return y, the predictions and the weights in memory, as scikit-learn's metrics need."""
        arrays: list[Any] = [y, self.predict(X), sample_weight]
        return [array.compute() if is_dask(array) else array for array in arrays]

    def _require_targets(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )

    def _reads_columns(self) -> bool:
        """Return whether training can use a column-major matrix without converting it."""
        return False

    def _validate_training_input(
        self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[base.Matrix, base.Dataset, Floats]:
        self._require_targets(y)
        reject_dask_input(X, type(self).__name__)
        if hasattr(X, "columns"):  # Checks the column names without storing them.
            validate_data(BaseEstimator(), X, skip_check_array=True)
        n_threads = resolve_thread_count(self.n_threads)
        matrix, data = validate_matrix(X, n_threads, allow_column_major=self._reads_columns())
        return matrix, data, as_row_weights(sample_weight, data.n_rows)

    def _set_model(self, model: LinearModel, X: MatrixLike = None) -> None:
        """Set the fitted attributes from ``model``, and the feature names from ``X``."""
        if X is not None and self._has_feature_names(X):
            validate_data(self, X, skip_check_array=True)
        self.n_features_in_ = model.coef.shape[1]
        self._task: Task = model.task
        self._link, self._calibration = model.link, model.calibration
        self._has_sparse_labels = model.has_sparse_labels
        self.coef_ = model.coef[0] if model.task == "number" and not model.is_sparse else model.coef
        self.intercept_ = model.intercept[0] if model.task == "number" else model.intercept
        if model.classes is not None:
            self.classes_ = model.classes

    def _get_model(self) -> LinearModel:
        """Return the model of the fitted attributes, including any edits by the user."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return LinearModel(
            as_coefficients(self.coef_),
            np.atleast_1d(self.intercept_),
            self._task,
            getattr(self, "classes_", None),
            self._link,
            self._calibration,
            self._has_sparse_labels,
        )

    def _has_feature_names(self, X: MatrixLike) -> bool:
        """Return whether to run scikit-learn's check of names, which is slow for small calls."""
        return hasattr(X, "columns") or hasattr(self, "feature_names_in_")

    def _get_validated_model(self, X: MatrixLike) -> LinearModel:
        """Return the model, after checking the number and names of the columns of ``X``."""
        model = self._get_model()
        self._check_columns(X)
        return model

    def _check_columns(self, X: MatrixLike) -> None:
        shape = _get_shape(X, "X")
        if len(shape) == 2 and (self._has_feature_names(X) or shape[1] != self.n_features_in_):
            validate_data(self, X, reset=False, skip_check_array=True)


class LinearClassifierBase(ClassifierMixin, LinearEstimator):
    def predict(self, X: MatrixLike) -> Any:
        """Return the class or the 0/1 labels of each row of ``X``, lazily for a Dask array.

        After a fit on a sparse label matrix, the result for other ``X`` is a ``csr_array``.
        """
        is_sparse = self._has_sparse_labels and not is_dask(X)
        return self._apply_model(
            LinearModel.predict_label_sets if is_sparse else LinearModel.predict, X
        )

    def predict_top_k(self, X: MatrixLike, k: int) -> tuple[NDArray[Any], Floats]:
        """Return the ``k`` best classes or labels of each row, without storing all scores.

        Returns
        -------
        labels : ndarray of shape (n_samples, k)
            Values of ``classes_``, best first, with ties in that order. For a multilabel model
            these are column indices.
        scores : ndarray of shape (n_samples, k)
            Their values of ``decision_function``, negated for the first of two classes.
        """
        model = self._get_validated_model(X)
        with name_error_columns(X):
            indices, scores = model.rank_classes(X, k, resolve_thread_count(self.n_threads))
        return self.classes_[indices], scores

    def decision_function(self, X: MatrixLike) -> Floats:
        """Return ``X @ coef_.T + intercept_``, as a vector when there are two classes."""
        scores = self._apply_model(LinearModel.compute_scores, X)
        return scores[:, 0] if self._task == "classes" and scores.shape[1] == 1 else scores

    def score(self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. A multilabel row is correct only if all of its labels are."""
        y, predicted, weights = self._predict_for_scoring(X, y, sample_weight)
        # scikit-learn rejects DataFrames of nullable or mixed dtypes, and fractional labels.
        if self._task == "label_sets" and hasattr(y, "columns"):
            y = as_finite(y, "y")
        elif find_fractional_label(self.classes_) is not None:
            y, predicted = np.asarray(y, float).astype(str), predicted.astype(float).astype(str)
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @staticmethod
    def _encode_classes(y: Any, row_weights: Floats) -> ClassTargets:
        if _get_shape(y, "y")[1:] == (1,) and not hasattr(y, "toarray"):
            y = column_or_1d(as_array(y, "y"), warn=True)
        return encode_class_targets(y, row_weights)
