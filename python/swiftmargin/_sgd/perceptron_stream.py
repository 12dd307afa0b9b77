"""``partial_fit`` of the accelerated perceptron: its state, stored form and calls into the core."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import perceptron as core_perceptron
from swiftmargin._model.absent_classes import reset_absent_classes
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._sgd.perceptron import PerceptronOptions, create_training_data
from swiftmargin._training.packing import pack_rows, unpack_rows
from swiftmargin._training.transaction import apply_update
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.parameters import check_flag, resolve_seed, resolve_thread_count
from swiftmargin._validation.targets import ClassTargets

# Keys of model files, and the attributes of the core's state.
_SCALAR_KEYS = {
    "factors": "factors",
    "t": "t",
    "n_seen": "seen_row_count",
    "n_measured": "moment_row_count",
    "intercept_gain": "intercept_diagonal",
    "intercept_energy": "squared_intercept_scale",
    "row_energy": "mean_squared_norm",
}
_COLUMN_KEYS = {
    "cells": "records",
    "moments": "moments",
    "gains": "column_scales",
    "drift": "scaled_means",
}


@dataclass
class StreamState:
    """The iterates and the model of a stream, which ``update`` modifies in place."""

    core: core_perceptron.StreamState
    seed: int
    version_1_content: Mapping[str, Any] | None = None
    """What a file of version 1 stored, until the next update. That form does not hold the model."""

    @classmethod
    def create(
        cls, model: LinearModel, seen_row_count: int, options: PerceptronOptions
    ) -> StreamState:
        """Start at a ``model`` that was trained on ``seen_row_count`` rows."""
        fit_intercept = check_flag("fit_intercept", options.fit_intercept)
        model = reset_absent_classes(model)
        core = core_perceptron.create_stream(_view_model(model), seen_row_count, fit_intercept)
        return cls(core, resolve_seed(options.random_state))

    def read_model(self, n_features: int) -> tuple[Floats, Floats]:
        """Return ``coef`` and ``intercept``, in O(n_features)."""
        coef = np.empty((self.core.problem_count, n_features), order="F")
        intercept = np.empty(self.core.problem_count)
        core_perceptron.read_model(self.core, core_perceptron.ModelView(coef.T, intercept))
        return coef, intercept

    def assign_model(self, model: LinearModel) -> None:
        core_perceptron.assign_model(self.core, _view_model(model))

    @contextmanager
    def update(
        self,
        data: base.Dataset,
        targets: ClassTargets,
        row_weights: Floats,
        options: PerceptronOptions,
    ) -> Iterator[StreamState]:
        """Take one shuffled pass, and yield the state to keep. An exception undoes the pass."""
        batch = create_training_data(data, targets, row_weights, options)
        seeds = np.random.SeedSequence([self.seed, self.core.seen_row_count])
        seed = int(seeds.generate_state(1, np.uint64)[0])
        n_threads = resolve_thread_count(options.n_threads)
        update = core_perceptron.compute_update(batch, self.core, seed, n_threads)
        with apply_update(core_perceptron.swap_update, update, self.core):
            yield StreamState(self.core, self.seed)

    def serialize(self) -> Mapping[str, Any]:
        if self.version_1_content is not None:
            return self.version_1_content
        arrays = {key: getattr(self.core, name) for key, name in _COLUMN_KEYS.items()}
        arrays["cells"] = arrays["cells"].reshape(-1, self.core.problem_count, 3)
        arrays["moments"] = arrays["moments"].reshape(-1, 3)
        return (
            {key: getattr(self.core, name) for key, name in _SCALAR_KEYS.items()}
            | {key: pack_rows(array, float(key == "gains")) for key, array in arrays.items()}
            | {"seed": self.seed}
        )

    @classmethod
    def deserialize(cls, content: Mapping[str, Any]) -> StreamState:
        is_version_1 = "cells" not in content
        values = dict(content)
        if is_version_1:
            w, v = content["w"].T, content["v"].T
            records = np.zeros((len(content["moments"]) + 2, v.shape[1], 3))
            records[: len(v), :, 0], records[: len(v), :, 1] = v, w - v
            values |= {"cells": records, "factors": np.array([1.0, 0.0, 1.0])}
        else:
            values |= {key: unpack_rows(content[key], key == "gains") for key in _COLUMN_KEYS}
        keys = _SCALAR_KEYS | _COLUMN_KEYS
        core = core_perceptron.StreamState(**{name: values[key] for key, name in keys.items()})
        return cls(core, int(content["seed"]), content if is_version_1 else None)


def _view_model(model: LinearModel) -> core_perceptron.ModelView:
    coef = np.require(model.to_dense().coef, np.float64, ["F", "W", "A"])
    return core_perceptron.ModelView(coef.T, np.array(model.intercept, np.float64))
