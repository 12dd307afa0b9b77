"""Converts a SavedModel to and from the keys of docs/model-format.md.

The keys are the file format and never change, even if a field or an attribute is renamed.
"""

from collections.abc import Mapping
from typing import Any

from swiftmargin._io.saved_model import SavedModel
from swiftmargin._io.sparse_coef import unpack_coef
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._training.precision import Precision
from swiftmargin._training.results import FitResult
lazy from swiftmargin._sgd.perceptron import PerceptronResult
lazy from swiftmargin._sgd.perceptron_stream import StreamState

VERSION_1_LINKS = ("identity", "logit")
"""The links that the key "is_logistic" can express."""
_MODEL_KEYS = ("intercept", "task", "classes")
_FIT_RESULT_KEYS = ("objective", "gap", "solver", "stop_reason", "passes", "seconds", "rounds")
_OPTIONAL_RESULT_DEFAULTS = {"prune_threshold": 0.0, "scope": "all_rows"}
_PERCEPTRON_RESULT_KEYS = ("error_rate", "stop_reason", "passes", "n_samples", "seconds")
TRAINING_KEYS = {
    "C_": "C",
    "Cs_": "Cs",
    "scores_": "scores",
    "best_score_": "best_score",
    "n_samples_seen_": "n_samples_seen",
    "result_": "result",
    "_duals": "duals",
    "_stream": "stream",
    "_precision": "precision",
}
"""The stored key of each fitted attribute that prediction does not need."""
RESUMPTION_ATTRIBUTES = ("_duals", "_stream", "_precision")
"""The attributes that only a later ``fit`` or ``partial_fit`` reads."""


def serialize_model(saved: SavedModel) -> dict[str, Any]:
    """Return nested dicts of scalars, tuples and arrays. The arrays are not copied."""
    content = {key: getattr(saved.model, key) for key in ("coef", *_MODEL_KEYS)} | {
        "is_logistic": saved.model.link == "logit",
        "calibration": saved.model.calibration,
        "estimator": saved.estimator_name,
        "settings": saved.parameters,
        "zero_based": saved.zero_based,
        "feature_names": saved.feature_names,
        "training": serialize_training(saved.training),
    }
    if saved.model.link not in VERSION_1_LINKS:
        content["link"] = saved.model.link
    if saved.model.has_sparse_labels:
        content["has_sparse_labels"] = True
    return content if saved.class_order is None else content | {"class_order": saved.class_order}


def deserialize_model(content: Mapping[str, Any]) -> SavedModel:
    """The inverse of ``serialize_model``. A missing key raises KeyError."""
    link = content.get("link", "logit" if content["is_logistic"] else "identity")
    return SavedModel(
        estimator_name=content["estimator"],
        parameters=content["settings"],
        model=LinearModel(
            coef=unpack_coef(content["coef"]),
            **{key: content[key] for key in _MODEL_KEYS},
            link=link,
            calibration=content["calibration"],
            has_sparse_labels=bool(content.get("has_sparse_labels")),
        ),
        class_order=content.get("class_order"),
        zero_based=content["zero_based"],
        feature_names=content["feature_names"],
        training=deserialize_training(content["training"]),
    )


def is_version_1_training(content: Mapping[str, Any]) -> bool:
    """Return False after ``partial_fit``, whose files need the compact arrays of version 2."""
    if "stream" in content:
        return "cells" not in content["stream"]
    if "result" in content:
        return "scope" not in content["result"] and "precision" not in content
    return "n_samples_seen" not in content


def serialize_training(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the ``attributes`` that are in TRAINING_KEYS, and are not None, to plain data."""
    names = [name for name in TRAINING_KEYS if attributes.get(name) is not None]
    content = {TRAINING_KEYS[name]: attributes[name] for name in names}
    if result := content.get("result"):
        keys = _FIT_RESULT_KEYS if isinstance(result, FitResult) else _PERCEPTRON_RESULT_KEYS
        content["result"] = {key: getattr(result, key) for key in keys}
        for key, default in _OPTIONAL_RESULT_DEFAULTS.items():
            if getattr(result, key, default) != default:
                content["result"][key] = getattr(result, key)
    for key in content.keys() & {"stream", "precision"}:
        content[key] = content[key].serialize()
    return content


def deserialize_training(content: Mapping[str, Any]) -> dict[str, Any]:
    attributes = {name: content[key] for name, key in TRAINING_KEYS.items() if key in content}
    match content:
        case {"result": {"error_rate": _} as result}:
            fields = {key: result[key] for key in _PERCEPTRON_RESULT_KEYS}
            attributes["result_"] = PerceptronResult(**fields)
        case {"result": result}:
            # The earliest files of version 1 have no "rounds".
            result = {"rounds": 0} | _OPTIONAL_RESULT_DEFAULTS | result
            keys = *_FIT_RESULT_KEYS, *_OPTIONAL_RESULT_DEFAULTS
            attributes["result_"] = FitResult(**{key: result[key] for key in keys})
    if "stream" in content:
        attributes["_stream"] = StreamState.deserialize(content["stream"])
    if "precision" in content:
        attributes["_precision"] = Precision.deserialize(content["precision"])
    return attributes
