"""Runs the margin or residual searches, and builds the report from their certificates."""

import math
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from swiftmargin._diagnostics.advice import build_advice, build_settings
from swiftmargin._diagnostics.certificate import BoundCertificate
from swiftmargin._diagnostics.design_matrix import DesignMatrix, round_up
from swiftmargin._diagnostics.findings import Bounds, ProblemReport
from swiftmargin._diagnostics.fitter import LimitedFitter, compute_default_passes
from swiftmargin._diagnostics.margin import MarginCertificate, measure_noise, search_margins
from swiftmargin._diagnostics.report import GrowthReport
from swiftmargin._diagnostics.residual import ResidualCertificate, search_residual
from swiftmargin._diagnostics.spectrum import ExactConstants, compute_exact_constants
from swiftmargin._model.linear_model import check_model_size
from swiftmargin._sgd.finite_sum import SmoothLoss, compute_largest_eigenvalue
from swiftmargin._training.deadline import Deadline
from swiftmargin._validation.arrays import MatrixLike, as_dataset
from swiftmargin._validation.errors import ContinuousTargetError, DataError
from swiftmargin._validation.parameters import (
    Seed,
    check_choice,
    check_flag,
    check_number,
    resolve_seed,
    resolve_thread_count,
)
from swiftmargin._validation.targets import (
    ClassTargets,
    RealTargets,
    Targets,
    as_real_targets,
    encode_class_targets,
)

_PROBLEMS_PER_SEARCH = 32


def check_growth(
    X: MatrixLike,
    y: Any,
    *,
    loss: SmoothLoss = "squared_hinge",
    fit_intercept: bool = True,
    max_passes: float | None = None,
    max_seconds: float | None = None,
    n_threads: int | None = None,
    random_state: Seed = 0,
) -> GrowthReport:
    """Test whether a linear model can fit the data exactly, and bound the growth constants.

    Penalized fits produce candidate certificates, and separate passes over ``X`` verify them with
    bounds on rounding error. Low limits therefore give loose bounds, never invalid ones.

    Parameters
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        CSR matrices and C-ordered float arrays are read in place.
    y : array of shape (n_samples,) or (n_samples, n_outputs)
        Labels, or a 0/1 indicator matrix; real targets for the squared loss. More than two
        classes are checked one against the rest.
    loss : {"squared_hinge", "logistic", "squared"}, default="squared_hinge"
    fit_intercept : bool, default=True
        Append a 1 to each row. All results then refer to these extended rows.
    max_passes : float, optional
        The limit for the fits of each problem. The default is from 50 on large data to 50,000 on
        small data.
    max_seconds : float, optional
        Stops the fits after this time. The verification passes still run.
    n_threads : int, optional
    random_state : int, Generator, RandomState or None, default=0

    Returns
    -------
    GrowthReport
    """
    loss = check_choice("loss", loss, get_args(SmoothLoss))
    deadline, seed = Deadline(max_seconds), resolve_seed(random_state)
    if max_passes is not None:
        max_passes = check_number("max_passes", max_passes, positive=True)
    fit_intercept = check_flag("fit_intercept", fit_intercept)
    n_threads = resolve_thread_count(n_threads)
    data = as_dataset(X, n_threads)
    targets = _encode_targets(y, loss, data.n_rows)
    check_model_size(targets.n_problems, data.n_columns)
    matrix = DesignMatrix(data, fit_intercept=fit_intercept, n_threads=n_threads)
    passes = max_passes or compute_default_passes(matrix, targets.n_problems)
    fitter = LimitedFitter(matrix, passes, deadline, seed)  # Each search uses its own copy.

    objective = matrix.create_objective(loss, np.ones(matrix.n_rows))
    L = objective.loss_smoothness * compute_largest_eigenvalue(objective, n_threads)
    L_max = objective.loss_smoothness * float(matrix.squared_norms.max())
    exact = None
    if isinstance(targets, RealTargets):
        certificates = [ResidualCertificate(matrix, values) for values in targets.values]
        for certificate in certificates:
            search_residual(certificate, copy(fitter))
        if any(certificate.interpolates for certificate in certificates):
            exact = compute_exact_constants(matrix)
        labeled: Iterator[tuple[Any, BoundCertificate]] = enumerate(certificates)
    else:
        labeled = _search_classes(loss, targets, fitter)
    problems = tuple(_build_problem_report(*pair, L, L_max, exact) for pair in labeled)

    outcomes = {problem.interpolates for problem in problems}
    noises = [problem.noise for problem in problems if problem.noise is not None]
    report = GrowthReport(
        interpolates=False if False in outcomes else None if None in outcomes else True,
        margin=None if loss == "squared" else _aggregate_worst_case(min, problems, "margin"),
        residual=_aggregate_worst_case(max, problems, "residual") if loss == "squared" else None,
        rho_strong=_aggregate_worst_case(max, problems, "rho_strong"),
        rho_weak=_aggregate_worst_case(max, problems, "rho_weak"),
        noise=max(noises) if any(noises) or len(noises) == len(problems) else None,
        loss=loss,
        fit_intercept=fit_intercept,
        n_samples=matrix.n_rows,
        n_features=matrix.n_columns,
        L=L,
        L_max=L_max,
        rank=exact.rank if exact else None,
        rank_tolerance=exact.rank_tolerance if exact else None,
        settings={},
        advice=(),
        problems=problems,
    )
    report = replace(report, settings=build_settings(report))
    # The perceptron can fail on a tiny margin, so it is recommended only after it has succeeded.
    separates = (
        report.interpolates is True
        and isinstance(targets, ClassTargets)
        and fitter.check_perceptron_separates(targets)
    )
    column_names = getattr(X, "columns", None)
    advice = build_advice(report, matrix, column_names, perceptron_separates=separates)
    return replace(report, advice=advice)


