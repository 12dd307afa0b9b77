"""Exception translation and thread counts of the compiled core."""

import pickle

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from swiftmargin._core import base, model


def test_invalid_entry_location_survives_pickling():
    X = np.ones((5, 4))
    X[3, 2] = np.inf

    with pytest.raises(ValueError, match="infinity at row 3, column 2") as raised:
        base.Dataset(base.Matrix.dense(X), 1)

    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, base.InvalidEntryError)
    assert (error.row, error.column, error.value) == (3, 2, np.inf)


def test_memory_error_states_size():
    matrix = base.Matrix.dense(np.empty((2**55, 0)))

    with pytest.raises(MemoryError, match="cannot allocate 256 PiB"):
        base.Dataset(matrix, 1)


@pytest.mark.parametrize(("policy", "expected"), [("forced", 5), ("serial", 1)])
def test_thread_policy(thread_policy, policy, expected):
    thread_policy(policy)

    base.Dataset(base.Matrix.dense(np.ones((20_000, 100))), 5)

    assert base.get_peak_thread_count(base.ParallelRegion.loop) == expected


def test_threadpool_limits_caps_default():
    for limit in (1, 3):
        with threadpool_limits(limit):
            assert base.get_default_thread_count() == limit


def test_misaligned_weights_give_the_same_scores():
    X = np.arange(12.0).reshape(4, 3)
    weights = np.frombuffer(b"\0" + np.array([1.0, -2.0, 0.5]).tobytes(), offset=1)
    assert not weights.flags.aligned

    scores = model.predict_scores(
        base.Matrix.dense(X), np.arange(4), model.Scorer.dense(weights, np.ones(1)), 1
    )

    np.testing.assert_array_equal(scores, X @ weights + 1)
