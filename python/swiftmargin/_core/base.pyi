from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

def get_default_thread_count() -> int: ...

class Matrix:
    @staticmethod
    def dense(values: NDArray[Any]) -> Matrix: ...
    @staticmethod
    def csr(
        values: NDArray[Any], columns: NDArray[Any], offsets: NDArray[Any], n_columns: int
    ) -> Matrix: ...
    n_rows: int
    n_columns: int

class Dataset:
    def __init__(self, matrix: Matrix, n_threads: int) -> None: ...
    n_rows: int
    n_columns: int
    has_duplicate_entries: bool
    squared_norms: NDArray[np.float64]
    def find_largest_entry(self) -> tuple[int, int, float]: ...

class LossKind(Enum):
    squared_hinge = ...
    hinge = ...
    logistic = ...
    squared = ...

class Loss:
    def __init__(self, kind: LossKind, width: float = 0.0) -> None: ...

class StopReason(Enum):
    converged = ...
    max_passes = ...
    max_seconds = ...
    callback = ...
    stalled = ...
    diverged = ...

class Progress:
    method: str
    passes: float
    objective: float
    error: float
    is_exact: bool
    seconds: float

class StoppingCriteria:
    def __init__(self, tol: float, max_passes: float, max_seconds: float) -> None: ...

class SolverTrace:
    stop_reason: StopReason
    history: list[Progress]

class Solver: ...

def run(
    method: Solver,
    limits: StoppingCriteria,
    monitor: Callable[[Progress], bool] | None,
    n_threads: int,
) -> SolverTrace: ...
