"""Bounds the margin from penalized fits at increasing C.

For rows a = y x, any weights w and any convex combination p,

    min(a . w) / |w|  <=  margin  <=  |sum of p a|.

The weights and normalized duals of a fit are such a pair, and the gap closes as C increases.
The bounds hold whether or not the fit has converged.
"""

import math

import numpy as np

from swiftmargin._diagnostics.certificate import SEARCH_TOLERANCE, BoundCertificate
from swiftmargin._diagnostics.design_matrix import ConvexCombination, DesignMatrix, round_up
from swiftmargin._diagnostics.fitter import LimitedFitter
from swiftmargin._training.results import PenalizedFit
from swiftmargin._validation.arrays import Floats, compute_dot_product
from swiftmargin._validation.targets import ClassTargets

TARGET_BOUND_RATIO = 1.04
_INITIAL_RELATIVE_C, _INITIAL_TOL = 1e3, 3e-4
_MAX_STAGES = 20
_MAX_STAGES_WITHOUT_IMPROVEMENT = 4


class MarginCertificate(BoundCertificate):
    """Bounds on the margin of one problem with targets of -1 and +1."""

    def __init__(self, matrix: DesignMatrix, loss: str, targets: Floats) -> None:
        super().__init__(matrix, loss, targets, target_tolerance=0.0)
        self.lower, self.tolerance = 0.0, matrix.zero_tolerance
        self._exact_combination = self.find_exact_combination()
        min_norm_row = np.argmin(matrix.squared_norms, keepdims=True)
        self.mixture = self._exact_combination or ConvexCombination(
            min_norm_row, targets[min_norm_row]
        )
        self.upper = 0.0 if self._exact_combination else matrix.bound_combination_norm(self.mixture)
        self._stages_without_improvement = 0

    @property
    def interpolates(self) -> bool | None:
        if self.lower > 0:
            return True
        return False if self.upper <= self.tolerance else None

    @property
    def needs_refinement(self) -> bool:
        has_stalled = self._stages_without_improvement >= _MAX_STAGES_WITHOUT_IMPROVEMENT
        if self._exact_combination or has_stalled:
            return False
        if self.lower > 0:
            return self.upper > TARGET_BOUND_RATIO * self.lower
        return self.upper > SEARCH_TOLERANCE * self.matrix.min_scale

    def update_bounds(self, coef: Floats, duals: Floats, passes: float) -> None:
        previous_lower, previous_upper = self.lower, self.upper
        scores, score_errors = self.matrix.compute_scores(coef)
        margins = self.targets * scores
        min_margin = float(np.min(margins - score_errors))
        if min_margin > 0:
            lower = min_margin / round_up(math.sqrt(compute_dot_product(coef, coef)), len(coef))
            if lower > self.lower:
                self.lower, self.coef = lower, coef
            ratio = _bound_ratio_along_separator(margins, score_errors)
            self.max_strong_ratio = max(self.max_strong_ratio, ratio)
        feasible_duals = np.where(self.targets * duals > 0, duals, 0.0)
        if feasible_duals.any():
            combination = ConvexCombination.from_dense(feasible_duals)
            upper = self.matrix.bound_combination_norm(combination)
            if upper < self.upper:
                self.upper, self.mixture = upper, combination
        self.update_growth_ratios(coef, score_errors)
        self._stages_without_improvement += 1
        if self.lower > 1.001 * previous_lower or self.upper < 0.999 * previous_upper:
            self._stages_without_improvement = 0
        self.history.append((passes, self.lower, self.upper))


def search_margins(certificates: list[MarginCertificate], fitter: LimitedFitter) -> None:
    """Tighten the bounds of several problems, which are fitted together."""
    relative_C, tol = _INITIAL_RELATIVE_C, _INITIAL_TOL
    fit: PenalizedFit | None = None
    for _ in range(_MAX_STAGES):
        indices = [
            index for index, certificate in enumerate(certificates) if certificate.needs_refinement
        ]
        if not indices:
            return
        certificates = [certificates[index] for index in indices]
        if fit is not None and len(indices) < len(fit.model.intercept):
            fit = fit.select_problems(np.array(indices))
        targets = _build_targets(certificates)
        fit = fitter.fit_penalized(
            targets, loss="squared_hinge", relative_C=relative_C, tol=tol, start=fit
        )
        if fit is None or fit.duals is None:
            return
        for index, certificate in enumerate(certificates):
            certificate.update_bounds(
                fitter.extract_coef(fit, index), fit.duals[index], fitter.passes
            )
        if all(
            certificate.lower > 0 or not certificate.needs_refinement
            for certificate in certificates
        ):
            # A row's margin violation is its dual / (2 C). This C reduces it to about 1%.
            duals = fit.duals[[certificate.lower > 0 for certificate in certificates]]
            required_C = 50 * np.abs(duals).max(initial=0) * fitter.matrix.typical_row_norm**2
            relative_C = max(2 * relative_C, float(required_C))
        else:
            relative_C *= 100
        tol = max(tol / 10, 1e-10)


def measure_noise(certificate: MarginCertificate, fitter: LimitedFitter) -> None:
    """Approach the unpenalized optimum of the problem's own loss, until ``noise`` is set."""
    fit, targets = None, _build_targets([certificate])
    for stage in range(_MAX_STAGES // 2):
        if certificate.noise is not None:
            return
        relative_C = _INITIAL_RELATIVE_C * 100**stage
        fit = fitter.fit_penalized(
            targets, loss=certificate.loss, relative_C=relative_C, tol=1e-6, start=fit
        )
        if fit is None:
            return
        coef = fitter.extract_coef(fit)
        certificate.update_growth_ratios(coef, certificate.matrix.compute_scores(coef)[1])


def _bound_ratio_along_separator(margins: Floats, errors: Floats) -> float:
    """Return a strong growth ratio that some multiple of a separator attains.

    If the k smallest margins are distinctly below the others, some multiple leaves only those rows
    with a nonzero gradient. The ratio there is at least n / k, by the Cauchy-Schwarz inequality.
    """
    gaps = np.flatnonzero(np.diff(np.sort(margins)) > 2 * errors.max())
    return math.nextafter(len(margins) / (gaps[0] + 1), 0) if gaps.size else 1.0


def _build_targets(certificates: list[MarginCertificate]) -> ClassTargets:
    return ClassTargets.from_positive_rows([np.flatnonzero(c.targets > 0) for c in certificates])
