"""Validation of y, and its encoding as one problem per class, label or output.

``encode_labels``, ``encode_indicator_matrix`` and ``as_real_targets`` validate one block of rows.
``check_classes`` and ``check_target_scale`` validate the union of all blocks.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swiftmargin._core import base
from swiftmargin._validation.arrays import (
    Floats,
    Integers,
    as_finite,
    as_labels,
    check_length,
    find_first_index,
    is_sparse,
)
from swiftmargin._validation.errors import ContinuousTargetError, DataError, ParameterError
from swiftmargin._validation.parameters import check_number

MAX_CLASSES = 100_000
"""More distinct values of a 1-d y are taken for a regression target."""
MAX_LABELS = 10_000_000
MIN_TARGET_SCALE = 1e-100
"""Objectives are quadratic in y, and must stay far above the underflow threshold of float64."""
ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


@dataclass(frozen=True)
class ClassTargets:
    """Binary problems: one for two classes, else one-vs-rest for each class or label.

    Problem ``k`` is positive in ``positive_rows[positive_offsets[k]:positive_offsets[k + 1]]``.
    """

    classes: NDArray[Any]
    codes: Integers | None
    """Each row's index in ``classes``, or None for multilabel targets."""
    positive_offsets: Integers
    positive_rows: Integers
    is_sparse: bool = False
    """Whether y was a sparse label matrix."""

    @property
    def n_problems(self) -> int:
        return len(self.positive_offsets) - 1

    def get_positive_rows(self, problem: int) -> Integers:
        return self.positive_rows[slice(*self.positive_offsets[problem : problem + 2])]

    def compute_positive_mask(self, rows: Integers) -> NDArray[np.bool_]:
        """Return whether each of ``rows`` is positive, of shape (len(rows), n_problems)."""
        if self.codes is not None:
            positive_codes = np.arange(len(self.classes))[-self.n_problems :]
            return np.asarray(self.codes[rows, None] == positive_codes)
        n_rows = max(rows.max(initial=0), self.positive_rows.max(initial=0)) + 1
        entries = np.ones(len(self.positive_rows), bool), self.positive_rows, self.positive_offsets
        return sparse.csc_array(entries, shape=(n_rows, self.n_problems))[rows].toarray()

    def select_y(self, rows: Integers) -> NDArray[Any]:
        """Return the labels of ``rows``, in the format of a prediction."""
        if self.codes is None:
            return self.compute_positive_mask(rows).astype(np.int64)
        labels: NDArray[Any] = self.classes[self.codes[rows]]
        return labels

    def select_problems(self, problems: Integers) -> ClassTargets:
        """Return those problems, as the labels of a multilabel target."""
        return self.from_positive_rows([self.get_positive_rows(k) for k in problems.tolist()])

    @classmethod
    def from_positive_rows(cls, rows: list[Integers]) -> ClassTargets:
        """Return multilabel targets, given the positive rows of each label."""
        offsets = np.cumsum([0, *map(len, rows)])
        return cls(np.arange(len(rows)), None, offsets, np.concatenate(rows))

    @classmethod
    def from_codes(cls, classes: NDArray[Any], codes: Integers) -> ClassTargets:
        if len(classes) == 2:
            rows = codes.nonzero()[0]
            return cls(classes, codes, np.array([0, len(rows)]), rows)
        offsets = np.concatenate([[0], np.cumsum(np.bincount(codes, minlength=len(classes)))])
        return cls(classes, codes, offsets, np.argsort(codes, kind="stable"))


@dataclass(frozen=True)
class RealTargets:
    """Regression targets."""

    values: Floats
    """Of shape (n_outputs, n_rows)."""
    is_vector: bool
    """Whether y was 1-d. Predictions have the same number of dimensions."""
    codes: ClassVar[None] = None

    @property
    def n_problems(self) -> int:
        return len(self.values)

    def select_y(self, rows: Integers) -> Floats:
        """Return the targets of ``rows``, in the format of a prediction."""
        return self.values[0, rows] if self.is_vector else self.values.T[rows]

    def select_problems(self, problems: Integers) -> RealTargets:
        return RealTargets(self.values[problems], is_vector=False)


Targets = ClassTargets | RealTargets


def as_real_targets(y: Any, n_rows: int) -> RealTargets:
    """Validate the regression targets of one block of rows, which may be empty."""
    values = as_finite(y.toarray() if is_sparse(y) else y, "y")
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        expected = "(n_samples,) or (n_samples, n_outputs)"
        raise DataError("y", f"must have shape {expected}, not {values.shape}")
    check_length("y", len(values), n_rows)
    return RealTargets(np.ascontiguousarray(np.atleast_2d(values.T)), values.ndim == 1)


