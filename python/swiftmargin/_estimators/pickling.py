"""The pickled state of an estimator: its attributes as plain data, with a version."""

import inspect
from typing import Any

import numpy as np

from swiftmargin._io.serializers import TRAINING_KEYS, deserialize_training, serialize_training

STATE_VERSION = 1
"""Renaming an attribute, even a private one, needs a new version and a migration."""
_VERSION_KEY = "swiftmargin_state_version"


def get_state(estimator: Any) -> dict[str, Any]:
    """Results and streams are stored as in a model file, so the pickle names no private class."""
    training = serialize_training(vars(estimator))
    attributes = {k: v for k, v in vars(estimator).items() if TRAINING_KEYS.get(k) not in training}
    return {_VERSION_KEY: STATE_VERSION, "attributes": attributes, "training": training}


def set_state(estimator: Any, state: dict[str, Any]) -> None:
    if _VERSION_KEY not in state:
        state = _migrate_release_0_1_0(dict(state))
    if state[_VERSION_KEY] > STATE_VERSION:
        raise ValueError(
            f"This pickle has state version {state[_VERSION_KEY]}, but this release reads at most "
            f"{STATE_VERSION}. Upgrade swiftmargin."
        )
    # Parameters that are newer than the pickle get their defaults.
    parameters = inspect.signature(type(estimator)).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    vars(estimator).update(defaults | state["attributes"] | deserialize_training(state["training"]))


def _migrate_release_0_1_0(attributes: dict[str, Any]) -> dict[str, Any]:
    """That release pickled ``vars(estimator)``; see also ``swiftmargin._fitting``."""
    if (loaded := attributes.pop("_loaded_result", False)) is not False:
        attributes["_is_loaded"] = attributes.get("result_", loaded) is loaded
    if "_is_logistic" in attributes:
        attributes["_link"] = "logit" if attributes.pop("_is_logistic") else "identity"
    training = {}
    if stream := attributes.get("_stream"):
        fields = vars(stream) | vars(stream.metric)
        training["stream"] = {key: np.asarray(fields[key]) for key in fields.keys() - {"metric"}}
    return {_VERSION_KEY: 1, "attributes": attributes, "training": training}
