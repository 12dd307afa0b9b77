"""Callbacks, time limits, interruption, threads and determinism."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from swiftmargin import LinearClassifier, LinearClassifierCV, LinearRegressor
from swiftmargin._core import base
from swiftmargin._core import training as core_training
from swiftmargin._training import deadline
from swiftmargin._training.fit import fit_penalized
from tests.estimators.problems import make_classes, make_sparse_problem

ESTIMATORS = [LinearClassifier, LinearRegressor, LinearClassifierCV]


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (LinearClassifier(C=1e6, solver="dual"), 2),
        (LinearClassifier(C=1e6, solver="newton"), 6),
        (LinearClassifierCV(Cs=[1e6] * 10, solver="dual"), 2),
    ],
)
def test_keyboard_interrupt(estimator, n_classes, interrupt_core_call):
    model = clone(estimator).set_params(loss="hinge", tol=0.0, n_threads=2)
    results = interrupt_core_call(core_training, "fit_problems")
    X, y = make_sparse_problem(n_classes, n_rows=20_000)
    start = time.thread_time()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not results
    assert time.thread_time() - start < 1.0
    model.set_params(loss="logistic", tol=1e-4, solver="auto").fit(*make_classes(n_rows=50))
    assert model.result_.converged


def compute_fitted_values(model, X, y):
    model = clone(model).fit(X, y)
    extras = [getattr(model, "scores_", [])]
    if hasattr(model, "predict_proba"):
        extras.append(model.predict_proba(X))
    return np.concatenate([np.ravel(part) for part in (model.coef_, model.intercept_, *extras)])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("estimator_class", [LinearClassifier, LinearClassifierCV])
def test_fit_after_fork(estimator_class):
    arguments = (estimator_class(n_threads=2), *make_classes("multiclass", n_rows=3000))
    expected = compute_fitted_values(*arguments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(
            pool.apply_async(compute_fitted_values, arguments).get(timeout=60), expected
        )


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize(
    "model",
    [
        LinearClassifier(probability=True, n_threads=2),
        LinearClassifier("logistic", solver="newton", n_threads=2),
        LinearRegressor(n_threads=2),
        LinearClassifierCV("logistic", Cs=[0.1, 0.3, 1], cv=3, scoring="neg_log_loss", n_threads=2),
    ],
)
def test_deterministic_under_any_scheduling(model, n_classes, thread_policy):
    arguments = (model, *make_sparse_problem(n_classes, n_rows=1500))
    expected = compute_fitted_values(*arguments)
    for policy in ("serial", "forced", "automatic"):
        thread_policy(policy)
        assert_array_equal(compute_fitted_values(*arguments), expected)
    with ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(compute_fitted_values, *arguments) for _ in range(3)]:
            assert_array_equal(future.result(), expected)


def test_random_state():
    X, y = make_sparse_problem(n_rows=300)
    before = str(np.random.get_state())  # noqa: NPY002
    seeds = (0, 1, None, np.random.default_rng(0), np.random.RandomState(0))
    models = [LinearClassifier(random_state=seed, probability=True).fit(X, y) for seed in seeds]
    assert len({model.coef_.tobytes() for model in models}) == len(seeds)
    assert str(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_callback_exception_propagates(estimator_class, n_classes):
    def fail(_):
        raise LookupError("from the callback")

    model = estimator_class(callback=fail, n_threads=2)
    with pytest.raises(LookupError, match="from the callback"):
        model.fit(*make_sparse_problem(n_classes))
    assert not hasattr(model, "coef_")
    assert model.set_params(callback=None).fit(*make_classes()).result_.converged


def test_callback_stops_without_warning():
    seen = []

    def stop_at_third_call(progress):
        seen.append(progress.passes)
        return len(seen) == 3

    model = LinearClassifier(C=100, solver="dual", callback=stop_at_third_call).fit(
        *make_sparse_problem()
    )
    assert len(seen) == 3
    assert 0 < seen[0] < seen[1] < seen[2] <= model.n_iter_
    assert model.result_.stop_reason == "callback"
    assert model.gap_[0] > model.tol


@pytest.mark.parametrize("estimator_class", [LinearClassifier, LinearRegressor])
def test_max_seconds_warns(estimator_class):
    with pytest.warns(ConvergenceWarning, match="max_seconds=0"):
        model = estimator_class(max_seconds=0).fit(*make_sparse_problem())
    assert model.result_.stop_reason == "max_seconds"
    assert model.coef_.any()


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_verbose_writes_to_stderr(estimator_class, capsys):
    estimator_class().fit(*make_classes())
    assert capsys.readouterr() == ("", "")
    estimator_class(verbose=True).fit(*make_classes())
    printed = capsys.readouterr()
    assert not printed.out
    assert "gap" in printed.err


def test_folds_run_concurrently(thread_policy):
    thread_policy("forced")
    LinearClassifierCV(Cs=2, n_threads=4).fit(*make_classes())
    assert base.get_peak_thread_count(base.ParallelRegion.scheduler) == 4


def test_max_seconds_is_shared_by_all_fits(monkeypatch):
    """On a simulated clock, every fit uses all the time that it is given."""
    time_limits = []

    def fit_until_timeout(data, targets, weights, options, **keywords):
        time_limits.append(options.max_seconds)
        return fit_penalized(data, targets, weights, options, **keywords)

    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: sum(time_limits)))
    monkeypatch.setattr("swiftmargin._training.batches.fit_penalized", fit_until_timeout)
    LinearClassifierCV(Cs=4, probability=True, max_seconds=1e4, n_threads=1).fit(*make_classes())
    assert len(time_limits) == 5 * 4 + 1 + 5
    assert sum(time_limits) == pytest.approx(1e4)
    assert min(time_limits) > 1e4 / len(time_limits) / 2


def run_python(code, *, omp_num_threads):
    environment = os.environ | {"OMP_NUM_THREADS": str(omp_num_threads)}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_thread_limit_before_first_use():
    code = (
        "import swiftmargin, threadpoolctl\n"
        "with threadpoolctl.threadpool_limits(1):\n"
        "    from swiftmargin._validation.parameters import resolve_thread_count\n"
        "    print(resolve_thread_count(None))"
    )
    assert run_python(code, omp_num_threads=3).stdout == "1\n"


def test_explicit_thread_count_overrides_environment():
    """Dask starts its workers with OMP_NUM_THREADS=1."""
    code = (
        "from swiftmargin._core import base\n"
        "from swiftmargin._validation.parameters import resolve_thread_count\n"
        "base.set_thread_policy(base.ThreadPolicy.forced)\n"
        "base.run_tasks(2, lambda *_: None, resolve_thread_count(2))\n"
        "print(base.get_peak_thread_count(base.ParallelRegion.scheduler))"
    )
    assert run_python(code, omp_num_threads=1).stdout == "2\n"


def test_container_limits():
    code = (
        "import types, proclimits\n"
        "proclimits.get_cpu_limit = lambda: 1.5\n"
        "proclimits.get_memory_budget = lambda: types.SimpleNamespace(limit=10**9)\n"
        "from swiftmargin._model.linear_model import check_model_size\n"
        "from swiftmargin._validation.parameters import resolve_thread_count\n"
        "print(resolve_thread_count(None), resolve_thread_count(5))\n"
        "check_model_size(10, 10**7)"
    )
    process = run_python(code, omp_num_threads=3)
    assert process.stdout == "2 5\n"
    assert process.stderr.endswith("The memory limit is 1.0 GB.\n")
