"""The exact growth constants of a consistent least-squares problem.

Write X = U S V' and D for the squared row norms. The residuals at any point are U c for some c, so

    rho_weak * L = the top eigenvalue of U' D U,     rho_strong = n times that of (U/S)' D (U/S).

S comes from a blocked QR factorization, which neither copies all of X nor squares its condition
number.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from swiftmargin._core import diagnostics as core_diagnostics
from swiftmargin._diagnostics.design_matrix import EPSILON, DesignMatrix
from swiftmargin._validation.arrays import Floats

_MAX_FLOPS = 4e9
_MAX_SMALLER_DIMENSION = 1024
_BLOCK_ENTRIES = 2**20


@dataclass(frozen=True)
class ExactConstants:
    strong: float
    weak_times_L: float
    relative_error: float
    rank: int
    rank_tolerance: float
    """Singular values below this fraction of the largest are treated as zero."""


def compute_exact_constants(matrix: DesignMatrix) -> ExactConstants | None:
    """Return the constants, or None if they are too expensive or dominated by rounding."""
    width = len(matrix.nonzero_columns) + matrix.fit_intercept
    smaller, larger = sorted((matrix.n_rows, width))
    if not 0 < smaller <= _MAX_SMALLER_DIMENSION or larger * smaller**2 > _MAX_FLOPS:
        return None
    is_tall = matrix.n_rows > width
    r_factor = np.empty((0, smaller))
    for block in _iterate_row_blocks(matrix) if is_tall else _iterate_column_blocks(matrix):
        r_factor = np.asarray(np.linalg.qr(np.vstack([r_factor, block]), mode="r"))
    _, values, vectors = np.linalg.svd(r_factor)
    tolerance = EPSILON * (10 * smaller + larger**0.5)
    rank = int(np.count_nonzero(values > tolerance * values[0]))
    # A row or column below the rank tolerance may still contribute to the true rank.
    min_scale = min(matrix.min_scale, np.sqrt(matrix.squared_norms[matrix.squared_norms > 0].min()))
    error = float(tolerance * values[0] / values[rank - 1])
    if error > 0.01 or (rank < smaller and min_scale < 1e3 * tolerance * values[0]):
        return None

    values, vectors = values[:rank], vectors[:rank].T
    bases = (
        (block @ vectors / values for block in _iterate_row_blocks(matrix))
        if is_tall
        else [vectors]
    )
    weighted, start = np.zeros((rank, rank)), 0
    for basis in bases:
        weighted += (basis.T * matrix.squared_norms[start : start + len(basis)]) @ basis
        start += len(basis)
    return ExactConstants(
        strong=matrix.n_rows * float(np.linalg.eigvalsh(weighted / np.outer(values, values))[-1]),
        weak_times_L=float(np.linalg.eigvalsh(weighted)[-1]),
        relative_error=4 * error,
        rank=rank,
        rank_tolerance=tolerance,
    )


def _iterate_row_blocks(matrix: DesignMatrix) -> Iterator[Floats]:
    column_count = len(matrix.nonzero_columns)
    width = column_count + matrix.fit_intercept
    column_map = np.full(matrix.n_columns, -1)
    column_map[matrix.nonzero_columns] = np.arange(column_count)
    height = _BLOCK_ENTRIES // width
    for begin in range(0, matrix.n_rows, height):
        end = min(begin + height, matrix.n_rows)
        block = core_diagnostics.copy_dense_block(
            matrix.data, begin, end, column_map, width
        ).reshape(-1, width)
        block[:, column_count:] = 1.0
        yield block


def _iterate_column_blocks(matrix: DesignMatrix) -> Iterator[Floats]:
    """Yield blocks of the transpose."""
    column_map = np.full(matrix.n_columns, -1)
    width = _BLOCK_ENTRIES // matrix.n_rows
    for begin in range(0, len(matrix.nonzero_columns), width):
        columns = matrix.nonzero_columns[begin : begin + width]
        column_map[columns] = np.arange(len(columns))
        block = core_diagnostics.copy_dense_block(
            matrix.data, 0, matrix.n_rows, column_map, len(columns)
        )
        column_map[columns] = -1
        yield block.reshape(matrix.n_rows, -1).T
    if matrix.fit_intercept:
        yield np.ones((1, matrix.n_rows))
