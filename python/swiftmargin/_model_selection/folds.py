"""Splits the rows into cross-validation folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._validation.arrays import Integers
from swiftmargin._validation.parameters import check_integer

DEFAULT_FOLD_COUNT = 5


class Fold(NamedTuple):
    """Row indices. A repeated index counts repeatedly."""

    train: Integers
    test: Integers


def make_folds(
    training: TrainingSet, n_folds: int, *, shuffle_seed: int | None = None
) -> list[Fold]:
    """Split the rows of positive weight as scikit-learn's ``StratifiedKFold`` does.

    Multilabel and real targets get the folds of ``KFold``. With fewer rows than ``n_folds``, each
    row is a fold.
    """
    n_folds = check_integer("cv", n_folds, low=2)
    rows = np.flatnonzero(training.row_weights)
    if len(rows) < 2:
        raise ValueError(
            "Cross-validation needs at least two rows with a positive weight, not one sample."
        )
    order = np.arange(len(rows))
    if shuffle_seed is not None:
        order = np.random.default_rng(shuffle_seed).permutation(order)
    strata = np.zeros(len(rows), np.int64)
    if training.targets.codes is not None:
        codes = training.targets.codes[rows[order]]
        _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
        strata = first_indices[inverse]  # Orders the classes by first occurrence.
    # Round-robin over the rows sorted by class gives each fold's count of each class. Sorting
    # those fold indices within a class then makes each fold a contiguous range of its rows.
    round_robin = np.arange(len(rows)) % n_folds
    fold_indices = np.empty(len(rows), np.int64)
    fold_indices[order[np.argsort(strata, kind="stable")]] = round_robin[
        np.lexsort((round_robin, np.sort(strata)))
    ]
    test_masks = (fold_indices == index for index in range(min(n_folds, len(rows))))
    return [Fold(rows[~is_test], rows[is_test]) for is_test in test_masks]


def validate_folds(training: TrainingSet, folds: Sequence[Fold]) -> list[Fold]:
    """Return ``folds`` without the rows of weight 0, checking that no index set becomes empty."""
    is_used = training.row_weights > 0
    folds = [Fold(train[is_used[train]], test[is_used[test]]) for train, test in folds]
    for index, fold in enumerate(folds):
        for subset_name, rows in zip(("training", "test"), fold, strict=True):
            if not len(rows):
                raise ValueError(f"Fold {index} has no {subset_name} row with a positive weight.")
    return folds