def _encode_targets(y: Any, loss: str, row_count: int) -> Targets:
    if y is None:
        raise DataError("y", "is None, but check_growth needs the labels or targets")
    if loss == "squared":
        return as_real_targets(y, row_count)
    try:
        return encode_class_targets(y, np.ones(row_count))
    except ContinuousTargetError as error:
        raise replace(error, advice="Use loss='squared', or pass the labels as strings.") from None


def _search_classes(
    loss: str, targets: ClassTargets, fitter: LimitedFitter
) -> Iterator[tuple[Any, BoundCertificate]]:
    """Yield each problem's label and certificate, in batches that bound the memory for duals."""
    matrix = fitter.matrix
    labels = targets.classes.tolist()[-targets.n_problems :]
    for begin in range(0, len(labels), _PROBLEMS_PER_SEARCH):
        end = min(begin + _PROBLEMS_PER_SEARCH, len(labels))
        certificates = []
        for index in range(begin, end):
            signs = np.full(matrix.n_rows, -1.0)
            signs[targets.get_positive_rows(index)] = 1.0
            certificates.append(MarginCertificate(matrix, loss, signs))
        batch_fitter = copy(fitter)
        search_margins(certificates, batch_fitter)
        for certificate in certificates:
            # On wide data the other rows can usually be fitted, so conflicts are the only noise.
            is_wide = len(matrix.nonzero_columns) >= matrix.n_rows
            if certificate.interpolates is False and not (certificate.upper == 0 and is_wide):
                measure_noise(certificate, copy(batch_fitter))
        yield from zip(labels[begin:end], certificates, strict=True)


def _build_problem_report(
    label: Any, certificate: BoundCertificate, L: float, L_max: float, exact: ExactConstants | None
) -> ProblemReport:
    interpolates = certificate.interpolates
    noise, noise_source = (0.0 if interpolates else None), None
    if interpolates is False and certificate.noise is not None:
        noise, noise_source = certificate.noise, "optimum"
    elif interpolates is False and certificate.noise_floor > 0:
        noise, noise_source = certificate.noise_floor, "conflicts"
    bounds = Bounds(certificate.lower, certificate.upper)
    is_margin = isinstance(certificate, MarginCertificate)
    rho_strong, rho_weak = _bound_growth_constants(certificate, L, L_max, exact)
    return ProblemReport(
        interpolates=interpolates,
        margin=bounds if is_margin else None,
        residual=None if is_margin else bounds,
        rho_strong=rho_strong,
        rho_weak=rho_weak,
        noise=noise,
        label=label,
        tolerance=certificate.tolerance,
        noise_source=noise_source,
        coef=certificate.coef,
        mixture=certificate.mixture,
        conflicts=tuple(certificate.conflicts),
        history=tuple(certificate.history),
    )


def _bound_growth_constants(
    certificate: BoundCertificate, L: float, L_max: float, exact: ExactConstants | None
) -> tuple[Bounds, Bounds]:
    """Return the bounds on the strong and the weak growth constant."""
    matrix = certificate.matrix
    if L == 0:  # Every gradient is zero, so the smallest possible constant is valid.
        return Bounds(1.0, 1.0), Bounds(1.0, 1.0)
    if certificate.noise_floor > 0 and not certificate.interpolates:
        # The second moment is positive at the optimum, where the gradient is zero.
        return Bounds(math.inf, math.inf), Bounds(math.inf, math.inf)
    strong_lower, weak_lower = certificate.max_strong_ratio, certificate.max_weak_ratio_times_L / L
    if not certificate.interpolates:
        return Bounds(strong_lower, math.inf), Bounds(weak_lower, math.inf)
    weak_upper = round_up(L_max / L, matrix.n_columns)  # Proposition 2
    if exact is not None:
        low, high = 1 - exact.relative_error, 1 + exact.relative_error
        weak = exact.weak_times_L / L
        return (
            Bounds(max(low * exact.strong, 1.0), high * exact.strong),
            Bounds(min(low * weak, weak_upper), min(high * weak, weak_upper)),
        )
    strong_upper = math.inf
    if isinstance(certificate, MarginCertificate):
        # Lemma 1. Its proof applies to any loss that decreases with the margin.
        ratio = matrix.max_row_norm / certificate.lower
        strong_upper = round_up(matrix.n_rows * ratio * ratio, matrix.n_columns)
    return Bounds(strong_lower, strong_upper), Bounds(min(weak_lower, weak_upper), weak_upper)


def _aggregate_worst_case(
    select: Callable[..., float], problems: tuple[ProblemReport, ...], name: str
) -> Bounds:
    return Bounds(*map(select, zip(*(getattr(item, name) for item in problems), strict=True)))
