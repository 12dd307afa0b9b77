"""Validates the input block by block, and leaves each block on its worker, ready for training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from distributed import Client, futures_of
from numpy.typing import NDArray
from scipy import sparse

from swiftmargin._distributed.arrays import as_row_blocks, convert_block
from swiftmargin._distributed.block import Block, Settings
from swiftmargin._distributed.cluster import Cluster, Future, wait_for_success
from swiftmargin._training.options import check_largest_cost
from swiftmargin._validation.arrays import (
    Floats,
    Integers,
    as_array,
    as_block_weights,
    as_labels,
    as_row_weights,
    check_length,
    check_not_empty,
    is_dask,
    is_sparse,
)
from swiftmargin._validation.errors import DataError, offset_error_rows
from swiftmargin._validation.targets import (
    ClassTargets,
    ClassWeight,
    Targets,
    apply_class_weight,
    as_class_array,
    as_real_targets,
    check_target_domain,
    encode_indicator_matrix,
    encode_labels,
    encode_real_targets,
)

ClassEncoder = Callable[[Any, Floats], ClassTargets]


class _Summary(NamedTuple):
    """A few weighted rows that the checks on a whole training set treat as they would the block.

    There is one for each distinct label, or a single one for real or multilabel targets.
    """

    y: NDArray[Any] | None
    """The labels, the largest magnitude of each real target, or None if multilabel."""
    total_weights: Floats
    max_weights: Floats


class _BlockTargets(NamedTuple):
    targets: Any
    """Each row's index in ``summary.y`` for labels, else Targets."""
    weights: Floats
    summary: _Summary


def load_blocks(
    client: Client,
    X: Any,
    y: Any,
    sample_weight: Any,
    settings: Settings,
    C: float,
    encode_classes: ClassEncoder | None,
    class_weight: ClassWeight,
) -> tuple[Cluster, Targets, Floats]:
    """Return the blocks, and the targets and weights of a few rows that summarize them.

    ``encode_classes`` is None for regression.
    """
    X, y, sample_weight = _persist_aligned(client, X, y, sample_weight)
    first_rows = np.cumsum((0, *X.chunks[0][:-1])).tolist()
    cluster = Cluster(client, _get_blocks(X))
    arguments = zip(_get_blocks(y), _get_blocks(sample_weight), first_rows, strict=True)
    block_targets = [
        cluster.submit(
            index, _read_targets, *block_arguments, encode_classes is None, settings.loss_name
        )
        for index, block_arguments in enumerate(arguments)
    ]
    for future in block_targets:
        wait_for_success(future)
    summaries = client.gather(cluster.select_fields(block_targets, "summary"))
    total_weights = np.concatenate([summary.total_weights for summary in summaries])
    max_weights = np.concatenate([summary.max_weights for summary in summaries])
    as_row_weights(max_weights, len(max_weights))

    shape = (len(total_weights), *y.shape[1:])
    summary_y: Any = sparse.csr_array((shape[0], shape[-1]))
    if summaries[0].y is not None:
        summary_y = np.concatenate([block.y for block in summaries if len(block.y)]).reshape(shape)
    targets: Targets
    factors, codes, n_classes = np.ones(shape[0]), np.empty(0, np.int64), 0
    if encode_classes is None:
        targets = encode_real_targets(summary_y, shape[0])
    else:
        targets = encode_classes(summary_y, total_weights)
        weighted = apply_class_weight(targets, class_weight, total_weights)
        np.divide(weighted, total_weights, out=factors, where=total_weights > 0)
        if targets.codes is not None:
            codes, n_classes = targets.codes, len(targets.classes)
    check_largest_cost(C * float((factors * max_weights).max()))

    offsets = np.cumsum([len(summary.total_weights) for summary in summaries[:-1]], dtype=int)
    block_codes, block_costs = np.split(codes, offsets), np.split(C * factors, offsets)
    blocks = cluster.map(
        _create_block, block_targets, n_classes, block_codes, block_costs, first_rows, settings
    )
    # As on one machine, a class weight of 0 does not make one of two classes absent.
    weights = total_weights * factors if targets.n_problems > 1 else total_weights
    return Cluster(client, blocks), targets, weights


def _persist_aligned(client: Client, X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """Return the three as persisted Dask arrays with the same row chunks."""
    inputs = {"X": X, "y": y, "sample_weight": 1.0 if sample_weight is None else sample_weight}
    lazy = {name: as_row_blocks(values, name) for name, values in inputs.items() if is_dask(values)}
    # Together, so that the tasks that they have in common run once.
    for name, array in zip(lazy, client.persist(list(lazy.values())), strict=True):
        inputs[name] = array.compute_chunk_sizes() if np.isnan(array.shape[0]) else array
    X = inputs.pop("X")
    check_not_empty(X.shape)
    aligned = []
    for name, values in inputs.items():
        if is_sparse(values):
            values = sparse.csr_array(values) if values.ndim == 2 else values.toarray()
        elif not is_dask(values):
            values = as_labels(values) if name == "y" else as_array(values, name)
        if name == "sample_weight" and values.ndim == 0:
            aligned.append(da.full(X.shape[0], as_row_weights(values, 1)[0], chunks=X.chunks[:1]))
            continue
        if values.ndim not in ((1, 2) if name == "y" else (1,)):
            raise DataError(name, f"must have an entry for each row, not shape {values.shape}")
        check_length(name, values.shape[0], X.shape[0])
        chunks = (X.chunks[0], *values.shape[1:])
        aligned.append(
            values.rechunk(chunks) if is_dask(values) else da.from_array(values, chunks, name=False)
        )
    return [X, *client.persist(aligned)]


def _get_blocks(persisted: Any) -> list[Future]:
    return sorted(futures_of(persisted), key=lambda future: future.key[1:])


def _read_targets(
    y: Any, weights: Any, first_row: int, is_regression: bool, loss: str
) -> _BlockTargets:
    y = convert_block(y)
    with offset_error_rows(first_row):
        weights = as_block_weights(weights, len(weights))
        totals = np.array([[weights.sum()], [weights.max(initial=0.0)]])
        if is_regression:
            targets = as_real_targets(y, len(weights))
            check_target_domain(targets, loss)
            magnitudes = np.abs(targets.values).max(axis=1, where=weights > 0, initial=0.0)
            return _BlockTargets(targets, weights, _Summary(magnitudes[None], *totals))
        y = as_class_array(y)
        if y.ndim == 2:
            return _BlockTargets(encode_indicator_matrix(y), weights, _Summary(None, *totals))
        labels, codes = encode_labels(y)
    total_weights, max_weights = np.zeros((2, len(labels)))
    np.add.at(total_weights, codes, weights)
    np.maximum.at(max_weights, codes, weights)
    return _BlockTargets(codes, weights, _Summary(labels, total_weights, max_weights))


def _create_block(
    X: Any,
    block_targets: _BlockTargets,
    n_classes: int,
    class_codes: Integers,
    unit_costs: Floats,
    first_row: int,
    settings: Settings,
) -> Block:
    """``class_codes`` and ``unit_costs`` have an entry for each row of the block's summary."""
    targets = block_targets.targets
    if n_classes:
        unit_costs = unit_costs[targets]
        targets = ClassTargets.from_codes(np.arange(n_classes), class_codes[targets])
    return Block(X, targets, unit_costs * block_targets.weights, first_row, settings, np.empty(0))
