"""Data locality, spilling and the loss of a worker."""

import os
import pickle
import signal
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from swiftmargin import LinearClassifier, LinearRegressor
from swiftmargin._core import distributed as core_distributed
from swiftmargin._distributed.block import Block, Settings
from swiftmargin._validation.targets import encode_real_targets
from tests.distributed.support import (
    assert_gap_bounds_excess,
    make_dense_problem,
    make_sparse_problem,
    split_rows,
)


def generate_rows(seed):
    return np.random.default_rng(seed).normal(size=(100_000, 50))


def test_rows_are_not_transferred(client):
    client.wait_for_workers(2, timeout=300)
    blocks = [
        client.submit(generate_rows, seed, workers=[worker])
        for seed, worker in enumerate(client.nthreads())
    ]
    X = da.concatenate([da.from_delayed(block, (100_000, 50), float) for block in blocks])
    y = np.concatenate(client.gather(client.map(lambda rows: rows @ np.arange(50.0), blocks)))

    def get_bytes_sent():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    before = get_bytes_sent()
    tracemalloc.start()
    try:
        model = LinearRegressor().fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert model.coef_ == pytest.approx(np.arange(50), abs=1e-2)
    assert max(peak, get_bytes_sent() - before) < X.nbytes / 4  # Half of one block.


def test_block_can_be_pickled():
    X, scores = make_sparse_problem()
    settings = Settings("squared", 0.0, True, 0.0, X.shape[1], 1)
    block = Block(X, encode_real_targets(scores, 600), np.ones(600), 0, settings, np.empty(0))
    block = pickle.loads(pickle.dumps(block))
    weights = np.random.default_rng(0).normal(size=X.shape[1])

    assert block.data.n_columns < X.shape[1]
    products = core_distributed.multiply(block.data, weights[block.columns[:-1]], 1)
    assert products == pytest.approx(X @ weights)


@pytest.mark.parametrize(
    ("make_problem", "loss"), [(make_sparse_problem, "logistic"), (make_dense_problem, "hinge")]
)
def test_lost_worker_gives_identical_model(client, make_problem, loss):
    X, scores = make_problem()
    X_lazy, y = split_rows(X, (0, 200, 400, 600)), np.sign(scores)
    client.wait_for_workers(2, timeout=300)
    pids, reports, killed = client.run(os.getpid), [], []

    def kill_worker_with_block(progress):
        reports.append(progress)
        if len(reports) == 5:
            workers = client.who_has()
            killed.append(next(workers[key][0] for key in workers if "create_block" in str(key)))
            os.kill(pids[killed[0]], signal.SIGKILL)

    expected = LinearClassifier(loss, tol=1e-3).fit(X_lazy, y)
    model = LinearClassifier(loss, tol=1e-3, callback=kill_worker_with_block).fit(X_lazy, y)

    assert len(reports) > 6
    assert killed[0] not in client.nthreads()
    assert_array_equal(model.coef_, expected.coef_)
    assert_gap_bounds_excess(model, X, y)
