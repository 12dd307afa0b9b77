"""The data classes of a growth report."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from swiftmargin._diagnostics.design_matrix import ConvexCombination
from swiftmargin._validation.arrays import Floats, Integers

type SolverSettings = dict[str, dict[str, dict[str, Any]]]


class Bounds(NamedTuple):
    """Proven bounds on a number.

    Attributes
    ----------
    lower, upper : float
        Either may be infinite.
    """

    lower: float
    upper: float


@dataclass(frozen=True)
class Advice:
    """One recommendation of a `GrowthReport`.

    Attributes
    ----------
    kind : str
        An identifier, such as ``"estimator"`` or ``"conflicts"``.
    text : str
        The recommendation in English.
    rows, columns : tuple of int
        The zero-based indices of all the rows and columns that it concerns.
    """

    kind: str
    text: str
    rows: tuple[int, ...] = field(default=(), repr=False)
    columns: tuple[int, ...] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    """The fields that `ProblemReport` and `GrowthReport` share."""

    interpolates: bool | None
    margin: Bounds | None
    residual: Bounds | None
    rho_strong: Bounds
    rho_weak: Bounds
    noise: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class ProblemReport(Findings):
    """The findings and certificates for one class against the rest, one label or one output.

    Attributes
    ----------
    interpolates, margin, residual, rho_strong, rho_weak, noise
        As in `GrowthReport`, for this problem alone.
    label : object
        The positive class, or the index of the column of y.
    tolerance : float
        A margin or residual up to this value is treated as zero.
    coef : ndarray or None
        The weights that prove the lower bound on the margin, or the upper bound on the residual.
        Any intercept is last.
    mixture : (rows, factors) or None
        The sum of ``factors[k] * X[rows[k]]``, which proves the other bound. For a classifier its
        norm is that bound, and each factor has the sign of its row's label.
    conflicts : tuple of ndarray
        The groups of identical rows whose targets differ.
    noise_source : {"optimum", "conflicts"} or None
        Whether ``noise`` was measured at a nearly stationary point, or is the contribution of the
        conflicts, which is a lower bound at every point.
    history : tuple of (passes, lower, upper)
        The bounds after each fit.
    """

    label: Any
    tolerance: float
    noise_source: str | None
    coef: Floats | None = field(repr=False)
    mixture: ConvexCombination | None = field(repr=False)
    conflicts: tuple[Integers, ...] = field(repr=False)
    history: tuple[tuple[float, float, float], ...] = field(repr=False)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ReportData(Findings):
    """The fields of `GrowthReport`, which documents them and adds the output formats."""

    loss: str
    fit_intercept: bool
    n_samples: int
    n_features: int
    L: float
    L_max: float
    rank: int | None
    rank_tolerance: float | None
    settings: SolverSettings
    advice: tuple[Advice, ...]
    problems: tuple[ProblemReport, ...]

    @property
    def problem_options(self) -> dict[str, Any]:
        """The arguments of the checked problem, for ``FiniteSum(X, y, **problem_options)``."""
        return {"loss": self.loss, "fit_intercept": self.fit_intercept}
