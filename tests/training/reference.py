"""The tests' table of losses, and the penalized objective in NumPy. Nothing here uses the core.

A new loss needs one row in ``LOSSES``; every test that is parametrized by loss then covers it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from swiftmargin import LinearClassifier, LinearRegressor

from .exact_objective import ExactObjective, compute_half_deviance, compute_softplus
from .reference_solver import find_upper_bound

EPSILON = 0.3


@dataclass(frozen=True)
class Loss:
    """A loss of a score s and a target y, which is -1 or +1 for a classifier."""

    name: str
    estimator_class: type
    compute_value: Callable
    """``(s, y, **parameters)``, for arrays of float64, longdouble or Decimal."""
    compute_slope: Callable
    """``(s, y, **parameters)``: the derivative by s, or a subgradient at a kink."""
    parameters: dict = field(default_factory=dict)
    """The estimator's parameters that the loss depends on, with the tests' default values."""
    build_pieces: Callable | None = None
    """``(y, **parameters)``: pairs (a, t) such that the loss is sum(max(0, a s - t)^exponent).
    Required unless the loss is twice differentiable."""
    exponent: int = 1
    compute_smoothing: Callable = lambda **_: 0.0
    """``(**parameters)``: the width of the quadratic segment that replaces each piece's kink."""
    convert_targets: Callable = np.asarray
    """Maps real numbers of about unit scale to valid targets."""

    def get_parameters(self, model):
        return {name: getattr(model, name) for name in self.parameters}


def _compute_margin_violation(s, y):
    return np.maximum(1 - y * s, 0)


def _compute_tube_violation(s, y, epsilon):
    return np.maximum(abs(s - y) - epsilon, 0)


def _compute_huber(s, y, delta):
    return np.where(abs(s - y) <= delta, (s - y) ** 2, 2 * delta * abs(s - y) - delta**2)


def _build_linear_pieces(y, *slopes):
    return [(np.full_like(y, slope), slope * y) for slope in slopes]


def _build_margin_pieces(y):
    return [(-y, -np.ones_like(y))]


def _build_tube_pieces(y, epsilon):
    return [(np.ones_like(y), y + epsilon), (-np.ones_like(y), epsilon - y)]


LOSSES = {
    loss.name: loss
    for loss in (
        Loss(
            "squared_hinge",
            LinearClassifier,
            lambda s, y: _compute_margin_violation(s, y) ** 2,
            lambda s, y: -2 * y * _compute_margin_violation(s, y),
            build_pieces=_build_margin_pieces,
            exponent=2,
        ),
        Loss(
            "hinge",
            LinearClassifier,
            _compute_margin_violation,
            lambda s, y: -y * (y * s < 1),
            build_pieces=_build_margin_pieces,
        ),
        Loss(
            "logistic",
            LinearClassifier,
            lambda s, y: compute_softplus(-y * s),
            lambda s, y: -y * expit(-y * s),
        ),
        Loss("squared", LinearRegressor, lambda s, y: (s - y) ** 2, lambda s, y: 2 * (s - y)),
        Loss(
            "squared_epsilon_insensitive",
            LinearRegressor,
            lambda s, y, epsilon: _compute_tube_violation(s, y, epsilon) ** 2,
            lambda s, y, epsilon: 2 * np.sign(s - y) * _compute_tube_violation(s, y, epsilon),
            parameters={"epsilon": EPSILON},
            build_pieces=_build_tube_pieces,
            exponent=2,
        ),
        Loss(
            "epsilon_insensitive",
            LinearRegressor,
            _compute_tube_violation,
            lambda s, y, epsilon: np.sign(s - y) * (abs(s - y) > epsilon),
            parameters={"epsilon": EPSILON},
            build_pieces=_build_tube_pieces,
        ),
        Loss(
            "huber",
            LinearRegressor,
            _compute_huber,
            lambda s, y, delta: 2 * np.clip(s - y, -delta, delta),
            parameters={"delta": 0.8},
            build_pieces=lambda y, delta: _build_linear_pieces(y, -2 * delta, 2 * delta),
            compute_smoothing=lambda delta: 2 * delta**2,
        ),
        Loss(
            "quantile",
            LinearRegressor,
            lambda s, y, quantile: np.maximum(quantile * (y - s), (quantile - 1) * (y - s)),
            lambda s, y, quantile: (s > y) - quantile,
            parameters={"quantile": 0.7},
            build_pieces=lambda y, quantile: _build_linear_pieces(y, -quantile, 1 - quantile),
        ),
        Loss(
            "poisson",
            LinearRegressor,
            compute_half_deviance,
            lambda s, y: np.exp(np.minimum(s, 700)) - y,
            convert_targets=lambda y: np.floor(np.logaddexp(0, y)),
        ),
    )
}
CLASSIFIER_LOSSES = [name for name in LOSSES if LOSSES[name].estimator_class is LinearClassifier]
REGRESSOR_LOSSES = [name for name in LOSSES if name not in CLASSIFIER_LOSSES]
VECTOR_LOSSES = ["multinomial", "crammer_singer"]
INTERCEPTS = {
    "none": {"fit_intercept": False},
    "free": {},
    "penalized": {"intercept_scaling": 0.5},
}


