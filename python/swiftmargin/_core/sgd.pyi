from collections.abc import Callable
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from swiftmargin._core.base import (
    Dataset,
    Loss,
    Progress,
    Solver,
    SolverTrace,
    StoppingCriteria,
    StopReason,
)

type _Floats = NDArray[np.float64]
type _Rows = NDArray[np.int64]

class Problem: ...

class CallbackProblem(Problem):
    def __init__(
        self,
        value: Callable[[_Floats, _Rows], float],
        gradient: Callable[[_Floats, _Rows], _Floats],
        n_rows: int,
        n_parameters: int,
    ) -> None: ...

class FiniteSum(Problem):
    def __init__(
        self,
        dataset: Dataset,
        rows: _Rows,
        terms: _Floats,
        column_gains: _Floats,
        drift: _Floats,
        intercept_gain: float,
        loss: Loss,
    ) -> None: ...
    def evaluate(
        self, coef: _Floats, rows: _Rows, with_gradient: bool, n_threads: int, /
    ) -> tuple[float, float, _Floats]: ...
    def gram_product(self, vector: _Floats, n_threads: int, /) -> _Floats: ...

def smoothness(loss: Loss, /) -> float: ...
def column_moments(dataset: Dataset, rows: _Rows, n_threads: int, /) -> _Floats: ...
def row_moments(dataset: Dataset, gains: _Floats, drift: _Floats, n_threads: int, /) -> _Floats: ...

class StepRule(Enum):
    constant = ...
    capped = ...
    line_search = ...

class Sampling(Enum):
    replacement = ...
    shuffle = ...
    cyclic = ...

class Settings:
    rule: StepRule
    step: float
    rho: float
    mu: float
    average: bool
    batch_size: int
    sampling: Sampling
    seed: int
    max_steps: int
    steps_per_measure: int
    steps_per_restart: int
    restart_on_rise: bool
    safeguard: bool
    keep_best: bool
    count_mistakes: bool
    least_gain: float
    typical_loss: float

class Descent(Solver):
    def __init__(self, problem: Problem, settings: Settings, start: _Floats) -> None: ...
    step: float
    n_restarts: int
    first_gradient_norm: float
    def latest_coef(self) -> _Floats: ...
    def outcome(self, reason: StopReason, /) -> tuple[_Floats, float, float]: ...

class Perceptron(Solver):
    def __init__(self, problem: FiniteSum, settings: Settings) -> None: ...
    def outcome(self, reason: StopReason, /) -> tuple[_Floats, float, float]: ...

def continue_stream(
    problem: Problem, settings: Settings, w: _Floats, v: _Floats, t: float, /
) -> tuple[_Floats, _Floats, _Floats, float]: ...
def run_each(
    count: int,
    make: Callable[[int], Solver],
    finish: Callable[[int, SolverTrace], None],
    limits: StoppingCriteria,
    show: Callable[[Progress, int], None] | None,
    n_threads: int,
    /,
) -> None: ...
