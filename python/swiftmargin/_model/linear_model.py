"""The trained linear model, and prediction from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from swiftmargin._core import model as core_model
from swiftmargin._model.coefficients import create_scorer, prune_coefficients
from swiftmargin._model.probabilities import compute_probabilities, compute_softmax
from swiftmargin._validation.arrays import (
    Floats,
    Integers,
    MatrixLike,
    RowSubset,
    as_matrix,
    translate_entry_errors,
)
from swiftmargin._validation.parameters import check_integer
from swiftmargin._validation.resources import get_memory_limit
from swiftmargin._validation.targets import RealTargets, Targets

Task = Literal["classes", "label_sets", "number", "numbers"]
"""Multiclass, multilabel, single-output or multi-output regression. Model files store these."""
Link = Literal["identity", "logit", "log", "softmax"]
"""How scores relate to the expected target. Model files store these."""
_LOG_RATE_LIMITS = (-708.0, 709.0)
"""Within these, exp is a positive and finite float64."""


@dataclass
class LinearModel:
    """The scores ``X @ coef.T + intercept``, and how to convert them to predictions."""

    coef: Any
    """Of shape (n_problems, n_features): a Fortran-ordered array, or a ``csc_array`` after pruning.
    Prediction reads both in place."""
    intercept: Floats
    task: Task
    classes: NDArray[Any] | None = None
    link: Link = "identity"
    """Whether the uncalibrated scores are log-odds, log rates, or the input of a softmax."""
    calibration: Floats | None = None
    """The slope and offset that map each problem's score to log-odds; shape (n_problems, 2)."""
    has_sparse_labels: bool = False
    """Whether y was a sparse label matrix, so that an estimator's predictions are too."""

    @classmethod
    def zeros(cls, targets: Targets, n_features: int) -> LinearModel:
        check_model_size(targets.n_problems, n_features)
        coef = np.zeros((targets.n_problems, n_features), order="F")
        intercept = np.zeros(targets.n_problems)
        if isinstance(targets, RealTargets):
            return cls(coef, intercept, "number" if targets.is_vector else "numbers")
        task: Task = "label_sets" if targets.codes is None else "classes"
        return cls(coef, intercept, task, targets.classes, has_sparse_labels=targets.is_sparse)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.coef, np.ndarray)

    def to_dense(self) -> LinearModel:
        """Return the model with an array of weights, which is ``self`` if it has one."""
        if not self.is_sparse:
            return self
        check_model_size(*self.coef.shape)
        return replace(self, coef=self.coef.astype(np.float64).toarray(order="F"))

    def to_sparse(self, threshold: float = 0.0) -> LinearModel:
        """Return the model without zeros and weights of a magnitude below ``threshold``."""
        return replace(self, coef=prune_coefficients(self.coef, threshold))

    def compute_scores(self, X: MatrixLike, n_threads: int = 1) -> Floats:
        """Return the scores, of shape (n_rows, n_problems)."""
        scores = self._call_core(core_model.predict_scores, X, n_threads)
        return scores.reshape(-1, len(self.intercept))

    def predict(self, X: MatrixLike, n_threads: int = 1) -> NDArray[Any]:
        if self.task == "classes" and self.classes is not None:
            labels: NDArray[Any] = self.classes[self.predict_class_indices(X, n_threads)]
            return labels
        if self.task == "label_sets":
            return self.predict_label_sets(X, n_threads).toarray()
        values = self.apply_inverse_link(self.compute_scores(X, n_threads))
        return values[:, 0] if self.task == "number" else values

    def predict_label_sets(self, X: MatrixLike, n_threads: int = 1) -> sparse.csr_array[np.int64]:
        """Return the 0/1 matrix of positive scores, without storing a score matrix."""
        offsets, labels = self._call_core(core_model.predict_label_sets, X, n_threads)
        shape = len(offsets) - 1, len(self.intercept)
        return sparse.csr_array((np.ones(len(labels), np.int64), labels, offsets), shape=shape)

    def rank_classes(self, X: MatrixLike, k: int, n_threads: int = 1) -> tuple[Integers, Floats]:
        """Return the indices in ``classes`` and the scores of each row's best ``k``, best first.

        Of two classes, the first has the negated score of the second.
        """
        k = check_integer("k", k, high=len(() if self.classes is None else self.classes))
        if self.task == "classes" and len(self.intercept) == 1:
            scores = self.compute_scores(X, n_threads)
            is_second = (scores > 0) ^ np.array([False, True])
            return is_second[:, :k].astype(np.int64), (abs(scores) * [1, -1])[:, :k]
        indices, scores = self._call_core(partial(core_model.predict_top_k, k=k), X, n_threads)
        return indices.reshape(-1, k), scores.reshape(-1, k)

    def apply_inverse_link(self, scores: Floats) -> Floats:
        """Convert the scores of a regression to its predictions."""
        return np.exp(scores.clip(*_LOG_RATE_LIMITS)) if self.link == "log" else scores

    def predict_class_indices(self, X: MatrixLike, n_threads: int = 1) -> Integers:
        """Return each prediction's index in ``classes``, without storing a score matrix."""
        return self._call_core(core_model.predict_classes, X, n_threads)

    @property
    def has_probabilities(self) -> bool:
        return self.link in ("logit", "softmax") or self.calibration is not None

    def predict_probabilities(self, X: MatrixLike, n_threads: int = 1) -> Floats:
        """Return a probability for each row and each of ``classes``."""
        if not self.has_probabilities:
            raise ValueError(
                "This model has no probabilities. Train it with the logistic or multinomial loss, "
                "or with probability=True."
            )
        scores = self.compute_scores(X, n_threads)
        if self.link == "softmax" and self.calibration is None:
            return compute_softmax(scores, scores)
        probabilities = compute_probabilities(
            scores, self.calibration, is_multilabel=self.task == "label_sets"
        )
        # A model read from LIBLINEAR may have one class.
        return probabilities[:, : None if self.classes is None else len(self.classes)]

    def _call_core[Output](
        self, function: Callable[..., Output], X: MatrixLike, n_threads: int
    ) -> Output:
        matrix = as_matrix(X.matrix if isinstance(X, RowSubset) else X)
        if self.coef.shape != (self.intercept.size, matrix.n_columns):
            raise ValueError(
                f"X has {matrix.n_columns} features, but the model has weights of shape "
                f"{self.coef.shape} and {self.intercept.size} intercept(s)."
            )
        rows = X.rows if isinstance(X, RowSubset) else np.arange(matrix.n_rows)
        with translate_entry_errors(matrix):
            return function(matrix, rows, create_scorer(self.coef, self.intercept), n_threads)


def check_model_size(n_problems: int, n_features: int) -> None:
    """Raise MemoryError early: zeroed pages are allocated lazily, and a fit would be killed."""
    required, limit = 8 * n_problems * n_features, get_memory_limit()
    if required > limit / 2:
        raise MemoryError(
            f"A model of {n_problems:,} x {n_features:,} weights takes {required / 1e9:,.1f} GB, "
            f"and training at least twice that. The memory limit is {limit / 1e9:,.1f} GB."
        )