def create_estimator(loss, **options):
    if loss in VECTOR_LOSSES:  # LOSSES has only the losses of a single score.
        return LinearClassifier(loss, **options)
    return LOSSES[loss].estimator_class(loss, **LOSSES[loss].parameters | options)


def make_problem(loss, n_rows=60, n_columns=8, seed=0, density=0.6):
    """Return X and noisy targets of a linear model with an intercept. Labels are -1 and +1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    y = X @ rng.normal(size=n_columns) + rng.normal(size=n_rows) + 0.7
    return X, np.sign(y) if loss in CLASSIFIER_LOSSES else LOSSES[loss].convert_targets(y)


def get_solution(model, problem=0):
    """Return the weights and the intercept of one row of ``coef_``."""
    return np.atleast_2d(model.coef_)[problem], np.atleast_1d(model.intercept_)[problem]


def compute_objective(model, X, y, weights=1.0, problem=0):
    """Return the objective of a model fitted with ``standardize=False``, in float64."""
    loss, (w, b) = LOSSES[model.loss], get_solution(model, problem)
    values = loss.compute_value(X @ w + b, y, **loss.get_parameters(model))
    z = np.append(w, b / (model.intercept_scaling or np.inf))
    penalty = (1 - model.l1_ratio) * (z @ z) / 2 + model.l1_ratio * abs(z).sum()
    return penalty + model.C * np.sum(weights * values)


def build_exact_objective(model, X, y, weights=1.0):
    """Return the objective that the parameters of ``model`` define. It need not be fitted."""
    return ExactObjective(LOSSES[model.loss], model, X, y, weights)


def compute_optimum(model, X, y, weights=1.0):
    """Return an upper bound on the minimum, usually within 1e-10 of it. For small problems."""
    return float(find_upper_bound(build_exact_objective(model, X, y, weights)))


def assert_valid_gap(model, X, y, weights=1.0, problem=0, optimum=None):
    """Assert that the objective is as reported and exceeds ``optimum`` by at most ``gap_``."""
    objective = compute_objective(model, X, y, weights, problem)
    optimum = compute_optimum(model, X, y, weights) if optimum is None else optimum
    np.testing.assert_allclose(model.result_.objective[problem], objective, rtol=1e-9)
    assert objective - optimum <= (model.gap_[problem] + 1e-12) * objective
    # A loose upper bound would make the previous assertion vacuous.
    assert optimum <= objective * (1 + 1e-6)


def assert_certified_optimum(model, X, y, weights=1.0):
    """Assert convergence and a valid gap in exact arithmetic, for ill-conditioned problems."""
    exact = build_exact_objective(model, X, y, weights)
    objective, upper_bound = exact.evaluate(*get_solution(model)), find_upper_bound(exact)
    assert model.result_.converged
    assert -1e-6 <= (objective - upper_bound) / objective <= model.gap_[0] <= model.tol
    np.testing.assert_allclose(model.result_.objective[0], float(objective), rtol=1e-6)
