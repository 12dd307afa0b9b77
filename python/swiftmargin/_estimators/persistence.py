"""``save_model`` and ``load_model``."""

import os
import warnings
from contextlib import nullcontext
from dataclasses import replace
from typing import IO, Any, Literal, get_args, overload

import numpy as np

from swiftmargin._estimators.base import LinearEstimator
from swiftmargin._estimators.linear import LinearClassifier, LinearRegressor
from swiftmargin._estimators.one_class import LinearOneClassSVM
from swiftmargin._estimators.perceptron import AcceleratedPerceptron
from swiftmargin._estimators.search import LinearClassifierCV, LinearRegressorCV
from swiftmargin._io import archive, liblinear_writer, model_file
from swiftmargin._io.atomic import atomic_write
from swiftmargin._io.class_order import apply_tie_order
from swiftmargin._io.layout import FlagOrAuto, check_flag_or_auto
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._io.serializers import RESUMPTION_ATTRIBUTES
from swiftmargin._io.sources import PathLike, get_source_name
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._validation.parameters import check_choice, check_flag

Estimator = (
    LinearClassifier
    | LinearClassifierCV
    | LinearOneClassSVM
    | LinearRegressor
    | LinearRegressorCV
    | AcceleratedPerceptron
)
_ESTIMATOR_CLASSES: dict[str, type[LinearEstimator]] = {
    cls.__name__: cls for cls in get_args(Estimator)
}


def save_model(
    estimator: LinearEstimator,
    path: PathLike | IO[bytes],
    *,
    zero_based: FlagOrAuto = "auto",
    format: Literal["swiftmargin", "liblinear"] = "swiftmargin",
    include_training_state: bool = True,
) -> None:
    """Write a fitted estimator to one file, without pickle.

    The write is atomic: after any failure, an existing file at ``path`` is unchanged.

    Parameters
    ----------
    estimator : any estimator of this package
        A parameter that is not plain data, such as a callback or a splitter, is omitted with a
        warning, and loads as its default.
    path : path or open binary file
    zero_based : bool or "auto", default="auto"
        Whether the first column has index 0 in the svmlight files that ``swiftmargin predict``
        will read. "auto" keeps the base of a loaded model until its next ``fit``, and otherwise
        records none.
    format : {"swiftmargin", "liblinear"}, default="swiftmargin"
        LIBLINEAR's file holds only weights and integer labels.
    include_training_state : bool, default=True
        Whether to store the state from which ``partial_fit`` and ``warm_start`` resume exactly.
        Prediction does not need it.
    """
    writers = {"swiftmargin": model_file.write_model, "liblinear": liblinear_writer.write_model}
    write = writers[check_choice("format", format, writers)]
    name = _get_estimator_name(estimator)
    parameters = _get_parameters(estimator, _ESTIMATOR_CLASSES[name])
    omitted = [key for key, value in parameters.items() if not archive.can_store(value)]
    model, training = estimator._get_model(), estimator.__dict__
    if not check_flag("include_training_state", include_training_state):
        training = training | dict.fromkeys(RESUMPTION_ATTRIBUTES)
    saved = SavedModel(
        estimator_name=name,
        parameters={key: value for key, value in parameters.items() if key not in omitted},
        model=_convert_to_stored_dtypes(model),
        zero_based=_resolve_zero_based(estimator, zero_based),
        feature_names=getattr(estimator, "feature_names_in_", None),
        training=training,
    )
    try:
        saved.validate()
    except ValueError as error:
        raise ValueError(f"This {name} cannot be saved: {error}.") from None
    with atomic_write(path) if isinstance(path, str | os.PathLike) else nullcontext(path) as file:
        write(file, saved)
    if omitted:
        warnings.warn(
            "A model file cannot store callables or generators, so these parameters will load as "
            f"their defaults: {', '.join(omitted)}.",
            stacklevel=2,
        )


@overload
def load_model(path: PathLike | IO[bytes], *, memory_map: bool = ...) -> Estimator: ...
@overload
def load_model[Expected](
    path: PathLike | IO[bytes], *, expected_type: type[Expected], memory_map: bool = ...
) -> Expected: ...
def load_model(
    path: PathLike | IO[bytes], *, expected_type: type[Any] | None = None, memory_map: bool = False
) -> Any:
    """Read a model written by ``save_model``, ``swiftmargin train`` or LIBLINEAR.

    No code in the file is executed.

    Parameters
    ----------
    path : path or open binary file
    expected_type : class, optional
        Raise TypeError unless the model is an instance of it. Type checkers infer it as the result.
    memory_map : bool, default=False
        Whether ``coef_`` is a read-only view of the file, whose pages processes share. It needs
        the path of a file in swiftmargin's format, which must not be modified in place.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved. Its ``zero_based_`` is True, False or "auto".
        Pass that and ``n_features_in_`` to ``load_svmlight``, so that its columns match.

    Raises
    ------
    ValueError
        If the file is truncated, corrupt, of a newer version, or not a model file.
    """
    saved = model_file.read_model(path, memory_map=check_flag("memory_map", memory_map))
    with model_file.report_corruption(get_source_name(path)):
        estimator = _ESTIMATOR_CLASSES[saved.estimator_name](**saved.parameters)
        estimator._set_model(apply_tie_order(saved.model, saved.class_order))
    if expected_type is not None and not isinstance(estimator, expected_type):
        raise TypeError(
            f"{get_source_name(path)} holds a {saved.estimator_name}, but expected_type is "
            f"{expected_type!r}."
        )
    estimator.__dict__.update(saved.training)
    if saved.feature_names is not None:
        estimator.feature_names_in_ = saved.feature_names
    estimator.zero_based_ = "auto" if saved.zero_based is None else saved.zero_based
    estimator._is_loaded = True
    return estimator


def _convert_to_stored_dtypes(model: LinearModel) -> LinearModel:
    """The user may have assigned weights of any dtype or order to ``coef_``."""
    coef = model.coef if model.is_sparse else np.asfortranarray(model.coef, np.float64)
    coef = coef if coef.dtype in (np.float32, np.float64) else coef.astype(np.float64)
    return replace(model, coef=coef, intercept=np.asarray(model.intercept, np.float64))


def _get_estimator_name(estimator: object) -> str:
    for name, cls in _ESTIMATOR_CLASSES.items():
        if isinstance(estimator, cls):
            return name
    raise TypeError(
        f"estimator must be one of {', '.join(_ESTIMATOR_CLASSES)}, got {type(estimator).__name__}."
    )


def _get_parameters(estimator: LinearEstimator, cls: type[LinearEstimator]) -> dict[str, Any]:
    """Omit parameters newer than format version 1 while they have their defaults."""
    return {
        name: getattr(estimator, name)
        for name, default in cls().get_params().items()
        if name in model_file.VERSION_1_PARAMETERS or getattr(estimator, name) != default
    }


def _resolve_zero_based(estimator: LinearEstimator, zero_based: FlagOrAuto) -> bool | None:
    requested = check_flag_or_auto("zero_based", zero_based)
    if requested is not None or not estimator._is_loaded:
        return requested
    return check_flag_or_auto("zero_based_", getattr(estimator, "zero_based_", "auto"))
