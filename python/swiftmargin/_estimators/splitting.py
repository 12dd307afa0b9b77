"""Converts scikit-learn's ``cv`` parameter to folds."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from swiftmargin._model_selection.folds import DEFAULT_FOLD_COUNT, Fold, make_folds
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._validation.arrays import Integers, MatrixLike
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import check_integer


def resolve_folds(
    cv: Any, X: MatrixLike, training: TrainingSet, split_params: dict[str, Any]
) -> list[Fold]:
    """``split_params`` holds ``groups`` and any other argument of the splitter's ``split``."""
    if cv is None or isinstance(cv, Integral):
        n_folds = check_integer("cv", DEFAULT_FOLD_COUNT if cv is None else cv, low=2)
        groups = split_params.get("groups")
        if groups is None:
            return make_folds(training, n_folds)
        return make_group_folds(training, n_folds, groups)
    rows = np.arange(training.data.n_rows)
    y, others = training.targets.select_y(rows), dict(split_params)
    splits = check_cv(cv).split(X, y, others.pop("groups", None), **others)
    folds = [Fold(_select_rows(rows, train), _select_rows(rows, test)) for train, test in splits]
    if not folds:
        raise ParameterError(
            "cv", "gave no folds", advice="A generator is exhausted after one fit; pass a list."
        )
    return folds


def make_group_folds(training: TrainingSet, n_folds: int, groups: NDArray[Any]) -> list[Fold]:
    """Split the rows of positive weight so that each group is in the test rows of one fold."""
    rows, targets = np.flatnonzero(training.row_weights), training.targets
    if targets.codes is None:
        splits = GroupKFold(n_folds).split(rows, None, groups[rows])
    else:
        splits = StratifiedGroupKFold(n_folds).split(rows, targets.codes[rows], groups[rows])
    return [Fold(rows[train], rows[test]) for train, test in splits]


def _select_rows(rows: Integers, selection: ArrayLike) -> Integers:
    """Resolve a split's train or test selection, which may be row indices or a boolean mask."""
    index = np.asarray(selection)
    try:
        return rows[index if index.size else []].ravel()
    except IndexError as error:
        raise ParameterError("cv", f"gave an invalid index for the rows of X: {error}") from None
