"""The scheduler's Python bindings: callbacks, cancellation and Ctrl-C."""

import contextvars
import os
import signal
import threading

import numpy as np
import pytest

from swiftmargin._core import base

TIMEOUT = 30  # Seconds; reached only if the test fails.


def call_core_until_cancelled():
    matrix = base.Matrix.dense(np.ones((100, 10)))
    while True:
        base.Dataset(matrix, 1)


@pytest.mark.parametrize(
    ("n_threads", "expected"), [(1, [1, 1]), (2, [1, 1, 2]), (5, [3, 2]), (4, [])]
)
def test_task_thread_counts(n_threads, expected):
    counts = {}

    def task(index, thread_count):
        counts[index] = (thread_count, base.get_default_thread_count())

    base.run_tasks(len(expected), task, n_threads)

    assert counts == {index: (count, count) for index, count in enumerate(expected)}


@pytest.mark.parametrize("outer_count", [1, 2])
def test_blocking_tasks_run_concurrently(outer_count):
    barrier = threading.Barrier(16 * outer_count, timeout=TIMEOUT)
    arrivals = []

    def run_inner_tasks(*_):
        base.run_tasks(16, lambda *_: arrivals.append(barrier.wait()), 16)

    base.run_tasks(outer_count, run_inner_tasks, outer_count)

    assert sorted(arrivals) == list(range(16 * outer_count))


@pytest.mark.parametrize("failing_index", [0, 1])
@pytest.mark.parametrize("n_threads", [2, 4])
def test_exception_cancels_sibling(failing_index, n_threads):
    barrier = threading.Barrier(2, timeout=TIMEOUT)
    cancelled = []

    def task(index, _):
        barrier.wait()
        if index == failing_index:
            raise KeyError(index)
        try:
            base.run_tasks(2, lambda *_: call_core_until_cancelled(), 2)
        except base.Cancelled:
            cancelled.append(index)
            raise

    with pytest.raises(KeyError):
        base.run_tasks(2, task, n_threads)
    assert cancelled == [1 - failing_index]


@pytest.mark.parametrize("is_main_thread_busy", [False, True])
def test_ctrl_c_cancels_tasks(is_main_thread_busy):
    def task(index, _):
        if index == 1:
            os.kill(os.getpid(), signal.SIGINT)
        if index == 1 or is_main_thread_busy:
            call_core_until_cancelled()

    with pytest.raises(KeyboardInterrupt):
        base.run_tasks(2, task, 2)


def test_tasks_inherit_context_variables():
    variable = contextvars.ContextVar("variable", default="unset")
    values = []

    with variable.set("caller"):
        base.run_tasks(3, lambda *_: values.append(variable.get()), 3)

    assert values == ["caller"] * 3


def test_zero_threads_rejected():
    with pytest.raises(ValueError, match="n_threads must be at least 1, got 0"):
        base.run_tasks(1, print, 0)
