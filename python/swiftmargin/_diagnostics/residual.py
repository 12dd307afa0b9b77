"""Bounds the minimax residual of least squares, by iterative refinement with ridge fits.

Any weights give an upper bound. For a convex combination q and any weights of norm at most W,

    max |y - X w|  >=  q . (y - X w)  >=  q . y - W |X' q|,

and the normalized residuals of an accurate fit are a convex combination with X' q near zero.
"""

import numpy as np

from swiftmargin._diagnostics.certificate import SEARCH_TOLERANCE, BoundCertificate
from swiftmargin._diagnostics.design_matrix import (
    EPSILON,
    RELATIVE_TOLERANCE,
    ConvexCombination,
    DesignMatrix,
)
from swiftmargin._diagnostics.fitter import LimitedFitter
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.targets import RealTargets

_MAX_STAGES = 12


class ResidualCertificate(BoundCertificate):
    """Bounds on min over w of max |y - X w|, for one vector of real targets."""

    def __init__(self, matrix: DesignMatrix, targets: Floats) -> None:
        self._max_target = float(np.abs(targets).max())
        scale = float(np.ptp(targets)) / 2 if matrix.fit_intercept else self._max_target
        self.tolerance = max(RELATIVE_TOLERANCE * scale, 1e-13 * self._max_target)
        super().__init__(matrix, "squared", targets, target_tolerance=2 * self.tolerance)
        self.lower, self.upper = 0.0, self._max_target
        self.coef = np.zeros(matrix.n_parameters)
        self._is_inconsistent = False
        if combination := self.find_exact_combination():
            self._update_lower_bound(combination, 0.0)
        self.update_growth_ratios(self.coef, np.zeros(matrix.n_rows))

    @property
    def interpolates(self) -> bool | None:
        if self.upper <= self.tolerance:
            return True
        return False if self.lower > self.tolerance else None

    @property
    def needs_refinement(self) -> bool:
        if self._is_inconsistent:
            return self.noise is None and self.matrix.n_rows > len(self.matrix.nonzero_columns)
        return self.upper > self.tolerance

    def update_bounds(self, coef: Floats, residuals: Floats, passes: float) -> None:
        scores, score_errors = self.matrix.compute_scores(coef)
        upper = float(np.max(np.abs(self.targets - scores) + score_errors))
        if upper < self.upper:
            self.upper, self.coef = upper, coef
        if residuals.any():
            combination = ConvexCombination.from_dense(residuals)
            self._update_lower_bound(combination, self.matrix.bound_combination_norm(combination))
        if self.lower > self.upper:  # The norm of these weights exceeds the W of the lower bound.
            self.lower, self.mixture = 0.0, None
        if self.interpolates:
            # The constants now refer to the fitted targets, so the residual counts as an error in
            # the scores. The earlier ratios did not allow for that.
            self.max_strong_ratio, self.max_weak_ratio_times_L = 1.0, 0.0
            coef, score_errors = np.zeros_like(coef), np.full_like(score_errors, self.upper)
        self.update_growth_ratios(coef, score_errors)
        self.history.append((passes, self.lower, self.upper))

    def _update_lower_bound(self, combination: ConvexCombination, norm: float) -> None:
        terms = combination.factors * self.targets[combination.rows]
        # NumPy sums pairwise, so the error grows with the logarithm of the number of terms.
        target_product = float(terms.sum() - 64 * EPSILON * np.abs(terms).sum())

        def compute_bound(scale: float) -> float:
            """Return the bound for W = max |y| / scale."""
            return target_product - (self._max_target * norm / scale if norm else 0.0)

        if (lower := compute_bound(self.matrix.zero_tolerance)) > self.lower:
            self.lower, self.mixture = lower, combination
        if compute_bound(SEARCH_TOLERANCE * self.matrix.min_scale) > self.tolerance:
            self._is_inconsistent = True


def search_residual(certificate: ResidualCertificate, fitter: LimitedFitter) -> None:
    """Refine a fit until it is exact, or its residuals prove that no exact fit exists."""
    matrix = certificate.matrix
    coef, offset = np.zeros((2, matrix.n_parameters))
    # Updated incrementally, so that their rounding error is relative to them, not to the targets.
    residuals = certificate.targets
    for stage in range(_MAX_STAGES):
        scale = np.abs(residuals).max()
        if not certificate.needs_refinement or scale == 0:
            return
        shifted = residuals + matrix.compute_scores(offset)[0] if offset.any() else residuals
        targets = RealTargets((shifted / scale)[np.newaxis], is_vector=True)
        fit = fitter.fit_penalized(targets, loss="squared", relative_C=1e4 * 100**stage, tol=1e-6)
        if fit is None:
            return
        correction = scale * fitter.extract_coef(fit) - offset
        coef, residuals = coef + correction, residuals - matrix.compute_scores(correction)[0]
        certificate.update_bounds(coef, residuals, fitter.passes)
        # A fit returns zero once its improvement is below the objective's rounding error, although
        # X' q can still decrease. The next fit then solves for the correction plus a known offset.
        is_zero = not correction.any()
        offset = coef * (scale / np.abs(certificate.targets).max() if is_zero else 0.0)
