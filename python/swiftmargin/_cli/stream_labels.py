"""The classes of ``train --stream``, and the targets of each batch."""

from argparse import Namespace
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swiftmargin._cli import input_data
from swiftmargin._io.rows import Labels
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._validation.errors import DataError
from swiftmargin._validation.targets import (
    MAX_LABELS,
    Targets,
    encode_batch_labels,
    encode_indicator_matrix,
    encode_real_targets,
)


@dataclass(frozen=True)
class LabelEncoder:
    classes: NDArray[Any] | None = None
    """None for regression."""
    is_multilabel: bool = False
    is_resumed: bool = False

    @classmethod
    def from_model(cls, model: LinearModel, arguments: Namespace) -> LabelEncoder:
        classes, is_multilabel = np.asarray(model.classes), model.task == "label_sets"
        if arguments.classes and not np.array_equal(np.unique(arguments.classes), classes):
            raise ValueError(f"--classes differs from those of the model, {classes}.")
        if arguments.multilabel and not is_multilabel:
            raise ValueError(f"--multilabel does not apply to {arguments.resume}.")
        return cls(classes, is_multilabel, is_resumed=True)

    @classmethod
    def from_first_block(cls, labels: Labels, arguments: Namespace, name: str) -> LabelEncoder:
        """Take the classes from ``--classes``, or else from the count header and ``labels``."""
        is_multilabel = labels.is_multilabel or arguments.multilabel
        values = np.array(arguments.classes) if arguments.classes else labels.values
        if is_multilabel and not arguments.classes:
            if labels.declared_count > MAX_LABELS:
                raise ValueError(
                    f"The count header of {name} declares {labels.declared_count:,} labels; "
                    f"the maximum is {MAX_LABELS:,}."
                )
            values = np.append(values, np.arange(labels.declared_count))
        if not len(values):
            raise ValueError(f"{name} has no labels.")
        classes = np.unique(input_data.convert_to_integers_if_exact(values))
        if len(classes) == 1:
            raise ValueError(
                f"The only known label of {name} is {classes[0]}. List all labels with "
                "--classes, and shuffle rows that are sorted by class."
            )
        if not is_multilabel and not arguments.classes:
            with input_data.name_target_errors(name):
                input_data.encode_classes(values, allow_single_class=False)
        return cls(classes, is_multilabel)

    @property
    def n_problems(self) -> int:
        count = 1 if self.classes is None else len(self.classes)
        return 1 if count == 2 and not self.is_multilabel else count

    def encode(self, labels: Labels) -> Targets:
        counts = np.diff(labels.offsets)
        if not self.is_multilabel and (counts != 1).any():
            row = int(np.argmax(counts != 1))
            advice = "For sets of labels, add --multilabel." if counts[row] else ""
            if self.is_resumed or self.classes is None:
                advice = "The model takes one label for each row."
            raise DataError("y", f"has {counts[row]} labels", row, advice=advice)
        if self.classes is None:
            return encode_real_targets(labels.values, len(counts))
        try:
            targets = encode_batch_labels(labels.values, self.classes)
        except DataError as error:
            if error.row is None:
                raise
            advice = error.advice + ("" if self.is_resumed else " List all labels with --classes.")
            raise replace(error, row=labels.find_row(error.row), advice=advice) from None
        if not self.is_multilabel:
            return targets
        assert targets.codes is not None
        indicator = labels.to_indicator(targets.codes, len(self.classes))
        return replace(encode_indicator_matrix(indicator), classes=self.classes)
