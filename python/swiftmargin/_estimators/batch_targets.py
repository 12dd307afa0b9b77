"""The targets of one call of ``partial_fit``, which need not include every class."""

from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import column_or_1d

from swiftmargin._validation.arrays import as_labels, check_length
from swiftmargin._validation.targets import ClassTargets, encode_batch_labels, encode_class_targets


def resolve_classes(classes: ArrayLike | None, fitted: NDArray[Any] | None) -> NDArray[Any]:
    """Return the sorted classes of a stream, from the argument and any ``classes_``."""
    requested = None
    if classes is not None:
        labels = as_labels(list(classes) if isinstance(classes, Set) else classes).ravel()
        if labels.size:
            requested = encode_class_targets(labels, np.ones(len(labels))).classes
    if fitted is None:
        if requested is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return requested
    if requested is not None and not np.array_equal(requested, fitted):
        raise ValueError(
            f"classes={requested} differs from classes_={fitted}, set by the first call."
        )
    return fitted


def encode_batch_targets(y: ArrayLike, classes: NDArray[Any], row_count: int) -> ClassTargets:
    labels = column_or_1d(as_labels(y), warn=True)
    check_length("y", len(labels), row_count)
    return encode_batch_labels(labels, classes)
