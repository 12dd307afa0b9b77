from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from swiftmargin._core.base import Dataset, Loss, Solver, StopReason
from swiftmargin._core.training import Intercept

type _Floats = NDArray[np.float64]
type _Step = Callable[[], tuple[str, float, float, float, bool, StopReason | None]]

class Terms:
    def __init__(self, loss: Loss, targets: _Floats, costs: _Floats) -> None: ...
    def slopes(self, scores: _Floats, /) -> tuple[_Floats, _Floats]: ...
    def sums(self, scores: _Floats, thetas: _Floats, /) -> tuple[float, float]: ...
    def derivatives_along(
        self, scores: _Floats, changes: _Floats, lengths: _Floats, /
    ) -> _Floats: ...

class Block:
    def __init__(self, data: Dataset, drops_unused: bool) -> None: ...
    columns: NDArray[np.uint32]
    def scores(self, model: _Floats, n_threads: int, /) -> _Floats: ...
    def scaled_norms(self, scales: _Floats, n_threads: int, /) -> _Floats: ...
    def image(self, factors: _Floats, n_threads: int, /) -> _Floats: ...
    def squares(self, factors: _Floats, n_threads: int, /) -> _Floats: ...
    def gram(self, factors: _Floats, n_threads: int, /) -> _Floats: ...
    def gram_product(self, factors: _Floats, vector: _Floats, n_threads: int, /) -> _Floats: ...
    def ascend(
        self,
        terms: Terms,
        compliance: _Floats,
        leverage: _Floats,
        stiffness: _Floats,
        coupling: float,
        scores: _Floats,
        tilt: float,
        seed: int,
        thetas: _Floats,
        model: _Floats,
    ) -> int: ...

def balancing_factors(
    positive: float, negative: float, intercept: Intercept, /
) -> tuple[float, float]: ...
def objective_and_gap(
    loss: float,
    residual: float,
    squared_norm: float,
    squared_distance: float,
    b: float,
    dual_sum: float,
    intercept: Intercept,
    /,
) -> tuple[float, float]: ...
def constant_fit(
    loss: Loss, lowest: float, highest: float, mean: float, /
) -> tuple[float, bool]: ...

class PythonMethod(Solver):
    def __init__(self, advance: _Step, measure: _Step) -> None: ...
