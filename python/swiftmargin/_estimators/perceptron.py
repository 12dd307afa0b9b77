"""The accelerated perceptron as a scikit-learn estimator."""

from dataclasses import fields
from typing import Any, Self

from numpy.typing import ArrayLike

from swiftmargin._estimators.base import LinearClassifierBase, emit_warning, wrap_fit
from swiftmargin._estimators.batch_targets import encode_batch_targets, resolve_classes
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._sgd.perceptron import (
    DEFAULT_MAX_PASSES,
    PerceptronOptions,
    fit_perceptron,
    format_separation_warning,
)
from swiftmargin._sgd.perceptron_stream import StreamState
from swiftmargin._validation.arrays import MatrixLike
from swiftmargin._validation.parameters import Seed

_MODEL_ATTRIBUTES = ("coef_", "intercept_")


class AcceleratedPerceptron(LinearClassifierBase):
    """A perceptron with Nesterov's momentum, which has no margin, step or penalty to tune.

    It runs accelerated SGD on the squared hinge until the training error is zero. If the loss
    stalls first, it keeps the model of lowest loss and warns that the data were not separated.
    Multiclass and multilabel targets are trained one-vs-rest.

    Parameters
    ----------
    fit_intercept : bool, default=True
    max_passes : float, default=2000
        The limit on passes of `fit`, for each class.
    max_seconds : float, optional
        The time limit of `fit`, divided among the classes. Each gets at least half a pass.
    n_threads : int, optional
        By default OpenMP's count, which threadpoolctl can limit.
    random_state : int, Generator, RandomState or None, default=0
    verbose : bool, default=False
        Show a progress bar during `fit`.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray of shape (n_classes,)
    separated_ : bool
        Whether `fit` reached zero training error. `partial_fit` removes this and ``result_``.
    result_ : PerceptronResult
        ``error_rate``, ``stop_reason`` and ``passes`` for each row of ``coef_``, and ``seconds``.
    n_samples_seen_ : int
        The number of rows in the last `fit` and in each `partial_fit` after it.
    """

    __module__ = "swiftmargin"
    _stream: StreamState | None = None

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_passes: float = DEFAULT_MAX_PASSES,
        max_seconds: float | None = None,
        n_threads: int | None = None,
        random_state: Seed = 0,
        verbose: bool | int = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.max_passes = max_passes
        self.max_seconds = max_seconds
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    @wrap_fit
    def fit(self, X: MatrixLike, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train from zero weights.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array of shape (n_samples,), or a 0/1 matrix of shape (n_samples, n_labels)
        sample_weight : array of shape (n_samples,), optional
            Small integers give the same model as dropping and repeating rows.
        """
        _, data, row_weights = self._validate_training_input(X, y, sample_weight)
        targets = self._encode_classes(y, row_weights)
        model, self.result_ = fit_perceptron(data, targets, row_weights, self._build_options())
        self._set_model(model, X)
        self._stream, self._is_loaded = None, False
        self.n_samples_seen_ = self.result_.n_samples
        if message := format_separation_warning(self.result_):
            emit_warning(message)
        return self

    @wrap_fit
    def partial_fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Take one shuffled pass over a batch, starting from the current model.

        The strong growth constant rho is derived from the number of rows seen so far. The model
        averages recent iterates, which suppresses noise. A pickled estimator resumes exactly.

        A call takes amortized time proportional to the non-zeros of ``X``. The next use of
        ``coef_``, as in a prediction, computes all weights.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        classes : array of shape (n_classes,), optional
            All the labels of the stream. Required in the first call.
        sample_weight : array of shape (n_samples,), optional
            Relative weights of the rows within this batch.
        """
        is_fitted = self.__sklearn_is_fitted__()
        if is_fitted:
            self._check_columns(X)
            if self._task != "classes":
                raise ValueError("partial_fit cannot continue a multilabel fit.")
        _, data, row_weights = self._validate_training_input(X, y, sample_weight)
        classes = resolve_classes(classes, self.classes_ if is_fitted else None)
        targets, options = encode_batch_targets(y, classes, data.n_rows), self._build_options()
        if not is_fitted:
            self._set_model(LinearModel.zeros(targets, data.n_columns), X)
        stream = self._stream
        if vars(self).keys() & _MODEL_ATTRIBUTES:  # The user may have edited them.
            model, expected = self._get_model(), (targets.n_problems, data.n_columns)
            if model.coef.shape != expected:
                raise ValueError(f"coef_ has shape {model.coef.shape}; expected {expected}.")
            if stream is None:
                stream = StreamState.create(model, getattr(self, "n_samples_seen_", 0), options)
            else:
                stream.assign_model(model)
        assert stream is not None
        with stream.update(data, targets, row_weights, options) as self._stream:
            self.n_samples_seen_ = stream.core.seen_row_count
            for name in (*_MODEL_ATTRIBUTES, "result_"):
                self.__dict__.pop(name, None)
        return self

    def __getattr__(self, name: str) -> Any:
        """Compute the model of a stream on first use."""
        if name in _MODEL_ATTRIBUTES and self._stream is not None:
            arrays = self._stream.read_model(self.n_features_in_)
            for key, array in zip(_MODEL_ATTRIBUTES, arrays, strict=True):
                self.__dict__.setdefault(key, array)
        return object.__getattribute__(self, name)

    def __sklearn_is_fitted__(self) -> bool:
        return self._stream is not None or super().__sklearn_is_fitted__()

    @property
    def separated_(self) -> bool:
        return self.result_.separated

    def _build_options(self) -> PerceptronOptions:
        names = [field.name for field in fields(PerceptronOptions)]
        return PerceptronOptions(**{name: getattr(self, name) for name in names})
