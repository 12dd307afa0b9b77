"""The metrics in which consensus ADMM penalizes a block's distance from the consensus model.

Block k's metric approximates the geometric mean of the penalty's Hessian and that of its loss:

    M_k = admm_penalty * (diag(m_j g_kj / g_j) + beta_k u_k u_k'),
    m_j = sqrt(h_j (h_j + a g_j)) + e sqrt(a) g_j.

h_j is the penalty's curvature in column j. g_kj is the diagonal of the block's Hessian at the
loss's typical curvature, and g_j its sum over the blocks. a is half the number of blocks. u_k is
the block's mean row: without that term, blocks that are sorted by class take hundreds of rounds.
Dominant columns, such as prices, are first decorrelated (rotation.py), and have their own m_j.

A column that only one block uses is private: that block keeps its weight and does not send it.
The metrics depend on X and the costs but not on the targets, so all problems share them.
"""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swiftmargin._core import base
from swiftmargin._core import distributed as core_distributed
from swiftmargin._distributed.block import Block, Settings
from swiftmargin._distributed.cluster import Cluster, Future
from swiftmargin._distributed.rotation import ColumnRotation
from swiftmargin._validation.arrays import Floats, Integers

_LINEAR_COEFFICIENT = 0.0002
"""e, whose term dominates in columns of large values."""
_INTERCEPT_COEFFICIENT = 0.002
"""Added to e for the intercept, whose m has no first term if it is not penalized."""
_DOMINANT_COEFFICIENT = 0.3
"""A dominant column's m, as a fraction of the curvature that the other columns cannot offset.

With orthogonal rows of curvature D and squared norm q in those, that is g / (1 + D q).
"""
_MEAN_COEFFICIENT = 0.008
"""beta_k, divided by sqrt(a) and by the total curvature of the block's rows."""
_MAX_MEAN_ENTRIES = 2**21
"""One worker holds all mean rows, so they are truncated to the columns with the largest g_j."""


class PartialSum(NamedTuple):
    """A block's term of a reduction."""

    scalars: Floats
    vectors: tuple[Floats, ...]
    indices: NDArray[np.uint32] | None
    """Each entry's index in the sum, which has length ``size``. None means 0 to ``size - 1``."""
    size: int

    @classmethod
    def create(
        cls, scalars: Floats, vectors: tuple[Floats, ...], indices: NDArray[np.uint32], size: int
    ) -> PartialSum:
        """Omit ``indices`` if they are the whole range, in order."""
        is_full_range = len(indices) == size and bool((indices[1:] > indices[:-1]).all())
        return cls(scalars, vectors, None if is_full_range else indices, size)


def add_partial_sums(terms: list[PartialSum]) -> PartialSum:
    size = terms[0].size
    totals = tuple(np.zeros(size, vector.dtype) for vector in terms[0].vectors)
    for term in terms:
        for total, vector in zip(totals, term.vectors, strict=True):
            if term.indices is None:
                total += vector
            else:
                np.add.at(total, term.indices, vector)
    return PartialSum(np.sum([term.scalars for term in terms], axis=0), totals, None, size)


class ConsensusPlan(NamedTuple):
    """The shared columns: those that several blocks use, then the intercept if it is fitted."""

    consensus_indices: NDArray[np.int32]
    """Maps a model index to its index among the shared columns, or to -1."""
    penalties: Floats
    residual_curvatures: Floats
    """h, plus g in the dominant columns, where certification refines the duals."""
    hessian_diagonal: Floats
    consensus_weights: Floats
    """m"""
    mean_columns: Integers | slice
    """The columns that the mean rows keep."""
    mean_coefficient: float


class SharedColumns(NamedTuple):
    """The shared columns of one block. Each array has an entry per shared column."""

    block_indices: Integers
    consensus_indices: NDArray[np.uint32]
    inverse_diagonal: Floats
    """The inverse of the metric's diagonal at ``admm_penalty=1``."""
    mean: Floats
    mean_weight: float
    """beta_k"""


class InverseMetric(NamedTuple):
    """A block's inverse metric, as cpp/distributed/admm_epoch.hpp defines it."""

    shared_columns: SharedColumns
    inverse_diagonal: Floats
    shared_inverse_diagonal: Floats
    scaled_mean: Floats
    """d * u, over the shared columns."""
    row_projections: Floats
    coordinate_curvatures: Floats
    rank_one_coefficient: float