def check_target_domain(targets: Targets, loss: str) -> None:
    """Reject negative targets for a loss whose predictions are positive."""
    if not isinstance(targets, RealTargets) or base.LOSSES[loss].link != base.Link.log:
        return
    for row, output in np.argwhere(targets.values.T < 0)[:1].tolist():
        raise DataError(
            "y",
            f"contains {targets.values[output, row]:g}",
            row,
            None if targets.is_vector else output,
            advice=f"The {loss} loss needs non-negative targets.",
        )


def check_target_scale(max_magnitudes: Floats) -> None:
    """Check the largest ``abs(y)`` of each output over the rows with a positive weight."""
    for output in np.flatnonzero((max_magnitudes > 0) & (max_magnitudes < MIN_TARGET_SCALE)):
        raise DataError(
            "y",
            f"has a largest magnitude of {max_magnitudes[output]:g}",
            column=int(output) if len(max_magnitudes) > 1 else None,
            advice=f"The minimum is {MIN_TARGET_SCALE:g}; rescale y.",
        )


def encode_real_targets(y: Any, n_rows: int, row_weights: Floats | None = None) -> RealTargets:
    """Validate the regression targets of a whole training set."""
    targets = as_real_targets(y, n_rows)
    is_used = True if row_weights is None else row_weights > 0
    maxima = targets.values.max(axis=1, where=is_used, initial=0.0)
    minima = targets.values.min(axis=1, where=is_used, initial=0.0)
    check_target_scale(np.maximum(maxima, -minima))
    return targets


def encode_class_targets(y: Any, row_weights: Floats) -> ClassTargets:
    """Encode the labels, or the multilabel indicator matrix, of a whole training set.

    Every label in ``y`` is a class, even if all of its rows have weight 0.
    """
    y = as_class_array(y)
    check_length("y", y.shape[0], len(row_weights))
    if y.ndim == 2:
        return encode_indicator_matrix(y)
    classes, codes = encode_labels(y)
    check_classes(classes)
    return ClassTargets.from_codes(classes, codes)


def as_class_array(y: Any) -> Any:
    """Return ``y`` as a 1-d array of labels, or as a dense or sparse matrix if it is multilabel."""
    if not is_sparse(y):
        y = as_labels(y)
        y = y[:, 0] if y.shape[1:] == (1,) else y
    elif y.ndim == 1:
        y = y.toarray()
    if y.ndim not in (1, 2):
        problem = f"should be a 1d array of labels or a 0/1 matrix, not of shape {y.shape}"
        raise DataError("y", problem)
    return y


def encode_labels(y: NDArray[Any]) -> tuple[NDArray[Any], Integers]:
    """Return the sorted distinct labels of a 1-d ``y``, and each row's index in them."""
    _check_missing_labels(y)
    try:
        # Fast path for two classes: sorting would be a large share of a small fit.
        differs = y != y[:1]
        other = differs.argmax() if len(y) else 0
        if other > 0 and not np.count_nonzero(differs & (y != y[other])):
            is_ascending = y[0] < y[other]
            codes = differs if is_ascending else ~differs
            return y.take((0, other) if is_ascending else (other, 0)), codes.astype(np.int64)
        return np.unique(y, return_inverse=True)
    except TypeError as error:
        raise DataError("y", f"mixes labels that cannot be sorted together: {error}") from None


def encode_batch_labels(labels: NDArray[Any], classes: NDArray[Any]) -> ClassTargets:
    """Encode the 1-d labels of a batch, which need not include all of the sorted ``classes``."""
    check_classes(classes)
    batch_classes, codes = encode_labels(labels)
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    class_indices = [index_by_label.get(label, -1) for label in batch_classes.tolist()]
    indices = np.array(class_indices, int)[codes]
    if (indices < 0).any():
        row = int(np.argmax(indices < 0))
        advice = f"Expected one of classes={np.array2string(classes, threshold=10)}."
        label = batch_classes.tolist()[codes[row]]
        raise DataError("y", f"contains the unknown label {label!r}", row, advice=advice)
    return ClassTargets.from_codes(classes, indices)


def check_classes(classes: NDArray[Any]) -> None:
    """Check that the sorted distinct labels of a training set define a classification problem.

    Two distinct values are always classes. More than two are a continuous target if any of them
    is a number with a fractional part.
    """
    if len(classes) < 2:
        advice = "A classifier needs at least two classes."
        raise DataError("y", f"has only one class, {classes.tolist()[0]!r}", advice=advice)
    if len(classes) > 2 and (label := find_fractional_label(classes)) is not None:
        raise ContinuousTargetError(
            "y",
            f"is continuous, with values such as {label}",
            advice="Unknown label type for a classifier: use a regression loss, or pass the "
            "labels as strings.",
        )
    if len(classes) > MAX_CLASSES:
        problem = f"has {len(classes):,} classes, beyond the limit of {MAX_CLASSES:,}"
        raise ContinuousTargetError("y", problem, advice="For real targets, use a regression loss.")


