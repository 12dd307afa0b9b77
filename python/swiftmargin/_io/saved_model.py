"""The content of a model file, independent of its format."""

from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from swiftmargin._model.linear_model import LinearModel, Task
from swiftmargin._validation.arrays import Integers

ESTIMATOR_NAMES = (
    "LinearClassifier",
    "LinearClassifierCV",
    "LinearOneClassSVM",
    "LinearRegressor",
    "LinearRegressorCV",
    "AcceleratedPerceptron",
)


@dataclass(frozen=True, kw_only=True)
class SavedModel:
    estimator_name: str
    parameters: dict[str, Any]
    """Constructor arguments. A missing one has its default."""
    model: LinearModel
    class_order: Integers | None = None
    """The permutation of the sorted classes under which the model predicts as LIBLINEAR does."""
    zero_based: bool | None = None
    """Whether index 0 of a data file is the first column. None if unknown."""
    feature_names: NDArray[Any] | None = None
    training: dict[str, Any] = field(default_factory=dict)
    """Fitted attributes by name. Those in ``serializers.TRAINING_KEYS`` are stored."""

    @property
    def has_single_class(self) -> bool:
        classes = self.model.classes
        return self.model.task == "classes" and classes is not None and len(classes) == 1

    def validate(self) -> None:
        """Raise ValueError unless the shapes are consistent and all numbers are finite."""
        model, name = self.model, self.estimator_name
        if name not in ESTIMATOR_NAMES or model.task not in get_args(Task):
            raise ValueError(f"unknown estimator {name!r} or task {model.task!r}")
        is_regression = model.task in ("number", "numbers")
        if name.startswith("LinearRegressor") != is_regression:
            raise ValueError(f"{name} does not support the task {model.task!r}")
        if name == "LinearOneClassSVM" and (
            model.task != "classes" or not np.array_equal(np.asarray(model.classes), [-1, 1])
        ):
            raise ValueError(f"{name} must have the classes -1 and 1")
        links = ("identity", "log") if is_regression else ("identity", "logit")
        is_multiclass = model.task == "classes" and model.coef.shape[0] > 1
        if model.link not in links and not (model.link == "softmax" and is_multiclass):
            raise ValueError(f"the link {model.link!r} does not apply to this model")
        if not isinstance(self.zero_based, bool | None):
            raise ValueError(f"zero_based must be true, false or null, got {self.zero_based!r}")
        n_problems, n_features = model.coef.shape
        if 0 in model.coef.shape or (model.task == "number" and n_problems > 1):
            raise ValueError(f"coef has the invalid shape {model.coef.shape}")
        if model.is_sparse:
            _check_sparse_structure(model.coef)
        _check_finite("coef", model.coef.data if model.is_sparse else model.coef)
        _check_shape("intercept", model.intercept, (n_problems,))
        _check_finite("intercept", model.intercept)
        if not is_regression:
            is_binary = model.task == "classes" and n_problems == 1
            n_classes = 2 if is_binary and not self.has_single_class else n_problems
            _check_shape("classes", model.classes, (n_classes,))
            order = self.class_order
            if order is not None and not np.array_equal(np.sort(order), range(n_classes)):
                raise ValueError("class_order must be a permutation of the classes")
        if model.calibration is not None:
            _check_shape("calibration", model.calibration, (n_problems, 2))
            _check_finite("calibration", model.calibration)
        if self.feature_names is not None:
            _check_shape("feature_names", self.feature_names, (n_features,))


def _check_shape(name: str, array: object, shape: tuple[int, ...]) -> None:
    if not isinstance(array, np.ndarray) or array.shape != shape:
        raise ValueError(f"{name} must be an array of shape {shape}")


def _check_sparse_structure(coef: Any) -> None:
    """SciPy's ``check_format`` would copy memory-mapped arrays."""
    if (coef.indptr[1:] < coef.indptr[:-1]).any():
        raise ValueError("the offsets of coef must not decrease")
    if coef.nnz and not 0 <= coef.indices.min() <= coef.indices.max() < coef.shape[0]:
        raise ValueError(f"the problem indices of coef must be from 0 to {coef.shape[0] - 1}")


def _check_finite(name: str, array: NDArray[Any]) -> None:
    if array.dtype.kind != "f":
        raise ValueError(f"{name} must have a floating-point dtype, got {array.dtype}")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} must be finite; found {array[*index]} at index {index}")
