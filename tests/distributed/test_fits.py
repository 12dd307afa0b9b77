"""Fits on blocks that are sorted by class reach the optimum, and report a valid gap."""

import math
from contextlib import suppress

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from swiftmargin import LinearClassifier, LinearRegressor
from swiftmargin._core import distributed as core_distributed
from tests.distributed.support import (
    TWO_BLOCKS,
    UNEVEN_BLOCKS,
    assert_gap_bounds_excess,
    make_dense_problem,
    make_sparse_problem,
    make_targets,
    split_rows,
)
from tests.training.reference import (
    INTERCEPTS,
    LOSSES,
    assert_certified_optimum,
    compute_objective,
    create_estimator,
    make_problem,
)

pytestmark = pytest.mark.usefixtures("client")
DEFAULT_SOLVERS = {make_sparse_problem: "block dual", make_dense_problem: "block newton"}
for_both_solvers = pytest.mark.parametrize("make_data", DEFAULT_SOLVERS, ids=["dual", "newton"])


@pytest.mark.parametrize("loss", LOSSES)
@for_both_solvers
def test_every_loss(make_data, loss):
    X, scores = make_data()
    y = make_targets(loss, scores)
    offsets = UNEVEN_BLOCKS if loss == "squared_hinge" else TWO_BLOCKS
    model = create_estimator(loss).fit(split_rows(X, offsets), y)

    assert model.result_.converged
    assert model.result_.solver == (DEFAULT_SOLVERS[make_data],)
    assert_gap_bounds_excess(model, X, y)


@pytest.mark.parametrize("intercept", ["none", "penalized"])
@for_both_solvers
def test_intercept_modes_with_float32(make_data, intercept):
    X, scores = make_data()
    X, y = X.astype(np.float32), np.sign(scores - np.quantile(scores, 0.7))
    model = LinearClassifier(**INTERCEPTS[intercept]).fit(split_rows(X), y)

    assert model.result_.converged
    assert (model.intercept_ != 0) == model.fit_intercept
    assert_gap_bounds_excess(model, X, y)


def test_class_weights_and_zero_weight_block():
    X, _ = make_sparse_problem()
    y = np.repeat(["unused", "b", "b", "b", "a", "a"], 100)
    weights = np.random.default_rng(0).integers(0, 4, 600) * (y != "unused")
    model = LinearClassifier(class_weight="balanced")
    model.fit(split_rows(X, (0, 100, 330, 600)), da.from_array(y, 170), da.from_array(weights, 77))

    assert model.classes_.tolist() == ["a", "b", "unused"]
    assert model.result_.solver == ("block dual", "block dual", "constant")
    totals = np.array([weights[y == label].sum() or 1 for label in y])
    for problem, label in enumerate("ab"):
        signs = np.where(y == label, 1, -1)
        assert_gap_bounds_excess(model, X, signs, weights * weights.sum() / 2 / totals, problem)


@pytest.mark.parametrize(
    "model", [LinearClassifier(), LinearRegressor()], ids=["labels", "outputs"]
)
def test_target_matrix_with_constant_column(model):
    X, scores = make_dense_problem()
    y = np.column_stack([np.zeros(600), scores > 0])
    model.fit(da.from_array(X, (300, 5)), y)

    assert model.result_.solver == ("constant", "block newton")
    assert not model.coef_[0].any()
    is_classifier = isinstance(model, LinearClassifier)
    assert_gap_bounds_excess(model, X, 2 * y[:, 1] - 1 if is_classifier else y[:, 1], problem=1)


def test_reduction_tree_is_reproducible():
    X, scores = make_sparse_problem()
    blocks, y = split_rows(X, [*range(0, 540, 60), 600]).persist(), np.sign(scores)
    first, second = (LinearClassifier(callback=lambda _: True).fit(blocks, y) for _ in range(2))

    assert first.coef_.any()
    assert_array_equal(first.coef_, second.coef_)
    assert_gap_bounds_excess(first, X, y)


def test_newton_with_conjugate_gradients():
    # With 10,000 columns, a request exceeds the coordinator's _MAX_INLINE_REQUEST_BYTES.
    X, scores = make_sparse_problem(n_columns=10_000)
    model = LinearClassifier("logistic", solver="newton").fit(split_rows(X), np.sign(scores))

    assert model.result_.converged
    assert model.result_.solver == ("block newton",)
    assert_gap_bounds_excess(model, X, np.sign(scores))


def test_newton_step_takes_three_rounds():
    X, y = make_problem("logistic", n_rows=600)
    steps = []
    model = LinearClassifier("logistic", tol=1e-10, callback=steps.append).fit(split_rows(X), y)

    assert len(steps) >= 4
    # The summary, the initial gradient, gap and Gram matrix, and the certificate take the rest.
    assert model.result_.rounds <= 3 * len(steps) + 9


