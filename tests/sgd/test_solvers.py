"""Stopping, safeguards, options and control of the paper's solvers."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import swiftmargin as sm
from swiftmargin._core import base
from tests.sgd.reference import LOSSES, make_objective, make_small_data

SOLVERS = [sm.sgd, sm.accelerated_sgd, sm.accelerated_gd]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("scale", [1e-40, 1.0, 1e15])
def test_defaults_find_minimum_norm_interpolant(solver, scale):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 100)), rng.normal(size=20)
    result = solver(sm.FiniteSum(scale * X, y, loss="squared"), tol=1e-9)
    assert result.converged
    assert result.gradient_norm <= 1e-9 * result.history.gradient_norm[0]
    assert_allclose(scale * result.coef, np.linalg.pinv(X) @ y, atol=1e-8)


@pytest.mark.parametrize("batch_size", [1, 20])
@pytest.mark.parametrize("solver", SOLVERS[:2])
@pytest.mark.parametrize("loss", LOSSES)
def test_safeguard_reaches_optimum_on_noisy_data(loss, solver, batch_size):
    X, y = make_small_data(200, 5)
    X[:10] *= 8
    y = np.where(X[:, 0] + 0.2 * y > 0, 1.0, -1.0)
    reference = make_objective(X, y, loss)
    optimum = optimize.minimize(reference.value, np.zeros(5), jac=reference.gradient).fun
    result = solver(sm.FiniteSum(X, y, loss=loss), batch_size=batch_size)
    assert result.loss <= 1.001 * optimum
    assert_allclose(result.loss, reference.value(result.coef))


def test_safeguard_recovers_from_small_rho():
    problem = sm.FiniteSum(*sm.datasets.make_separable(500, 20, margin=0.02))
    assert sm.accelerated_sgd(problem, step=1.0, rho=5).stop_reason == "diverged"
    result = sm.accelerated_sgd(problem, rho=5)
    assert result.loss < 1e-3
    assert result.step < 0.5


@pytest.mark.parametrize("measure_every", [1, 50])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("step", [1e6, 1e78, 1e300])
@pytest.mark.parametrize("solver", SOLVERS)
def test_large_step_reports_divergence(solver, step, loss, measure_every):
    problem = sm.FiniteSum(*make_small_data(200, 5), loss=loss)
    result = solver(problem, step=step, measure_every=measure_every)
    assert result.stop_reason == "diverged"
    assert result.passes <= measure_every
    assert result.loss == problem.value(result.coef) > 0


@pytest.mark.parametrize("solver", SOLVERS)
def test_zero_matrix_converges_immediately(solver):
    result = solver(sm.FiniteSum(sparse.csr_array((4, 3)), [1, -1, 1, 1]))
    assert (result.converged, result.passes, result.loss) == (True, 0, 0.5)
    assert_array_equal(result.coef, np.zeros(3))


def test_line_search_keeps_unit_step_on_unit_rows():
    X, _ = sm.datasets.make_separable(200, 5)
    problem = sm.FiniteSum(X, X @ np.full(5, 1e6), loss="squared")
    result = sm.sgd(problem, step="line_search", tol=0, max_passes=50)
    assert result.step == 1
    assert result.loss < 1e-17


def test_adaptive_restart_reduces_passes():
    problem = sm.FiniteSum(np.diag(np.geomspace(0.03, 1, 10)), np.ones(10), loss="squared")
    restarted = sm.accelerated_gd(problem, restart="adaptive", tol=1e-10)
    assert restarted.converged
    assert restarted.n_restarts > 0
    assert restarted.passes < sm.accelerated_gd(problem, tol=1e-10).passes / 2


@pytest.mark.parametrize(("sampling", "lower", "upper"), [("shuffle", 1, 1), ("auto", 0.6, 0.66)])
def test_fraction_of_rows_visited_per_pass(sampling, lower, upper):
    problem = sm.FiniteSum(sparse.eye_array(5000), np.ones(5000), loss="squared")
    result = sm.sgd(problem, step=1.0, sampling=sampling, max_passes=1)
    assert lower <= result.coef.mean() <= upper  # 1 - 1/e, with replacement.


def test_result_depends_only_on_seed():
    problem = sm.FiniteSum(*make_small_data())
    options = {"step": 0.1, "max_passes": 5, "sampling": "shuffle"}
    first = sm.sgd(problem, **options).coef
    assert_array_equal(first, sm.sgd(problem, measure_every=0.3, **options).coef)
    assert (first != sm.sgd(problem, random_state=1, **options).coef).any()


def test_callback_receives_evaluations_and_stops():
    problem = sm.FiniteSum(*make_small_data())
    snapshots = []
    result = sm.sgd(
        problem,
        step=0.1,
        measure_every=1.5,
        callback=lambda snapshot: snapshots.append(snapshot) or snapshot.passes > 4,
    )
    assert result.stop_reason == "callback"
    assert_array_equal(result.history.steps, [0, 60, 120, 180])
    assert_array_equal(snapshots[-1].coef, result.coef)
    assert_allclose([problem.value(snapshot.coef) for snapshot in snapshots], result.history.loss)
    norms = [np.linalg.norm(problem.gradient(snapshot.coef)) for snapshot in snapshots]
    assert_allclose(norms, result.history.gradient_norm)
    with pytest.raises(ZeroDivisionError):
        sm.sgd(problem, callback=lambda _: 1 / 0)


def test_max_seconds_and_progress_bar(capsys):
    problem = sm.FiniteSum(*make_small_data())
    result = sm.sgd(problem, step=0.1, max_passes=1e78, max_seconds=0.01, verbose=True)
    assert result.stop_reason == "max_seconds"
    assert "passes" in capsys.readouterr().err


@pytest.mark.parametrize("batch_size", [1, 4])
def test_keyboard_interrupt_stops_run(batch_size, interrupt_core_call):
    problem = sm.FiniteSum(*make_small_data(5000))
    results = interrupt_core_call(base, "run")
    with pytest.raises(KeyboardInterrupt):
        sm.sgd(problem, step=0.1, batch_size=batch_size, tol=0, max_passes=1e5)
    assert not results
    assert sm.sgd(problem, max_passes=1).passes == 1


@pytest.mark.parametrize(
    "options",
    [
        {"step": 0},
        {"step": np.nan},
        {"step": "fast"},
        {"rho": -1},
        {"rho": np.inf},
        {"mu": 0},
        {"mu": 100, "step": 1, "rho": 2},
        {"batch_size": 41},
        {"sampling": "sorted"},
        {"restart": "often"},
        {"max_passes": 0},
        {"measure_every": np.nan},
        {"tol": -1},
        {"coef_init": np.zeros(3)},
        {"coef_init": np.full(21, np.nan)},
    ],
)
def test_invalid_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}"):
        sm.accelerated_sgd(sm.FiniteSum(*make_small_data()), **options)


def test_hinge_rejects_line_search():
    with pytest.raises(ValueError, match="needs a smooth loss"):
        sm.sgd(sm.FiniteSum(*make_small_data(), loss="hinge"), step="line_search")


def test_search_rho_finds_true_constant():
    X = np.diag(np.geomspace(0.05, 1, 30))  # rho is 30.
    problem = sm.FiniteSum(X, X.sum(axis=1), loss="squared")
    results = sm.search_rho(problem, [1, 30, 1000], max_passes=100)
    assert [result.rho for result in results] == [30, 1000, 1]
    assert results[-1].stop_reason == "diverged"
    assert_allclose(sm.search_rho(problem, max_passes=100)[0].rho, 30)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fork_and_concurrent_runs_are_reproducible():
    problem = sm.FiniteSum(*make_small_data(20_000, 50), n_threads=2)

    def solve(_=None):
        return sm.accelerated_sgd(problem, batch_size=5000, max_passes=3).coef

    expected = solve()
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(solve, range(2))), [expected, expected])
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(solve(), expected), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0
