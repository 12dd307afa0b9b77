"""The tasks of consensus ADMM, with an epoch of dual coordinate ascent as the local solver.

With v = X' theta, the penalty's Hessian H, and the metrics M_k of metric.py, whose sum is M:

    block k     maximizes its duals against the model z + inverse(M_k) (its change of v)
    consensus   z += inverse(H + M) (v + change of v - H z)

CoCoA+ is the case M_k = I / n_blocks. Both steps are over-relaxed. The part of a change of v that
relaxation leaves unapplied is carried into the next iteration as ``remainder``.
"""

from typing import NamedTuple

import numpy as np

from swiftmargin._core import distributed as core_distributed
from swiftmargin._distributed.block import Block, Bytes
from swiftmargin._distributed.metric import (
    ConsensusInverse,
    ConsensusPlan,
    InverseMetric,
    PartialSum,
)
from swiftmargin._validation.arrays import Floats


class BlockState(NamedTuple):
    duals: Floats
    private_weights: Floats
    """The block's model, with zeros in the shared columns."""
    remainder: Floats
    partial_sum: PartialSum


class Report(NamedTuple):
    """The fields of the core's AdmmReport."""

    loss: float
    fenchel_young_gap: float
    positive_dual_sum: float
    negative_dual_sum: float
    rows_read: float
    squared_weight_norm: float
    squared_distance: float
    intercept: float


class Consensus(NamedTuple):
    """Vectors over the shared columns."""

    model: Floats
    dual_product: Floats
    """v"""
    remainder: Floats
    report: Report | None


def create_consensus(plan: ConsensusPlan, intercept: float) -> Consensus:
    model, zeros = np.zeros((2, len(plan.penalties)))
    model[-1:] = intercept
    return Consensus(model, zeros, zeros, None)


def update_block(
    block: Block,
    problem: int,
    metric: InverseMetric,
    state: BlockState | None,
    consensus_model: Floats,
    relaxation: float,
    seed: int,
) -> BlockState:
    shared = metric.shared_columns
    if state is None:
        sizes = len(block.costs), len(block.columns), len(shared.block_indices)
        duals, private_weights, remainder = (np.zeros(size) for size in sizes)
    else:
        duals, private_weights = state.duals.copy(), state.private_weights
        remainder = state.remainder
    start = consensus_model[shared.consensus_indices]
    current_model = private_weights.copy()
    current_model[shared.block_indices] = start
    start += metric.shared_inverse_diagonal * remainder
    model = private_weights.copy()
    model[shared.block_indices] = start
    sums = core_distributed.run_admm_epoch(
        block.problems,
        problem,
        metric.inverse_diagonal,
        metric.row_projections,
        metric.coordinate_curvatures,
        metric.rank_one_coefficient,
        current_model,
        duals,
        model,
        float(metric.scaled_mean @ remainder),
        seed,
        block.settings.n_threads,
    )
    change = (model[shared.block_indices] - start) / metric.shared_inverse_diagonal
    model[shared.block_indices] = 0.0
    scalars = np.array([*sums, (block.penalties * private_weights) @ private_weights])
    term = PartialSum.create(scalars, (change,), shared.consensus_indices, len(consensus_model))
    return BlockState(duals, model, (1.0 - relaxation) * (remainder + change), term)


def update_consensus(
    total: PartialSum, previous: Consensus, inverse: ConsensusInverse, relaxation: float
) -> Consensus:
    residual = previous.dual_product - inverse.penalties * previous.model
    weights = slice(len(residual) - inverse.has_intercept)
    penalties = inverse.penalties[weights]
    *sums, private_norm = total.scalars.tolist()
    report = Report._make(
        [
            *sums,
            private_norm + (penalties * previous.model[weights]) @ previous.model[weights],
            (residual[weights] / inverse.residual_curvatures[weights]) @ residual[weights],
            previous.model[-1] if inverse.has_intercept else 0.0,
        ]
    )
    (change,) = total.vectors
    remainder = previous.remainder + change
    residual += change
    residual += remainder
    model = previous.model + relaxation * inverse.multiply(residual)
    return Consensus(model, previous.dual_product + change, (1.0 - relaxation) * remainder, report)


def create_row_state(block: Block, problem: int, state: BlockState) -> Bytes:
    return core_distributed.create_state(block.problems, problem, state.duals)


def get_private_weights(block: Block, state: BlockState) -> PartialSum:
    nonzero = np.flatnonzero(state.private_weights)
    weights, size = state.private_weights[nonzero], block.settings.n_columns + 1
    return PartialSum(np.empty(0), (weights,), block.columns[nonzero], size)


def assemble_model(
    private_weights: PartialSum, consensus_model: Floats, plan: ConsensusPlan
) -> Floats:
    model = private_weights.vectors[0].copy()
    model[plan.consensus_indices >= 0] = consensus_model
    return model
