"""A block of rows on its worker."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof
from numpy.typing import NDArray

from swiftmargin._core import base
from swiftmargin._core import distributed as core_distributed
from swiftmargin._core import training as core_training
from swiftmargin._distributed.arrays import convert_block
from swiftmargin._distributed.rotation import ColumnRotation
from swiftmargin._training.fit import convert_targets, select_loss
from swiftmargin._validation.arrays import Floats, MatrixLike, as_dataset, as_matrix
from swiftmargin._validation.errors import DataError, offset_error_rows
from swiftmargin._validation.targets import Targets

Bytes = NDArray[np.uint8]
"""A request, a response or a row state, in the core's serialization."""


@dataclass(frozen=True)
class Settings:
    """The picklable options that all tasks of a fit share."""

    loss_name: str
    loss_parameter: float
    fit_intercept: bool
    intercept_penalty: float
    n_columns: int
    n_threads: int

    def create_loss(self, targets: Targets) -> base.Loss:
        return base.Loss(select_loss(self.loss_name, targets), self.loss_parameter)

    def create_intercept(self) -> core_training.Intercept:
        return core_training.Intercept(self.fit_intercept, self.intercept_penalty)

    def select_penalties(self, column_weights: Floats, columns: NDArray[Any]) -> Floats:
        """Return the penalty's curvature at those model indices. The intercept is ``n_columns``."""
        penalties = column_weights.take(columns, mode="clip") if len(column_weights) else 1.0
        return np.where(np.equal(columns, self.n_columns), self.intercept_penalty, penalties)


class RequestResult(NamedTuple):
    state: Bytes
    response: Bytes


class Block:
    """Validated rows with their targets and costs. It is immutable.

    ``column_weights`` has the penalty's weight for each column of X, or is empty if all are 1.
    """

    def __init__(
        self,
        X: MatrixLike,
        targets: Targets,
        costs: Floats,
        first_row: int,
        settings: Settings,
        column_weights: Floats,
    ) -> None:
        self._arguments = X, targets, costs, first_row, settings, column_weights
        self.costs, self.settings, self._first_row = costs, settings, first_row
        if X.shape != (shape := (len(costs), settings.n_columns)):
            problem = f"has chunks that give shape {shape} for a block of shape {X.shape}"
            raise DataError("X", problem, first_row)
        X, n_threads = convert_block(X), settings.n_threads
        with offset_error_rows(first_row):
            self._data = as_dataset(X, n_threads) if len(costs) else base.Dataset(as_matrix(X), 1)
        self._compact = core_distributed.CompactDataset(self._data, n_threads)
        self.data = self._compact.data
        """The rows restricted to ``columns``, the model indices in use, with the intercept last."""
        self.columns = self._compact.columns
        if not len(self.columns):
            self.columns = np.arange(settings.n_columns + 1, dtype=np.uint32)
        self.penalties = settings.select_penalties(column_weights, self.columns)
        self.problems = core_training.ProblemSet(
            self.data,
            convert_targets(targets),
            costs,
            settings.create_loss(targets),
            self.penalties[:-1] if len(column_weights) else np.empty(0),
            settings.create_intercept(),
            n_threads,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask may spill a block to disk, or move it off a worker that retires."""
        return Block, self._arguments

    def __sizeof__(self) -> int:
        X = self._arguments[0]
        index_bytes = 4 * X.nnz if len(self._compact.columns) else 0
        return int(sizeof(X) + index_bytes + 12 * len(self.columns) + 9 * self.costs.nbytes)

    def with_column_weights(self, column_weights: Floats) -> Block:
        return Block(*self._arguments[:-1], column_weights)

    def with_rotation(self, rotation: ColumnRotation) -> Block:
        return Block(rotation.rotate_rows(convert_block(self._arguments[0])), *self._arguments[1:])

    def compute_column_moments(self) -> Bytes:
        rows, n_threads = self.costs.nonzero()[0], self.settings.n_threads
        return core_distributed.compute_column_moments(self._data, rows, self.costs, n_threads)

    def find_largest_entry(self) -> tuple[int, int, float]:
        row, column, value = self._data.find_largest_entry()
        return self._first_row + row, column, value

    def apply_request(
        self, problem: int, state: Bytes, request: Bytes, *, returns_state: bool = True
    ) -> RequestResult:
        arguments = self._compact.columns, state, request, returns_state, self.settings.n_threads
        return RequestResult(*core_distributed.execute_request(self.problems, problem, *arguments))

    def execute_query(self, problem: int, state: Bytes, request: Bytes) -> Bytes:
        """Return the response to a request that leaves ``state`` unchanged."""
        return self.apply_request(problem, state, request, returns_state=False).response
