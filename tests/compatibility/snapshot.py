"""Records the public state and the predictions of an estimator as JSON values."""

import numpy as np
import pandas as pd

PREDICTION_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


def list_public_attributes(value):
    """Return the data attributes of ``value``: properties included, methods excluded."""
    names = [name for name in dir(value) if not name.startswith("_") and hasattr(value, name)]
    return [name for name in names if not callable(getattr(value, name))]


def convert_to_json(value):
    """Convert ``value`` losslessly, so that equal results imply equal types and values."""
    if isinstance(value, np.ndarray):
        return {"dtype": str(value.dtype), "values": value.tolist()}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple | list):
        return {type(value).__name__: [convert_to_json(item) for item in value]}
    if isinstance(value, dict):
        return {"items": [[convert_to_json(part) for part in item] for item in value.items()]}
    if value is None or isinstance(value, int | float | str):
        return value
    return {name: convert_to_json(getattr(value, name)) for name in list_public_attributes(value)}


def add_feature_names(estimator, X):
    names = getattr(estimator, "feature_names_in_", None)
    return X if names is None else pd.DataFrame(X, columns=names)


def take_snapshot(estimator, X):
    methods = PREDICTION_METHODS if hasattr(estimator, "coef_") else ()
    return {
        "class": type(estimator).__name__,
        "attributes": convert_to_json(estimator),
        "predictions": {
            method: convert_to_json(getattr(estimator, method)(add_feature_names(estimator, X)))
            for method in methods
            if hasattr(estimator, method)
        },
    }
