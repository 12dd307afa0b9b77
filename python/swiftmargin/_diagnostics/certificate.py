"""The bounds that have been proved for one problem, with their certificates."""

import math
from abc import ABC, abstractmethod

import numpy as np

from swiftmargin._diagnostics.design_matrix import EPSILON, ConvexCombination, DesignMatrix
from swiftmargin._diagnostics.ratios import compute_gradient_moments
from swiftmargin._validation.arrays import Floats, Integers

SEARCH_TOLERANCE = 1e-9
"""A search continues to this fraction of the smallest scale, to detect marginal interpolation."""

_STATIONARY_RATIO = 1e4


class BoundCertificate(ABC):
    """Bounds that tighten monotonically, and the vectors that prove them.

    Attributes
    ----------
    lower, upper : float
        Bounds on the margin or, for least squares, on the minimax residual.
    tolerance : float
        The margin or residual that is treated as zero.
    max_strong_ratio, max_weak_ratio_times_L : float
        The largest growth ratios found, which are lower bounds on the growth constants.
    conflicts : list of ndarray
        Groups of identical rows whose targets differ by more than ``target_tolerance``.
    noise_floor : float
        The contribution of those groups to the second moment of the gradient, at any point.
    """

    lower: float
    upper: float
    tolerance: float

    def __init__(
        self, matrix: DesignMatrix, loss: str, targets: Floats, target_tolerance: float
    ) -> None:
        self.matrix, self.loss, self.targets = matrix, loss, targets
        self.coef: Floats | None = None
        self.mixture: ConvexCombination | None = None
        self.history: list[tuple[float, float, float]] = []
        self.max_strong_ratio = 1.0
        self.max_weak_ratio_times_L = 0.0
        self.noise: float | None = None
        self.conflicts, self.noise_floor = _find_conflicts(matrix, targets, target_tolerance)
        if loss == "logistic":
            self.noise_floor /= 4  # Its derivatives for the two labels differ by 1, not 2.

    @property
    @abstractmethod
    def interpolates(self) -> bool | None:
        """None if the bounds prove neither answer."""

    def update_growth_ratios(self, coef: Floats, score_errors: Floats) -> None:
        """Record the ratios at ``coef``, rounded down to allow for ``score_errors``."""
        matrix = self.matrix
        loss, second_moment, squared_gradient_norm = compute_gradient_moments(
            matrix.create_objective(self.loss, self.targets), coef, matrix.n_threads
        )
        # The derivative of every loss is 1-Lipschitz in the score.
        gradient_error = math.sqrt(np.mean(score_errors**2 * matrix.squared_norms))
        gradient_error += EPSILON * (matrix.n_rows + matrix.n_columns) * math.sqrt(second_moment)
        rms_gradient = math.sqrt(second_moment) - gradient_error
        if not (1e-140 < rms_gradient < math.inf and loss > 0):
            return
        strong_ratio = (rms_gradient / (math.sqrt(squared_gradient_norm) + gradient_error)) ** 2
        # Using 0 for the optimal loss can only understate the weak ratio.
        root_loss = math.sqrt(2 * loss) + math.sqrt(np.mean(score_errors**2))
        self.max_strong_ratio = max(self.max_strong_ratio, strong_ratio)
        self.max_weak_ratio_times_L = max(
            self.max_weak_ratio_times_L, (rms_gradient / root_loss) ** 2
        )
        # A single active row gives a ratio of n. A much larger one indicates a stationary point.
        if strong_ratio >= _STATIONARY_RATIO * matrix.n_rows:
            self.noise = second_moment

    def find_exact_combination(self) -> ConvexCombination | None:
        """Return a combination of rows that is exactly zero, and nonzero on their targets."""
        if self.conflicts:
            group = max(self.conflicts, key=lambda group: np.ptp(self.targets[group]))
            pair = group[[np.argmax(self.targets[group]), np.argmin(self.targets[group])]]
            return ConvexCombination(pair, np.array([0.5, -0.5]))
        empty_rows = np.flatnonzero((self.matrix.squared_norms == 0) & (self.targets != 0))
        if empty_rows.size == 0:
            return None
        row = empty_rows[[np.argmax(np.abs(self.targets[empty_rows]))]]
        return ConvexCombination(row, np.sign(self.targets[row]))


def _find_conflicts(
    matrix: DesignMatrix, targets: Floats, tolerance: float
) -> tuple[list[Integers], float]:
    groups = matrix.first_duplicates
    has_conflict = np.zeros(matrix.n_rows, dtype=bool)
    has_conflict[groups[np.abs(targets - targets[groups]) > tolerance]] = True
    rows = np.flatnonzero(has_conflict[groups])
    if rows.size == 0:
        return [], 0.0
    rows = rows[np.argsort(groups[rows], kind="stable")]
    _, starts, sizes = np.unique(groups[rows], return_index=True, return_counts=True)
    # Identical rows have one score, and their mean target minimizes the squared derivatives.
    means = np.repeat(np.add.reduceat(targets[rows], starts) / sizes, sizes)
    noise_floor = np.sum((targets[rows] - means) ** 2 * matrix.squared_norms[rows]) / matrix.n_rows
    return np.split(rows, starts[1:]), float(noise_floor)