@for_both_solvers
def test_standardize_matches_local_fit(make_data):
    X, scores = make_data()
    weights = np.random.default_rng(0).integers(0, 3, 600)
    model = LinearClassifier(C=1e-3, standardize=True, tol=1e-6)
    local = clone(model).fit(X, scores > 0, weights)
    model.fit(split_rows(X, UNEVEN_BLOCKS), scores > 0, weights)

    assert model.result_.converged
    assert model.result_.solver == (DEFAULT_SOLVERS[make_data],)
    assert_allclose(model.result_.objective, local.result_.objective, rtol=2e-6)
    assert_allclose(model.decision_function(X), local.decision_function(X), atol=0.02)


@pytest.mark.parametrize(
    ("loss", "offset", "scale"),
    [("squared_hinge", 1e8, 1.0), ("logistic", 1.7e12, 1e9), ("squared", 1.7e15, 1e10)],
    ids=["large_means", "timestamps_ms", "timestamps_us"],
)
def test_columns_with_large_offsets(loss, offset, scale):
    X, y = make_problem(loss, density=1.0)
    X[:, :3] = offset + scale * X[:, :3]
    model = create_estimator(loss).fit(split_rows(X, (0, 25, 60)), y)

    assert_certified_optimum(model, X, y)


def test_stalled_dual_solver_falls_back_to_newton():
    X, scores = make_sparse_problem()
    # Too many columns are large to be treated as dominant.
    X = sparse.hstack([X, 1e6 + 1e3 * np.random.default_rng(0).random((600, 40))], format="csr")
    reports = []
    model = LinearClassifier(callback=reports.append).fit(split_rows(X), np.sign(scores))

    assert model.result_.converged
    assert (reports[0].solver, *model.result_.solver) == ("block dual", "block newton")
    assert_gap_bounds_excess(model, X, np.sign(scores))


def test_stop_after_solver_switch_keeps_better_model():
    X, scores = make_sparse_problem(n_rows=3000, n_columns=1100)
    y, reports = np.sign(scores), []

    def stop_in_newton(progress):
        reports.append(progress)
        return progress.solver == "block newton"

    model = LinearClassifier("hinge", C=1e3, callback=stop_in_newton)
    model.fit(split_rows(X, (0, 1500, 3000)), y)

    assert (reports[-1].solver, *model.result_.solver) == ("block newton", "block dual")
    assert model.result_.objective == pytest.approx([compute_objective(model, X, y)])
    assert model.result_.objective[0] < 0.99 * reports[-1].objective


@pytest.mark.parametrize("solver", ["dual", "newton"])
def test_small_c_gives_accurate_scores(solver):
    X, scores = make_sparse_problem(n_columns=200)
    model = LinearClassifier("logistic", C=1e-6, solver=solver)
    y = make_targets("logistic", scores)
    expected = clone(model).set_params(tol=1e-12).fit(X, y).decision_function(X)
    model.fit(split_rows(X), y)

    # A gap of 10 tol times the improvement on w = 0 allows a relative error of sqrt(10 tol) in w.
    assert (model.decision_function(X) - expected).std() < 0.05 * expected.std()
    assert abs((model.decision_function(X) - expected).mean()) < 0.05 * expected.std()


@for_both_solvers
def test_unconverged_fit_reports_valid_gap(make_data):
    X, scores = make_data()
    blocks, y = split_rows(X), np.sign(scores)
    with pytest.warns(ConvergenceWarning, match="max_passes"):
        limited = LinearClassifier(C=1e3, max_passes=4).fit(blocks, y)
    stopped = LinearClassifier(callback=lambda _: True).fit(blocks, y)

    assert stopped.result_.stop_reason == "callback"
    for model in (limited, stopped):
        assert_gap_bounds_excess(model, X, y)


def test_expired_deadline_gives_every_class_a_model():
    X, _ = make_dense_problem()
    y = np.arange(600) // 200
    with pytest.warns(ConvergenceWarning, match="max_seconds"):
        model = LinearClassifier(max_seconds=0).fit(split_rows(X), y)

    assert model.coef_.any(axis=1).all()
    for problem in range(3):
        assert_gap_bounds_excess(model, X, np.where(y == problem, 1, -1), problem=problem)


def test_timed_out_class_resumes_with_remaining_time(monkeypatch):
    fit_problem, share_counts = core_distributed.fit_problem, [math.inf]

    def fit_first_without_time(*arguments):
        arguments = list(arguments)
        with suppress(IndexError):
            arguments[7] = share_counts.pop()
        return fit_problem(*arguments)

    monkeypatch.setattr(core_distributed, "fit_problem", fit_first_without_time)
    X, _ = make_dense_problem()
    model = LinearClassifier(max_seconds=1e6).fit(split_rows(X), np.arange(600) // 200)
    assert not share_counts
    assert model.result_.converged


def test_class_of_zero_weight_is_never_predicted():
    X, y = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) % 3
    model = LinearClassifier(fit_intercept=False).fit(split_rows(X), y, y != 1)
    assert set(model.predict(np.vstack([X, 0 * X]))) == {0, 2}


def test_callback_error_cancels_all_problems():
    X, _ = make_dense_problem()

    def raise_in_second_problem(progress):
        if progress.problems == (1,):
            raise KeyError("from the callback")

    with pytest.raises(KeyError, match="from the callback"):
        LinearClassifier(callback=raise_in_second_problem).fit(split_rows(X), np.arange(600) // 200)