def find_fractional_label(classes: NDArray[Any]) -> Any:
    """Return the first label that is a number with a fractional part, or None."""
    labels = classes.tolist() if classes.dtype.kind in "fO" else []
    numbers = (label for label in labels if isinstance(label, Real | Decimal))
    return next((label for label in numbers if label % 1), None)


def encode_indicator_matrix(y: Any) -> ClassTargets:
    """Encode a dense or sparse 0/1 matrix with a column per label."""
    if y.shape[1] > MAX_LABELS:
        raise DataError("y", f"has {y.shape[1]:,} labels, beyond the limit of {MAX_LABELS:,}")
    if y.dtype == object:  # From a DataFrame with nullable, Arrow or mixed dtypes.
        y = as_finite(y, "y")
    if y.dtype.kind not in "biuf" or y.shape[1] == 0:
        problem = f"must be 1-d or a 0/1 matrix, but has shape {y.shape} and dtype {y.dtype}"
        raise DataError("y", problem)
    indicator = sparse.csc_array(y, dtype=np.float64, copy=True)
    indicator.check_format(full_check=True)
    indicator.sum_duplicates()
    indicator.eliminate_zeros()
    if (indicator.data != 1).any():
        entries = indicator.tocoo()
        index = np.argmax(entries.data != 1)
        row, column = int(entries.row[index]), int(entries.col[index])
        advice = "A 2-d y must hold only 0 and 1."
        raise DataError("y", f"contains {entries.data[index]:g}", row, column, advice=advice)
    offsets, rows = indicator.indptr.astype(np.int64), indicator.indices.astype(np.int64)
    return ClassTargets(np.arange(y.shape[1]), None, offsets, rows, is_sparse(y))


def apply_class_weight(
    targets: ClassTargets, class_weight: ClassWeight, row_weights: Floats
) -> Floats:
    """Return ``row_weights``, each multiplied by the weight of its row's class."""
    if class_weight is None:
        return row_weights
    if targets.codes is None:
        advice = "Multilabel targets take sample_weight or, in a local penalized fit, 'balanced'."
        raise ParameterError("class_weight", "needs one label for each row", advice=advice)
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(targets.codes, row_weights, len(targets.classes))
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    elif isinstance(class_weight, Mapping):
        labels = targets.classes.tolist()
        unknown = class_weight.keys() - set(labels)
        # As in scikit-learn, extra keys are allowed if no class lacks one: y may be a CV fold.
        if unknown and not class_weight.keys() >= set(labels):
            problem = f"names {unknown.pop()!r}, which is not a class in y"
            raise ParameterError("class_weight", problem)
        factors = np.array(
            [check_number(f"class_weight[{key!r}]", class_weight.get(key, 1.0)) for key in labels]
        )
    else:
        problem = f"must be a dict, 'balanced' or None, not {class_weight!r}"
        raise ParameterError("class_weight", problem)
    weights: Floats = row_weights * factors[targets.codes]
    if not weights.any():
        raise ParameterError("class_weight", "is zero for every class that occurs in y")
    return weights


def compute_balanced_label_weights(
    targets: ClassTargets, row_weights: Floats
) -> tuple[Floats, Floats]:
    """Return each label's weight multiplier for all rows, and another for its positive rows.

    They give its positive and its negative rows half of the total weight each.
    """
    labels = np.repeat(np.arange(targets.n_problems), np.diff(targets.positive_offsets))
    weights, total = row_weights[targets.positive_rows], row_weights.sum()
    positive = np.bincount(labels, weights, targets.n_problems)
    counts = np.bincount(labels, weights > 0, targets.n_problems)
    has_both_classes = (counts > 0) & (counts < np.count_nonzero(row_weights))
    positive = np.where(has_both_classes, positive, total / 2)
    negative = np.maximum(total - positive, np.finfo(np.float64).eps * total)
    return total / (2 * negative), negative / positive


def _check_missing_labels(y: NDArray[Any]) -> None:
    if y.dtype.kind in "fc":
        as_finite(y, "y")
    elif y.dtype.kind in "mM" and np.isnat(y).any():
        raise DataError("y", "contains a missing label, NaT,", *find_first_index(np.isnat(y)))
    elif y.dtype.kind in "OT":
        for row, label in enumerate(y):
            # NaN and NaT are unequal to themselves; pandas' NA compares to NA, not to a bool.
            is_equal = label == label
            if label is None or not (is_equal is True or is_equal is np.True_):
                raise DataError("y", f"contains a missing label, {label!r},", row)
            if isinstance(label, float | np.floating) and np.isinf(label):
                raise DataError("y", "contains infinity", row)
