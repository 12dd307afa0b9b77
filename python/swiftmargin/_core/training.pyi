from collections.abc import Callable
from enum import Enum

from swiftmargin._core.base import Dataset, Loss, Matrix, Progress, StoppingCriteria, StopReason
from swiftmargin._validation.arrays import Floats, Integers

class SolverChoice(Enum):
    auto = ...
    dual = ...
    newton = ...

class Intercept:
    def __init__(self, is_fitted: bool, penalty: float) -> None: ...

class Problems:
    def __init__(
        self,
        data: Dataset,
        loss: Loss,
        intercept: Intercept,
        count: int,
        row_costs: Floats,
        rows: Integers,
        encode_real_targets: Floats,
        positive_offsets: Integers,
        positive_rows: Integers,
        positive_factors: Floats,
    ) -> None: ...

class Outcome:
    method: str
    objective: float
    relative_gap: float
    passes: float
    stop_reason: StopReason

def fit(
    problems: Problems,
    weights: Floats,
    intercepts: Floats,
    duals: Floats,
    is_warm: bool,
    solver: SolverChoice,
    seed: int,
    limits: StoppingCriteria,
    monitor: Callable[[Progress, list[int]], bool] | None,
    n_threads: int,
) -> list[Outcome]: ...
def predict_scores(
    matrix: Matrix, rows: Integers, weights: Floats, intercepts: Floats, n_threads: int
) -> Floats: ...
def predict_classes(
    matrix: Matrix, rows: Integers, weights: Floats, intercepts: Floats, n_threads: int
) -> Integers: ...