class ConsensusInverse(NamedTuple):
    """The inverse of the penalty's Hessian plus all metrics, by the Woodbury identity."""

    penalties: Floats
    residual_curvatures: Floats
    has_intercept: bool
    inverse_diagonal: Floats
    mean_columns: Integers | slice
    means: Floats
    inverse_capacitance: Floats

    def multiply(self, vector: Floats) -> Floats:
        product, columns = self.inverse_diagonal * vector, self.mean_columns
        correction = (self.inverse_capacitance @ (self.means @ product[columns])) @ self.means
        product[columns] -= self.inverse_diagonal[columns] * correction
        return product


class MetricCache:
    """The futures of the plan and of the metrics, submitted on first use. Threads may share it."""

    def __init__(self, cluster: Cluster, settings: Settings, column_weights: Future) -> None:
        self._settings, self._column_weights = settings, column_weights
        self.cluster = cluster
        """The blocks on which ADMM runs."""
        self.rotation: ColumnRotation | None = None
        self._lock = threading.Lock()
        self._by_penalty: dict[float, tuple[Future, list[Future], Future]] = {}
        self.plan: Future = None

    def set_rotation(self, rotation: ColumnRotation) -> None:
        """Replace the blocks by rotated copies. All problems pass the same ``rotation``."""
        with self._lock:
            if self.rotation is None:
                blocks = self.cluster.map(Block.with_rotation, rotation)
                self.cluster, self.rotation = Cluster(self.cluster.client, blocks), rotation

    def get_metrics(self, admm_penalty: float) -> tuple[Future, list[Future], Future]:
        """Return the ConsensusPlan, each block's InverseMetric, and the ConsensusInverse."""
        cluster = self.cluster
        with self._lock:
            if self.plan is None:
                self._submit_plan()
            if admm_penalty not in self._by_penalty:
                metrics = cluster.map(_invert_metric, self._shared_columns, admm_penalty)
                arguments = self.plan, self._means, admm_penalty, self._settings
                inverse = cluster.submit(0, _invert_consensus, *arguments)
                self._by_penalty[admm_penalty] = self.plan, metrics, inverse
            return self._by_penalty[admm_penalty]

    def _submit_plan(self) -> None:
        cluster = self.cluster
        diagonals = cluster.map(_compute_hessian_diagonal)
        total = cluster.reduce(0, add_partial_sums, diagonals)
        arguments = total, self._settings, self._column_weights, len(cluster.blocks)
        dominant = np.empty(0, np.int64) if self.rotation is None else self.rotation.columns
        self.plan = cluster.submit(0, _create_plan, *arguments, dominant)
        self._shared_columns = cluster.map(_select_shared_columns, diagonals, self.plan)
        self._means = [
            cluster.submit(index, _expand_mean, columns, self.plan)
            for index, columns in enumerate(self._shared_columns)
        ]


def _compute_curvatures(block: Block) -> Floats:
    return base.LOSSES[block.settings.loss_name].typical_curvature * block.costs


def _compute_hessian_diagonal(block: Block) -> PartialSum:
    """The scalar is the row count. The vectors are g_k, and 1 in each column that is in use."""
    curvatures, settings = _compute_curvatures(block), block.settings
    sums = core_distributed.multiply_squares_transposed(block.data, curvatures, settings.n_threads)
    diagonal = np.append(sums, curvatures.sum())
    vectors: tuple[NDArray[Any], ...] = diagonal, (diagonal > 0).astype(np.float32)
    row_count = np.array([np.count_nonzero(curvatures)], np.float64)
    return PartialSum.create(row_count, vectors, block.columns, settings.n_columns + 1)


