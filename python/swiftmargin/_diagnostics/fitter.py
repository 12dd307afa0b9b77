"""Runs the fits of a check within its limits on passes and time."""

from dataclasses import dataclass

import numpy as np

from swiftmargin._diagnostics.design_matrix import DesignMatrix
from swiftmargin._sgd.perceptron import DEFAULT_MAX_PASSES, PerceptronOptions, fit_perceptron
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.fit import fit_penalized
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import PenalizedFit
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.errors import DataError
from swiftmargin._validation.targets import ClassTargets, Targets

_DEFAULT_ENTRY_VISITS = 1e9
_MIN_DEFAULT_PASSES, _MAX_DEFAULT_PASSES = 50.0, 50_000.0
_VERIFICATION_PASSES = 2


def compute_default_passes(matrix: DesignMatrix, problem_count: int) -> float:
    """Return the passes that visit about a billion entries, which takes a few seconds."""
    work = matrix.nonzero_count + 10.0 * matrix.n_rows + 2 * matrix.n_columns
    work *= problem_count**0.25  # Classes share their passes, and most finish early.
    return min(max(_DEFAULT_ENTRY_VISITS / work, _MIN_DEFAULT_PASSES), _MAX_DEFAULT_PASSES)


@dataclass
class LimitedFitter:
    """Fits until ``passes`` reaches ``max_passes``, or ``deadline`` expires."""

    matrix: DesignMatrix
    max_passes: float
    deadline: Deadline
    seed: int
    passes: float = 0.0

    def fit_penalized(
        self,
        targets: Targets,
        *,
        loss: str,
        relative_C: float,
        tol: float,
        start: PenalizedFit | None = None,
    ) -> PenalizedFit | None:
        """Fit at C = ``relative_C / typical_row_norm**2``. Return None if a limit is reached."""
        matrix, max_seconds = self.matrix, self.deadline.allocate_seconds()
        if self.passes >= self.max_passes or max_seconds == 0 or matrix.typical_row_norm == 0:
            return None
        options = PenalizedOptions(
            loss=loss,
            tol=tol,
            fit_intercept=matrix.fit_intercept,
            intercept_scaling=1.0,
            max_passes=self.max_passes - self.passes,
            max_seconds=max_seconds,
            n_threads=matrix.n_threads,
            random_state=self.seed,
        )
        # C is passed as sample weights, whose permitted range is wider.
        C = np.clip(relative_C / matrix.typical_row_norm**2, 1e-29, 1e29)
        costs = np.full(matrix.n_rows, C)
        try:
            fit = fit_penalized(matrix.data, targets, costs, options, start=start, keep_duals=True)
        except DataError as error:
            if error.name != "X" or error.row is None:
                raise
            return None  # An entry is too large for float64 at this C. The advice identifies it.
        self.passes += fit.result.passes + _VERIFICATION_PASSES
        return fit

    def check_perceptron_separates(self, targets: ClassTargets) -> bool:
        """Return whether a default AcceleratedPerceptron separates the data within the limits."""
        options = PerceptronOptions(
            fit_intercept=self.matrix.fit_intercept,
            max_passes=min(self.max_passes, DEFAULT_MAX_PASSES),
            max_seconds=self.deadline.allocate_seconds(),
            n_threads=self.matrix.n_threads,
        )
        weights = np.ones(self.matrix.n_rows)
        return fit_perceptron(self.matrix.data, targets, weights, options)[1].separated

    def extract_coef(self, fit: PenalizedFit, problem: int = 0) -> Floats:
        """Return one problem's weights, with any intercept last."""
        intercept = fit.model.intercept[problem : problem + self.matrix.fit_intercept]
        return np.concatenate([fit.model.coef[problem], intercept])
