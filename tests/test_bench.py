"""The benchmark's own logic: its objective, the tolerance search and the reports."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss

sys.path.insert(0, str(Path(__file__).parents[1]))  # The benchmark is not installed.

from bench import compare, generated, report, timing, tolerance, variants
from bench.effort_search import find_min_effort
from bench.objective import Optimum, evaluate_objective
from bench.solvers import SKLEARN, BenchmarkedSolver, Setting
from bench.trials import Trial, TrialRunner
from bench.tuning import TrialCache, search_tolerance
from bench.workloads import Problem
from swiftmargin import LinearClassifier

PEER = Setting(SKLEARN, "primal", threads=1)
STUB_BUILD = """
from types import SimpleNamespace

class LinearClassifier:
    def __init__(self, **options): ...
    def fit(self, X, y):
        self.result_ = SimpleNamespace(passes=len(y), converged=False, solver=("stub",))
        return self
"""


def make_small_problem(loss="squared_hinge", n_classes=2):
    X, y = generated.make_text(200, 60, 10, n_classes=n_classes)
    if loss == "squared" and n_classes > 2:
        return Problem(X, generated.draw_real_targets(X, n_classes), loss, C=3.0)
    return Problem(X, 2.0 * y - 1 if loss == "squared" else y, loss, C=3.0)


def test_objective_matches_independent_values():
    X, w = np.array([[1.0, 0.0], [0.0, 2.0], [3.0, 0.0]]), np.array([0.5, 1.0])
    y, penalty = np.array([1, 0, 1]), 0.625  # The scores are 0.5, 2 and 1.5.
    logistic = log_loss(y, 1 / (1 + np.exp(-X @ w)), normalize=False)
    for loss, total in [("squared_hinge", 9.25), ("squared", 4.5), ("logistic", logistic)]:
        assert evaluate_objective(Problem(X, y, loss, C=2.0), w)[0] == pytest.approx(
            penalty + 2 * total
        )


@pytest.mark.parametrize(
    ("loss", "n_classes", "solver"),
    [
        ("squared_hinge", 2, "primal"),
        ("squared_hinge", 4, "dual"),
        ("logistic", 2, "newton-cg"),
        ("logistic", 4, "newton-cg"),
        ("squared", 2, "sparse_cg"),
        ("squared", 4, "cholesky"),
    ],
)
def test_lower_bound_is_valid_and_tight(loss, n_classes, solver):
    problem = make_small_problem(loss, n_classes)
    peer = BenchmarkedSolver(Setting(SKLEARN, solver, threads=1, tol=1e-8), problem)
    coef = peer.get_coef(peer.fit())
    optimum = Optimum(*evaluate_objective(problem, coef))
    assert optimum.is_confirmed

    value, bound = evaluate_objective(
        problem, coef + 0.03 * np.random.default_rng(0).normal(size=coef.shape)
    )
    assert 0 < bound < optimum.lowest
    assert not optimum.accepts(value)
    assert not Optimum(value, bound).is_confirmed


def test_duplicate_rows_have_conflicting_labels():
    X, y = variants.add_conflicting_duplicates(
        *generated.make_word_counts(250, 60, 10, n_classes=3)
    )
    assert X.shape[0] == len(y) == 253
    assert (X[250:] != X[:250:100]).nnz == 0
    assert np.all(y[250:] != y[:250:100])


def test_diverged_model_is_rejected():
    value, _ = evaluate_objective(make_small_problem(), np.full(60, np.nan))
    assert not Optimum(lowest=1.0).accepts(value)


def simulate_peer(loosest, timeout, slope):
    """Return a solver that qualifies at tolerances up to ``loosest`` and takes 1 s per decade."""

    def run(setting):
        seconds = 1 - np.log10(setting.tol)
        excess = 0.99e-4 * (setting.tol / loosest) ** slope
        return Trial(seconds, True, 1 + excess) if seconds <= timeout else Trial(timeout)

    return run


@pytest.mark.parametrize("slope", [0.1, 1, 2, 8])
@pytest.mark.parametrize("loosest", [2.0, 0.05, 1e-3, 2e-7])
def test_search_finds_loosest_qualifying_tolerance(loosest, slope):
    result = search_tolerance(simulate_peer(loosest, 99, slope), PEER, Optimum(1.0), 99)
    assert (result.status, result.setting.tol) == ("qualified", loosest)


def test_search_reports_bound_on_timeout():
    result = search_tolerance(simulate_peer(1e-6, 4.0, 2), PEER, Optimum(1.0), 4.0)
    assert (result.status, result.seconds) == ("slower", 4.0)


@pytest.mark.parametrize("first", [1, 6, 20])
@pytest.mark.parametrize(
    ("sufficient", "timeout", "expected"),
    [(1, 99, (1, 1)), (7, 99, (7, 7)), (8, 8, (8, 8)), (9, 8, (None, 8)), (21, 99, (None, np.inf))],
)
def test_effort_search(first, sufficient, timeout, expected):
    def run_trial(effort):
        return (timeout, None) if effort > timeout else (effort, effort >= sufficient)

    result = find_min_effort(run_trial, lambda n, _: 2 * n, timeout, effort=first, max_effort=20)
    assert result == expected


def test_trial_timeout_and_cache(tmp_path):
    X, y = generated.make_tabular_data(3000, 40, decades=4)
    problem, loose = Problem(X, y), replace(PEER, tol=0.1)
    tight = Setting(SKLEARN, "dual", threads=1, tol=1e-12)
    with TrialRunner(problem) as runner:
        trial_cache = TrialCache(problem, runner, tmp_path)
        assert trial_cache.get_or_run(tight, 0.05) == Trial(0.05)
        finished = trial_cache.get_or_run(loose, 60)
    assert finished.value < evaluate_objective(problem, np.zeros(40))[0]

    assert TrialCache(problem, None, tmp_path).get_or_run(loose, 60) == finished
    assert TrialCache(replace(problem, C=2.0), None, tmp_path).optimum == Optimum()


def test_calls_alternate_after_warm_up(monkeypatch):
    monkeypatch.setattr(timing, "MIN_SAMPLE_SECONDS", 0)
    monkeypatch.setattr(timing, "COOLDOWN_SECONDS", 0)
    order = []
    timings = timing.time_alternately({name: lambda name=name: order.append(name) for name in "ab"})
    assert "".join(order) == "ab" * 6
    assert len(timings["a"].samples) == 5


def test_ratio_uses_fastest_peer_and_requires_qualifying_fit():
    own_entry = {"status": "qualified", "seconds": 2.0}
    peers = [{"status": "slower", "seconds": 30.0}, {"status": "inaccurate"}]
    assert str(report.compute_ratio({"ours": {"auto": own_entry}, "peers": peers})) == "> 15.0x"

    peers += [{"status": "qualified", "seconds": seconds} for seconds in (9.0, 7.0)]
    assert str(report.compute_ratio({"ours": {"auto": own_entry}, "peers": peers})) == "3.5x"
    assert (
        report.compute_ratio(
            {"ours": {"auto": own_entry | {"status": "inaccurate"}}, "peers": peers}
        )
        is None
    )


def test_compare_runs_each_build_from_its_own_path(tmp_path, monkeypatch, capsys):
    (tmp_path / "swiftmargin").mkdir()
    (tmp_path / "swiftmargin" / "__init__.py").write_text(STUB_BUILD)
    builds = [f"{sys.executable}:{path}" for path in (os.getenv("PYTHONPATH", ""), tmp_path)]
    arguments = ["100-rows", "--repeats", "1", "--intercept", "with"]
    monkeypatch.setattr(
        sys, "argv", ["compare", *arguments, *(f"--build={build}" for build in builds)]
    )

    compare.main()

    *_, location, _, row, summary = capsys.readouterr().out.splitlines()
    name, _, real_cell, stub_cell, ratio = row.split(" | ")
    assert (location, name) == (f"B: {tmp_path / 'swiftmargin'}", "100-rows")
    assert "CONVERGED" not in real_cell
    assert stub_cell.endswith("100.0 passes of stub, NOT CONVERGED")
    assert float(summary.split()[-1]) == pytest.approx(float(ratio), abs=0.006)


def test_tolerance_metrics_match_counted_values():
    model = LinearClassifier(fit_intercept=False).fit([[-1.0], [1.0]], [0, 1])
    X, y = np.array([[-2.0], [-1.0], [1.0], [2.0], [3.0]]), np.array([0, 1, 0, 1, 1])
    # Three of five signs are correct, and five of six pairs are ordered correctly.
    assert tolerance.compute_metrics(model, X, y) == pytest.approx([60, 500 / 6])