def _create_plan(
    total: PartialSum, settings: Settings, column_weights: Floats, n_blocks: int, dominant: Integers
) -> ConsensusPlan:
    diagonal, block_counts = total.vectors
    scaled_diagonal = diagonal[:-1] / (column_weights if len(column_weights) else 1.0)
    trace = np.delete(scaled_diagonal, dominant).sum()
    is_shared = block_counts > 1
    is_shared[dominant], is_shared[-1] = True, settings.fit_intercept
    shared = np.flatnonzero(is_shared)
    consensus_indices = np.full(len(diagonal), -1, np.int32)
    consensus_indices[shared] = np.arange(len(shared), dtype=np.int32)
    diagonal, penalties = diagonal[shared], settings.select_penalties(column_weights, shared)
    a = 0.5 * float(block_counts[-1])
    weights = np.sqrt(penalties * (penalties + a * diagonal))
    weights += _LINEAR_COEFFICIENT * np.sqrt(a) * diagonal
    if settings.fit_intercept:
        # Under a strong penalty the weights cannot offset a change of the intercept, whose
        # effective curvature is then all of its g. The last term is a lower bound on it.
        weights[-1] += diagonal[-1] * (_INTERCEPT_COEFFICIENT * np.sqrt(a) + 1.0 / (1.0 + trace))
    is_dominant, row_count = np.isin(shared, dominant), total.scalars[0]
    effective_diagonal = diagonal / (1.0 + trace / row_count)
    weights = np.where(is_dominant, penalties + _DOMINANT_COEFFICIENT * effective_diagonal, weights)
    mean_size = max(_MAX_MEAN_ENTRIES // n_blocks, 256)
    mean_columns: Integers | slice = slice(None)
    if len(shared) > mean_size:
        mean_columns = np.sort(np.argpartition(diagonal, -mean_size)[-mean_size:])
    coefficient = _MEAN_COEFFICIENT * np.sqrt(a)
    curvatures = penalties + is_dominant * diagonal
    return ConsensusPlan(
        consensus_indices, penalties, curvatures, diagonal, weights, mean_columns, coefficient
    )


def _select_shared_columns(
    block: Block, block_sum: PartialSum, plan: ConsensusPlan
) -> SharedColumns:
    diagonal, indices = block_sum.vectors[0], plan.consensus_indices[block.columns]
    block_indices = np.flatnonzero((indices >= 0) & (diagonal > 0))
    block_indices = block_indices[np.argsort(indices[block_indices], kind="stable")]
    indices = indices[block_indices]
    fractions = np.maximum(diagonal[block_indices] / plan.hessian_diagonal[indices], 1e-12)
    is_in_mean = np.zeros(len(plan.penalties), bool)
    is_in_mean[plan.mean_columns] = True
    total_curvature = diagonal[-1] or 1.0
    row_weights = _compute_curvatures(block) / total_curvature
    mean = core_distributed.multiply_transposed(block.data, row_weights, block.settings.n_threads)
    return SharedColumns(
        block_indices,
        indices.astype(np.uint32),
        1.0 / (fractions * plan.consensus_weights[indices]),
        np.append(mean, 1.0)[block_indices] * is_in_mean[indices],
        plan.mean_coefficient * total_curvature,
    )


def _expand_mean(shared: SharedColumns, plan: ConsensusPlan) -> Floats:
    """Return sqrt(beta_k) u_k over ``plan.mean_columns``."""
    mean = np.zeros(len(plan.penalties))
    mean[shared.consensus_indices] = np.sqrt(shared.mean_weight) * shared.mean
    return mean[plan.mean_columns]


def _invert_metric(block: Block, shared: SharedColumns, admm_penalty: float) -> InverseMetric:
    shared_diagonal = shared.inverse_diagonal / admm_penalty
    scaled_mean = shared_diagonal * shared.mean
    diagonal, padded_mean = np.append(1.0 / block.penalties[:-1], 0.0), np.zeros(len(block.columns))
    diagonal[shared.block_indices], padded_mean[shared.block_indices] = shared_diagonal, scaled_mean
    coefficient = 1.0 / (1.0 / (admm_penalty * shared.mean_weight) + scaled_mean @ shared.mean)
    n_threads = block.settings.n_threads
    projections = core_distributed.multiply(block.data, padded_mean, n_threads) + padded_mean[-1]
    norms = core_distributed.multiply_squares(block.data, diagonal, n_threads) + diagonal[-1]
    # The floor only guards against cancellation.
    curvatures = np.maximum(norms - coefficient * projections**2, 1e-12 * norms)
    return InverseMetric(
        shared, diagonal, shared_diagonal, scaled_mean, projections, curvatures, float(coefficient)
    )


def _invert_consensus(
    plan: ConsensusPlan, block_means: list[Floats], admm_penalty: float, settings: Settings
) -> ConsensusInverse:
    diagonal = 1.0 / (plan.penalties + admm_penalty * plan.consensus_weights)
    means, columns = np.array(block_means), plan.mean_columns
    capacitance = (means * diagonal[columns]) @ means.T + np.eye(len(means)) / admm_penalty
    inverse = np.linalg.inv(capacitance.astype(np.float64))
    return ConsensusInverse(
        plan.penalties,
        plan.residual_curvatures,
        settings.fit_intercept,
        diagonal,
        columns,
        means,
        inverse,
    )
