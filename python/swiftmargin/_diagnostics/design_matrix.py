"""X with a column of ones for the intercept: its statistics, and products with error bounds."""

import math
from typing import NamedTuple

import numpy as np

from swiftmargin._core import base
from swiftmargin._core import diagnostics as core_diagnostics
from swiftmargin._core import sgd as core_sgd
from swiftmargin._sgd.finite_sum import check_min_scale
from swiftmargin._validation.arrays import Floats, Integers

EPSILON = float(np.finfo(np.float64).eps)
RELATIVE_TOLERANCE = 1e-6
"""A margin or a residual below this fraction of the data's scale is treated as zero."""
_MIN_ROW_NORM = 1e-10
"""Smaller data would need values of C above the solvers' limit."""
_SQRT_UNDERFLOW = 1e-162


class ConvexCombination(NamedTuple):
    """The sum of ``factors[k] * X[rows[k]]``, where ``abs(factors)`` sums to 1."""

    rows: Integers
    factors: Floats

    @classmethod
    def from_dense(cls, factors: Floats) -> ConvexCombination:
        rows = np.flatnonzero(factors)
        return cls(rows, factors[rows] / np.abs(factors).sum())


class DesignMatrix:
    """The data that all the problems of a check share.

    Attributes
    ----------
    squared_norms : ndarray of shape (n_rows,)
        Including the intercept's 1.
    first_duplicates : ndarray of shape (n_rows,)
        For each row, the index of the first row equal to it.
    nonzero_columns, column_scales : ndarray
        The columns with a nonzero, and the root mean square of their nonzeros.
    dense_columns, means, variances : ndarray
        The columns with no zero, and their moments.
    typical_row_norm : float
        An estimate that is robust to rows and columns of outlying scale.
    zero_tolerance : float
        A convex combination of at most this norm is treated as zero. It is at most
        1e-6 * ``max_row_norm``.
    min_scale : float
        The minimum of the column scales and the median row norm.
    """

    def __init__(self, data: base.Dataset, *, fit_intercept: bool, n_threads: int) -> None:
        check_min_scale(data, _MIN_ROW_NORM)
        self.data, self.fit_intercept, self.n_threads = data, fit_intercept, n_threads
        self.n_rows, self.n_columns = data.n_rows, data.n_columns
        self.n_parameters = self.n_columns + fit_intercept
        self.squared_norms = data.squared_norms + fit_intercept
        self.max_row_norm = math.sqrt(self.squared_norms.max())
        self.first_duplicates = core_diagnostics.find_duplicate_rows(data, n_threads)

        moments = core_diagnostics.compute_column_moments(data, n_threads)
        counts, sums, squares = moments.reshape(-1, 3).T
        self.nonzero_columns = np.flatnonzero(counts).astype(np.int32)
        scales = np.sqrt(squares[self.nonzero_columns] / counts[self.nonzero_columns])
        self.column_scales = scales
        self.median_column_scale = compute_positive_median(scales[:: 1 + len(scales) // 10_000])
        self.dense_columns = np.flatnonzero(counts == self.n_rows)
        self.means = sums[self.dense_columns] / self.n_rows
        self.variances = squares[self.dense_columns] / self.n_rows - self.means**2
        self.nonzero_count = int(counts.sum())

        # An outlying row inflates every column scale, and an outlying column every row norm, so
        # each scale below is the minimum of an estimate from rows and one from columns.
        median_norm = math.sqrt(compute_positive_median(self.squared_norms))
        implied_norm = 2 * self.median_column_scale * math.sqrt(self.nonzero_count / self.n_rows)
        self.typical_row_norm = min(median_norm, math.hypot(implied_norm, fit_intercept))
        typical_entry = min(
            median_norm, self.median_column_scale or 1.0, 1.0 if fit_intercept else math.inf
        )
        # The squares of tiny entries, such as kernel values of distant points, underflow to zero.
        self.min_scale = max(float(scales.min(initial=typical_entry)), _SQRT_UNDERFLOW)
        # Large entries cancel only to within their rounding error, which raises the tolerance.
        self.zero_tolerance = float(
            np.clip(
                1e-13 * self.max_row_norm, RELATIVE_TOLERANCE * typical_entry, 1e-3 * typical_entry
            )
        )

    def compute_scores(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return each row's product with ``coef``, and a bound on its rounding error."""
        intercept = coef[-1] if self.fit_intercept else 0.0
        return core_diagnostics.compute_bounded_scores(self.data, coef, intercept, self.n_threads)

    def bound_combination_norm(self, combination: ConvexCombination) -> float:
        """Return an upper bound on the norm of ``combination``."""
        norm = core_diagnostics.bound_combination_norm(self.data, *combination, self.n_threads)
        intercept_entry = math.fsum(combination.factors.tolist()) if self.fit_intercept else 0.0
        return round_up(math.hypot(norm, intercept_entry), len(combination.rows))

    def create_objective(self, loss: str, targets: Floats) -> core_sgd.FiniteSum:
        weights = np.ones(self.n_rows)
        return core_sgd.FiniteSum(self.data, base.Loss(loss), targets, weights, self.fit_intercept)


def round_up(value: float, term_count: int) -> float:
    """Add the worst-case rounding error of a sum of ``term_count`` positive terms."""
    return value * (1 + EPSILON * (term_count + 4))


def compute_positive_median(values: Floats) -> float:
    """Return the lower median of the positive values, or 0 if there are none."""
    positive = values[values > 0]
    return float(np.quantile(positive, 0.5, method="lower")) if positive.size else 0.0
