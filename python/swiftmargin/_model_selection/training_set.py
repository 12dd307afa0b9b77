"""Validated training data. Folds select rows by weight, so they never copy X."""

from dataclasses import dataclass, replace

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import training as core_training
from swiftmargin._validation.arrays import Floats, Integers, RowSubset
from swiftmargin._validation.targets import (
    ClassTargets,
    ClassWeight,
    Targets,
    apply_class_weight,
    compute_balanced_label_weights,
)


@dataclass(frozen=True)
class TrainingSet:
    X: base.Matrix
    """The rows of ``data``, for prediction. ``validate_matrix`` returns both."""
    data: base.Dataset
    targets: Targets
    row_weights: Floats
    class_weight: ClassWeight = None
    positive_factors: Floats | None = None
    """Multiplies the weights of each problem's positive rows, as LIBLINEAR's ``-w`` does."""
    merged: core_training.MergedMatrix | None = None
    """Set if ``X`` is not the caller's matrix, but the copy of ``merge_columns``."""

    def compute_weights(self) -> Floats:
        """Return ``row_weights`` with ``class_weight`` applied."""
        if isinstance(self.targets, ClassTargets) and not self.balances_labels:
            return apply_class_weight(self.targets, self.class_weight, self.row_weights)
        return self.row_weights

    @property
    def balances_labels(self) -> bool:
        """Whether class weights differ by label, so that ``compute_weights`` omits them."""
        is_multilabel = isinstance(self.targets, ClassTargets) and self.targets.codes is None
        return (
            is_multilabel and isinstance(self.class_weight, str) and self.class_weight == "balanced"
        )

    def compute_problem_factors(self) -> tuple[Floats | None, Floats | None]:
        """Return each problem's factor on all weights, and its factor on the positive rows."""
        if isinstance(self.targets, ClassTargets) and self.balances_labels:
            return compute_balanced_label_weights(self.targets, self.row_weights)
        return None, self.positive_factors

    def restrict_to_rows(self, rows: Integers) -> TrainingSet:
        """Return a copy in which other rows have weight 0. A repeated index counts repeatedly."""
        counts = np.bincount(rows, minlength=self.data.n_rows)
        return replace(self, row_weights=self.row_weights * counts)

    def view_rows(self, rows: Integers) -> RowSubset:
        """Return ``X[rows]`` for prediction, without a copy."""
        return RowSubset(self.X, rows)
