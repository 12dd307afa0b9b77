"""The options of a penalized fit, and their conversion to the core's types."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from swiftmargin._core import base
from swiftmargin._core import training as core_training
from swiftmargin._training.results import FitProgress
from swiftmargin._validation.errors import ParameterError
from swiftmargin._validation.parameters import Seed, check_choice, check_flag, check_number


def _list_losses(*kinds: base.TargetKind) -> tuple[str, ...]:
    return tuple(name for name, info in base.LOSSES.items() if info.target_kind in kinds)


CLASSIFIER_LOSSES = _list_losses(base.TargetKind.binary, base.TargetKind.multiclass)
REGRESSOR_LOSSES = _list_losses(base.TargetKind.real)
# For type checkers, which cannot read the core's registry. A test compares the two.
ClassifierLoss = Literal["squared_hinge", "hinge", "logistic", "multinomial", "crammer_singer"]
RegressorLoss = Literal[
    "squared", "squared_epsilon_insensitive", "epsilon_insensitive", "huber", "quantile", "poisson"
]
SolverName = Literal["auto", "dual", "newton"]
DEFAULT_EPSILON = 0.1
DEFAULT_MAX_PASSES = 20_000
_MIN_COST, _MAX_COST = 1e-30, 1e30


@dataclass(frozen=True, kw_only=True)
class PenalizedOptions:
    """The parameters of the estimators, under the same names."""

    loss: str = "squared_hinge"
    C: float = 1.0
    l1_ratio: float = 0.0
    epsilon: float = DEFAULT_EPSILON
    delta: float = 1.0
    quantile: float = 0.5
    tol: float = 1e-4
    solver: str = "auto"
    fit_intercept: bool = True
    intercept_scaling: float | None = None
    standardize: bool = False
    prune_threshold: float = 0.0
    max_passes: float = DEFAULT_MAX_PASSES
    max_seconds: float | None = None
    n_threads: int | None = None
    random_state: Seed = 0
    verbose: bool | int = False
    callback: Callable[[FitProgress], bool | None] | None = None

    def resolve_loss(self, *, is_regression: bool) -> tuple[str, float]:
        """Return the arguments of ``base.Loss``: the name and the value of its parameter."""
        choices = REGRESSOR_LOSSES if is_regression else CLASSIFIER_LOSSES
        name = check_choice("loss", self.loss, choices)
        parameters = {
            "epsilon": check_number("epsilon", self.epsilon),
            "delta": check_delta("delta", self.delta),
            "quantile": check_quantile("quantile", self.quantile),
        }
        return name, parameters.get(base.LOSSES[name].parameter_name, 0.0)

    def resolve_l1_ratio(self) -> float:
        """Check ``l1_ratio`` against ``solver`` and against ``loss``, which must be valid."""
        l1_ratio = check_number("l1_ratio", self.l1_ratio, high=1)
        info = base.LOSSES[self.loss]
        if l1_ratio > 0 and info.binary_name and not info.is_smooth:
            problem = f"is not available with the loss {self.loss!r}"
            raise ParameterError("l1_ratio > 0", problem, advice="Use loss='multinomial'.")
        if l1_ratio == 1 and not info.is_smooth:
            problem = f"is not available with the non-smooth loss {self.loss!r}"
            raise ParameterError("l1_ratio=1", problem, advice="Use a ratio below 1.")
        if l1_ratio > 0 and self.solver == "dual":
            raise ParameterError("l1_ratio > 0", "needs the solver 'auto' or 'newton', not 'dual'")
        return l1_ratio

    def resolve_intercept(self) -> tuple[bool, float]:
        """Return the arguments of ``Intercept``: whether it is fitted, and its penalty."""
        is_fitted = check_flag("fit_intercept", self.fit_intercept)
        if self.intercept_scaling is None:
            return is_fitted, 0.0
        scaling = check_number("intercept_scaling", self.intercept_scaling, low=1e-12, high=1e12)
        return is_fitted, scaling**-2 if is_fitted else 0.0

    def resolve_solver(self) -> core_training.SolverChoice:
        choices = core_training.SolverChoice.__members__
        return choices[check_choice("solver", self.solver, choices)]


def check_delta(name: str, delta: object) -> float:
    return check_number(name, delta, low=1e-100, high=1e100)


def check_quantile(name: str, quantile: object) -> float:
    with suppress(ParameterError):
        if (value := check_number(name, quantile, positive=True)) < 1:
            return value
    raise ParameterError(name, f"must be a number above 0 and below 1, not {quantile!r}")


def check_cost(name: str, C: object) -> float:
    return check_number(name, C, low=1e-20, high=1e20)


def check_largest_cost(cost: float) -> None:
    if not _MIN_COST <= cost <= _MAX_COST:
        problem = f"is {cost:g}, outside the limits of {_MIN_COST:g} to {_MAX_COST:g}"
        raise ParameterError("C times the largest weight", problem)
